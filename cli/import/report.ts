import { formatTerms } from '../../core/config/table-terms.ts';
import { sumOf } from '../../core/sum.ts';
import { parseConnectorName } from '../../core/table/import/connector-files.ts';
import type { ImportReport } from '../../core/table/import/import.ts';
import { termsOf } from '../../core/table/terms.ts';
import { formatBytes, formatCount } from '../../core/units.ts';
import type { Output } from '../output/output.ts';
import { shellWord } from '../output/text.ts';

interface Circumstances {
  /** As the user wrote it. */
  target: string;
  dryRun: boolean;
  /** Where the pipeline took over, in this import or an earlier one. */
  offsets: ReadonlyMap<string, number> | undefined;
}

export function present(output: Output, report: ImportReport, { target, dryRun, offsets }: Circumstances): void {
  const { layout, added, importedBefore, leftOut, ignored } = report;
  const result = {
    dryRun,
    filesAdded: added.length,
    rowsAdded: sumOf(added, (file) => file.rowCount),
    bytesAdded: sumOf(added, (file) => file.sizeBytes),
    filesOutsidePartitioning: added.filter(({ specId }) => specId !== layout.spec.id).length,
    partitionBy: formatTerms(termsOf(layout).partitionBy),
    importedBefore,
    leftOut,
    ignored,
    takenOverAt: offsets && Object.fromEntries(offsets),
  };
  const files = (count: number): string => formatCount(count, 'file');
  const size = `${formatCount(result.rowsAdded, 'row')}, ${formatBytes(result.bytesAdded)}`;
  const outside = result.filesOutsidePartitioning;
  const looksLikeConnector = !offsets && added.some(({ location }) => parseConnectorName(location));
  const lines = [
    `${dryRun ? 'Would import' : 'Imported'} ${files(added.length)} (${size}), partitioned by [${result.partitionBy}].`,
    importedBefore > 0 && `Imported before: ${files(importedBefore)}.`,
    ignored.length > 0 && `Passed over for their names: ${files(ignored.length)}, such as ${ignored[0]}.`,
    outside > 0 && `Listed under another partitioning until they are compacted: ${files(outside)}.`,
    leftOut.length > 0 && `Left out, because the pipeline reads their records from Kafka: ${files(leftOut.length)}.`,
    offsets && `The pipeline takes over at ${Array.from(offsets, ([id, next]) => `${id} offset ${next}`).join(', ')}.`,
    looksLikeConnector &&
      "These look like Kafka Connect's files. Without --take-over, a pipeline on their topic stores their records again.",
    dryRun
      ? 'Nothing was changed.'
      : added.length > 0 && `The files must stay where they are. Next: varve compact ${shellWord(target)} --full`,
  ];
  output.result(
    result,
    lines.filter((line) => typeof line === 'string'),
  );
}

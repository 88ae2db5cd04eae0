import { followRenames } from '../../../core/table/bloom-columns.ts';
import type { SinkTable } from '../../../core/table/table-sink.ts';
import type { Draft, LiveFile } from '../../../core/table/table.ts';
import { keyOf, runFileTask, tableFilesOf, type Refilled, type RefillInput } from '../changes/file-tasks.ts';
import { checkRowCount } from '../changes/write-rows.ts';
import type { Work } from '../family.ts';
import type { Refill } from './columns.ts';
import type { JsonFormat } from './refill.ts';

export interface RewriteOptions extends Work {
  json: JsonFormat;
}

export interface Rewritten extends Refilled {
  input: LiveFile;
}

/**
 * Rewrites the files that an alteration touches, over the threads. It remembers its work, so when a commit loses a
 * race with ingest, the next attempt rewrites only the files that came meanwhile.
 */
export class Rewriter {
  private readonly target: SinkTable;
  private readonly options: RewriteOptions;
  private readonly done = new Map<string, Refilled | undefined>();
  private doneFor = '';

  constructor(target: SinkTable, options: RewriteOptions) {
    this.target = target;
    this.options = options;
  }

  /** `draft` already has the new schema. */
  async rewrite(draft: Draft, candidates: readonly LiveFile[], refills: readonly Refill[]): Promise<Rewritten[]> {
    const layout = draft.layout();
    // A column that ingest added meanwhile has taken the ids that the finished files use.
    const layoutText = JSON.stringify([layout.fields, layout.spec, layout.order]);
    if (layoutText !== this.doneFor) this.done.clear();
    this.doneFor = layoutText;
    const todo = candidates.filter((input) => !this.done.has(keyOf(input)));
    if (todo.length > 0) await this.runOn(todo, draft, refills);
    return candidates.flatMap((input) => {
      const refilled = this.done.get(keyOf(input));
      if (refilled && input.deletes.length === 0) checkRowCount(refilled.outputs, input.file.rowCount);
      return refilled ? { ...refilled, input } : [];
    });
  }

  private async runOn(files: readonly LiveFile[], draft: Draft, refills: readonly Refill[]): Promise<void> {
    const { table, settings } = this.target;
    const layout = draft.layout();
    const bloomFilters = followRenames(settings.bloomFilters ?? [], draft.base.layout().fields, layout.fields);
    const shared = {
      ...tableFilesOf(draft.base, table),
      settings: { ...settings, bloomFilters },
      layout,
      fields: layout.fields,
      refills,
      json: this.options.json,
    };
    const inputs = files.map(({ file, deletes }): RefillInput => ({ ...shared, files: [{ file, deletes }] }));
    const results = await runFileTask<RefillInput, Refilled | undefined>(
      'refillFile',
      inputs,
      table.runtime,
      this.options,
    );
    files.forEach((input, index) => this.done.set(keyOf(input), results[index]));
  }
}

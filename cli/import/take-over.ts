import { isDeepStrictEqual } from 'node:util';
import { VarveError } from '../../core/errors.ts';
import { lookAtEnds, type Ends } from '../../core/pipeline/ends.ts';
import { misfitError } from '../../core/pipeline/misfit.ts';
import { sourceOf, type Pipeline } from '../../core/pipeline/pipeline.ts';
import { applyMoves, type Move } from '../../core/pipeline/position.ts';
import { readThrough } from '../../core/pipeline/read-through.ts';
import { TOMBSTONE, type Split } from '../../core/pipeline/source.ts';
import { parseConnectorName } from '../../core/table/import/connector-files.ts';
import type { TakeOver } from '../../core/table/import/import.ts';
import { checkSeam, refusal, type ConnectorFile } from '../../core/table/import/seam.ts';
import type { Draft, Table } from '../../core/table/table.ts';
import { MiB } from '../../core/units.ts';
import { readPosition, summarize, writePosition } from '../../sinks/iceberg/stored-position.ts';

const READER_BYTES = 64 * MiB;
/** About half a minute. */
const MOST_EMPTY_READS = 60;

export interface TakeOverOptions {
  pipeline: Pipeline;
  ends: Ends;
  group: string;
  /** Accepts fewer rows than records. */
  trustOffsets: boolean;
}

/** Gives a pipeline that has never run the place of a stopped Confluent S3 sink. */
export class ConnectorTakeOver implements TakeOver {
  readonly offsets: ReadonlyMap<string, number>;
  readonly #options: TakeOverOptions;
  readonly #splits: readonly Split[];
  readonly #committed: ReadonlyMap<string, number>;

  static async open(options: TakeOverOptions): Promise<ConnectorTakeOver> {
    const { pipeline, ends, group } = options;
    const { enumerator } = ends;
    if (!enumerator.offsetsOfStoppedGroup)
      throw new VarveError('config', '--take-over needs a Kafka source', {
        fix: "give the pipeline the connector's topics",
      });
    const { state, splits, misfits } = await lookAtEnds(ends);
    if (state.position.size > 0) throw hasRun(pipeline.name);
    if (misfits.length > 0) throw misfitError(misfits);
    const committed = await enumerator.offsetsOfStoppedGroup(group, splits);
    if (committed.size > 0) return new ConnectorTakeOver(options, splits, committed);
    throw refusal(
      `group ${group} has no offsets in the pipeline's topics`,
      "check the name: a connector's group is connect-NAME. Kafka forgets a stopped group after a week by default",
    );
  }

  private constructor(options: TakeOverOptions, splits: readonly Split[], committed: ReadonlyMap<string, number>) {
    this.#options = options;
    this.#splits = splits;
    this.#committed = committed;
    this.offsets = new Map(splits.map(({ id, earliest }) => [id, committed.get(id) ?? earliest]));
  }

  async check(files: readonly { location: string; rowCount: number }[], leftOut: readonly string[]): Promise<void> {
    const { ends, group, trustOffsets } = this.#options;
    const named = files.map(({ location, rowCount }) => ({ location, rowCount, ...this.#nameOf(location) }));
    const bySplit = Map.groupBy(named, ({ splitId }) => splitId);
    for (const location of leftOut) this.#checkStillInSource(location);
    for (const split of this.#splits) {
      const own = bySplit.get(split.id) ?? [];
      const offset = this.offsets.get(split.id)!;
      this.#checkOffset(split, offset, own);
      await checkSeam({ split, offset, files: own }, trustOffsets ? undefined : (...args) => this.#count(...args));
    }
    if (!isDeepStrictEqual(await ends.enumerator.offsetsOfStoppedGroup!(group, this.#splits), this.#committed))
      throw refusal(`the offsets of group ${group} moved during the import`, 'stop the connector, and import again');
  }

  async apply(draft: Draft, table: Table): ReturnType<TakeOver['apply']> {
    const { pipeline, group } = this.#options;
    const stored = await readPosition(table, draft.base.properties, pipeline.name);
    if (stored.position.size > 0) throw hasRun(pipeline.name);
    const moves = this.#splits.map(({ id, identity }): Move => ({
      splitId: id,
      from: undefined,
      to: { identity, next: this.offsets.get(id)! },
    }));
    const header = await writePosition(draft, table, pipeline.name, {
      ...stored,
      position: applyMoves(stored.position, moves),
    });
    return { header, summary: summarize(pipeline.name, moves, `took over from group ${group}`) };
  }

  #nameOf(location: string): { splitId: string; start: number } {
    const name = parseConnectorName(location);
    if (name && this.offsets.has(name.splitId)) return name;
    const cause = name
      ? `is from ${name.splitId}, which the pipeline does not read`
      : 'is not named topic+partition+offset.parquet';
    throw refusal(
      `${location} ${cause}`,
      "import the folder of the pipeline's own topic, and other files by themselves",
    );
  }

  #checkStillInSource(location: string): void {
    const { splitId, start } = this.#nameOf(location);
    const { label, end } = this.#splits.find(({ id }) => id === splitId)!;
    if (start >= end)
      throw refusal(`${location} starts past the end of ${label}`, 'check that this is the same cluster and topic');
  }

  #checkOffset({ id, label, earliest, end }: Split, offset: number, files: readonly ConnectorFile[]): void {
    const resume = 'start the connector again until it has committed offsets that Kafka still has, and then stop it';
    if (offset < earliest) throw refusal(`Kafka has deleted offsets ${offset} to ${earliest - 1} of ${label}`, resume);
    if (offset > end)
      throw refusal(
        `the group stands at ${offset}, past the end of ${label}`,
        'check that this is the same cluster and topic',
      );
    if (!this.#committed.has(id) && files.length > 0)
      throw refusal(`the group has no offset for ${label}, so nothing says where ${files[0].location} ends`, resume);
    const late = files.find(({ start }) => start >= offset);
    if (late)
      throw refusal(
        `an earlier import took ${late.location}, which is past the committed offset`,
        'import into a new table',
      );
  }

  /** The connector writes no row for a tombstone. */
  async #count(split: Split, offsets: readonly number[]): Promise<number[]> {
    const { pipeline, ends } = this.#options;
    const [from, until] = [offsets[0], offsets.at(-1)!];
    const message = `${split.label}: some offsets have no row, so records ${from} to ${until - 1} are being counted`;
    ends.context.emit({ type: 'noted', level: 'info', message });
    const context = { ...ends.context, format: pipeline.format, memoryBytes: READER_BYTES };
    const counts = offsets.slice(1).map(() => 0);
    let [next, stretch, emptyReads] = [from, 0, 0];
    for await (const raw of readThrough(sourceOf(pipeline), [{ split, from, until }], context)) {
      emptyReads = raw ? 0 : emptyReads + 1;
      if (emptyReads === MOST_EMPTY_READS)
        throw new VarveError('unavailable', `${split.label} gave nothing at offset ${next}`);
      if (!raw) continue;
      next = raw.spans.at(-1)?.to ?? next;
      for (let record = 0; record < raw.length; record++) {
        while (next > offsets[stretch + 1] && raw.describe(record).offset >= offsets[stretch + 1]) stretch++;
        counts[stretch] += Number(raw.lengths[record] !== TOMBSTONE);
      }
    }
    return counts;
  }
}

function hasRun(pipelineName: string): VarveError {
  return refusal(`the pipeline ${pipelineName} already has a position in this table`, 'take over into a new table');
}

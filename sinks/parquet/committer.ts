import type { ColumnPlan, SinkContext, SinkState, StoredColumns } from '../../core/pipeline/sink.ts';
import type { SinkTable } from '../../core/table/table-sink.ts';
import { IcebergSink } from '../iceberg/committer.ts';
import { derivedKeys } from './keys.ts';
import { tableOptionsOf, type ParquetOptions } from './options.ts';
import { Publisher } from './publisher.ts';
import { SuccessMarker } from './success.ts';

/** The iceberg sink, with its table hidden inside the folder, and each commit carried on to where readers look. */
export class ParquetSink extends IcebergSink {
  readonly #publisher: Publisher;
  readonly #marker: SuccessMarker | undefined;

  constructor(options: ParquetOptions, context: SinkContext) {
    const publisher = new Publisher(context);
    super(tableOptionsOf(options, context.folder), context, publisher);
    const { success_after: afterMs } = options;
    this.#publisher = publisher;
    this.#marker = afterMs === undefined ? undefined : new SuccessMarker(afterMs, context);
  }

  override async load(): Promise<SinkState> {
    return this.#withKeysBarred(await super.load());
  }

  override prepare(plan: (stored: StoredColumns) => ColumnPlan): Promise<void> {
    return super.prepare((stored) => plan(this.#withKeysBarred(stored)));
  }

  /** This also finishes the swap of a `varve compact` that died, which causes no rebalance. */
  override async settle(): Promise<void> {
    await super.settle();
    const { main } = this;
    await main?.readCurrent(async (state) => {
      await this.#publisher.publish(main, state);
      await this.#marker?.mark(main, state);
    });
  }

  override async tables(): Promise<SinkTable[]> {
    const tables = await super.tables();
    return tables.map((target) => {
      if (target.role !== 'main') return target;
      const runUpkeep: SinkTable['runUpkeep'] = async (options) => {
        if (!options.dryRun) await this.#publisher.tidy(target.table);
        return target.runUpkeep(options);
      };
      return { ...target, runUpkeep };
    });
  }

  /** A command must not report success while readers do not see what it did. */
  override async close(): Promise<void> {
    if (this.main && this.#publisher.isBehind) await this.#publisher.publish(this.main, this.main.state);
    await super.close();
  }

  /** Readers would give a folder's value for a column of the same name. */
  #withKeysBarred<Stored extends StoredColumns>(stored: Stored): Stored {
    return { ...stored, retired: [...(stored.retired ?? []), ...(this.main ? derivedKeys(this.main.layout()) : [])] };
  }
}

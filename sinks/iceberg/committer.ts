import { isDeepStrictEqual } from 'node:util';
import { VarveError } from '../../core/errors.ts';
import { misfitError, sharedSplit } from '../../core/pipeline/misfit.ts';
import { applyMoves, type Move } from '../../core/pipeline/position.ts';
import type { CatchUp, ColumnPlan, SinkContext, SinkState, StoredColumns } from '../../core/pipeline/sink.ts';
import { unfitBloomColumns } from '../../core/table/bloom-columns.ts';
import type { FolderKeeper } from '../../core/table/folder/folder.ts';
import type { SinkTable, TableSink } from '../../core/table/table-sink.ts';
import { Table, type Draft, type TableState } from '../../core/table/table.ts';
import { MINUTE_MS } from '../../core/units.ts';
import { answerWriter } from './answer.ts';
import { fitTable, storedColumns, writeLearned, type Terms } from './columns.ts';
import { Family, givenProperties, newProperties } from './family.ts';
import { checkGeneration, generationOf } from './generation.ts';
import type { IcebergOptions } from './options.ts';
import { addressOf, referenceOf, type LayoutAnswer, type LayoutQuestion, type StagedFiles } from './outputs.ts';
import { renamePipeline } from './rename.ts';
import {
  doubtAfterRollback,
  readOtherPositions,
  readPosition,
  summarize,
  wasRolledBack,
  writePosition,
} from './stored-position.ts';
import { declareViews } from './views/declare.ts';
import { refuseIfView } from './views/list.ts';
import { raiseWatermark, readWatermark, summarizeWatermark } from './watermark.ts';

const NO_COLUMNS: StoredColumns = { learned: [], columns: [] };

const REPAIR_EVERY_MS = MINUTE_MS;

/** The coordinator's side of the sink. The main table's commit is the one point at which anything becomes true. */
export class IcebergSink implements TableSink {
  readonly commitEveryMs: number;
  private readonly options: IcebergOptions;
  private readonly context: SinkContext;
  private readonly terms: Terms;
  private readonly keeper: FolderKeeper | undefined;
  private opened: Family | undefined;
  /** As of the last `load`, which is what the engine's idea of the position rests on. */
  private generation: number | undefined;
  private hasJustCommitted = false;
  private hasDeclaredViews = false;
  private hasSetProperties = false;
  private repairedMs = Infinity;

  constructor(options: IcebergOptions, context: SinkContext, keeper?: FolderKeeper) {
    this.keeper = keeper;
    this.options = options;
    this.context = context;
    this.commitEveryMs = options.commit_every;
    this.terms = { partitionBy: options.partition_by, sortBy: options.sort_by };
  }

  async load(): Promise<SinkState> {
    const main = await this.freshMain();
    if (!main) return { ...NO_COLUMNS, position: new Map(), hasRows: false };
    refuseIfView(main);
    return main.readCurrent((state) => this.stateIn(main, state));
  }

  private async stateIn(main: Table, state: TableState): Promise<SinkState> {
    const { pipelineName } = this.context;
    this.generation = generationOf(state);
    const stored = await readPosition(main, state.properties, pipelineName);
    return {
      ...(await storedColumns(main, state, pipelineName)),
      position: stored.position,
      hasRows: stored.hasRows,
      watermarkMs: stored.watermarkMs,
      others: await readOtherPositions(main, state, pipelineName),
      doubt: (await wasRolledBack(main, state, pipelineName, stored))
        ? await doubtAfterRollback(main, state, pipelineName)
        : undefined,
    };
  }

  async prepare(plan: (stored: StoredColumns) => ColumnPlan): Promise<void> {
    const { pipelineName, emit } = this.context;
    await this.repair();
    const family = this.opened ?? (await this.create(plan(NO_COLUMNS)));
    const { main } = family;
    const { result: changes } = await main.commit(async (draft) => {
      const stored = await storedColumns(main, draft.base, pipelineName);
      const { learned, columns } = plan(stored);
      const made = fitTable(draft, main.name, columns, this.terms);
      if (!isDeepStrictEqual(JSON.parse(JSON.stringify(learned)), stored.learned))
        await writeLearned(draft, main, pipelineName, learned);
      // Once only, or two pipelines that differ would keep undoing each other's.
      if (!this.hasSetProperties)
        draft.setProperties(
          draft.base.createdByVarve
            ? newProperties(this.options, this.context, draft.base.properties)
            : givenProperties(this.options, this.context),
        );
      return made;
    });
    // Not an error, since a column that is inferred may yet arrive.
    for (const message of this.hasSetProperties
      ? []
      : unfitBloomColumns(main.layout().fields, this.options.bloom_filters))
      emit({ type: 'noted', level: 'warn', message });
    this.hasSetProperties = true;
    if (changes.length > 0) emit({ type: 'schemaChanged', table: main.name, changes });
    if (this.hasDeclaredViews || main.layout().fields.length === 0) return;
    await declareViews(family);
    this.hasDeclaredViews = true;
  }

  async commit(moves: readonly Move[], staged: readonly unknown[], decision?: string): Promise<void> {
    const { pipelineName, watermarkOf, emit } = this.context;
    const { main, sides } = this.opened ?? (await this.create(NO_COLUMNS));
    const parts = (staged as readonly StagedFiles[]).flat();
    const { own = [], owed = [] } = Object.groupBy(parts, ({ tableUuid }) =>
      tableUuid === main.state.uuid ? 'own' : 'owed',
    );
    const rejectsUuid = sides.openedUuid({ role: 'rejects' });
    const bringsRows = parts.some(({ tableUuid, files }) => tableUuid !== rejectsUuid && files.length > 0);

    // All of this runs again on every attempt, against the table as it then is. That is what fences a stale owner.
    const append = async (draft: Draft): Promise<number | undefined> => {
      for (const { generation } of parts) checkGeneration(draft.base, generation);
      const stored = await readPosition(main, draft.base.properties, pipelineName);
      if (decision === undefined && (await wasRolledBack(main, draft.base, pipelineName, stored)))
        throw new VarveError('position', `${main.name} was rolled back`);
      const position = applyMoves(stored.position, moves);
      await this.refuseSharedSplits(main, draft, moves);
      await sides.owe(draft, owed);
      // A decision may follow a rollback, after which the property speaks of rows that are gone.
      const earlierMs =
        decision === undefined ? stored.watermarkMs : await readWatermark(main, pipelineName, draft.base);
      const watermarkMs = raiseWatermark(earlierMs, watermarkOf?.(position));
      const header = await writePosition(draft, main, pipelineName, {
        ...stored,
        position,
        watermarkMs,
        hasRows: stored.hasRows || bringsRows,
      });
      const added = own.flatMap((part) => part.files);
      const summary = { ...summarize(pipelineName, moves, decision), ...summarizeWatermark(watermarkMs) };
      draft.addSnapshot({ operation: 'append', added, header, summary });
      return watermarkMs;
    };
    const { result: watermarkMs } = await main.commit(append, { onConflict: () => emit({ type: 'commitContested' }) });
    this.hasJustCommitted = true;
    if (watermarkMs !== undefined) emit({ type: 'watermarkSeen', watermarkMs });
  }

  async settle(): Promise<void> {
    if (!this.opened) return;
    const { main, sides } = this.opened;
    // With no new records there is no commit to refuse, so this is how an idle pipeline hears of a rewind.
    if (!this.hasJustCommitted) await main.refresh();
    this.hasJustCommitted = false;
    await main.readCurrent((state) => sides.settle(state));
    if (this.generation !== undefined) checkGeneration(main.state, this.generation);
    if (this.context.runtime.now() - this.repairedMs > REPAIR_EVERY_MS) await this.repair();
  }

  async adopt(oldName: string): Promise<void> {
    await renamePipeline(await this.freshMain(), oldName, this.context.pipelineName);
  }

  answer(question: unknown): Promise<LayoutAnswer> {
    return answerWriter(this.opened!, question as LayoutQuestion, this.terms);
  }

  async tables(): Promise<SinkTable[]> {
    return (await this.family())?.tables() ?? [];
  }

  /** For the commands that change rows and history. Undefined if the table does not exist yet. */
  async family(): Promise<Family | undefined> {
    await this.freshMain();
    return this.opened;
  }

  async catchUp(work: CatchUp): Promise<void> {
    if (this.opened?.sides.awaitingRebuild.length) await this.opened.catchUp(work, { leavesLeased: !work.mustFinish });
  }

  async close(): Promise<void> {}

  /** As last loaded. Undefined until it has been found or created. */
  protected get main(): Table | undefined {
    return this.opened?.main;
  }

  /** A replica that died may have left a version hint behind its last commit, and some readers trust the hint. */
  private async repair(): Promise<void> {
    await this.opened?.main.repair();
    this.repairedMs = this.context.runtime.now();
  }

  /** Checked in the commit too, so that of two pipelines that start together only one gets a split. */
  private async refuseSharedSplits(main: Table, draft: Draft, moves: readonly Move[]): Promise<void> {
    const starts = moves.filter(({ from, to }) => from?.identity !== to.identity);
    if (starts.length === 0) return;
    const others = await readOtherPositions(main, draft.base, this.context.pipelineName);
    const shared = starts.flatMap(
      ({ splitId, to }) => sharedSplit({ id: splitId, label: splitId, identity: to.identity }, others) ?? [],
    );
    if (shared.length > 0) throw misfitError(shared);
  }

  private async freshMain(): Promise<Table | undefined> {
    if (this.opened) await this.opened.main.refresh();
    else this.adoptMain(await Table.find(...this.mainAccess()));
    return this.opened?.main;
  }

  private async create({ columns: fields }: ColumnPlan): Promise<Family> {
    const terms = fields.length > 0 ? this.terms : {};
    this.adoptMain(
      await Table.openOrCreate(...this.mainAccess(), {
        fields,
        ...terms,
        properties: newProperties(this.options, this.context),
      }),
    );
    return this.opened!;
  }

  private adoptMain(main: Table | undefined): void {
    if (main) this.opened ??= new Family(main, this.options, this.context);
  }

  private mainAccess(): Parameters<typeof Table.find> {
    const { options, context } = this;
    return [
      referenceOf(addressOf({ role: 'main' }, options, context.folder), options),
      { runtime: context.runtime, s3: options.s3, keeper: this.keeper },
    ];
  }
}

import { pause } from '../../core/alarm.ts';
import { messageOf } from '../../core/errors.ts';
import type { CompactionContext } from '../../core/pipeline/compaction.ts';
import { isTableSink, type SinkTable, type TableSink } from '../../core/table/table-sink.ts';
import { Caps } from './caps.ts';
import { loadPolicy } from './load-policy.ts';
import { DEFAULT_SCHEDULE, nextRoundMs, type CompactionOptions } from './options.ts';
import type { CompactionPolicy } from './plan/policy.ts';
import { compactTable, mayRewrite } from './round.ts';
import { OrderChecker } from './survey.ts';

/** Metadata grows with every commit, so upkeep does not wait for a rare compaction. */
const UPKEEP_SCHEDULE = DEFAULT_SCHEDULE;

/** Runs rounds and upkeep on the schedule until the signal aborts. Only a policy that cannot be loaded throws. */
export async function serve(options: CompactionOptions, context: CompactionContext): Promise<void> {
  const { sink, runtime, signal, endsByItself } = context;
  if (!isTableSink(sink)) return;
  const service = new Service(options, await loadPolicy(options, context), sink, context);
  const schedule = options.schedule ?? (endsByItself ? 'off' : DEFAULT_SCHEDULE);
  const roundAfter = (ms: number): number => (schedule === 'off' ? undefined : nextRoundMs(schedule, ms)) ?? Infinity;
  let roundMs = roundAfter(runtime.now());
  // Short runs from cron would never live to see a scheduled upkeep.
  if (endsByItself) await service.visit(false);
  while (!signal.aborted) {
    const wakeMs = Math.min(roundMs, nextRoundMs(UPKEEP_SCHEDULE, runtime.now())!);
    // A timer may fire a moment early.
    while (!signal.aborted && runtime.now() < wakeMs) await pause(runtime, wakeMs - runtime.now(), signal);
    // A round that fell due during upkeep is late, not lost. One that fell due during another round is skipped.
    const isRoundDue = runtime.now() >= roundMs;
    if (!signal.aborted && context.isLeader()) await service.visit(isRoundDue);
    if (isRoundDue) roundMs = roundAfter(runtime.now());
  }
}

class Service {
  readonly #options: CompactionOptions;
  readonly #policy: CompactionPolicy;
  readonly #sink: TableSink;
  readonly #context: CompactionContext;
  readonly #orderCheckers = new Map<string, OrderChecker>();

  constructor(options: CompactionOptions, policy: CompactionPolicy, sink: TableSink, context: CompactionContext) {
    this.#options = options;
    this.#policy = policy;
    this.#sink = sink;
    this.#context = context;
  }

  async visit(isRoundDue: boolean): Promise<void> {
    const { signal, emit, workers } = this.#context;
    const { schedule, keep_history: keepHistoryMs } = this.#options;
    for (const target of (await this.#attempt('listing tables to compact', () => this.#sink.tables())) ?? []) {
      // Another engine's table may have a compactor of its own, and a plain folder shows rows twice during a swap.
      const isDefault = target.table.state.createdByVarve && !target.table.layout().folder;
      const isWanted = mayRewrite(target) && (schedule !== undefined || isDefault);
      if (isRoundDue && isWanted) await this.#attempt(`compaction of ${target.name}`, () => this.#compact(target));
      const upkeep = await this.#attempt(`upkeep of ${target.name}`, () =>
        target.runUpkeep({ keepHistoryMs, signal, workers }),
      );
      if (upkeep?.warning)
        emit({ type: 'noted', level: 'warn', message: `upkeep of ${target.name}: ${upkeep.warning}` });
    }
  }

  async #compact(target: SinkTable): Promise<void> {
    const orderChecker = this.#orderCheckers.get(target.name) ?? new OrderChecker();
    this.#orderCheckers.set(target.name, orderChecker);
    const caps = new Caps(this.#context.runtime);
    await target.table.refresh();
    await compactTable(target, { options: this.#options, policy: this.#policy, caps, orderChecker }, this.#context);
  }

  /** Nothing here is worth stopping ingest for. */
  async #attempt<Result>(action: string, run: () => Promise<Result>): Promise<Result | undefined> {
    const { signal, emit } = this.#context;
    try {
      return signal.aborted ? undefined : await run();
    } catch (error) {
      if (!signal.aborted) emit({ type: 'attemptFailed', action, cause: messageOf(error) });
      return undefined;
    }
  }
}

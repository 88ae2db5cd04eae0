import { kindOf, messageOf, type ErrorKind } from '../../../core/errors.ts';
import type { PipelineEvent } from '../../../core/pipeline/events.ts';
import type { Pipeline } from '../../../core/pipeline/pipeline.ts';
import { runPipeline } from '../../../core/pipeline/run.ts';
import { cloneTable } from '../../../sinks/iceberg/changes/clone.ts';
import { rollBack } from '../../../sinks/iceberg/changes/rollback.ts';
import { editRows } from '../../../sinks/iceberg/changes/rows.ts';
import { compactAll, runCommand } from '../commands.ts';
import type { Machine } from '../machine.ts';
import type { Author } from './checker.ts';
import type { WatchedLake } from './lake.ts';
import { UPDATE_STEP, type Edit, type Order } from './ledger.ts';
import { addressIn, CLONE_PREFIX, settingsOf, type Plan } from './plan.ts';

export type Command = keyof Plan['commands'];

export interface Process extends Author {
  machine: Machine;
  isReplica: boolean;
  /** It has finished, failed or been killed. */
  hasEnded: boolean;
  hasSucceeded: boolean;
  stopping: AbortController;
}

/** Only an outage at the very start or end of a run may end a replica. */
const REPLICA_ERRORS: ErrorKind[] = ['unavailable'];
/** A command may also be refused, lose a race, or find that history has expired under it. */
const COMMAND_ERRORS: ErrorKind[] = ['unavailable', 'config', 'fenced', 'unreadable'];

/** Starts replicas and an operator's commands, each on a machine of its own. */
export class Crew {
  /** Whether replicas that start from now on have the view in their pipeline file. */
  hasView = false;
  mostSkewMs: number;
  private readonly processes: Process[] = [];
  private readonly lake: WatchedLake;

  constructor(lake: WatchedLake) {
    this.lake = lake;
    this.mostSkewMs = lake.plan.mostSkewMs;
  }

  get alive(): Process[] {
    return this.processes.filter(({ hasEnded }) => !hasEnded);
  }

  async fillReplicas(): Promise<void> {
    const { plan } = this.lake;
    while (this.alive.filter(({ isReplica }) => isReplica).length < plan.replicas) {
      await this.launch('replica', settingsOf(plan, { hasView: this.hasView }), (pipeline, options, { stopping }) =>
        runPipeline(pipeline, { ...options, signal: stopping.signal, inProcess: true }),
      );
    }
  }

  /** Undefined while there is nothing to run it on. */
  async run(command: Command | 'upkeep'): Promise<Process | undefined> {
    if (!this.lake.checker.tables.main?.state.currentSnapshot) return undefined;
    if (command === 'compact' || command === 'upkeep') return this.compact({ merges: command === 'compact' });
    if (command === 'rollback') return this.rollBack();
    return command === 'clone' ? this.clone() : this.edit(command);
  }

  drawSkewMs(): number {
    return Math.round((2 * this.lake.dice.random() - 1) * this.mostSkewMs);
  }

  /** Without `merges`, it is only upkeep, which may leave an idle table's current snapshot as it is. */
  private compact({ merges }: { merges: boolean }): Promise<Process> {
    const { dice, plan, checker } = this.lake;
    const clones = checker.tables.withRole('clone').filter(({ state }) => state.currentSnapshot);
    const table = clones.length > 0 && dice.random() < 0.3 ? dice.pick(clones).name : undefined;
    const full = dice.random() < 0.5;
    const use = (opened: any) =>
      compactAll(opened, { full, merges, keepHistoryMs: opened.pipeline.compaction.options.keep_history });
    return this.command('compact', use, undefined, settingsOf(plan, { table }));
  }

  private edit(kind: Edit['kind']): Promise<Process> {
    const { dice, checker, broker } = this.lake;
    // The first picks rows out of many files. The second takes whole files.
    const [start, end] =
      dice.random() < 0.7 ? ['', `${dice.below(5)}`] : [dice.pick([...broker.partitions.keys()]) + '@', ''];
    const where = `id like '${start}%${end}'`;
    const set = kind === 'update' ? [{ column: 'n', value: `n + ${UPDATE_STEP}` }] : undefined;
    const order = checker.ledger.order({ kind, matches: (id) => id.startsWith(start) && id.endsWith(end) });
    return this.change(order, where, ({ family, work }) => editRows(family, { where, set }, work));
  }

  private rollBack(): Promise<Process> {
    const { dice, checker } = this.lake;
    const { id, sequenceNumber } = this.recentSnapshot();
    const order = checker.ledger.order({ kind: 'rollback', targetId: id, rewinds: dice.random() < 0.7 });
    return this.change(order, `to ${sequenceNumber}, rewinds: ${order.rewinds}`, ({ family, enumerator }) =>
      rollBack(family, { to: String(id), position: order.rewinds ? { rewindWith: enumerator } : 'keep' }),
    );
  }

  /** As an operator would, it tries the same name again until that clone is made. */
  private clone(): Promise<Process> {
    const { dice, plan, checker } = this.lake;
    const at = dice.random() < 0.5 ? String(this.recentSnapshot().id) : undefined;
    const address = addressIn(
      plan,
      CLONE_PREFIX + checker.tables.withRole('clone').filter(({ state }) => state.currentSnapshot).length,
    );
    return this.command('clone', ({ family }) => cloneTable(family, { address, at }));
  }

  private recentSnapshot() {
    return this.lake.dice.pick(this.lake.checker.tables.main!.state.snapshots.slice(-5));
  }

  private change(order: Order, details: string, make: (opened: any) => Promise<unknown>): Promise<Process> {
    const { lake } = this;
    lake.trace('operator', `${order.kind} ${details}`);
    const use = async (opened: any) => {
      await make(opened);
      lake.checkSoon(() => lake.checker.ledger.checkDone(order));
      await opened.family.catchUp(opened.work);
    };
    return this.command(order.kind, use, order);
  }

  private command(
    job: Command,
    use: (opened: any) => Promise<unknown>,
    order?: Order,
    settings = settingsOf(this.lake.plan),
  ) {
    return this.launch(job, settings, (pipeline, options) => runCommand(pipeline, options, use), order);
  }

  private async launch(
    job: Command | 'replica',
    settings: object,
    run: (pipeline: Pipeline, options: any, process: Process) => Promise<unknown>,
    order?: Order,
  ): Promise<Process> {
    const { lake } = this;
    const author = { name: `${job} ${this.processes.length + 1}`, order };
    const machine = lake.machineFor(author, this.drawSkewMs());
    const isReplica = job === 'replica';
    const stopping = new AbortController();
    const process = { ...author, machine, isReplica, stopping, hasEnded: false, hasSucceeded: false };
    this.processes.push(process);
    lake.trace(author.name, `starts, with its clock ${machine.skewMs} ms ahead`);
    if (machine.skewMs !== 0) lake.counts.add('machines with a skewed clock');
    const pipeline = await lake.pipelineOn(machine, settings, { group: lake.plan.hasGroup });
    const emit = (event: PipelineEvent) => this.onEvent(process, event);
    run(pipeline, { runtime: machine.runtime, emit }, process).then(
      () => this.onEnd(process),
      (error) => this.onEnd(process, error),
    );
    return process;
  }

  private onEnd(process: Process, error?: unknown): void {
    const { lake } = this;
    Object.assign(process, { hasEnded: true, hasSucceeded: !error });
    lake.trace(process.name, error ? `FAILS as ${kindOf(error)}: ${messageOf(error)}` : 'ends');
    if (!error) return;
    if (!process.isReplica) lake.counts.add('commands that failed or were refused');
    if ((process.isReplica ? REPLICA_ERRORS : COMMAND_ERRORS).includes(kindOf(error))) return;
    lake.checkSoon(() => Promise.reject(new Error(`${process.name} stopped: ${messageOf(error)}`, { cause: error })));
  }

  private onEvent({ name }: Process, event: PipelineEvent): void {
    const { lake } = this;
    if (event.type === 'commitContested') lake.counts.add('ingest commits contested');
    if (event.type === 'lanesRewound') lake.counts.add('stints dropped and read again');
    if (event.type === 'roundEnded') lake.counts.add('compactions beaten by another writer', event.conflictCount);
    if (event.type !== 'backlogMeasured') lake.trace(name, JSON.stringify(event));
  }
}

import type { DataFile } from '../../core/table/layout.ts';
import type { SinkTable } from '../../core/table/table-sink.ts';
import type { Caps } from './caps.ts';
import { isParquet } from './footers.ts';
import type { CompactionOptions } from './options.ts';
import { partitionsOf, type Partition, type SurveyedFile } from './plan/partitions.ts';
import { planTasks, previewRound, shapeOf, type PlannedTask, type Preview, type Shape } from './plan/planner.ts';
import type { CompactionPolicy, PolicySettings } from './plan/policy.ts';
import { filesInScope, type Scope } from './scope.ts';
import { OrderChecker, surveyTable, type Survey } from './survey.ts';

/** A task is what a conflict or a crash wastes, and what one commit has to list. */
const MAX_TASK = { targetFiles: 16, inputFiles: 1000 };

export interface PlanRequest {
  options: CompactionOptions;
  policy: CompactionPolicy;
  caps: Caps;
  /** Down to one sorted run, even where data still arrives. */
  full?: boolean;
  scope?: Scope;
  /** Lets rounds share what they have learned from footers. */
  orderChecker?: OrderChecker;
}

export interface View {
  survey: Survey;
  partitions: Partition[];
  settings: PolicySettings;
}

/** The part of a table that one round answers for, from pass to pass. It writes nothing. */
export class Outlook {
  readonly #target: SinkTable;
  readonly #request: PlanRequest;
  readonly #orderChecker: OrderChecker;
  /** The files that were there at the start, and the round's own. Chasing later ones, it would never end. */
  #known: Set<string> | undefined;
  readonly #failed = new Set<string>();

  constructor(target: SinkTable, request: PlanRequest) {
    this.#target = target;
    this.#request = request;
    this.#orderChecker = request.orderChecker ?? new OrderChecker();
  }

  async look(): Promise<View> {
    const { options, caps, full = false, scope = {} } = this.#request;
    const { table, settings } = this.#target;
    const survey = await surveyTable(table);
    const known = (this.#known ??= new Set(survey.files.map(({ file }) => file.location)));
    const inScope = (await filesInScope(survey, scope)).filter(({ file }) => known.has(file.location));
    const files = await this.#orderChecker.mark({ ...survey, files: inScope }, full);
    const layout = survey.state.layout();
    return {
      survey,
      partitions: partitionsOf(files, layout),
      settings: {
        nowMs: table.runtime.now(),
        sorted: layout.order.keys.length > 0,
        full,
        fileBytes: settings.fileBytes,
        maxDepth: options.max_depth,
        quietAfterMs: options.quiet_after,
        maxTaskBytes: Math.min(settings.fileBytes * MAX_TASK.targetFiles, caps.maxBytes),
        maxTaskFiles: MAX_TASK.inputFiles,
      },
    };
  }

  plan({ partitions, settings }: View): PlannedTask[] {
    return planTasks(this.#usable(partitions), this.#request.policy, settings);
  }

  /** What a whole round would do. */
  async preview(): Promise<Preview & { before: Shape }> {
    const { policy, caps } = this.#request;
    const { partitions, settings } = await this.look();
    const usable = this.#usable(partitions);
    return { ...previewRound(usable, policy, settings, (bytes) => caps.admit(bytes)), before: shapeOf(usable) };
  }

  landed(outputs: readonly DataFile[]): void {
    for (const { location } of outputs) this.#known?.add(location);
  }

  /** Its files wait for the next round. */
  failed(task: PlannedTask): void {
    for (const { file } of task.files) this.#failed.add(file.location);
  }

  /** After a conflict, the rival's files hold rows that this round set out to merge. */
  async startOver(): Promise<void> {
    this.#known = undefined;
    await this.#target.table.refresh();
  }

  #usable(partitions: readonly Partition[]): Partition[] {
    const isUsable = ({ file, deletes }: SurveyedFile): boolean =>
      !this.#failed.has(file.location) && isParquet(file) && deletes.every(isParquet);
    return partitions
      .map((own) => ({ ...own, candidates: own.candidates.filter(({ files }) => files.every(isUsable)) }))
      .filter(({ candidates }) => candidates.length > 0);
  }
}

import { setTimeout as sleep } from 'node:timers/promises';
import type { PipelineEvent } from '../../core/pipeline/events.ts';
import { SECOND_MS } from '../../core/units.ts';
import { type Ending, type Program, startVarve, type VarveResult } from '../trial/program.ts';

const RESTART_AFTER_MS = SECOND_MS;
const POLL_MS = 100;

export interface Exit {
  /** Undefined for an exit that is not allowed. */
  allowedAs: string | undefined;
  description: string;
}

/** What was true of a process when it ended. */
export interface Life {
  signalled?: 'SIGKILL' | 'SIGTERM';
  hasJoined: boolean;
  hasCommitted?: boolean;
}

/** One `varve run`, started again whenever it ends, as a supervisor would. */
export class Replica {
  readonly exits: Exit[] = [];
  #program!: Program<VarveResult>;
  #life!: Life;
  #isRetired = false;
  readonly #supervising: Promise<void>;

  constructor(pipelineFile: string, logFile: string, onEvent: (event: PipelineEvent) => void) {
    this.#supervising = this.#supervise(() =>
      startVarve(pipelineFile, logFile, (event) => {
        if (event.type === 'splitsAssigned') this.#life.hasJoined = true;
        if (event.type === 'epochsCommitted') this.#life.hasCommitted = true;
        onEvent(event);
      }),
    );
  }

  /** Since it last started. */
  get hasCommitted(): boolean {
    return this.#life.hasCommitted ?? false;
  }

  async joined(): Promise<void> {
    while (!this.#life.hasJoined) await sleep(POLL_MS);
  }

  async end(signal: 'SIGKILL' | 'SIGTERM'): Promise<Ending<VarveResult>> {
    this.#life.signalled = signal;
    this.#program.child.kill(signal);
    return this.#program.ended;
  }

  async freeze(forMs: number): Promise<void> {
    const { child } = this.#program;
    child.kill('SIGSTOP');
    await sleep(forMs);
    child.kill('SIGCONT');
  }

  /** Stops it for good, and returns its exit code. */
  async retire(): Promise<number | null> {
    await this.joined();
    this.#isRetired = true;
    const [{ code }] = await Promise.all([this.end('SIGTERM'), this.#supervising]);
    return code;
  }

  async #supervise(start: () => Program<VarveResult>): Promise<void> {
    for (;;) {
      this.#life = { hasJoined: false };
      this.#program = start();
      this.exits.push(judgeExit(this.#life, await this.#program.ended));
      this.#life = { hasJoined: false };
      if (this.#isRetired) return;
      await sleep(RESTART_AFTER_MS);
    }
  }
}

/** A running service must wait out any outage. It may give up on one only while it starts or stops. */
export function judgeExit({ signalled, hasJoined }: Life, { code, result }: Ending<VarveResult>): Exit {
  const error = result?.error;
  const description = `exit code ${code}${error ? `, ${error.kind}: ${error.message}` : ''}`;
  const as = (allowedAs?: string): Exit => ({ allowedAs, description });
  if (signalled === 'SIGKILL' && code === null) return as('killed');
  if (signalled && code === 0) return as('stopped cleanly');
  if (error?.kind !== 'unavailable') return as();
  if (signalled) return as('told to stop during an outage');
  return hasJoined ? as() : as('started during an outage');
}

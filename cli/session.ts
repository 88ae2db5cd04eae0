import { constants } from 'node:os';
import type { Command } from 'commander';
import { builtInComponents } from '../components.ts';
import { loadPipeline, type LoadOptions } from '../core/config/load.ts';
import { kindOf } from '../core/errors.ts';
import { nodeRuntime } from '../core/node-runtime.ts';
import type { PipelineEvent } from '../core/pipeline/events.ts';
import type { Pipeline } from '../core/pipeline/pipeline.ts';
import type { Runtime } from '../core/runtime.ts';
import { EventLog } from './output/event-log.ts';
import { Output, type OutputFlags } from './output/output.ts';
import { withPath } from './output/text.ts';

/** What a command works with. It also serves as the engine's `{ runtime, emit }`. */
export interface Session {
  output: Output;
  runtime: Runtime;
  /** Logs the event. */
  emit(event: PipelineEvent): void;
  load(input: string | object, options?: Partial<LoadOptions>): Promise<Pipeline>;
  /** From this call on, the first SIGINT or SIGTERM aborts the signal, and only a second one ends the process. */
  stopSignal(): AbortSignal;
}

/**
 * Makes a commander action. `run` gets the command's arguments and then its flags. What it throws is reported, with
 * its fix, and sets the exit code.
 */
export function action<Args extends unknown[]>(
  run: (session: Session, ...args: Args) => Promise<void>,
  defaults: OutputFlags = {},
): (this: Command, ...args: unknown[]) => Promise<void> {
  return async function (...args) {
    const output = new Output({ ...defaults, ...this.opts<OutputFlags>() });
    const events = new EventLog(output.log, Date.now);
    const finish = async (error?: unknown): Promise<never> => {
      events.flush();
      if (error !== undefined) {
        output.failure(error, (fix) => withPath(fix, placeholdersFor(this), this.args[0]));
        process.exitCode = kindOf(error) === 'config' ? 2 : 1;
      }
      await output.drain();
      // A client's idle sockets or timers must not keep a finished command alive.
      process.exit();
    };
    process.once('uncaughtException', finish);
    let signal: AbortSignal | undefined;
    const session: Session = {
      output,
      runtime: nodeRuntime(),
      emit: (event) => events.write(event),
      load: (input, options) => loadPipeline(input, { components: builtInComponents, ...options }),
      stopSignal: () => (signal ??= stopOnSignals(output)),
    };
    await run(session, ...(args as Args)).then(() => finish(), finish);
  };
}

/** What the command's first argument can stand for in another command. A pipeline file serves as a table too. */
function placeholdersFor({ registeredArguments: [first] }: Command): string[] {
  if (!first?.required) return [];
  return first.name() === 'FILE' ? ['FILE', 'TABLE'] : [first.name()];
}

/** A terminal and npm each pass on one Ctrl-C, so two signals this close together are one request. */
const SAME_SIGNAL_MS = 100;
const SIGNAL_EXIT_BASE = 128;

function stopOnSignals(output: Output): AbortSignal {
  const stop = new AbortController();
  let firstMs = 0;
  for (const name of ['SIGINT', 'SIGTERM'] as const) {
    process.on(name, () => {
      if (stop.signal.aborted) {
        if (Date.now() - firstMs > SAME_SIGNAL_MS) process.exit(SIGNAL_EXIT_BASE + constants.signals[name]);
        return;
      }
      firstMs = Date.now();
      output.log.info({ signal: name }, 'stopping cleanly; a second signal exits at once, which also loses nothing');
      stop.abort();
    });
  }
  return stop.signal;
}

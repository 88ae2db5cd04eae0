import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { VarveError } from '../../core/errors.ts';

export const LOOPBACK = '127.0.0.1';
const START_TIMEOUT_MS = 180_000;
const POLL_MS = 100;

/** Flags that make a short-lived JVM start sooner and idle more quietly. */
export const SMALL_JVM: string[] = ['-XX:+UseSerialGC', '-XX:-UsePerfData'];

export interface ServerSpec {
  name: string;
  /** Holds the server's data and log. It must appear in `args`: that is how a process is known to be ours. */
  folder: string;
  command: string;
  args: string[];
  env?: Record<string, string>;
  port: number;
}

/** Plain data, so that a later process can stop what an earlier one started. */
export interface Server {
  pid: number;
  folder: string;
}

/** Servers that end with this process, unless they are released. */
export class ServerGroup {
  readonly #launched = new Map<Server, { spec: ServerSpec; child: ChildProcess }>();
  readonly #stopAll = (): void => {
    for (const server of this.servers) signalServer(server, 'SIGKILL');
    this.#launched.clear();
  };

  readonly #detached: boolean;

  /** Ctrl-C does not reach detached servers, so their owner can finish its work with them first. */
  constructor({ detached }: { detached: boolean }) {
    this.#detached = detached;
    process.once('exit', this.#stopAll);
  }

  get servers(): Server[] {
    return [...this.#launched.keys()];
  }

  /** Resolves once the server accepts connections. */
  async start(spec: ServerSpec): Promise<Server> {
    const server = { pid: 0, folder: spec.folder };
    await this.#launch(server, spec);
    return server;
  }

  /** Kills the server, and after `downMs` starts it again on the same port and data. */
  async restart(server: Server, downMs: number): Promise<void> {
    const { spec, child } = this.#launched.get(server)!;
    const ended = child.exitCode !== null || child.signalCode !== null || once(child, 'exit');
    child.ref();
    child.kill('SIGKILL');
    await Promise.all([ended, sleep(downMs)]);
    if (this.#launched.has(server)) await this.#launch(server, spec);
  }

  /** Lets the servers outlive this process. */
  release(): void {
    process.off('exit', this.#stopAll);
  }

  stop(): void {
    this.release();
    this.#stopAll();
  }

  async #launch(server: Server, spec: ServerSpec): Promise<void> {
    const { name, folder, command, args, env, port } = spec;
    const logFile = join(folder, `${name}.log`);
    const log = openSync(logFile, 'a');
    const child = spawn(command, args, {
      env: { ...process.env, ...env },
      stdio: ['ignore', log, log],
      detached: this.#detached,
    });
    closeSync(log);
    await once(child, 'spawn');
    child.unref();
    server.pid = child.pid!;
    this.#launched.set(server, { spec, child });

    const deadline = Date.now() + START_TIMEOUT_MS;
    while (!(await isListening(port))) {
      if (child.exitCode !== null || child.signalCode !== null || Date.now() > deadline) {
        throw new VarveError('unavailable', `${name} did not start:\n${readFileSync(logFile, 'utf8').slice(-2000)}`);
      }
      await sleep(POLL_MS);
    }
  }
}

/** After a reboot the process id may belong to something else, so the command line is checked too. */
export function isRunning({ pid, folder }: Server): boolean {
  const { stdout } = spawnSync('ps', ['-ww', '-o', 'args=', '-p', String(pid)], { encoding: 'utf8' });
  return stdout.includes(folder);
}

export function signalServer(server: Server, signal: NodeJS.Signals): void {
  if (isRunning(server)) process.kill(server.pid, signal);
}

/** Ports come from below the range that outgoing connections use, so none is taken while a server starts. */
export async function freePorts(count: number): Promise<number[]> {
  const ports = new Set<number>();
  while (ports.size < count) {
    const port = randomInt(20_000, 32_000);
    const probe = createServer().listen(port, LOOPBACK);
    if (await succeeds(once(probe, 'listening'))) ports.add(port);
    await new Promise((resolve) => probe.close(resolve));
  }
  return [...ports];
}

async function isListening(port: number): Promise<boolean> {
  const socket = connect(port, LOOPBACK);
  const connected = await succeeds(once(socket, 'connect'));
  socket.destroy();
  return connected;
}

function succeeds(attempt: Promise<unknown>): Promise<boolean> {
  return attempt.then(
    () => true,
    () => false,
  );
}

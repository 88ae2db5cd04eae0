import { spawn } from 'node:child_process';
import { hash, randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Writable } from 'node:stream';
import { PYTHON, SERVICES_HOME } from '../../scripts/services/install.ts';
import type { Services } from '../../scripts/services/start.ts';

export const PYTHON_FOLDER: string = join(import.meta.dirname, '../python');
const READERS_FOLDER = join(import.meta.dirname, '../../test/python');

/** Kafka, MinIO and the REST catalog, and one Python process that makes inputs and checks results. */
export class Lake {
  readonly services: Services;
  /** For every child process. It leads to these services and nowhere else. */
  readonly env: NodeJS.ProcessEnv;
  readonly #requests: Writable;
  readonly #replies: AsyncIterator<string>;

  constructor(services: Services) {
    this.services = services;
    this.env = {
      ...process.env,
      ...services.env,
      TEST_SERVICES: JSON.stringify(services),
      SERVICES_HOME,
      PYTHONPATH: READERS_FOLDER,
      PYTHONDONTWRITEBYTECODE: '1',
    };
    const python = spawn(PYTHON, [join(PYTHON_FOLDER, 'serve.py')], {
      env: this.env,
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    process.once('exit', () => python.kill());
    this.#requests = python.stdin;
    this.#replies = createInterface(python.stdout)[Symbol.asyncIterator]();
  }

  /** Calls a function in bench/python, such as `topics.load`, with named arguments. One call at a time. */
  async call<Result = void>(name: string, args: object): Promise<Result> {
    this.#requests.write(`${JSON.stringify({ name, args })}\n`);
    const { value, done } = await this.#replies.next();
    const { result, error } = done ? { result: undefined, error: 'Python has ended' } : JSON.parse(value);
    if (error) throw new Error(`${name}: ${error}`);
    return result;
  }

  /** Makes an input once for each recipe, for as long as the services last. `make` gets a folder for its files. */
  async keep<Input>(label: string, recipe: unknown, make: (folder: string) => Promise<Input>): Promise<Input> {
    const home = join(this.services.folder, 'bench', `${label}-${hash('sha1', JSON.stringify(recipe)).slice(0, 12)}`);
    const note = join(home, 'input.json');
    if (!existsSync(note)) {
      console.error(`Preparing ${label} ...`);
      const folder = join(home, uniqueName('files'));
      await mkdir(folder, { recursive: true });
      // The note comes last, so an input that was cut short is made again.
      await writeFile(note, JSON.stringify(await make(folder)));
    }
    return JSON.parse(await readFile(note, 'utf8'));
  }

  /** Lends an empty place in the bucket. */
  async inBucket<T>(work: (location: string) => Promise<T>): Promise<T> {
    const location = this.newLocation();
    try {
      return await work(`${location}/table`);
    } finally {
      await this.call('tables.erase', { location });
    }
  }

  newLocation(): string {
    return `s3://${this.services.bucket}/${uniqueName('bench')}`;
  }

  async close(): Promise<void> {
    this.#requests.end();
    await this.services.stop();
  }
}

export function uniqueName(prefix: string): string {
  return `${prefix}_${randomBytes(4).toString('hex')}`;
}

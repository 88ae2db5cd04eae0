import { resolve } from 'node:path';
import { applyMoves, defineSink, rowsOf, toPlain, z } from 'varve';
import type { Field, ObjectStore, SplitPosition } from 'varve';

/** One version of the destination. Only the files that the last one lists count as written. */
interface Version {
  files: string[];
  position: [string, SplitPosition][];
  learned: readonly Field[];
  columns: readonly Field[];
}

/** Exactly once, because one create that never overwrites publishes the files and the position together. */
export const jsonlSink = defineSink({
  type: 'jsonl',
  description: 'Writes JSON Lines files, and lists the committed ones in versions/N.json. For one pipeline only.',
  options: z.strictObject({ folder: z.string().describe('A local folder.') }),

  async open(options, context) {
    const versions = new Versions(context.runtime.store(), resolve(context.folder, options.folder));
    return {
      commitEveryMs: 1000,
      async load() {
        const { learned, columns, position } = await versions.latest();
        return { learned, columns, position: new Map(position) };
      },
      prepare: (plan) => versions.change((last) => ({ ...last, ...plan(last) })),
      commit: (moves, staged: readonly string[][]) =>
        versions.change((last) => ({
          ...last,
          // Throws `fenced` unless each move starts where the last version stands.
          position: [...applyMoves(new Map(last.position), moves)],
          files: [...last.files, ...staged.flat()],
        })),
      async close() {},
    };
  },

  async openWriter(options, { runtime, folder }) {
    let files: string[] = [];
    return {
      async write(batch) {
        const name = `${runtime.uuid()}.jsonl`;
        const lines = rowsOf(batch).map((row) =>
          JSON.stringify(toPlain(row, { kind: 'struct', fields: batch.fields })),
        );
        await runtime.store().put(resolve(folder, options.folder, name), Buffer.from(`${lines.join('\n')}\n`));
        files.push(name);
      },
      async seal() {
        const sealed = files;
        files = [];
        return sealed;
      },
      async close() {},
    };
  },
});

export class Versions {
  private readonly store: ObjectStore;
  private readonly folder: string;

  constructor(store: ObjectStore, folder: string) {
    this.store = store;
    this.folder = folder;
  }

  async latest(): Promise<Version & { number: number }> {
    let number = 0;
    while (await this.store.stat(this.locationOf(number + 1))) number++;
    const bytes = await this.store.read(this.locationOf(number));
    if (!bytes) return { number, files: [], position: [], learned: [], columns: [] };
    return { ...JSON.parse(new TextDecoder().decode(bytes)), number };
  }

  /** Starts again from the newer version whenever another replica gets there first. */
  async change(edit: (last: Version) => Version): Promise<void> {
    for (;;) {
      const { number, ...last } = await this.latest();
      const bytes = Buffer.from(JSON.stringify(edit(last)));
      if ((await this.store.create(this.locationOf(number + 1), bytes)) === 'created') return;
    }
  }

  private locationOf(number: number): string {
    return resolve(this.folder, 'versions', `${number}.json`);
  }
}

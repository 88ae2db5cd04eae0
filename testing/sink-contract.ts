import assert from 'node:assert/strict';
import type { Field } from '../core/columns/types.ts';
import { batchOf } from '../core/columns/values.ts';
import { kindOf } from '../core/errors.ts';
import { nodeRuntime } from '../core/node-runtime.ts';
import type { Context } from '../core/pipeline/component.ts';
import type { Move } from '../core/pipeline/position.ts';
import type { Sink, SinkDefinition } from '../core/pipeline/sink.ts';
import { MiB } from '../core/units.ts';

export interface SinkFixture {
  /** As a user would write them, for a destination that is empty. */
  options: unknown;
  /** The `id` of each row that a reader of the destination sees, in any order. */
  readIds(): Promise<number[]>;
  close?(): Promise<void>;
}

export interface SinkContractOptions {
  definition: SinkDefinition;
  create(): Promise<SinkFixture>;
}

const FIELDS: readonly Field[] = [{ name: 'id', type: { kind: 'int' }, required: false }];
const WIDER: readonly Field[] = [...FIELDS, { name: 'note', type: { kind: 'string' }, required: false }];
const SPLIT = 'contract/0';

/** What exactly-once delivery relies on in every sink. `test` is that of any test runner. */
export function sinkContract(
  test: (name: string, run: () => Promise<void>) => unknown,
  contract: SinkContractOptions,
): void {
  function check(name: string, run: (probe: SinkProbe) => Promise<void>): void {
    test(name, async () => {
      const probe = new SinkProbe(contract.definition, await contract.create());
      await run(probe).finally(() => probe.close());
    });
  }

  check('starts with no position, and keeps the fields that it learns', async (probe) => {
    assert.equal((await (await probe.open()).load()).position.size, 0);
    const sink = await probe.start();
    await sink.prepare(({ learned }) => {
      assert.deepEqual(learned, FIELDS);
      return { learned: WIDER, columns: WIDER };
    });
    assert.deepEqual((await (await probe.open()).load()).learned, WIDER);
  });

  check('shows rows only once they are committed, together with the position', async (probe) => {
    const sink = await probe.start();
    const staged = await probe.stage(sink, 0, 3);
    await probe.expectStored(0);
    await sink.commit([moveOf(0, 3)], [staged]);
    await probe.expectStored(3);
  });

  check('commits the work of several writers at once', async (probe) => {
    const sink = await probe.start();
    await sink.commit([moveOf(0, 5)], [await probe.stage(sink, 0, 2), await probe.stage(sink, 2, 5)]);
    await probe.expectStored(5);
  });

  check('moves the position past records that gave no rows', async (probe) => {
    await (await probe.start()).commit([moveOf(0, 9)], []);
    await probe.expectStored(0, 9);
  });

  check('fences a commit that is sent twice, or that skips offsets', async (probe) => {
    const sink = await probe.start();
    const staged = await probe.stage(sink, 0, 3);
    await sink.commit([moveOf(0, 3)], [staged]);
    await assert.rejects(sink.commit([moveOf(0, 3)], [staged]), isFenced);
    await assert.rejects(sink.commit([moveOf(4, 6)], [await probe.stage(sink, 4, 6)]), isFenced);
    await probe.expectStored(3);
  });

  check('lets exactly one of two replicas commit the same offsets', async (probe) => {
    const sinks = [await probe.start(), await probe.open()];
    await sinks[1].prepare((stored) => stored);
    const staged = [await probe.stage(sinks[0], 0, 4), await probe.stage(sinks[1], 0, 4)];
    const outcomes = await Promise.allSettled(sinks.map((sink, index) => sink.commit([moveOf(0, 4)], [staged[index]])));
    const refusals = outcomes.flatMap((outcome) => (outcome.status === 'rejected' ? [kindOf(outcome.reason)] : []));
    assert.deepEqual(refusals, ['fenced']);
    await probe.expectStored(4);
  });
}

class SinkProbe {
  private readonly definition: SinkDefinition;
  private readonly fixture: SinkFixture;
  private readonly options: unknown;
  private readonly sinks: Sink[] = [];
  private readonly context: Context = {
    pipelineName: 'contract',
    folder: process.cwd(),
    runtime: nodeRuntime(),
    emit() {},
  };

  constructor(definition: SinkDefinition, fixture: SinkFixture) {
    this.definition = definition;
    this.fixture = fixture;
    this.options = definition.options.parse(fixture.options);
  }

  /** As another replica would. */
  async open(): Promise<Sink> {
    const sink = await this.definition.open(this.options, this.context);
    this.sinks.push(sink);
    return sink;
  }

  /** Does what a first run does before it reads. */
  async start(): Promise<Sink> {
    const sink = await this.open();
    await sink.load();
    await sink.prepare(() => ({ learned: FIELDS, columns: FIELDS }));
    await sink.commit([{ ...moveOf(0, 0), from: undefined }], []);
    return sink;
  }

  /** Writes and seals one row for each offset. What is staged is cloned, as it is on its way from a thread. */
  async stage(sink: Sink, from: number, to: number): Promise<unknown> {
    const writer = await this.definition.openWriter(this.options, {
      ...this.context,
      memory: { bytes: 128 * MiB },
      ask: async (question) => structuredClone(await sink.answer?.(structuredClone(question))),
      moves: () => [moveOf(from, to)],
    });
    const origins = Int32Array.from({ length: to - from }, (_, row) => row);
    const rows = Array.from(origins, (row) => ({ id: from + row }));
    try {
      await writer.write({ ...batchOf(FIELDS, rows), origins }, [{ splitId: SPLIT, from, to, recordCount: to - from }]);
      return structuredClone(await writer.seal());
    } finally {
      await writer.close();
      await writer.close();
    }
  }

  async expectStored(rowCount: number, next = rowCount): Promise<void> {
    for (const sink of this.sinks) await sink.settle?.();
    const ids = await this.fixture.readIds();
    assert.deepEqual(
      ids.toSorted((a, b) => a - b),
      [...Array(rowCount).keys()],
    );
    const { position } = await (await this.open()).load();
    assert.equal(position.get(SPLIT)?.next, next);
  }

  async close(): Promise<void> {
    for (const sink of this.sinks) await sink.close();
    await this.fixture.close?.();
  }
}

function moveOf(from: number, to: number): Move {
  return { splitId: SPLIT, from: { identity: 'one', next: from }, to: { identity: 'one', next: to } };
}

function isFenced(error: unknown): boolean {
  return kindOf(error) === 'fenced';
}

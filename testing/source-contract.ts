import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { kindOf } from '../core/errors.ts';
import type { Split } from '../core/pipeline/source.ts';
import { KiB } from '../core/units.ts';
import { RecordingMember, SourceProbe, type SourceSetup, whole } from './source-probe.ts';

export interface SourceFixture {
  /** As a user would write them. */
  options: unknown;
  /** For sources that grow: adds records to the split that was given first. */
  append?(values: readonly string[]): Promise<void>;
  /** Puts other records under the same split ids. */
  replace?(splits: readonly (readonly string[])[]): Promise<void>;
  close?(): Promise<void>;
}

export interface SourceContractOptions extends SourceSetup {
  /** Makes an input with one split for each list. Values are JSON objects, each on one line. */
  create(splits: readonly (readonly string[])[]): Promise<SourceFixture>;
}

/** `test` from vitest, jest or node:test. */
type Test = (name: string, run: () => Promise<void>) => unknown;

const WAIT_MS = 60_000;
const POLL_MS = 50;

/** What the engine relies on in every source. Cases for abilities that a source or fixture lacks have nothing to check. */
export function sourceContract(test: Test, contract: SourceContractOptions): void {
  function check(
    name: string,
    input: string[][],
    run: (probe: SourceProbe, fixture: SourceFixture) => Promise<void>,
  ): void {
    test(name, async () => {
      const fixture = await contract.create(input);
      const probe = new SourceProbe(contract, fixture.options);
      try {
        await run(probe, fixture);
      } finally {
        await probe.close();
        await fixture.close?.();
      }
    });
  }

  const three = [records('a', 2500), records('b', 1), records('c', 40)];
  const few = records('a', 6);

  check('describes its splits as plain data, the same way every time', three, async (probe) => {
    const splits = await probe.discover();
    assert.equal(new Set(splits.map(({ id }) => id)).size, three.length);
    for (const { earliest, end, label } of splits) assert.ok(label && earliest >= 0 && earliest < end);
    assert.deepEqual(structuredClone(splits), await probe.discover());
  });

  check('reads every record once, in order, in spans that cover each split', three, async (probe) => {
    assert.deepEqual(await valuesBySplit(probe), three);
  });

  const large = [[...records('a', 900), JSON.stringify({ id: 'x'.repeat(300 * KiB) }), ...records('b', 900)]];
  check('reads the same with little memory, even a record that is larger than all of it', large, async (probe) => {
    assert.deepEqual(await valuesBySplit(probe, 128 * KiB), large);
  });

  check('reads only the splits that it is given', three, async (probe) => {
    const [, split] = await probe.discover();
    const found = await probe.read([whole(split)]);
    assert.deepEqual(new Set(found.map(({ splitId }) => splitId)), new Set([split.id]));
  });

  check('starts and stops at the offset of any record', [few], async (probe) => {
    const [split] = await probe.discover();
    const all = await probe.read([whole(split)]);
    assert.equal(all.length, few.length);
    for (const [index, { offset }] of all.entries()) {
      const before = await probe.read([{ split, from: split.earliest, until: offset }]);
      const after = await probe.read([{ split, from: offset, until: split.end }]);
      assert.deepEqual(
        [before, after].map((part) => part.map(({ value }) => value)),
        [few.slice(0, index), few.slice(index)],
      );
    }
  });

  check('has nothing more at the end, and closing ends a waiting read', [few], async (probe) => {
    const [split] = await probe.discover();
    const reader = await probe.openReader([
      { split, from: split.end, until: contract.definition.bounded ? split.end : Infinity },
    ]);
    assert.equal(await reader.read(), undefined);
    const waiting = reader.read();
    await reader.close();
    assert.equal(await waiting, undefined);
    await reader.close();
  });

  check('refuses an offset past the end', [few], async (probe) => {
    const [split] = await probe.discover();
    const from = split.end + 10_000;
    await assert.rejects(probe.read([{ split, from, until: from + 1 }]), (error) => kindOf(error) === 'position');
  });

  check('follows a split that grows', [few], async (probe, { append }) => {
    if (!append) return;
    const [split] = await probe.discover();
    const reader = await probe.openReader([{ split, from: split.end, until: Infinity }]);
    const added = records('new', 3);
    await append(added);
    const [grown] = await probe.discover();
    assert.equal(grown.identity, split.identity);
    const found = await probe.drain(reader, [{ split, from: split.end, until: grown.end }]);
    assert.deepEqual(
      found.map(({ value }) => value),
      added,
    );
  });

  check('tells when a split no longer holds the same records', [few], async (probe, { replace }) => {
    if (!replace) return;
    const [split] = await probe.discover();
    await replace([records('other', 20)]);
    const [replaced] = await probe.discover();
    assert.equal(replaced.id, split.id);
    assert.notEqual(replaced.identity, split.identity);
    await assert.rejects(probe.read([whole(split)]), (error) => kindOf(error) === 'position');
  });

  check('gives each split to one replica, as replicas come and go', three, async (probe) => {
    const [first, second] = [await probe.openEnumerator(), await probe.openEnumerator()];
    if (!first.join || !second.join) return;
    const ids = sortedIds(await first.discover());
    await second.discover();
    const members = [new RecordingMember(), new RecordingMember()];
    const coverAll = (): boolean => String(members.flatMap((member) => member.owned).toSorted()) === String(ids);
    await first.join(members[0]);
    await eventually('the first replica owns every split', coverAll);
    await second.join(members[1]);
    await eventually(
      'two replicas share the splits',
      () => coverAll() && members.every(({ owned }) => owned.length > 0),
    );
    await first.close();
    members.shift();
    await eventually('the replica that is left owns every split', coverAll);
  });
}

function records(prefix: string, count: number): string[] {
  return Array.from({ length: count }, (_, index) =>
    JSON.stringify({ id: `${prefix}${index}`, note: 'é'.repeat(index % 50) }),
  );
}

/** In the order of their first values, since a source may list its splits in any order. */
async function valuesBySplit(probe: SourceProbe, memoryBytes?: number): Promise<(string | null)[][]> {
  const found = await probe.read((await probe.discover()).map(whole), memoryBytes);
  const bySplit = [...Map.groupBy(found, ({ splitId }) => splitId).values()];
  return bySplit.map((group) => group.map(({ value }) => value)).toSorted((a, b) => (a[0]! < b[0]! ? -1 : 1));
}

function sortedIds(splits: readonly Split[]): string[] {
  return splits.map(({ id }) => id).toSorted();
}

async function eventually(what: string, holds: () => boolean): Promise<void> {
  for (const deadline = Date.now() + WAIT_MS; !holds(); await sleep(POLL_MS)) {
    assert.ok(Date.now() < deadline, `never true: ${what}`);
  }
}

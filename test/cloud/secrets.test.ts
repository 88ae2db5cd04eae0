import { expect, test } from 'vitest';
import { builtInComponents } from '../../components.ts';
import { Renewing } from '../../core/auth/renewing.ts';
import { loadPipeline } from '../../core/config/load.ts';
import { VarveError } from '../../core/errors.ts';
import { workspace } from '../support/cli.ts';

function load(sasl: string, secret: string | Uint8Array) {
  const yaml = `name: a\nsource: { type: kafka, brokers: localhost, topics: a, sasl: ${sasl} }\nsink: { table: lake }\n`;
  const { path } = workspace({ 'conf/p.yaml': yaml, 'conf/my secret': secret });
  return loadPipeline(path('conf/p.yaml'), { components: builtInComponents });
}
const PLAIN = '{ mechanism: plain, username: ann, password: ${file:my secret} }';

test.each(['007', '007\n', '\uFEFF007\r\n'])('any option can come from a file that holds %j', async (text) => {
  expect((await load(PLAIN, text)).source!.options).toMatchObject({ sasl: { password: '007' } });
});

test("a file's text stays text", async () => {
  const password = ' a: ${HOME}, "}" #';
  expect((await load(PLAIN, password)).source!.options).toMatchObject({ sasl: { password } });
});

test('a file that cannot be used is named, and its text never is', async () => {
  await expect(load(PLAIN.replace('my secret', 'gone'), '')).rejects.toThrow('the file gone cannot be read (ENOENT)');
  await expect(load(PLAIN, Buffer.from('secret', 'utf16le'))).rejects.toThrow('not UTF-8');
  const error = await load('{ mechanism: ${file:my secret} }', 'hunter2-hunter2').catch((thrown) => thrown);
  expect(error.kind).toBe('config');
  expect(error.message).not.toContain('hunter2');
});

test("a grant is shared, renewed early, and kept through its issuer's outage until it expires", async () => {
  let [nowMs, issued, isDown] = [0, 0, false];
  const grants = new Renewing({ now: () => nowMs }, async () => {
    if (isDown) throw new VarveError('unavailable', 'down');
    return { value: ++issued, expiresAtMs: nowMs + 100 };
  });
  expect(await Promise.all([grants.get(), grants.get()])).toEqual([1, 1]);
  nowMs = 85;
  expect(await grants.get()).toBe(2);
  [nowMs, isDown] = [180, true];
  expect(await grants.get()).toBe(2);
  nowMs = 185;
  await expect(grants.get()).rejects.toThrow('down');
});

import { createHmac, createSecretKey, type KeyObject } from 'node:crypto';
import { z } from 'zod';
import { formatScalar } from '../../core/columns/text.ts';
import { formatType, isPrimitive, type Field } from '../../core/columns/types.ts';
import { nullColumn, type Scalar } from '../../core/columns/values.ts';
import { stringList } from '../../core/config/options.ts';
import { VarveError } from '../../core/errors.ts';
import { STRING } from '../../core/expression/expression.ts';
import { overScalars } from '../../core/expression/kernels.ts';
import { columnNamed } from '../../core/expression/nested.ts';
import { defineProcessor, type Step } from '../../core/pipeline/processor.ts';
import { findPath, samePath, startsWith, type Path } from './paths.ts';
import { editRest, mayBe } from './rest.ts';
import { chain, reshape, unchanged, type Replacement } from './steps.ts';

/** A shorter key could be found by trying, and with it every value. */
const SHORTEST_KEY = 16;

const options = z
  .strictObject({
    columns: stringList.describe('The columns to hide. A nested one is written as `customer.email`.'),
    method: z
      .preprocess((method) => (method === null ? 'null' : method), z.enum(['hash', 'null']))
      .default('hash')
      .describe("`hash` gives the HMAC-SHA-256 of the value's text, in hex, so equal values still join."),
    key: z.string().optional().describe('The secret for `hash`. Take it from a variable: `${MASK_KEY}`.'),
  })
  .refine(({ method, key = '' }) => method === 'null' || key.length >= SHORTEST_KEY, {
    message: `needs a key of at least ${SHORTEST_KEY} characters`,
    params: { fix: 'make one with `openssl rand -hex 32`, or set method: "null"' },
  });

export const maskProcessor = defineProcessor({
  type: 'mask',
  description: 'Replaces values with a keyed hash or with null, in `_rest` too. Rejects then hold no part of a record.',
  options,
  hidesValues: true,
  async open({ columns, method, key }) {
    const secret = method === 'hash' ? createSecretKey(key!, 'utf8') : undefined;
    return { bind: (fields) => mask(fields, columns, secret) };
  },
});

function mask(input: readonly Field[], names: readonly string[], secret: KeyObject | undefined): Step {
  const paths = names.map((name) => findPath(input, name, 'mask').path);
  const isMasked = (path: Path): boolean => paths.some((masked) => samePath(masked, path));
  const isParent = (path: Path): boolean => paths.some((masked) => startsWith(masked, path));

  const maskRest = (fields: readonly Field[]): Step =>
    editRest(fields, (path, value) => {
      const key = path.at(-1)!;
      if (mayBe(path, paths)) return [];
      if (!isMasked(path)) return isParent(path) ? 'descend' : [[key, value]];
      return secret ? [[key, digest(secret, typeof value === 'string' ? value : JSON.stringify(value))]] : [];
    });
  const maskColumns = (fields: readonly Field[]): Step =>
    reshape(fields, (field, path) => {
      if (!isMasked(path)) return isParent(path) ? 'descend' : [unchanged(field)];
      return [secret ? hashed(field, secret) : nulled(field)];
    });
  return chain(input, [maskRest, maskColumns], (fields, bind) => bind(fields));
}

function nulled(field: Field): Replacement {
  return { field: { ...field, required: false }, column: (_old, length) => nullColumn(field.type, length) };
}

function hashed(field: Field, secret: KeyObject): Replacement {
  const { name, type, required } = field;
  if (!isPrimitive(type)) {
    throw new VarveError('config', `mask: "${name}" is ${formatType(type)}, which has no one text to hash`, {
      fix: 'name the fields inside it, or set method: "null"',
    });
  }
  const hash = overScalars(STRING, [columnNamed(field)], (value: Scalar) => digest(secret, formatScalar(value, type)));
  return {
    field: { name, type: STRING, required },
    column: (old, length) => hash.evaluate({ length, nowMs: 0, column: () => old, fail: () => {} }),
  };
}

function digest(secret: KeyObject, text: string): string {
  return createHmac('sha256', secret).update(text).digest('hex');
}

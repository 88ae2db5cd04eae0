import { isNullAt, type ListColumn } from '../../../core/columns/batch.ts';
import { toPlain } from '../../../core/columns/text.ts';
import { isPrimitive } from '../../../core/columns/types.ts';
import { valueAt } from '../../../core/columns/values.ts';
import type { Meaning, Values } from './shape.ts';
import { partsOf, type Written } from './writer-field.ts';

export type TextAt = (slot: number) => string;

/** Gives each value as JSON. One that its logical type cannot hold appears as it was stored. */
export function jsonTexts(written: Written): TextAt {
  const textAt = meantTexts(written, written.field.meaning);
  return (slot) => (isNullAt(written.column, slot) ? 'null' : textAt(slot));
}

function meantTexts(written: Written, meaning: Meaning | undefined): TextAt {
  if (meaning === undefined) return storedTexts(written);
  const column = meaning.convert(written);
  const meantAt = scalarTexts({ type: meaning.type, column, length: written.length });
  let otherwiseAt: TextAt | undefined;
  return (slot) =>
    isNullAt(column, slot) ? (otherwiseAt ??= meantTexts(written, meaning.fallback))(slot) : meantAt(slot);
}

function storedTexts(written: Written): TextAt {
  if (isPrimitive(written.type)) return scalarTexts(written);
  if (written.type.kind === 'struct') return structTexts(written);
  const { offsets } = written.column as ListColumn;
  const isMap = written.type.kind === 'map';
  const elementAt = isMap ? entryTexts(written) : jsonTexts(partsOf(written)[0]);
  return (slot) => {
    const texts: string[] = [];
    for (let element = offsets[slot]; element < offsets[slot + 1]; element++) texts.push(elementAt(element));
    return isMap ? `{${texts.join(',')}}` : `[${texts.join(',')}]`;
  };
}

function entryTexts(map: Written): TextAt {
  const [keyAt, itemAt] = partsOf(partsOf(map)[0]).map(jsonTexts);
  return (entry) => {
    const key = keyAt(entry);
    return `${key.startsWith('"') ? key : JSON.stringify(key)}:${itemAt(entry)}`;
  };
}

function structTexts(written: Written): TextAt {
  const { isUnion, isTransparent } = written.field;
  const members = partsOf(written).map((part) => ({
    column: part.column,
    label: isTransparent ? '' : `${JSON.stringify(part.field.name)}:`,
    showsNull: !isUnion && !isTransparent && !part.field.isUnnamed,
    textAt: jsonTexts(part),
  }));
  return (slot) => {
    const shown = members.filter(({ column, showsNull }) => showsNull || !isNullAt(column, slot));
    const texts = shown.map(({ label, textAt }) => label + textAt(slot));
    return isTransparent ? (texts[0] ?? 'null') : `{${texts.join(',')}}`;
  };
}

function scalarTexts({ type, column }: Values): TextAt {
  if (type.kind === 'json') return (slot) => valueAt(column, type, slot) as string;
  return (slot) => JSON.stringify(toPlain(valueAt(column, type, slot), type));
}

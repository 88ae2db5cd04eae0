import {
  viewOf,
  type Column,
  type ListColumn,
  type NumberColumn,
  type StructColumn,
} from '../../../core/columns/batch.ts';
import { EntryBuilder } from '../../../core/columns/entries.ts';
import { takeColumn } from '../../../core/columns/take.ts';
import { jsonColumn } from './json-text.ts';
import { withDefault } from './map-values.ts';
import type { Target } from './target.ts';

/** Does for a whole column what would be slow for each record: defaults, repeated map keys and recursive values. */
export function complete(target: Target, column: Column, length: number): Column {
  const { nest, children, field } = target;
  if (nest) {
    const indexes = (column as NumberColumn<'int32'>).values;
    return jsonColumn(column, length, (sink, slot) => nest.writeJson(sink, indexes[slot]));
  }
  if (column.layout === 'struct') {
    const completed = children.map((child, index) => completeMember(child, column.children[index], column, length));
    return { ...column, children: completed };
  }
  if (column.layout !== 'list') return column;
  const list = { ...column, elements: complete(children[0], column.elements, column.offsets[length]) };
  return field.type.kind === 'map' ? withoutRepeatedKeys(list, length) : list;
}

function completeMember(target: Target, stored: Column, parent: Column, length: number): Column {
  const { absent } = target.member;
  const column = complete(target, stored, length);
  if (absent === undefined || column.validity === undefined) return column;
  // A null list spans nothing, so it only has to be called valid.
  if (column.layout === 'list') return { ...column, validity: parent.validity };
  return withDefault({ type: target.field.type, column, length }, absent, parent.validity);
}

/** The last value of a key wins. Some engines refuse a whole file over one map with a repeated key. */
function withoutRepeatedKeys(map: ListColumn, length: number): ListColumn {
  const entryCount = map.offsets[length];
  const keyIds = identify((map.elements as StructColumn).children[0], entryCount);
  const lastWithKey = new Int32Array(entryCount);
  const kept = new Int32Array(entryCount);
  const offsets = new Int32Array(length + 1);
  let keptCount = 0;
  for (let row = 0; row < length; row++) {
    const end = map.offsets[row + 1];
    for (let entry = map.offsets[row]; entry < end; entry++) lastWithKey[keyIds[entry]] = entry;
    for (let entry = map.offsets[row]; entry < end; entry++) {
      if (lastWithKey[keyIds[entry]] === entry) kept[keptCount++] = entry;
    }
    offsets[row + 1] = keptCount;
  }
  if (keptCount === entryCount) return map;
  return { ...map, offsets, elements: takeColumn(map.elements, kept.subarray(0, keptCount)) };
}

/** Numbers from 0 that are equal where the keys are. */
function identify(keys: Column, length: number): Int32Array {
  const ids = new Int32Array(length);
  const distinct = new EntryBuilder();
  if (keys.layout === 'bytes') {
    const { offsets, bytes } = keys.entries;
    const view = viewOf(bytes);
    for (let slot = 0; slot < length; slot++) {
      ids[slot] = distinct.intern(view, offsets[keys.codes[slot]], offsets[keys.codes[slot] + 1]);
    }
  } else if ('values' in keys) {
    const view = new DataView(keys.values.buffer, keys.values.byteOffset);
    const width = keys.values.BYTES_PER_ELEMENT;
    for (let slot = 0; slot < length; slot++) ids[slot] = distinct.intern(view, slot * width, (slot + 1) * width);
  }
  return ids;
}

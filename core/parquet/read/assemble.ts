import type { Column, ListColumn } from '../../columns/batch.ts';
import { takeColumn } from '../../columns/take.ts';
import { nullColumn } from '../../columns/values.ts';
import { unreadable } from './damage.ts';
import type { Room } from '../../columns/room.ts';
import type { Leaf, SchemaNode } from './schema.ts';

/** Some whole rows of one leaf, as Parquet holds them: a pair of levels for each entry, and the values that exist. */
export interface LeafRows {
  entryCount: number;
  /** Undefined when every entry is a value. */
  definitions: Int32Array | undefined;
  /** Undefined outside lists. */
  repetitions: Int32Array | undefined;
  /** Undefined when there are none. */
  values: Column | undefined;
  valueCount: number;
}

/** Turns levels back into the validity and offsets of a nested column. */
export function assemble(node: SchemaNode, length: number, rowsOf: (leaf: Leaf) => LeafRows, room: Room): Column {
  // Any leaf below a node tells the node's shape.
  const rows = rowsOf(firstLeaf(node));
  const validity = validityOf(node, rows, length, room);
  if (node.leaf) return spread(node, rows, validity, length, room);
  if (node.field.type.kind === 'struct') {
    return {
      layout: 'struct',
      validity,
      children: node.children.map((child) => assemble(child, length, rowsOf, room)),
    };
  }
  const offsets = room.take(Int32Array, length + 1);
  offsets[length] = markStarts(node, rows, offsets);
  const elements = assemble(node.children[0], offsets[length], rowsOf, room);
  return { layout: 'list', validity, offsets, elements } satisfies ListColumn;
}

function firstLeaf(node: SchemaNode): Leaf {
  return node.leaf ?? firstLeaf(node.children[0]);
}

function validityOf(node: SchemaNode, rows: LeafRows, length: number, room: Room): Uint8Array | undefined {
  const hasValueInEachSlot = rows.valueCount === length && firstLeaf(node).maxRepetition === node.repetition;
  if (hasValueInEachSlot) return undefined;
  const validity = room.take(Uint8Array, length + 1);
  if (markSlots(node, rows, validity) !== length) throw shapesDiffer(node);
  const slots = validity.subarray(0, length);
  return slots.includes(0) ? slots : undefined;
}

// Nulls and list lengths fall unpredictably, so the loops below write at every entry, and move on only at some. Hence
// their arrays have a place to spare.

/** 1 if `a <= b`, and 0 if not. */
function atMost(a: number, b: number): number {
  return (a - b - 1) >>> 31;
}

/** Returns how many slots there are. */
function markSlots(node: SchemaNode, { entryCount, definitions, repetitions }: LeafRows, validity: Uint8Array): number {
  const { repetition, slotDefinition, definition } = node;
  let slot = 0;
  for (let entry = 0; entry < entryCount; entry++) {
    const level = definitions ? definitions[entry] : definition;
    validity[slot] = atMost(definition, level);
    slot += atMost(slotDefinition, level) & (repetitions ? atMost(repetitions[entry], repetition) : 1);
  }
  return slot;
}

/** Fills in where each list starts, and returns how many elements there are. */
function markStarts(list: SchemaNode, { entryCount, definitions, repetitions }: LeafRows, offsets: Int32Array): number {
  const element = list.children[0];
  let slot = 0;
  let elementCount = 0;
  for (let entry = 0; entry < entryCount; entry++) {
    const level = definitions ? definitions[entry] : element.slotDefinition;
    const repetition = repetitions![entry];
    offsets[slot] = elementCount;
    slot += atMost(repetition, list.repetition) & atMost(list.slotDefinition, level);
    elementCount += atMost(repetition, element.repetition) & atMost(element.slotDefinition, level);
  }
  return elementCount;
}

/** Puts each value in its slot. */
function spread(
  node: SchemaNode,
  rows: LeafRows,
  validity: Uint8Array | undefined,
  length: number,
  room: Room,
): Column {
  if (!rows.values) return nullColumn(node.field.type, length);
  const sources = validity && new Int32Array(length);
  if ((sources ? numberValues(validity, sources) : length) !== rows.valueCount) throw shapesDiffer(node);
  return sources ? { ...takeColumn(rows.values, sources, room), validity } : rows.values;
}

/** Gives each slot the index of its value, and returns how many values there are. */
function numberValues(validity: Uint8Array, sources: Int32Array): number {
  let next = 0;
  for (let slot = 0; slot < sources.length; slot++) {
    sources[slot] = next * validity[slot];
    next += validity[slot];
  }
  return next;
}

function shapesDiffer(node: SchemaNode): Error {
  return unreadable(`the levels of ${firstLeaf(node).path.join('.')} do not fit the lists around it`);
}

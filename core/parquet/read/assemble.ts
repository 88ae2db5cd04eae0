import type { Column, ListColumn } from '../../columns/batch.ts';
import { takeColumn } from '../../columns/take.ts';
import { nullColumn } from '../../columns/values.ts';
import { unreadable } from './damage.ts';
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
export function assemble(node: SchemaNode, length: number, rowsOf: (leaf: Leaf) => LeafRows): Column {
  // Any leaf below a node tells the node's shape.
  const rows = rowsOf(firstLeaf(node));
  const validity = validityOf(node, rows, length);
  if (node.leaf) return spread(node, rows, validity);
  if (node.field.type.kind === 'struct') {
    return { layout: 'struct', validity, children: node.children.map((child) => assemble(child, length, rowsOf)) };
  }
  const offsets = offsetsOf(node, rows, length);
  const elements = assemble(node.children[0], offsets[length], rowsOf);
  return { layout: 'list', validity, offsets, elements } satisfies ListColumn;
}

function firstLeaf(node: SchemaNode): Leaf {
  return node.leaf ?? firstLeaf(node.children[0]);
}

function validityOf(node: SchemaNode, rows: LeafRows, length: number): Uint8Array | undefined {
  const { entryCount, definitions, repetitions } = rows;
  const { repetition, slotDefinition, definition } = node;
  if (!repetitions && !definitions) return undefined;
  const validity = new Uint8Array(length);
  let slot = 0;
  for (let entry = 0; entry < entryCount; entry++) {
    const level = definitions ? definitions[entry] : definition;
    if (level < slotDefinition || (repetitions && repetitions[entry] > repetition)) continue;
    validity[slot++] = level >= definition ? 1 : 0;
  }
  if (slot !== length) throw shapesDiffer(node);
  return validity.includes(0) ? validity : undefined;
}

function offsetsOf(list: SchemaNode, { entryCount, definitions, repetitions }: LeafRows, length: number): Int32Array {
  const element = list.children[0];
  const offsets = new Int32Array(length + 1);
  let slot = 0;
  let elementCount = 0;
  for (let entry = 0; entry < entryCount; entry++) {
    const level = definitions ? definitions[entry] : element.slotDefinition;
    const repetition = repetitions![entry];
    if (repetition <= list.repetition && level >= list.slotDefinition) offsets[slot++] = elementCount;
    if (repetition <= element.repetition && level >= element.slotDefinition) elementCount++;
  }
  offsets[length] = elementCount;
  return offsets;
}

/** Puts each value in its slot. */
function spread(node: SchemaNode, rows: LeafRows, validity: Uint8Array | undefined): Column {
  if (!rows.values) return nullColumn(node.field.type, validity?.length ?? 0);
  if (!validity) return rows.values;
  const sources = new Int32Array(validity.length);
  let next = 0;
  for (let slot = 0; slot < sources.length; slot++) {
    sources[slot] = next * validity[slot];
    next += validity[slot];
  }
  if (next !== rows.valueCount) throw shapesDiffer(node);
  return { ...takeColumn(rows.values, sources), validity };
}

function shapesDiffer(node: SchemaNode): Error {
  return unreadable(`the levels of ${firstLeaf(node).path.join('.')} do not fit the lists around it`);
}

import { elementTypeOf, type DataType, type Field } from '../../../core/columns/types.ts';
import type { Column } from '../../../core/columns/batch.ts';
import type { Member, Shape, Values } from './shape.ts';

/** A field of a writer's schema. Unlike shapes these form a tree, which mirrors the columns that were read. */
export interface WriterField
  extends Pick<Member, 'name' | 'isUnnamed'>, Pick<Shape, 'meaning' | 'isUnion' | 'isTransparent'> {
  /** As stored, before `meaning` is applied. */
  type: DataType;
  /** As in `Shape.members`. */
  children: readonly WriterField[];
}

/** Values as their writer stored them. */
export interface Written extends Values {
  field: WriterField;
}

export function writtenOf(field: WriterField, column: Column, length: number): Written {
  return { field, type: field.type, column, length };
}

/** A struct's fields, or the elements of a list or map. */
export function partsOf({ field, column, length }: Written): Written[] {
  if (column.layout === 'list') return [writtenOf(field.children[0], column.elements, column.offsets[length])];
  if (column.layout !== 'struct') return [];
  return field.children.map((child, index) => writtenOf(child, column.children[index], length));
}

export function storedType(holds: Shape['holds'], children: readonly WriterField[]): DataType {
  const fields = children.map(({ name, type }) => ({ name, type, required: false }));
  return nest(holds, fields);
}

/** The column that a field gets when nobody has declared one. Later schemas may drop it, so it is never required. */
function naturalField(field: WriterField): Field {
  return { name: field.name, type: naturalType(field), required: false, inferred: true };
}

export function naturalFields({ children }: WriterField): Field[] {
  return children.filter((child) => !child.isUnnamed).map(naturalField);
}

export function naturalType(field: WriterField): DataType {
  if (field.meaning) return field.meaning.type;
  const fields = naturalFields(field);
  // Parquet has no empty struct.
  return field.type.kind === 'struct' && fields.length === 0 ? { kind: 'json' } : nest(field.type, fields);
}

/** What a list or map column holds, as a field. */
export function elementFieldOf({ type, inferred }: Field): Field {
  if (type.kind === 'list') return type.element;
  return { name: 'entry', type: elementTypeOf(type as DataType & { kind: 'map' }), required: false, inferred };
}

export function joinPath(parent: string, name: string): string {
  return parent === '' ? name : `${parent}.${name}`;
}

function nest(holds: Shape['holds'], fields: readonly Field[]): DataType {
  if (holds.kind === 'struct') return { kind: 'struct', fields };
  if (holds.kind === 'list') return { kind: 'list', element: fields[0] };
  if (holds.kind !== 'map') return holds as DataType;
  const [key, value] = (fields[0].type as DataType & { kind: 'struct' }).fields;
  return { kind: 'map', key: { ...key, required: true }, value };
}

import { childrenOf, elementTypeOf, type DataType, type Field } from '../../columns/types.ts';
import { VarveError } from '../../errors.ts';
import { ConvertedType, Repetition, type SchemaElement } from '../format.ts';
import { unreadable } from './damage.ts';
import { leafTypeOf, type LeafType } from './leaf-types.ts';

/** A primitive column as some writer stored it. */
export interface Leaf extends LeafType {
  /** Of its chunk in each row group. */
  index: number;
  field: Field;
  path: readonly string[];
  element: SchemaElement;
  maxDefinition: number;
  maxRepetition: number;
}

/** What a pair of levels must reach to say something about a node. */
interface Levels {
  /** From this definition level on, the node is not null. */
  definition: number;
  /** From this one on it has a slot at all, as no list around it is empty or null. */
  slotDefinition: number;
  /** How many lists are around it. */
  repetition: number;
}

/** Shaped like the column that it becomes: a list or a map has one child, which for a map is a struct. */
export interface SchemaNode extends Levels {
  field: Field;
  children: readonly SchemaNode[];
  leaf?: Leaf;
}

interface Stored {
  element: SchemaElement;
  path: readonly string[];
  children: Stored[];
  leafIndex?: number;
}

const MAX_DEPTH = 100;

/** The top-level columns. */
export function readSchema(elements: readonly SchemaElement[]): SchemaNode[] {
  let next = 0;
  let leafCount = 0;
  const nest = (parentPath: readonly string[] | undefined): Stored => {
    const element = elements[next++];
    if (!element) throw unreadable('its schema lacks columns that it counts');
    const path = parentPath ? [...parentPath, element.name] : [];
    if (path.length > MAX_DEPTH) throw unreadable(`its columns nest more than ${MAX_DEPTH} deep`);
    const isLeaf = parentPath && !element.num_children && element.type !== undefined;
    if (isLeaf) return { element, path, children: [], leafIndex: leafCount++ };
    const children: Stored[] = [];
    for (let left = element.num_children ?? 0; left > 0; left--) children.push(nest(path));
    // A group with no leaf below it stores nothing.
    return {
      element,
      path,
      children: children.filter((child) => child.leafIndex !== undefined || child.children.length > 0),
    };
  };
  const root = nest(undefined);
  if (next !== elements.length) throw unreadable('its schema has more columns than it counts');
  return membersOf(root, { definition: 0, slotDefinition: 0, repetition: 0 });
}

export function leavesOf(nodes: readonly SchemaNode[]): Leaf[] {
  return nodes.flatMap((node) => node.leaf ?? leavesOf(node.children));
}

/** The nodes for some of a file's own fields, whose structs may leave members out. */
export function selectNodes(nodes: readonly SchemaNode[], fields: readonly Field[]): SchemaNode[] {
  const byName = new Map(nodes.map((node) => [node.field.name, node]));
  return fields.map((field) => {
    const node = byName.get(field.name);
    if (!node) throw new VarveError('internal', `the file has no column ${field.name}`);
    return narrowNode(node, field.type);
  });
}

function narrowNode(node: SchemaNode, type: DataType): SchemaNode {
  if (node.leaf) return node;
  const isList = type.kind === 'list' || type.kind === 'map';
  const children = isList
    ? [narrowNode(node.children[0], elementTypeOf(type))]
    : selectNodes(node.children, childrenOf(type));
  return { ...node, children };
}

function membersOf(group: Stored, levels: Levels): SchemaNode[] {
  const names = new Set<string>();
  for (const { element, path } of group.children) {
    if (names.has(element.name)) throw unreadable(`it has two columns named ${path.join('.')}`, 'rename one of them');
    names.add(element.name);
  }
  return group.children.map((child) => nodeOf(child, child.element.name, levels));
}

function nodeOf(stored: Stored, name: string, parent: Levels): SchemaNode {
  const { repetition_type: repetitionType, field_id: id } = stored.element;
  if (repetitionType === Repetition.REPEATED) {
    // Outside a LIST or a MAP, a repeated field is a list all by itself.
    const element = shapeOf(stored, { name: 'element', required: true }, repeated(parent));
    return listNode({ name, id, required: true }, parent, element);
  }
  const required = repetitionType !== Repetition.OPTIONAL;
  return shapeOf(stored, { name, id, required }, { ...parent, definition: parent.definition + (required ? 0 : 1) });
}

function shapeOf(stored: Stored, naming: Omit<Field, 'type'>, levels: Levels): SchemaNode {
  const { element, path, leafIndex } = stored;
  if (leafIndex !== undefined) {
    const leafType = leafTypeOf(element);
    const field = { ...naming, type: leafType.type };
    const most = { maxDefinition: levels.definition, maxRepetition: levels.repetition };
    return { ...levels, field, children: [], leaf: { ...leafType, ...most, index: leafIndex, field, path, element } };
  }
  const collection = collectionOf(stored);
  if (!collection) {
    const children = membersOf(stored, levels);
    return { ...levels, children, field: { ...naming, type: structOf(children) } };
  }
  const [entries] = stored.children;
  const inner = repeated(levels);
  if (collection === 'map' && entries.children.length === 2) {
    const children = [nodeOf(entries.children[0], 'key', inner), nodeOf(entries.children[1], 'value', inner)];
    const entry = { ...inner, children, field: { name: 'element', required: true, type: structOf(children) } };
    const type: DataType = { kind: 'map', key: children[0].field, value: children[1].field };
    return { ...levels, children: [entry], field: { ...naming, type } };
  }
  const item = isItselfTheElement(entries, element.name)
    ? shapeOf(entries, { name: 'element', id: entries.element.field_id, required: true }, inner)
    : nodeOf(entries.children[0], 'element', inner);
  return listNode(naming, levels, item);
}

function collectionOf({ element, children }: Stored): 'list' | 'map' | undefined {
  if (children.length !== 1 || children[0].element.repetition_type !== Repetition.REPEATED) return undefined;
  const { converted_type: converted, logicalType } = element;
  if (logicalType?.LIST || converted === ConvertedType.LIST) return 'list';
  const isMap = logicalType?.MAP || converted === ConvertedType.MAP || converted === ConvertedType.MAP_KEY_VALUE;
  return isMap ? 'map' : undefined;
}

/** The format's rules for lists from before it settled on three levels. */
function isItselfTheElement({ element, children }: Stored, listName: string): boolean {
  if (children.length !== 1 || children[0].element.repetition_type === Repetition.REPEATED) return true;
  return element.name === 'array' || element.name === `${listName}_tuple`;
}

function listNode(naming: Omit<Field, 'type'>, levels: Levels, element: SchemaNode): SchemaNode {
  return { ...levels, children: [element], field: { ...naming, type: { kind: 'list', element: element.field } } };
}

function structOf(children: readonly SchemaNode[]): DataType {
  return { kind: 'struct', fields: children.map((child) => child.field) };
}

function repeated({ definition, repetition }: Levels): Levels {
  return { definition: definition + 1, slotDefinition: definition + 1, repetition: repetition + 1 };
}

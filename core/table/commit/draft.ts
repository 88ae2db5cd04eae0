import type { Field } from '../../columns/types.ts';
import { VarveError } from '../../errors.ts';
import type { Runtime } from '../../runtime.ts';
import { joinLocation } from '../../storage/locations.ts';
import { bloomColumnsIn, bloomProperties, followRenames } from '../bloom-columns.ts';
import { fieldsFromJson, orderToJson, schemaToJson, specToJson } from '../layout-json.ts';
import type { DataFile, PartitionSpec, SortOrder, TableLayout } from '../layout.ts';
import { extendNameMapping } from '../name-mapping.ts';
import { newStamp } from '../names.ts';
import { NAME_MAPPING, type Properties } from '../properties.ts';
import { highestFieldId } from '../schema.ts';
import { checkStateVersion } from '../state-version.ts';
import { TableState, type Snapshot } from '../state.ts';
import { applyUpdate, type Update } from '../updates.ts';

export interface SnapshotChange {
  /** A replace changes how rows are stored, and not which rows there are. */
  operation: 'append' | 'replace' | 'overwrite' | 'delete';
  /** What the change builds on, if not on the current snapshot. That undoes all that came after it. */
  parent?: Snapshot | 'none';
  added?: readonly DataFile[];
  /** Data or delete files. The commit is `fenced` unless all of them are live. */
  removed?: readonly DataFile[];
  /** The data sequence number of the added files, if they are to count as older than this snapshot. */
  dataSequenceNumber?: number | ((file: DataFile) => number);
  summary?: Properties;
  /** For the manifest list's header. Pairs that start with `varve.` pass on to later snapshots until set to undefined. */
  header?: Readonly<Record<string, string | undefined>>;
  /** Another table's commit has already accepted the added files and keeps them alive, so nothing may refuse them. */
  alreadyAccepted?: boolean;
}

/** The changes of one attempt to commit. Setting something to what it already is changes nothing. */
export class Draft {
  /** The table just before this attempt. */
  readonly base: TableState;
  /** What the snapshot gets, if one is added. The id is the same in every attempt. */
  readonly snapshotId: bigint;
  readonly sequenceNumber: number;
  readonly timestampMs: number;
  readonly updates: Update[] = [];
  readonly #runtime: Runtime;
  #state: TableState;
  #change: SnapshotChange | undefined;

  constructor(base: TableState, snapshotId: bigint, runtime: Runtime) {
    checkStateVersion(base.location, base.properties);
    this.base = base;
    this.snapshotId = snapshotId;
    this.sequenceNumber = base.metadata['last-sequence-number'] + 1;
    // Java refuses to load metadata whose times go backwards.
    this.timestampMs = Math.max(Math.floor(runtime.now()), base.metadata['last-updated-ms'] + 1);
    this.#runtime = runtime;
    this.#state = new TableState({ ...base.metadata, 'last-updated-ms': this.timestampMs }, base);
  }

  /** The table with the changes so far. */
  get state(): TableState {
    return this.#state;
  }

  get properties(): Properties {
    return this.#state.properties;
  }

  get snapshotChange(): SnapshotChange | undefined {
    return this.#change;
  }

  layout(): TableLayout {
    return this.#state.layout();
  }

  setProperties(properties: Properties): void {
    const changed = Object.entries(properties).filter(([key, value]) => this.properties[key] !== value);
    if (changed.length > 0) this.apply({ action: 'set-properties', updates: Object.fromEntries(changed) });
  }

  removeProperties(keys: readonly string[]): void {
    const removals = keys.filter((key) => Object.hasOwn(this.properties, key));
    if (removals.length > 0) this.apply({ action: 'remove-properties', removals });
  }

  /** Every field needs its id, as `reconcileFields` gives them. */
  setSchema(fields: readonly Field[]): void {
    const { metadata, schemaJson, lastColumnId } = this.#state;
    const before = this.layout().fields;
    if (fields === before) return;
    const textOf = (these: readonly Field[]): string => JSON.stringify(schemaToJson(0, these));
    const wanted = textOf(fields);
    if (wanted === textOf(before)) return;
    // A catalog server does not add a schema that it already has.
    let schema = metadata.schemas.findLast((known) => textOf(fieldsFromJson(known)) === wanted);
    if (!schema) {
      schema = schemaToJson(Math.max(...metadata.schemas.map((known) => known['schema-id'])) + 1, fields, schemaJson);
      this.apply({ action: 'add-schema', schema, 'last-column-id': Math.max(lastColumnId, highestFieldId(fields)) });
    }
    this.apply({ action: 'set-current-schema', 'schema-id': schema['schema-id'] });
    const filtered = bloomColumnsIn(this.properties);
    this.setProperties(bloomProperties(followRenames(filtered, before, fields), this.properties));
    const mapping = this.properties[NAME_MAPPING];
    if (mapping !== undefined) this.setProperties({ [NAME_MAPPING]: extendNameMapping(mapping, fields) });
  }

  /** Takes what `buildSpec` gives for this draft's state. */
  setSpec(spec: PartitionSpec): void {
    if (spec.id === this.layout().spec.id) return;
    if (!this.#state.specs.some(({ id }) => id === spec.id)) this.apply({ action: 'add-spec', spec: specToJson(spec) });
    this.apply({ action: 'set-default-spec', 'spec-id': spec.id });
  }

  /** Takes what `buildSortOrder` gives for this draft's state. */
  setSortOrder(order: SortOrder): void {
    if (order.id === this.layout().order.id) return;
    const isKnown = this.#state.sortOrders.some(({ id }) => id === order.id);
    if (!isKnown) this.apply({ action: 'add-sort-order', 'sort-order': orderToJson(order) });
    this.apply({ action: 'set-default-sort-order', 'sort-order-id': order.id });
  }

  /** It may be empty. */
  addSnapshot(change: SnapshotChange): void {
    if (this.#change) throw new VarveError('internal', 'a commit can add only one snapshot');
    this.#change = change;
  }

  /**
   * A new name, `metadata/_varve-KIND-STAMP.json`, for a file to be written during this attempt. Upkeep keeps it for as
   * long as a property, or the manifest list header of a kept snapshot, holds that name.
   */
  newSideFileLocation(kind: string): string {
    const stamp = newStamp(this.base.uuid, this.#runtime, this.base.sweepCutoffMs);
    return joinLocation(this.base.metadataLocation, `_varve-${kind}-${stamp}.json`);
  }

  apply(update: Update): void {
    this.updates.push(update);
    this.#state = new TableState(applyUpdate(this.#state.metadata, update), this.#state);
  }
}

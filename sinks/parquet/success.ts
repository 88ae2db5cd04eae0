import { z } from 'zod';
import type { SinkContext } from '../../core/pipeline/sink.ts';
import { joinLocation } from '../../core/storage/locations.ts';
import { hivePath } from '../../core/table/folder/hive.ts';
import type { TableLayout, Transform } from '../../core/table/layout.ts';
import { readEach } from '../../core/table/manifests/manifest-store.ts';
import type { Table, TableState } from '../../core/table/table.ts';
import { DAY_MS, HOUR_MS } from '../../core/units.ts';
import { readPosition } from '../iceberg/stored-position.ts';
import { readValue, storeValue } from '../iceberg/stored-value.ts';
import { raiseWatermark } from '../iceberg/watermark.ts';
import { isTime } from './keys.ts';

const MARKER = '_SUCCESS';
const MARKED_KEY = 'varve.folder.marked';
const EPOCH_YEAR = 1970;

/** Every folder that had a file by this commit, and that ended by this time, has its marker. It spares a restart the work. */
const markedShape = z.object({ sequenceNumber: z.number(), endMs: z.number() });

/** Writes `_SUCCESS` in each time partition's folder once the watermark has left it behind. */
export class SuccessMarker {
  readonly #afterMs: number;
  readonly #context: SinkContext;
  /** When each unmarked folder's period ends. */
  readonly #waiting = new Map<string, number>();
  readonly #marked = new Set<string>();
  #seenManifests = new Set<string>();

  constructor(afterMs: number, context: SinkContext) {
    this.#afterMs = afterMs;
    this.#context = context;
  }

  /** The folder must already show all that `state` holds. */
  async mark(table: Table, state: TableState): Promise<void> {
    const { pipelineName, watermarkOf } = this.#context;
    const stored = await readPosition(table, state.properties, pipelineName);
    const watermarkMs = raiseWatermark(stored.watermarkMs, watermarkOf?.(stored.position));
    if (watermarkMs === undefined || !state.layout().folder) return;
    await this.#findFolders(table, state);
    const endMs = watermarkMs - this.#afterMs;
    const due = [...this.#waiting.keys()].filter((folder) => this.#waiting.get(folder)! <= endMs);
    if (due.length === 0) return;

    // Never overwriting, so that whatever waits for the marker hears of it once.
    await readEach(due, (folder) => table.store.create(joinLocation(folder, MARKER), new Uint8Array()));
    const marked = { sequenceNumber: state.currentSnapshot!.sequenceNumber, endMs };
    await table.commit(async (draft) => {
      draft.setProperties({ [MARKED_KEY]: await storeValue(draft, table.store, 'marked', marked) });
    });
    for (const folder of due) {
      this.#waiting.delete(folder);
      this.#marked.add(folder);
    }
  }

  async #findFolders(table: Table, state: TableState): Promise<void> {
    const text = state.properties[MARKED_KEY];
    const marked = text === undefined ? undefined : await readValue(table.store, MARKED_KEY, text, markedShape);
    const { manifests } = await table.manifests.listOf(state.currentSnapshot);
    const unseen = manifests.filter(({ location }) => !this.#seenManifests.has(location));
    const layout = downToTime(state.layout());
    for (const { file, fileSequenceNumber } of await table.manifests.readLive(state, unseen)) {
      const period = file.partition[layout.spec.fields.length - 1];
      // Rows with no time may come for ever.
      if (period === null) continue;
      const endMs = endOf(period as number, layout.spec.fields.at(-1)!.transform);
      if (marked && fileSequenceNumber <= marked.sequenceNumber && endMs <= marked.endMs) continue;
      const folder = joinLocation(layout.folder!.location, hivePath(layout, file.partition));
      if (!this.#marked.has(folder)) this.#waiting.set(folder, endMs);
    }
    this.#seenManifests = new Set(manifests.map(({ location }) => location));
  }
}

/** Without the partition fields that follow the first one by time. */
function downToTime(layout: TableLayout): TableLayout {
  const { fields } = layout.spec;
  const count = fields.findIndex(({ transform }) => isTime(transform)) + 1;
  return { ...layout, spec: { ...layout.spec, fields: fields.slice(0, count) } };
}

function endOf(period: number, { kind }: Transform): number {
  if (kind === 'year') return Date.UTC(EPOCH_YEAR, (period + 1) * 12);
  if (kind === 'month') return Date.UTC(EPOCH_YEAR, period + 1);
  return (period + 1) * (kind === 'day' ? DAY_MS : HOUR_MS);
}

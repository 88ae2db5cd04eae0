import type { ColumnBatch } from '../../core/columns/batch.ts';
import { conformBatch } from '../../core/columns/conform.ts';
import { takeBatch } from '../../core/columns/take.ts';
import type { Field } from '../../core/columns/types.ts';
import type { SinkWriter, WriterContext } from '../../core/pipeline/sink.ts';
import type { Span } from '../../core/pipeline/source.ts';
import { isInside } from '../../core/storage/locations.ts';
import { routedStore } from '../../core/storage/open.ts';
import type { ObjectStore } from '../../core/storage/store.ts';
import { footerMetadataOf } from '../../core/table/footer-metadata.ts';
import type { TableLayout } from '../../core/table/layout.ts';
import { RollingWriter } from '../rolling/writer.ts';
import type { IcebergOptions } from './options.ts';
import type { LayoutAnswer, LayoutQuestion, Output, StagedFiles } from './outputs.ts';
import { Router, UNROUTED } from './router.ts';
import { filterOfView, type RowFilter } from './views/feed.ts';

/** An output's layout, and the columns that it was asked to take. */
interface Fitting {
  fields: readonly Field[];
  layout: TableLayout;
  views: { layout: TableLayout; filter: RowFilter }[];
}

/** The lane's side of the sink: one rolling writer, and so one memory budget, for all of the pipeline's tables. */
export class IcebergWriter implements SinkWriter<StagedFiles> {
  private readonly options: IcebergOptions;
  private readonly context: WriterContext;
  private readonly fittings = new Map<string, Fitting>();
  /** By data folder, for tables whose catalog gives each its own keys. */
  private readonly vendedStores = new Map<string, ObjectStore>();
  private rolling: RollingWriter | undefined;
  /** From the first answer. If the table has moved on since, all that this writer stages is refused. */
  private generation: number | undefined;
  private routing: { fields: readonly Field[]; router: Router } | undefined;
  /** Once `max_tables` is reached, the routes that exist. Nothing is asked about any other. */
  private onlyRoutes: ReadonlySet<string> | undefined;

  constructor(options: IcebergOptions, context: WriterContext) {
    this.options = options;
    this.context = context;
  }

  async write(batch: ColumnBatch, spans: readonly Span[]): Promise<void> {
    const { route } = this.options;
    if (!route) return void (await this.writeTo({ role: 'main' }, batch));
    if (this.routing?.fields !== batch.fields)
      this.routing = { fields: batch.fields, router: new Router(route.by, batch.fields) };
    const unrouted: number[] = [];
    for (const [suffix, rows] of this.routing.router.split(batch, spans)) {
      const mayRoute = suffix !== UNROUTED && (this.onlyRoutes?.has(suffix) ?? true);
      const isRouted =
        mayRoute && (await this.writeTo({ role: 'route', suffix }, this.routedPart(batch, rows, suffix)));
      if (!isRouted) for (const row of rows) unrouted.push(row);
    }
    if (unrouted.length > 0) await this.writeTo({ role: 'main' }, takeBatch(batch, Int32Array.from(unrouted)));
  }

  async reject(batch: ColumnBatch): Promise<void> {
    await this.writeTo({ role: 'rejects' }, batch);
  }

  async seal(): Promise<StagedFiles> {
    const sealed = (await this.rolling?.seal()) ?? [];
    return sealed.map(({ layout, files }) => ({ tableUuid: layout.tableUuid, generation: this.generation!, files }));
  }

  async close(): Promise<void> {
    await this.rolling?.close();
  }

  /** False if the output is a route that may not be made. */
  private async writeTo(output: Output, batch: ColumnBatch): Promise<boolean> {
    const fitting = this.fittings.get(keyOf(output));
    const fits =
      fitting && (fitting.fields === batch.fields || batch.fields.every((field) => fitting.fields.includes(field)));
    const { layout, views = [] } = (fits ? fitting : await this.askForLayout({ output, fields: batch.fields })) ?? {};
    if (!layout) return false;
    const stored = conformBatch(batch, layout.fields);
    await this.rolling!.write(layout, stored);
    for (const view of views) {
      const rows = view.filter(stored);
      if (rows.length > 0) await this.rolling!.write(view.layout, rows);
    }
    return true;
  }

  private async askForLayout(question: LayoutQuestion): Promise<Fitting | undefined> {
    const { runtime, memory, emit, pipelineName, moves, ask } = this.context;
    const {
      layout,
      s3,
      settings,
      lateAfterMs,
      onlyRoutes,
      generation,
      views = [],
    } = (await ask(question)) as LayoutAnswer;
    const footerMetadata = (): Record<string, string> => footerMetadataOf(pipelineName, moves());
    for (const own of [{ layout, s3 }, ...views])
      if (own.layout && own.s3?.vendor) this.vendedStores.set(own.layout.dataLocation, runtime.store(own.s3));
    const store = s3?.vendor ? routedStore((location) => this.vendedStoreOf(location)) : runtime.store(this.options.s3);
    this.rolling ??= new RollingWriter({ runtime, store, memory, settings, lateAfterMs, emit, footerMetadata });
    this.generation ??= generation;
    if (!layout) return void (this.onlyRoutes = new Set(onlyRoutes));
    const fitting: Fitting = { fields: question.fields, layout, views: [] };
    for (const view of views) fitting.views.push({ ...view, filter: await filterOfView(view.where, layout.fields) });
    this.fittings.set(keyOf(question.output), fitting);
    return fitting;
  }

  private vendedStoreOf(location: string): ObjectStore {
    return this.vendedStores.entries().find(([folder]) => isInside(location, folder))![1];
  }

  /** The routes share one schema, but a table gains an inferred column only when its own rows bring a value. */
  private routedPart(batch: ColumnBatch, rows: readonly number[], suffix: string): ColumnBatch {
    const part = rows.length === batch.length ? batch : takeBatch(batch, Int32Array.from(rows));
    const { partition_by = [], sort_by = [] } = this.options;
    const known = this.fittings.get(keyOf({ role: 'route', suffix }))?.fields ?? [];
    const isKey = (name: string): boolean =>
      [...partition_by, ...sort_by].some(({ column }) => `${column}.`.startsWith(`${name}.`));
    const kept = part.fields.map(
      (field, index) =>
        !field.inferred ||
        known.includes(field) ||
        isKey(field.name) ||
        (part.columns[index].validity?.includes(1) ?? true),
    );
    if (!kept.includes(false) || !kept.includes(true)) return part;
    return {
      ...part,
      fields: part.fields.filter((_, index) => kept[index]),
      columns: part.columns.filter((_, index) => kept[index]),
    };
  }
}

function keyOf(output: Output): string {
  return output.role === 'route' ? `route ${output.suffix}` : output.role;
}

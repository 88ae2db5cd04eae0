import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import type { Field } from '../columns/types.ts';
import { VarveError } from '../errors.ts';
import type { CompactionDefinition } from '../pipeline/compaction.ts';
import type { Component } from '../pipeline/component.ts';
import type { FormatDefinition } from '../pipeline/format.ts';
import type { Pipeline } from '../pipeline/pipeline.ts';
import type { ProcessorDefinition } from '../pipeline/processor.ts';
import type { SinkDefinition } from '../pipeline/sink.ts';
import type { SourceDefinition } from '../pipeline/source.ts';
import { checkColumns } from './check-columns.ts';
import { readComponentBlock, type Block } from './component-block.ts';
import { memoryProblem, resolveLimits, thisMachine, type Machine } from './limits.ts';
import { ConfigError, type ConfigProblem } from './problems.ts';
import { readPipelineFile } from './read-file.ts';
import { loadPlugin, type ComponentEntry } from './registry.ts';
import { readSchemaBlock } from './schema-block.ts';
import { suggest } from './suggest.ts';
import { BLOCK_KEYS, topLevelOptions } from './top-level.ts';
import { childOf, EMPTY_MAP, isBlank, nearestNode, treeOfValue, withoutKeys } from './tree.ts';
import type { ConfigNode, MapNode, Path } from './tree.ts';
import { validate } from './validate.ts';
import { problemAt, type Environment } from './variables.ts';
import { treeOfYaml } from './yaml-tree.ts';

export interface LoadOptions {
  components: readonly ComponentEntry[];
  /** For `${NAME}` in YAML. Defaults to the process's. */
  env?: Environment;
  /** Where relative paths start. Defaults to the file's folder, or else the working folder. */
  folder?: string;
  machine?: Machine;
  /** For commands that only touch the table. They need neither the source's code nor its secrets. */
  tableOnly?: boolean;
}

/** Reads a pipeline from a YAML file, or from the same as an object. Throws one `ConfigError` with every problem. */
export async function loadPipeline(input: string | object, options: LoadOptions): Promise<Pipeline> {
  if (typeof input !== 'string') return assemble('pipeline', treeOfValue(input), [], options);
  return parsePipeline(input, await readPipelineFile(input), options);
}

/** As `loadPipeline`, for YAML that is already in hand. */
export async function parsePipeline(file: string, yaml: string, options: LoadOptions): Promise<Pipeline> {
  const problems: ConfigProblem[] = [];
  const root = treeOfYaml(file, yaml, options.env ?? process.env, problems);
  return assemble(file, root, problems, { ...options, folder: options.folder ?? dirname(file) });
}

async function assemble(
  file: string,
  tree: ConfigNode,
  problems: ConfigProblem[],
  { components, tableOnly, machine = thisMachine(), folder: givenFolder = '.' }: LoadOptions,
): Promise<Pipeline> {
  if (tree.kind !== 'map') {
    const cause = isBlank(tree) ? 'the file is empty' : 'this is not a pipeline';
    throw new ConfigError(file, [problemAt(tree, cause, 'write "name:", "source:" and "sink:", or run `varve init`')]);
  }
  const folder = resolve(givenFolder);
  const settings = readSettings(tree, problems);
  const root = withoutKeys(withKeysMended(tree), tableOnly ? ['source', 'format', 'schema', 'processors'] : []);
  const entries = await withPlugins(components, settings.plugins ?? [], root, folder, problems);
  const read = <D extends Component>(
    kind: D['kind'],
    node: ConfigNode,
    path: Path = [kind],
  ): Promise<Block<D> | undefined> => readComponentBlock<D>(kind, node, path, entries, problems);

  const sourceNode = childOf(root, 'source');
  const source = sourceNode && (await read<SourceDefinition>('source', sourceNode));
  const format = await read<FormatDefinition>('format', childOf(root, 'format') ?? EMPTY_MAP);
  const processors: (Block<ProcessorDefinition> | undefined)[] = [];
  for (const [index, node] of itemsOf(childOf(root, 'processors')).entries()) {
    processors.push(await read<ProcessorDefinition>('processor', node, ['processors', index]));
  }
  const sinkNode = childOf(root, 'sink');
  if (!sinkNode)
    problems.push(problemAt(root, 'the pipeline needs "sink"', 'add, for example, "sink: {table: ./lake}"'));
  const sink = sinkNode && (await read<SinkDefinition>('sink', sinkNode));
  const compaction = await read<CompactionDefinition>('compaction', compactionNode(childOf(root, 'compaction')));

  const schemaNode = childOf(root, 'schema');
  const declared = readSchemaBlock(schemaNode, problems);
  const sound = processors.filter((block) => block !== undefined);
  if (declared.length > 0 && format && guessesTypes(format) && sound.length === processors.length) {
    const fields = [...declared, ...(source?.configured.definition.fields?.(source.configured.options) ?? [])];
    const flow = {
      fields,
      isClosed: settings.new_fields !== 'add',
      hasOtherProblems: problems.length > 0,
      processors: sound,
      sink,
    };
    const found = await checkColumns(flow, settings.name, folder);
    const excused = faultyNames(schemaNode, declared);
    problems.push(...found.filter(({ cause }) => !excused.some((name) => cause.includes(name))));
  }

  const limits = resolveLimits(settings.limits, machine, folder);
  const tooMuch = memoryProblem(limits, machine);
  if (tooMuch) problems.push(problemAt(nearestNode(root, ['limits', 'memory']), ...tooMuch));
  if (problems.length > 0 || !format || !sink) throw new ConfigError(file, problems);
  return {
    name: settings.name,
    folder,
    source: source?.configured,
    format: format.configured,
    declared,
    records: {
      newFields: settings.new_fields,
      maxColumns: settings.max_columns,
      badRecords: settings.bad_records,
      tombstones: settings.tombstones,
    },
    processors: sound.map((block) => block.configured),
    sink: sink.configured,
    compaction: compaction?.configured,
    limits,
    http: { port: settings.http.port, host: settings.http.host, stallAfterMs: settings.http.stall_after },
  };
}

type Settings = z.output<typeof topLevelOptions>;

/** With a faulty name, the other settings still count, so that the rest of the file can be checked. */
function readSettings(tree: MapNode, problems: ConfigProblem[]): Settings {
  const node = withoutKeys(tree, BLOCK_KEYS);
  const nameless = topLevelOptions.extend({ name: z.string().catch('') });
  return validate(node, topLevelOptions, [], problems) ?? validate(node, nameless, [], []) ?? nameless.parse({});
}

/** A misspelt block has been reported, and is now read as the one that was meant. */
function withKeysMended(tree: MapNode): MapNode {
  const absent = BLOCK_KEYS.filter((key) => !childOf(tree, key));
  const mend = (key: string): string => (key in topLevelOptions.shape ? key : (suggest(key, absent) ?? key));
  return { ...tree, entries: tree.entries.map((entry) => ({ ...entry, key: mend(entry.key) })) };
}

async function withPlugins(
  components: readonly ComponentEntry[],
  plugins: readonly string[],
  root: MapNode,
  folder: string,
  problems: ConfigProblem[],
): Promise<ComponentEntry[]> {
  const entries = [...components];
  for (const [index, specifier] of plugins.entries()) {
    const node = nearestNode(root, ['plugins', index]);
    try {
      for (const entry of await loadPlugin(specifier, folder)) {
        const rival = entries.find(({ kind, type }) => kind === entry.kind && type === entry.type);
        if (!rival) entries.push(entry);
        else problems.push(problemAt(node, `there is already a ${entry.kind} of type ${entry.type}`, 'rename yours'));
      }
    } catch (error) {
      if (!(error instanceof VarveError)) throw error;
      problems.push(problemAt(node, `the plugin ${error.message}`, error.fix ?? 'correct it'));
    }
  }
  return entries;
}

function itemsOf(node: ConfigNode | undefined): readonly ConfigNode[] {
  if (!node) return [];
  return node.kind === 'list' ? node.items : [node];
}

/** `compaction: off` turns off the schedule, and leaves `varve compact` its defaults. */
function compactionNode(node: ConfigNode | undefined): ConfigNode {
  if (node?.kind !== 'scalar') return node ?? EMPTY_MAP;
  return /^(off|false|no)$/i.test(String(node.value)) ? treeOfValue({ schedule: 'off' }) : node;
}

/** Any other format may bring fields of its own, from a registry or a file, which only a run can know. */
function guessesTypes({ configured }: Block<FormatDefinition>): boolean {
  return configured.definition.schemaless?.(configured.options) ?? false;
}

/** Columns whose types were already reported, and which should not be reported again as missing. */
function faultyNames(schemaNode: ConfigNode | undefined, declared: readonly Field[]): string[] {
  const names = schemaNode?.kind === 'map' ? schemaNode.entries.map(({ key }) => key) : [];
  return names.filter((name) => !declared.some((field) => field.name === name));
}

import { dirname } from 'node:path';
import { isAlias, isMap, isScalar, isSeq, LineCounter, parseDocument, visit } from 'yaml';
import type { Alias, Document, ErrorCode, Node, Scalar, YAMLMap } from 'yaml';
import { ConfigError, type ConfigProblem, type Place } from './problems.ts';
import type { ConfigNode, MapEntry, ScalarNode } from './tree.ts';
import { fillVariables, type Environment } from './variables.ts';
import { maskPunctuation, unmaskPunctuation } from './yaml-mask.ts';

/** Aliases can make a small file expand without end. */
const MAX_NODES = 200_000;
const MAX_DEPTH = 100;
/** Each takes a walk of the whole document. */
const MAX_ALIASES = 200;

const QUOTE_IT = 'put the value in single quotes';
const LINE_UP =
  'line it up with the keys beside it, write "key: value", and quote a value that holds ": " or ends in ":"';

/** In our own words, because the parser's may quote a secret. */
const SYNTAX_PROBLEMS: Partial<Record<ErrorCode, [cause: string, fix: string]>> = {
  TAB_AS_INDENT: ['a tab indents this line, which YAML does not allow', 'indent with spaces'],
  MULTIPLE_DOCS: ['a second YAML document starts here', 'keep one pipeline in each file'],
  BAD_INDENT: [
    'the indentation is uneven, or a bracket above is not closed',
    'line up the keys, and close each [ and {',
  ],
  BLOCK_AS_IMPLICIT_KEY: ['this line is indented too far, or has a second ": "', LINE_UP],
  MULTILINE_IMPLICIT_KEY: ['this key lacks its ": ", or the next line is indented wrongly', LINE_UP],
  BLOCK_IN_FLOW: ['a value inside [ ] or { } holds ": ", or a comma is missing', `add the comma, or ${QUOTE_IT}`],
  MISSING_CHAR: ['a closing quote or bracket, a comma, or ": " after a key is missing', 'add what is missing'],
  BAD_DQ_ESCAPE: ['a backslash inside double quotes starts an escape', QUOTE_IT],
  BAD_SCALAR_START: ['the value starts with a character that YAML reserves', QUOTE_IT],
  TAG_RESOLVE_FAILED: ['the value starts with "!", which YAML reads as a tag', QUOTE_IT],
};
const OTHER_SYNTAX_PROBLEM = [
  'this is not valid YAML',
  'check the indentation, quotes and brackets here and just above',
];

/** Throws when the text is not YAML. Problems that leave the rest readable are added to `problems`. */
export function treeOfYaml(file: string, yaml: string, env: Environment, problems: ConfigProblem[]): ConfigNode {
  return new YamlReader(file, yaml.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n'), env, problems).read();
}

class YamlReader {
  readonly #file: string;
  readonly #yaml: string;
  readonly #env: Environment;
  readonly #problems: ConfigProblem[];
  readonly #lines = new LineCounter();
  readonly #document: Document;
  readonly #targets = new Map<Alias, Node>();
  #nodeCount = 0;

  constructor(file: string, yaml: string, env: Environment, problems: ConfigProblem[]) {
    this.#file = file;
    this.#yaml = yaml;
    this.#env = env;
    this.#problems = problems;
    const options = { lineCounter: this.#lines, prettyErrors: false, uniqueKeys: false };
    this.#document = parseDocument(maskPunctuation(yaml), options);
  }

  read(): ConfigNode {
    const oddSpace = /(?<=^ *(?:-|[\w.-]+:)?)[\u00A0\u2000-\u200B\u202F\u3000]/m.exec(this.#yaml);
    if (oddSpace) {
      const cause = 'this is a no-break or other special space, as web pages and word processors make';
      this.#stop(this.#placeAt(oddSpace.index), cause, 'replace every such space with a plain one');
    }
    const fence = /^```/m.exec(this.#yaml);
    if (fence) this.#stop(this.#placeAt(fence.index), 'this is a Markdown code fence', 'remove the ``` lines');
    // An unquoted cron pattern or glob reads as an alias, and the errors that follow would only mislead.
    visit(this.#document, { Alias: (_key, alias) => void this.#targetOf(alias) });
    // Later syntax errors mostly follow from the first.
    const [error] = [...this.#document.errors, ...this.#document.warnings];
    if (error) {
      const [cause, fix] = SYNTAX_PROBLEMS[error.code] ?? OTHER_SYNTAX_PROBLEM;
      this.#stop(this.#placeAt(error.pos[0]), cause, fix);
    }
    return this.#node(this.#document.contents, this.#placeAt(0), 0);
  }

  /** A block is best pointed at by the key that it stands under, so `place` is that key's. */
  #node(node: unknown, place: Place, depth: number): ConfigNode {
    if (++this.#nodeCount > MAX_NODES || depth > MAX_DEPTH) {
      const cause = `the file expands to more than ${MAX_NODES} values, or nests more than ${MAX_DEPTH} deep`;
      this.#stop(place, cause, 'look for an alias (*name) that repeats itself');
    }
    if (isAlias(node)) return this.#node(this.#targetOf(node), place, depth + 1);
    if (isMap(node)) return { kind: 'map', place, entries: this.#entries(node, depth) };
    if (isSeq<Node>(node)) {
      return { kind: 'list', place, items: node.items.map((item) => this.#node(item, this.#placeOf(item), depth + 1)) };
    }
    return isScalar(node) ? this.#scalar(node) : { kind: 'scalar', place, value: null };
  }

  #targetOf(alias: Alias): Node {
    const target = this.#targets.get(alias) ?? alias.resolve(this.#document);
    if (!target) this.#stop(this.#placeOf(alias), 'the value starts with "*", which YAML reads as an alias', QUOTE_IT);
    this.#targets.set(alias, target);
    if (this.#targets.size > MAX_ALIASES) {
      this.#stop(this.#placeOf(alias), `the file has more than ${MAX_ALIASES} aliases`, 'write some values out');
    }
    return target;
  }

  #entries(map: YAMLMap, depth: number): MapEntry[] {
    const entries = new Map<string, MapEntry>();
    const merged: MapEntry[] = [];
    for (const pair of map.items) {
      const place = this.#placeOf((pair.key ?? map) as Node);
      if (!isScalar(pair.key)) this.#stop(place, 'a key must be a name, not a list or a map', QUOTE_IT);
      const key = this.#textOf(pair.key);
      const node = this.#node(pair.value, place, depth + 1);
      const earlier = entries.get(key)?.place;
      if (key === '<<') merged.push(...entriesToMerge(node));
      else if (!earlier) entries.set(key, { key, place, node, isStray: pair.value === null });
      else this.#problems.push({ place, cause: `"${key}" is already on line ${earlier.line}`, fix: 'keep only one' });
    }
    for (const entry of merged) if (!entries.has(entry.key)) entries.set(entry.key, entry);
    return [...entries.values()];
  }

  #scalar(scalar: Scalar): ScalarNode {
    const place = this.#placeOf(scalar);
    const text = this.#textOf(scalar);
    if (text.includes('${')) return fillVariables(text, place, this.#env, dirname(this.#file));
    return { kind: 'scalar', place, text, value: typeof scalar.value === 'string' ? text : scalar.value };
  }

  #textOf(scalar: Scalar): string {
    const text = unmaskPunctuation(scalar.source ?? '');
    if (scalar.type === 'PLAIN' && /^[“”„‘’].*[“”‘’]$/s.test(text)) {
      const cause = 'these are curly quotes, which YAML would keep as part of the text';
      this.#problems.push({ place: this.#placeOf(scalar), cause, fix: 'use straight quotes' });
      return text.slice(1, -1);
    }
    return text;
  }

  #placeOf(node: Node): Place {
    return this.#placeAt(node.range?.[0] ?? 0);
  }

  #placeAt(offset: number): Place {
    const { line, col } = this.#lines.linePos(offset);
    return { line: Math.max(line, 1), column: Math.max(col, 1) };
  }

  #stop(place: Place, cause: string, fix: string): never {
    throw new ConfigError(this.#file, [...this.#problems, { place, cause, fix }]);
  }
}

function entriesToMerge(node: ConfigNode): readonly MapEntry[] {
  if (node.kind === 'list') return node.items.flatMap(entriesToMerge);
  return node.kind === 'map' ? node.entries : [];
}

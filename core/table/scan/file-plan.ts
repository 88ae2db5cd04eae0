import { childrenOf, isPrimitive, type Field } from '../../columns/types.ts';
import type { Scalar } from '../../columns/values.ts';
import type { CompiledExpression } from '../../expression/compile.ts';
import { judge, type Bounds, type BoundsOf } from '../../expression/judge.ts';
import type { RowGroup } from '../../parquet/format.ts';
import { placed } from '../../parquet/read/damage.ts';
import { chunkMetaOf } from '../../parquet/read/footer.ts';
import { bloomFilters, dictionaries, type MembershipIndex } from '../../parquet/read/membership.ts';
import type { RowRange } from '../../parquet/read/row-group.ts';
import type { Leaf } from '../../parquet/read/schema.ts';
import type { DataFileReader } from '../data-file-reader.ts';
import { readEach } from '../manifests/manifest-store.ts';
import { project } from '../projection.ts';
import { intersect, ONLY_NULLS } from './bounds.ts';
import { choosePages, type Choice } from './pages.ts';
import type { Amount, Step } from './report.ts';
import { amountOf } from './sizes.ts';
import { StoredColumn } from './stored-column.ts';

export interface Filter {
  condition: CompiledExpression;
  /** What the table's metadata says of the whole file. */
  ofFile: BoundsOf;
}

export interface FileRequest {
  /** To be read, those of the condition among them. */
  fields: readonly Field[];
  filter?: Filter;
  onSkip?(step: Step, amount: Partial<Amount>): void;
}

/** The parts of a row group that must be read. */
export interface GroupPlan {
  index: number;
  ranges: RowRange[];
  amount: Partial<Amount>;
}

/** Finds the rows of one file that may match, from its footer and indexes. */
export async function planFile(reader: DataFileReader, request: FileRequest): Promise<GroupPlan[]> {
  try {
    const planner = new Planner(reader, request);
    const plans = await readEach(reader.parquet.footer.row_groups.entries(), (entry) => planner.plan(...entry));
    return plans.filter((plan) => plan !== undefined);
  } catch (error) {
    throw placed(error, `cannot read ${reader.file.location}`);
  }
}

/** What is known of each stored column in one row group. */
type Knowledge = (column: StoredColumn) => Bounds | undefined;

const MEMBERSHIP_STEPS = [
  ['bloomFilters', bloomFilters],
  ['dictionaries', dictionaries],
] as const;

class Planner {
  private readonly reader: DataFileReader;
  private readonly request: FileRequest;
  private readonly leaves: readonly Leaf[];
  private readonly columns = new Map<string, { stored: StoredColumn | undefined; ofFile: Bounds | undefined }>();

  constructor(reader: DataFileReader, request: FileRequest) {
    this.reader = reader;
    this.request = request;
    // This also refuses a column of the wrong type, whose statistics would mislead.
    const { storedFields } = project(reader.storedFields, request.fields, new Map());
    this.leaves = leavesFor(storedFields, reader.parquet.fields, reader.parquet.leaves);
  }

  async plan(index: number, group: RowGroup): Promise<GroupPlan | undefined> {
    const { filter, onSkip } = this.request;
    const whole = amountOf(group, this.reader.parquet.leaves);
    const wanted = amountOf(group, this.leaves);
    const choice = filter ? await this.choose(group) : undefined;
    if (typeof choice === 'string') {
      onSkip?.(choice, whole);
      return undefined;
    }
    const { ranges, amount } = choice ?? { ranges: [{ start: 0, end: group.num_rows }], amount: wanted };
    onSkip?.('columns', { pages: whole.pages - wanted.pages, bytes: whole.bytes - wanted.bytes });
    onSkip?.('pageIndexes', {
      pages: Math.max(wanted.pages - amount.pages, 0),
      rows: wanted.rows - amount.rows,
      bytes: wanted.bytes - amount.bytes,
    });
    return { index, ranges, amount };
  }

  /** The step that rules the row group out, or some of its rows, or undefined for all of them. */
  private async choose(group: RowGroup): Promise<Step | Choice | undefined> {
    const known = new Map<StoredColumn, Bounds | undefined>();
    const knowledge: Knowledge = (column) => {
      if (!known.has(column)) known.set(column, column.ofRowGroup(group));
      return known.get(column);
    };
    const verdict = this.judge(knowledge);
    if (verdict !== 'some') return verdict === 'none' ? 'rowGroupBounds' : undefined;

    for (const [step, index] of MEMBERSHIP_STEPS) {
      const probes = [...this.questionsFor(index, group, knowledge)].map(async ([column, asked]) => {
        const values = [...asked];
        const stored = values.map((value) => column.toStored(value));
        const answers = await index.probe(
          this.reader.parquet.file,
          column.leaf,
          chunkMetaOf(group, column.leaf),
          stored,
        );
        const absent = new Set(values.filter((_, at) => !answers[at]));
        known.set(
          column,
          narrowed(knowledge(column), (value) => !absent.has(value)),
        );
      });
      await Promise.all(probes);
      if (probes.length > 0 && this.judge(knowledge) === 'none') return step;
    }

    const mayMatch = (ofPages: Knowledge): boolean =>
      this.judge((column) => intersect(knowledge(column), ofPages(column))) !== 'none';
    const choice = await choosePages(this.reader.parquet.file, group, [...known.keys()], this.leaves, mayMatch);
    return choice?.ranges.length === 0 ? 'pageIndexes' : choice;
  }

  /** The values to look up. There are none unless the row group would be ruled out if all of them were absent. */
  private questionsFor(index: MembershipIndex, group: RowGroup, knowledge: Knowledge): Map<StoredColumn, Set<Scalar>> {
    const questions = new Map<StoredColumn, Set<Scalar>>();
    const verdict = this.judge((column) => {
      if (!index.covers(column.leaf, chunkMetaOf(group, column.leaf))) return knowledge(column);
      return narrowed(knowledge(column), (value) => {
        questions.set(column, (questions.get(column) ?? new Set()).add(value));
        return false;
      });
    });
    return verdict === 'none' ? questions : new Map();
  }

  private judge(knowledge: Knowledge): ReturnType<typeof judge> {
    return judge(this.request.filter!.condition, (path) => {
      const { stored, ofFile } = this.columnAt(path);
      return intersect(ofFile, stored && knowledge(stored));
    });
  }

  private columnAt(path: readonly string[]): { stored: StoredColumn | undefined; ofFile: Bounds | undefined } {
    const key = JSON.stringify(path);
    let column = this.columns.get(key);
    if (column) return column;
    const stored = StoredColumn.find(this.reader, this.request.fields, path);
    const ofFile = this.request.filter!.ofFile(path);
    // A column that the file lacks is null, unless its partition gives it a value.
    column = stored === 'missing' ? { stored: undefined, ofFile: ofFile ?? ONLY_NULLS } : { stored, ofFile };
    this.columns.set(key, column);
    return column;
  }
}

function narrowed(bounds: Bounds | undefined, mayHold: (value: Scalar) => boolean): Bounds | undefined {
  return intersect(bounds, { mayBeNull: true, mayHaveValue: true, mayHold });
}

/** The leaves under `wanted`, which are some of `all` and whose structs may leave members out. */
function leavesFor(wanted: readonly Field[], all: readonly Field[], leaves: readonly Leaf[]): Leaf[] {
  return wanted.flatMap(({ name, type }) => {
    const own = all.find((field) => field.name === name)!;
    if (isPrimitive(type)) return leaves.filter((leaf) => leaf.field === own);
    return leavesFor(childrenOf(type), childrenOf(own.type), leaves);
  });
}

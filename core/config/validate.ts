import type { z } from 'zod';
import { fitToShape } from './fit.ts';
import type { ConfigProblem } from './problems.ts';
import { choicesOf, describeShape, formsOf, propertiesOf, shapeOf, type Shape } from './shape.ts';
import { chooseFrom } from './suggest.ts';
import { formatPath, nearestNode, scalarsOf, textOf, type ConfigNode, type Path } from './tree.ts';
import { problemAt } from './variables.ts';

type Issue = z.core.$ZodIssue;

/**
 * Parses a block of options and adds all its faults to `problems`. Even then it returns the options without the faulty
 * ones where it can, so that later checks still find theirs.
 */
export function validate<Options>(
  node: ConfigNode,
  schema: z.ZodType<Options>,
  path: Path,
  problems: ConfigProblem[],
): Options | undefined {
  problems.push(...scalarsOf(node).flatMap((scalar) => scalar.problems ?? []));
  const shape = shapeOf(schema);
  const input = fitToShape(node, formsOf(shape), path, problems);
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const issues = result.error.issues.flatMap(openUnion);
  for (const issue of issues) {
    const culprit = nearestNode(node, issue.path);
    const hasUnsetVariable = culprit.kind === 'scalar' && culprit.problems?.length;
    if (hasUnsetVariable) continue;
    const subject = { path: [...path, ...issue.path], shape: shapeAt(shape, issue.path), node: culprit };
    problems.push(problemAt(culprit, ...explain(issue, subject, valueAt(input, issue.path) === undefined)));
  }
  if (node.kind !== 'map') return undefined;
  const sound = Object.entries(input as object).filter(([key]) => !issues.some((issue) => issue.path[0] === key));
  return schema.safeParse(Object.fromEntries(sound)).data;
}

/** Of a union's branches, only one that takes this kind of value has anything useful to say. */
function openUnion(issue: Issue): Issue[] {
  if (issue.code !== 'invalid_union') return [issue];
  const isMismatch = ({ code, path }: Issue): boolean =>
    path.length === 0 && (code === 'invalid_type' || code === 'invalid_value');
  const [nearest] = issue.errors.filter((branch) => !branch.some(isMismatch)).sort((a, b) => a.length - b.length);
  if (!nearest) return [issue];
  return nearest.flatMap((inner) => openUnion({ ...inner, path: [...issue.path, ...inner.path] }));
}

interface Subject {
  path: Path;
  shape: Shape;
  node: ConfigNode;
}

/** Never quotes the value, which may be a secret. */
function explain(issue: Issue, { path, shape, node }: Subject, isMissing: boolean): [cause: string, fix: string] {
  const name = formatPath(path);
  const expected = describeShape(shape).replaceAll('`', '');
  const purpose = shape.description ? `. ${shape.description}` : '';
  if (issue.code === 'custom') {
    const joint = /^(is|has|must|needs|takes|cannot|may|names|holds|does)\b/.test(issue.message) ? ' ' : ': ';
    return [name + joint + issue.message, issue.params?.fix ?? `correct it${purpose}`];
  }
  if (isMissing) {
    return [`${formatPath(path.slice(0, -1))} needs "${String(path.at(-1))}"`, `add it (${expected})${purpose}`];
  }
  switch (issue.code) {
    case 'too_small':
      if (issue.origin !== 'number' && Number(issue.minimum) === 1) return [`${name} is empty`, `fill it in${purpose}`];
      return [`${name} is too small`, `make it ${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}`];
    case 'too_big':
      return [`${name} is too large`, `make it ${issue.inclusive ? 'at most' : 'less than'} ${issue.maximum}`];
    case 'invalid_type':
    case 'invalid_value':
    case 'invalid_union': {
      const choices = formsOf(shape).flatMap(choicesOf).map(String);
      const text = textOf(node);
      if (choices.length === 0 || text === undefined) {
        return [`${name} has the wrong kind of value`, `it takes: ${expected}${purpose}`];
      }
      return [`${name} must be ${expected}`, chooseFrom(text, choices)];
    }
    default:
      return [`${name} is not valid`, issue.message + purpose];
  }
}

function shapeAt(shape: Shape, [step, ...rest]: Path): Shape {
  if (step === undefined) return shape;
  const children = formsOf(shape).flatMap((form) => {
    const child = form.items ?? propertiesOf(form).get(String(step)) ?? form.additionalProperties;
    return typeof child === 'object' ? [child as Shape] : [];
  });
  return shapeAt(children.length > 1 ? { anyOf: children } : (children[0] ?? {}), rest);
}

function valueAt(value: unknown, path: Path): unknown {
  return path.reduce((parent, step) => (parent as Record<PropertyKey, unknown> | undefined)?.[step], value);
}

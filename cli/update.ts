import type { Command } from 'commander';
import { unquoteName } from '../core/config/type-text.ts';
import { VarveError } from '../core/errors.ts';
import type { Assignment } from '../sinks/iceberg/changes/edit.ts';
import { collect } from './arguments.ts';
import { defineEdit, runEdit, type EditFlags } from './edit-rows.ts';
import { action, type Session } from './session.ts';

export function define(command: Command): void {
  defineEdit(command)
    .requiredOption('--set <column=value>', 'such as "price = price * 100"; may be repeated', collect)
    .action(action(update));
}

async function update(session: Session, target: string, flags: EditFlags & { set: string[] }): Promise<void> {
  await runEdit(session, target, flags, flags.set.flatMap(splitAssignments).map(parseAssignment));
}

/** At the commas that lie outside quotes and brackets, as in SQL's SET. */
function splitAssignments(text: string): string[] {
  const parts = [''];
  let depth = 0;
  for (const [token] of text.matchAll(/'[^']*'|"[^"]*"|./gs)) {
    depth += Number('(['.includes(token)) - Number(')]'.includes(token));
    if (token === ',' && depth === 0) parts.push('');
    else parts[parts.length - 1] += token;
  }
  return parts;
}

function parseAssignment(text: string): Assignment {
  const [, column, value] = /^\s*((?:"[^"]*")+|[^="]+?)\s*=\s*(\S.*)$/s.exec(text) ?? [];
  if (column) return { column: unquoteName(column), value };
  throw new VarveError('config', `"${text}" is not a column and its new value`, {
    fix: `write, for example, --set "country = 'NL'"`,
  });
}

import type { Command } from 'commander';
import { defineEdit, runEdit, type EditFlags } from './edit-rows.ts';
import { action } from './session.ts';

export function define(command: Command): void {
  defineEdit(command).action(action((session, target: string, flags: EditFlags) => runEdit(session, target, flags)));
}

import { styleText } from 'node:util';
import { pino, type Logger } from 'pino';
import { ConfigError } from '../../core/config/problems.ts';
import { errorToData } from '../../core/errors.ts';
import { StatusLine, type Progress } from './status-line.ts';
import { printable } from './text.ts';

export interface OutputFlags {
  json?: boolean;
  logLevel?: string;
  logFormat?: 'text' | 'json';
}

const LEVEL_COLOURS = { debug: 'gray', info: 'cyan', warn: 'yellow', error: 'red' } as const;

/** Results go to standard output. Logs, progress and errors go to standard error. */
export class Output {
  readonly log: Logger;
  readonly isJson: boolean;
  private readonly status = new StatusLine(process.stderr);
  private readonly logsJson: boolean;
  private hasLogged = false;
  private hasResult = false;

  constructor({ json = false, logLevel = 'info', logFormat }: OutputFlags) {
    this.isJson = json;
    this.logsJson = (logFormat ?? (process.stderr.isTTY ? 'text' : 'json')) === 'json';
    const formatters = { level: (level: string) => ({ level }) };
    const options = { level: logLevel, base: undefined, timestamp: pino.stdTimeFunctions.isoTime, formatters };
    this.log = pino(options, { write: (line) => this.writeLog(line.trimEnd()) });
    // A reader that has seen enough, such as `head`, is no reason to stop.
    for (const stream of [process.stdout, process.stderr]) stream.on('error', ignoreClosedPipe);
  }

  /** A command's one result: `value` under `--json`, and otherwise the lines. */
  result(value: unknown, lines: readonly string[]): void {
    this.hasResult = true;
    this.status.show('');
    if (this.isJson) process.stdout.write(`${printable(JSON.stringify(value, bigintAsText))}\n`);
    else this.say(lines);
  }

  /** Lines for a person, with control characters escaped. Left out under `--json`. */
  say(lines: readonly string[]): void {
    this.sayStyled(lines.map(printable));
  }

  /** As `say`, for lines with colours. The caller has passed all outside text through `printable`. */
  sayStyled(lines: readonly string[]): void {
    if (this.isJson || lines.length === 0) return;
    this.status.above(() => process.stdout.write(`${lines.join('\n')}\n`));
  }

  /** Shown only on a terminal. One at a time. */
  progress(label: string): Progress {
    return this.status.progress(label);
  }

  failure(error: unknown, fillIn: (fix: string) => string): void {
    const { kind, message, stack, fix: generalFix } = errorToData(error);
    const fix = generalFix && fillIn(generalFix);
    const trace = kind === 'internal' ? stack : undefined;
    this.status.show('');
    if (this.isJson && !this.hasResult) {
      const problems = error instanceof ConfigError ? error.problems : undefined;
      this.result({ error: { kind, message, fix, problems } }, []);
    }
    // A log that is JSON stays JSON to its end. Otherwise a person is reading, even through a pipe.
    if (this.logsJson && this.hasLogged) return this.log.error({ kind, fix, stack: trace }, message);
    // In any other message, a line break came from a record, and could forge a line.
    const hasLines = trace !== undefined || error instanceof ConfigError || kind === 'position';
    const lines = (hasLines ? (trace ?? message).split('\n') : [message]).concat(fix ? `  fix: ${fix}` : []);
    const label = error instanceof ConfigError ? '' : `${paint('error', 'error')}: `;
    process.stderr.write(`${label}${lines.map(printable).join('\n')}\n`);
  }

  /** Resolves once all that was written has left the process. */
  async drain(): Promise<void> {
    this.status.show('');
    const streams = [process.stdout, process.stderr];
    await Promise.all(streams.map((stream) => new Promise((resolve) => stream.write('', resolve))));
  }

  private writeLog(json: string): void {
    this.hasLogged = true;
    const line = this.logsJson ? printable(json) : readable(JSON.parse(json));
    this.status.above(() => process.stderr.write(`${line}\n`));
  }
}

type Level = keyof typeof LEVEL_COLOURS;

function readable({ time, level, msg = '' }: { time: string; level: Level; msg?: string }): string {
  return `${paint('debug', new Date(time).toTimeString().slice(0, 8))} ${paint(level, level.padEnd(5))} ${printable(msg)}`;
}

function paint(level: Level, text: string): string {
  return styleText(LEVEL_COLOURS[level], text, { stream: process.stderr });
}

function bigintAsText(_key: string, value: unknown): unknown {
  return typeof value === 'bigint' ? String(value) : value;
}

function ignoreClosedPipe(error: NodeJS.ErrnoException): void {
  if (error.code !== 'EPIPE') throw error;
}

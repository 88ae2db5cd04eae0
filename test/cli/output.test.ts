import { pino } from 'pino';
import { expect, test } from 'vitest';
import { EventLog } from '../../cli/output/event-log.ts';
import { StatusLine } from '../../cli/output/status-line.ts';
import { printable } from '../../cli/output/text.ts';

test('a flood of rejects is logged once in ten seconds, and every one is counted', () => {
  const lines: any[] = [];
  let nowMs = 0;
  const events = new EventLog(pino({}, { write: (line) => lines.push(JSON.parse(line)) }), () => nowMs);
  for (; nowMs < 25_000; nowMs += 10) events.write({ type: 'recordsRejected', count: 2, example: 'x' });
  events.flush();
  expect(lines.map(({ count }) => count)).toEqual([2, 2000, 2000, 998]);
});

test('text from records cannot steer a terminal, and JSON keeps its meaning', () => {
  const hostile = 'a\x1b[2J\nb\x9b\u202Eé';
  expect(printable(hostile)).toBe('a\\u001b[2J\\u000ab\\u009b\\u202eé');
  expect(JSON.parse(printable(JSON.stringify(hostile)))).toBe(hostile);
});

test('progress shows only on a terminal, and never wraps', () => {
  const drawn = (isTTY) => {
    let text = '';
    const line = new StatusLine({ isTTY, columns: 40, write: (more) => (text += more) } as any, 'xterm');
    line.progress('run').update(1, 2, 'a note that is far too long to fit');
    return text;
  };
  expect(drawn(false)).toBe('');
  expect(drawn(true)).toBe(`\r\x1b[Krun  ${'█'.repeat(12)}${'░'.repeat(12)}  50%  a n`);
});

import { printable } from './text.ts';

const CLEAR_LINE = '\r\x1b[K';
const REDRAW_MS = 100;
const BAR_CELLS = 24;
const DEFAULT_COLUMNS = 80;

export interface Progress {
  /** Without a total there is no bar, only the label and the note. */
  update(done: number, total?: number, note?: string): void;
  /** Takes the line away. */
  end(): void;
}

/** The last line of a terminal, which shows progress while other lines are written above it. */
export class StatusLine {
  private readonly stream: NodeJS.WriteStream;
  private readonly isShown: boolean;
  private text = '';

  constructor(stream: NodeJS.WriteStream, terminalType = process.env.TERM) {
    this.stream = stream;
    this.isShown = stream.isTTY && terminalType !== 'dumb';
  }

  progress(label: string): Progress {
    let drawnMs = 0;
    return {
      update: (done, total, note = '') => {
        if (!this.isShown || Date.now() - drawnMs < REDRAW_MS) return;
        drawnMs = Date.now();
        this.show([label, total ? drawBar(done / total) : '', note].filter(Boolean).join('  '));
      },
      end: () => this.show(''),
    };
  }

  /** Runs `write` with the line out of its way. */
  above(write: () => void): void {
    if (this.text) this.stream.write(CLEAR_LINE);
    write();
    if (this.text) this.stream.write(this.text);
  }

  show(text: string): void {
    if (!text && !this.text) return;
    // A line that wraps could not be cleared.
    this.text = printable(text).slice(0, (this.stream.columns || DEFAULT_COLUMNS) - 1);
    this.stream.write(CLEAR_LINE + this.text);
  }
}

function drawBar(fraction: number): string {
  const share = Math.min(Math.max(fraction, 0), 1);
  const bar = '█'.repeat(Math.round(share * BAR_CELLS)).padEnd(BAR_CELLS, '░');
  return `${bar} ${String(Math.floor(share * 100)).padStart(3)}%`;
}

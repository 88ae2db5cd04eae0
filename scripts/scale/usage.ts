import { KiB } from '../../core/units.ts';

export interface Usage {
  cpuSeconds: number;
  /** Resident. */
  peakBytes: number;
}

/** For `node --import`: has a process print its usage as it exits. On Linux, `maxRSS` would start from its parent's. */
export const REPORT_USAGE = `data:text/javascript,${encodeURIComponent(`
  import fs from 'node:fs';
  process.on('exit', () => {
    const { maxRSS, userCPUTime, systemCPUTime } = process.resourceUsage();
    const peak = process.platform === 'linux'
      ? /VmHWM:\\s*(\\d+)/.exec(fs.readFileSync('/proc/self/status', 'utf8'))[1]
      : maxRSS;
    process.stderr.write('used ' + (userCPUTime + systemCPUTime) + ' us and ' + peak + ' KiB');
  });
`)}`;

/** From such a process's standard error. */
export function usageIn(log: string): Usage {
  const [, micros, peak] = /used (\d+) us and (\d+) KiB$/.exec(log) ?? [];
  return { cpuSeconds: Number(micros) / 1e6, peakBytes: Number(peak) * KiB };
}

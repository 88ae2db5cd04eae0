import { mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import { InvalidArgumentError } from 'commander';
import { messageOf } from '../../core/errors.ts';
import { MINUTE_MS, SECOND_MS } from '../../core/units.ts';
import { installReaders, installServers, SERVICES_HOME } from '../services/install.ts';
import { awsEnvironment, BUCKET, useAwsEnvironment } from '../services/lake.ts';
import { ServerGroup } from '../services/servers.ts';
import { type Addresses, removeFolder } from '../services/start.ts';

export const MOST_MINUTES = 24 * 60;
/** For starting the servers, catching up and checking. */
const OVERTIME_MS = 30 * MINUTE_MS;

export interface Site {
  /** Holds every server's data, and every log. */
  folder: string;
  group: ServerGroup;
}

export interface Verdict {
  /** The trial passed if there are none. */
  problems: string[];
}

export interface TrialOptions<Report> {
  minutes: number;
  json?: boolean;
  /** Keeps the folder of a trial that passed, too. */
  keep?: boolean;
  run(site: Site): Promise<Report>;
  describe(report: Report): string[];
}

/** Runs a long test on servers of its own, prints its report, and exits. Whatever it started ends with it. */
export async function runTrial<Report extends Verdict>(options: TrialOptions<Report>): Promise<never> {
  await installServers();
  await installReaders();
  const folder = await mkdtemp(join(SERVICES_HOME, 'run-'));
  const group = new ServerGroup({ detached: false });
  const fail = (cause: unknown): never => {
    console.error(`${messageOf(cause)}\nThe logs and data are in ${folder}`);
    process.exit(1);
  };
  for (const event of ['SIGINT', 'SIGTERM', 'SIGHUP', 'uncaughtException']) process.once(event, fail);
  setTimeout(fail, options.minutes * MINUTE_MS + OVERTIME_MS, 'the run did not end in time');

  const report = await options.run({ folder, group }).catch(fail);
  group.stop();
  console.log(options.json ? JSON.stringify(report) : options.describe(report).join('\n'));
  if (report.problems.length > 0) fail(`FAILED\n${report.problems.join('\n')}`);
  if (options.keep) note(`the logs and data are in ${folder}`);
  else await removeFolder(folder);
  process.exit(0);
}

/** Points this process, and the clients and readers that it starts, at the trial's own servers. */
export function useServers(addresses: Omit<Addresses, 'bucket'>): void {
  useAwsEnvironment(awsEnvironment(addresses.s3Endpoint));
  process.env.TEST_SERVICES = JSON.stringify({ ...addresses, bucket: BUCKET });
}

/** Progress, with the time as varve's logs give it. */
export function note(text: string): void {
  console.error(`${new Date().toISOString().slice(11, 19)} ${text}`);
}

export function formatSeconds(ms: number): string {
  return `${(ms / SECOND_MS).toFixed(1)} s`;
}

/** A parser for a flag. */
export function numberUpTo(most: number): (text: string) => number {
  return (text) => {
    if (Number(text) > 0 && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a number above 0, and at most ${most}.`);
  };
}

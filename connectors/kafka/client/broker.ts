import { VarveError } from '../../../core/errors.ts';
import { connectionError } from './errors.ts';
import { type Library, load, ResponseError } from './library.ts';
import { asConnection, type Link, type Request } from './link.ts';

/** The requests that varve sends. The library gives every version of one the same arguments and reply. */
interface Codecs {
  fetch: Library['fetchV17'];
  listOffsets: Library['listOffsetsV7'];
  metadata: Library['metadataV12'];
  offsetCommit: Library['offsetCommitV8'];
  offsetFetch: Library['offsetFetchV8'];
  findCoordinator: Library['findCoordinatorV4'];
  joinGroup: Library['joinGroupV9'];
  heartbeat: Library['heartbeatV4'];
  leaveGroup: Library['leaveGroupV5'];
  syncGroup: Library['syncGroupV5'];
  describeGroups: Library['describeGroupsV5'];
  describeConfigs: Library['describeConfigsV4'];
}

export type ApiName = keyof Codecs;
export type Arguments<Name extends ApiName> = Parameters<Codecs[Name]['createRequest']>;
export type Reply<Name extends ApiName> = ReturnType<Codecs[Name]['parseResponse']>;

/** The oldest versions are the first with what varve needs, such as reading committed records only. */
const APIS: Record<ApiName, { key: number; oldest: number; newest: number; path: string }> = {
  fetch: { key: 1, oldest: 11, newest: 17, path: 'consumer/fetch' },
  listOffsets: { key: 2, oldest: 2, newest: 7, path: 'consumer/list-offsets' },
  metadata: { key: 3, oldest: 4, newest: 12, path: 'metadata/metadata' },
  offsetCommit: { key: 8, oldest: 2, newest: 8, path: 'consumer/offset-commit' },
  offsetFetch: { key: 9, oldest: 2, newest: 8, path: 'consumer/offset-fetch' },
  findCoordinator: { key: 10, oldest: 0, newest: 4, path: 'metadata/find-coordinator' },
  joinGroup: { key: 11, oldest: 1, newest: 9, path: 'consumer/join-group' },
  heartbeat: { key: 12, oldest: 0, newest: 4, path: 'consumer/heartbeat' },
  leaveGroup: { key: 13, oldest: 0, newest: 5, path: 'consumer/leave-group' },
  syncGroup: { key: 14, oldest: 0, newest: 5, path: 'consumer/sync-group' },
  describeGroups: { key: 15, oldest: 0, newest: 5, path: 'admin/describe-groups' },
  describeConfigs: { key: 32, oldest: 2, newest: 4, path: 'admin/describe-configs' },
};

/** Of the time for which a broker accepts a sign-in. */
const LIFETIME_SHARE = 0.8;

interface Api<Result> {
  async(...args: never[]): Promise<Result>;
}

interface VersionRange {
  apiKey: number;
  minVersion: number;
  maxVersion: number;
}

/** A link to a broker, and the request versions that the broker knows. */
export class Broker {
  readonly #name: string;
  readonly #link: Link;
  readonly #versions: readonly VersionRange[];
  readonly #expiresAtMs: number;

  static async greet(name: string, link: Link): Promise<Broker> {
    // Version 1 is old enough for every broker, and sends neither a client's name nor its version.
    const { api } = await load<Library['apiVersionsV1']>('apis/metadata/api-versions-v1');
    const { apiKeys } = await api.async(asConnection(link), '', '');
    return new Broker(name, link, apiKeys);
  }

  private constructor(name: string, link: Link, versions: readonly VersionRange[]) {
    this.#name = name;
    this.#link = link;
    this.#versions = versions;
    this.#expiresAtMs = performance.now() + (link.lifetimeMs * LIFETIME_SHARE || Infinity);
  }

  /** False also shortly before the sign-in runs out: a new link is simpler than signing in again on a busy one. */
  isOpen(): boolean {
    return this.#link.isOpen() && performance.now() < this.#expiresAtMs;
  }

  /** Error codes are left in the reply, because one partition's must not hide the others' answers. */
  async ask<Name extends ApiName>(name: Name, ...args: Arguments<Name>): Promise<Reply<Name>> {
    const { api } = await load<Codecs[Name]>(`apis/${APIS[name].path}-v${this.agree(name).version}`);
    return (await this.send<unknown>(api, args)) as Reply<Name>;
  }

  /** The newest version of a request that both sides know. */
  agree(name: ApiName): { key: number; version: number } {
    const { key, oldest, newest } = APIS[name];
    const offered = this.#versions.find(({ apiKey }) => apiKey === key);
    const version = Math.min(newest, offered?.maxVersion ?? -1);
    if (!offered || version < Math.max(offered.minVersion, oldest)) {
      throw new VarveError('config', `Kafka at ${this.#name} has no version of the ${name} request that varve knows`, {
        fix: 'use Kafka 2.4 or later',
      });
    }
    return { key, version };
  }

  async send<Result>(api: Api<Result>, args: readonly unknown[], allocate?: Request['allocate']): Promise<Result> {
    try {
      return await api.async(...([asConnection(this.#link, allocate), ...args] as never[]));
    } catch (error) {
      if (error instanceof ResponseError) return error.response;
      throw connectionError(error, this.#name);
    }
  }
}

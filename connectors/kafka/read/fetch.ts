import type { Reader as ReplyReader } from '@platformatic/kafka';
import { VarveError } from '../../../core/errors.ts';
import type { Broker } from '../client/broker.ts';
import { checkCode } from '../client/errors.ts';
import { createAPI, Reader } from '../client/library.ts';
import {
  fetchRequest,
  FIRST_COMPACT_VERSION,
  FIRST_TOPIC_ID_VERSION,
  type FetchLimits,
  type FetchTarget,
} from './fetch-request.ts';

export interface AbortedTransaction {
  producerId: bigint;
  firstOffset: number;
}

export interface FetchedPartition {
  errorCode: number;
  highWatermark: number;
  aborted: AbortedTransaction[];
  /** Record batches as the broker stores them. The last may be cut short. */
  records: Buffer;
}

/**
 * Fetches committed records without decoding them. They may lie in the memory that `allocate` gives.
 * Answers come in the order of `targets`, and are undefined where a throttled broker left a partition out.
 */
export async function fetchRecords(
  broker: Broker,
  targets: readonly FetchTarget[],
  limits: FetchLimits,
  allocate: (bytes: number) => Buffer,
): Promise<(FetchedPartition | undefined)[]> {
  const { key, version } = broker.agree('fetch');
  const compact = version >= FIRST_COMPACT_VERSION;
  const keepBytes = (_id: number, _key: number, _version: number, { buffer }: ReplyReader): Buffer => buffer.slice(0);
  const api = createAPI(key, version, fetchRequest, keepBytes, compact, compact);
  const reply = await broker.send(api, [version, targets, limits], allocate);
  try {
    const answers = parseReply(reply, version);
    const topicKey = version >= FIRST_TOPIC_ID_VERSION ? 'topicId' : 'topic';
    return targets.map((target) => answers.get(`${target[topicKey]}/${target.partition}`));
  } catch (cause) {
    if (cause instanceof VarveError) throw cause;
    throw new VarveError('unavailable', 'a reply to a fetch is damaged', {
      fix: 'check the broker, and any proxy in front of it',
      cause,
    });
  }
}

function parseReply(reply: Buffer, version: number): Map<string, FetchedPartition> {
  const reader = Reader.from(reply);
  const compact = version >= FIRST_COMPACT_VERSION;
  const readList = <Item>(readItem: () => Item): Item[] => reader.readNullableArray(readItem, compact, compact) ?? [];
  const answers = new Map<string, FetchedPartition>();

  reader.readInt32(); // The time for which a broker throttles a client, which it enforces itself.
  checkCode(reader.readInt16(), 'fetching records');
  reader.readInt32(); // Session id.
  readList(() => {
    const topic = version >= FIRST_TOPIC_ID_VERSION ? reader.readUUID() : reader.readString(compact);
    readList(() => {
      const partition = reader.readInt32();
      const errorCode = reader.readInt16();
      const highWatermark = Number(reader.readInt64());
      reader.readInt64(); // Last stable offset.
      reader.readInt64(); // Log start offset.
      const aborted = readList(() => ({ producerId: reader.readInt64(), firstOffset: Number(reader.readInt64()) }));
      reader.readInt32(); // Preferred replica.
      const size = Math.max(compact ? reader.readUnsignedVarInt() - 1 : reader.readInt32(), 0);
      const records = reply.subarray(reader.position, reader.position + size);
      reader.skip(size);
      answers.set(`${topic}/${partition}`, { errorCode, highWatermark, aborted, records });
    });
  });
  return answers;
}

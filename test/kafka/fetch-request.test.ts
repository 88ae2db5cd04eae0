import { expect, test } from 'vitest';
import { load } from '../../connectors/kafka/client/library.ts';
import { fetchRequest } from '../../connectors/kafka/read/fetch-request.ts';

const IDS = { a: '00000000-0000-0000-0000-00000000000a', b: '00000000-0000-0000-0000-00000000000b' };
const target = (topic, partition) => ({ topic, topicId: IDS[topic], partition, leaderEpoch: 7, offset: 2 ** 40 });

test.each([11, 12, 13, 14, 15, 16, 17])(
  'a fetch of version %i has the bytes that the library gives it',
  async (version) => {
    const groups = [[target('a', 2), target('a', 0)], [target('b', 1)], [target('a', 1)]];
    const limits = { waitMs: 400, minBytes: 1, maxBytes: 4000, partitionMaxBytes: 1000 };
    const topics = groups.map((group) => ({
      topicId: version >= 13 ? group[0].topicId : group[0].topic,
      partitions: group.map(({ partition }) => {
        return {
          partition,
          currentLeaderEpoch: 7,
          fetchOffset: 2n ** 40n,
          lastFetchedEpoch: -1,
          partitionMaxBytes: 1000,
        };
      }),
    }));
    const { createRequest } = await load<any>(`apis/consumer/fetch-v${version}`);
    const expected = createRequest(400, 1, 4000, 1, 0, -1, topics, [], '');
    expect(fetchRequest(version, groups.flat(), limits).buffer).toEqual(expected.buffer);
  },
);

import PQueue from 'p-queue';

/** The results in the items' order. After the first failure, no further item starts. */
export async function mapInParallel<Item, Result>(
  items: Iterable<Item>,
  concurrency: number,
  action: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const queue = new PQueue({ concurrency });
  try {
    return await queue.addAll(Array.from(items, (item) => () => action(item)));
  } finally {
    queue.clear();
  }
}

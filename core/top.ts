/** The first item with the highest score. There must be one. */
export function topBy<Item>(items: Iterable<Item>, scoreOf: (item: Item) => number): Item {
  let top: { item: Item; score: number } | undefined;
  for (const item of items) {
    const score = scoreOf(item);
    if (!top || score > top.score) top = { item, score };
  }
  return top!.item;
}

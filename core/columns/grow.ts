interface Growable<Self> {
  length: number;
  set(values: Self): void;
}

/** A copy with room for at least `length` values. It at least doubles, so that growing costs linear time in all. */
export function grown<Values extends Growable<Values>>(values: Values, length: number): Values {
  const SameArray = values.constructor as new (length: number) => Values;
  const larger = new SameArray(Math.max(length, values.length * 2));
  larger.set(values);
  return larger;
}

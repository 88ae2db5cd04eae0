import { ByteSink } from '../../columns/byte-sink.ts';

/** Working memory for encoding. Nothing in it outlives a step, so all of a thread's writers can share one. */
export class Scratch {
  readonly page = new ByteSink();
  private readonly arrays = new Map<string, Int32Array>();

  get heldBytes(): number {
    return this.arrays.values().reduce((sum, array) => sum + array.byteLength, this.page.bytes.length);
  }

  /** Holds whatever was last left under that name. */
  ints(name: string, length: number): Int32Array {
    let array = this.arrays.get(name);
    if (!array || array.length < length) {
      array = new Int32Array(Math.max(length, (array?.length ?? 0) * 2));
      this.arrays.set(name, array);
    }
    return array.subarray(0, length);
  }
}

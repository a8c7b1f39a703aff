// The form of a patch; see docs/state-stream.md.
import { Bytes, noBytes, Reader, viewOf } from "../bytes.js";
import { checksum } from "./checksum.js";

const version = 1;
const stepRoom = 15;

export class PatchWriter {
  readonly out = new Bytes();
  private cursor = 0;
  private target = noBytes;
  private view = viewOf(noBytes);

  start(target: Uint8Array): void {
    const { out } = this;
    this.target = target;
    this.view = viewOf(target);
    this.cursor = out.size = 0;
    out.varint(version);
    out.varint(target.length);
    out.view.setInt32(out.size, checksum(this.view), true);
    out.size += 4;
  }

  /** Adds the target's bytes from start to end, and then copies from the base. */
  step(start: number, end: number, from: number, copied: number): void {
    const { out } = this;
    const added = end - start;
    const seek = copied > 0 ? from - (this.cursor + added) : 0;
    out.reserve(added + stepRoom);
    out.varint(2 * added + (seek === 0 ? 0 : 1));
    const { view, size } = out;
    // Short stretches go as whole words, whose excess is written over.
    if (added > 64 || copied < 4) out.data.set(this.target.subarray(start, end), size);
    else for (let i = 0; i < added; i += 4) view.setInt32(size + i, this.view.getInt32(start + i, true), true);
    out.size += added;
    if (seek !== 0) out.varint((seek << 1) ^ (seek >> 31));
    out.varint(copied);
    this.cursor = from + copied;
  }
}

/** Applies a patch that this client made itself. */
export function reapply(target: Bytes, base: Uint8Array, patch: Uint8Array): void {
  const reader = new Reader(patch);
  reader.byte();
  target.size = 0;
  target.reserve(reader.varint());
  reader.take(4);
  for (let cursor = 0; reader.at < patch.length; ) {
    const head = reader.varint();
    target.append(reader.take(head >>> 1));
    const seek = head & 1 ? reader.varint() : 0;
    cursor += (head >>> 1) + ((seek >>> 1) ^ -(seek & 1));
    target.append(base.subarray(cursor, (cursor += reader.varint())));
  }
}

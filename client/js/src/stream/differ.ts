// The steps of internal/patch/differ.go, which explains them and their constants.
import { noBytes, viewOf } from "../bytes.js";
import { PatchWriter } from "./patch.js";

const nearby = 20;
const window = 8;
const stride = 4;
const debtLimit = 128;
const entitySize = 1024;
const repayment = 8;
const reach = 16;
const probeGap = 24;
const idleProbes = 8192;
const sample = 32;
const stepWorth = 6;
const wasteLimit = 256;
/** From this size on, a quicker way is tried first, and kept while its patches stay about as small as the last. */
const largeTarget = 32 << 10;

/** Makes patches, and keeps its memory from one to the next. */
export class Differ {
  private readonly writer = new PatchWriter();
  private base = viewOf(noBytes);
  private target = this.base;
  // A DataView's own byteLength is slow to read.
  private baseSize = 0;
  private targetSize = 0;
  private table = new Int32Array(0);
  private shift = 0;
  private indexed = 0;
  private nextT = 0;
  private nextB = 0;
  /** The size of the last patch that had a base. */
  private usual = 0;

  /** The result holds until the next call. */
  make(base: Uint8Array, target: Uint8Array): Uint8Array {
    const { out } = this.writer;
    this.base = viewOf(base);
    this.target = viewOf(target);
    this.baseSize = base.length;
    this.targetSize = target.length;
    const quick = target.length >= largeTarget && this.usual > 0;
    if (!quick || !this.skim(target, this.usual + (this.usual >> 1) + 256)) this.walk(target);
    this.usual = base.length > 0 ? out.size : 0;
    return out.content;
  }

  /** Compares whole words in place, and follows only values that change their length. It gives up beyond a size. */
  private skim(bytes: Uint8Array, most: number): boolean {
    const { writer, base, target, baseSize, targetSize } = this;
    writer.start(bytes);
    let written = 0;
    for (let t = 0, offset = 0; writer.out.size + t - written <= most; ) {
      const end = Math.min(targetSize, baseSize - offset) - 4;
      let start = t;
      while (t <= end && target.getInt32(t, true) === base.getInt32(t + offset, true)) t += 4;
      if (t > start) {
        // The words on either side may be equal in part.
        const before = start - 4;
        if (before >= written && before + offset >= 0) start -= Math.clz32(target.getInt32(before, true) ^ base.getInt32(before + offset, true)) >> 3;
        if (t <= end) t += Math.clz32(target.getInt32(t, false) ^ base.getInt32(t + offset, false)) >> 3;
        writer.step(written, start, start + offset, t - start);
        written = t;
      }
      if (t > end) {
        if (written < targetSize) writer.step(written, targetSize, 0, 0);
        return writer.out.size <= most;
      }
      const changed = t;
      const last = Math.min(t + sample, end);
      do t += 4;
      while (t <= last && target.getInt32(t, true) !== base.getInt32(t + offset, true));
      const shift = t > last ? this.bestShift(changed + window, changed + window + offset) : 0;
      if (shift !== 0) {
        t = changed + window;
        offset += shift;
      }
    }
    return false;
  }

  /** By how much the base fits better nearby. A short match would soon pair each entity with its neighbour. */
  private bestShift(t: number, b: number): number {
    let best = 0;
    let most = sample / 4;
    for (let i = 1; i <= 2 * nearby && most < sample - window; i++) {
      const shift = i & 1 ? (i + 1) >> 1 : -(i >> 1);
      const equal = this.likeness(t, b + shift);
      if (equal > most) {
        best = shift;
        most = equal;
      }
    }
    return best;
  }

  private walk(target: Uint8Array): void {
    const { writer, baseSize, targetSize } = this;
    writer.start(target);
    this.indexed = 0;
    let written = 0, t = 0, b = 0, debt = 0, nextProbe = 0, misses = 0, waste = 0, wasteFrom = 0;
    while (baseSize > 0 && t < targetSize) {
      const n = this.commonPrefix(t, b);
      if (n > 0) {
        writer.step(written, t, b, n);
        debt = Math.max(debt + t - written + 2 - ((Math.max(n - entitySize, 0) / repayment) | 0), 0);
        waste += Math.min(t - written, nearby) + stepWorth - n;
        b += n;
        written = t += n;
      }
      if (waste <= 0) {
        waste = 0;
        wasteFrom = t;
      } else if (waste > wasteLimit) {
        b = Math.min(b + t - wasteFrom, baseSize);
        t = Math.min(2 * t - wasteFrom, targetSize);
        waste = wasteLimit / 2;
      }
      const found = this.realign(t, b);
      if (debt > debtLimit) this.index(b, debt);
      if (!found) {
        this.scan(t, b, debt);
      } else if (b < this.indexed && t >= nextProbe) {
        misses = Math.min(misses + 1, (baseSize / idleProbes) | 0);
        const from = this.probe(t);
        if (from >= 0 && this.likeness(t, from) > this.likeness(t, this.nextB - (this.nextT - t)) + 1) {
          this.goOn(t, from);
          misses = 0;
        }
        nextProbe = t + probeGap + misses;
      }
      t = this.nextT;
      b = this.nextB;
    }
    if (written < targetSize) writer.step(written, targetSize, 0, 0);
  }

  private goOn(t: number, b: number): true {
    this.nextT = t;
    this.nextB = b;
    return true;
  }

  private commonPrefix(t: number, b: number): number {
    const { target, base } = this;
    const size = Math.min(this.targetSize - t, this.baseSize - b);
    let n = 0;
    for (; n + 4 <= size; n += 4) {
      const x = target.getInt32(t + n, true) ^ base.getInt32(b + n, true);
      if (x !== 0) return n + ((31 - Math.clz32(x & (~x + 1))) >> 3);
    }
    while (n < size && target.getUint8(t + n) === base.getUint8(b + n)) n++;
    return n;
  }

  private realign(t: number, b: number): boolean {
    const { target, base } = this;
    const last = Math.min(nearby, this.targetSize - t - 4, this.baseSize - b - 4);
    for (let i = 1; i <= last; i++) {
      if (target.getInt32(t + i, true) === base.getInt32(b + i, true)) return this.goOn(t + i, b + i);
    }
    for (let i = 1; i <= last; i++) {
      const ours = target.getInt32(t + i, true);
      const theirs = base.getInt32(b + i, true);
      for (let j = i - 1; j >= 0; j--) {
        if (ours === base.getInt32(b + j, true)) return this.goOn(t + i, b + j);
        if (theirs === target.getInt32(t + j, true)) return this.goOn(t + j, b + i);
      }
    }
    return false;
  }

  private scan(start: number, b: number, debt: number): true {
    for (let t = start; t + window <= this.targetSize; t += 1 + ((t - start) >> 8) * 2) {
      let from = b + t - start;
      if (!this.sameWindow(t, from)) {
        this.index(b, debt + t - start + debtLimit);
        from = this.table[this.slot(this.target, t)];
      }
      if (this.sameWindow(t, from)) {
        for (; t > start && from > 0 && this.target.getUint8(t - 1) === this.base.getUint8(from - 1); t--) from--;
        return this.goOn(t, from);
      }
    }
    return this.goOn(this.targetSize, b);
  }

  private sameWindow(t: number, b: number): boolean {
    const { target, base } = this;
    return b + window <= this.baseSize && target.getInt32(t, true) === base.getInt32(b, true) && target.getInt32(t + 4, true) === base.getInt32(b + 4, true);
  }

  private index(b: number, debt: number): void {
    const { base, baseSize } = this;
    if (this.indexed === 0) {
      const bits = Math.max(32 - Math.clz32(baseSize >> 3), 8);
      if (this.table.length < 1 << bits) this.table = new Int32Array(1 << bits);
      this.table.fill(0, 0, 1 << bits);
      this.shift = 32 - bits;
    }
    const span = Math.min(debt, ((baseSize / reach) | 0) + 1) * reach;
    const end = Math.min(b + span, baseSize - window);
    let at = Math.max(this.indexed, (b - span) & -stride);
    for (; at <= end; at += stride) this.table[this.slot(base, at)] = at;
    this.indexed = Math.max(at, stride);
  }

  private slot(view: DataView, at: number): number {
    return Math.imul((Math.imul(view.getInt32(at, true), 0x9e3779b1) + view.getInt32(at + 4, true)) | 0, 0x85ebca77) >>> this.shift;
  }

  private probe(t: number): number {
    let best = -1;
    let most = 0;
    for (let at = Math.max(t - window + 1, 0); at <= t && at + window <= this.targetSize; at++) {
      const from = this.table[this.slot(this.target, at)];
      const equal = this.sameWindow(at, from) ? this.likeness(t, from + t - at) : 0;
      if (equal > most) {
        best = from + t - at;
        most = equal;
      }
    }
    return best;
  }

  private likeness(t: number, b: number): number {
    if (b < 0 || b + sample > this.baseSize || t + sample > this.targetSize) return 0;
    const low = 0x7f7f7f7f;
    let equal = 0;
    for (let i = 0; i < sample; i += 4) {
      const x = this.target.getInt32(t + i, true) ^ this.base.getInt32(b + i, true);
      equal += Math.imul(~(((x & low) + low) | x | low) >>> 7, 0x01010101) >>> 24;
    }
    return equal;
  }
}

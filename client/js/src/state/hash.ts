// The state hash, in halves of 32 bits. client/testdata/vectors.txt pins it.

const spreadLow = 0x7f4a7c15;
const spreadHigh = 0x9e3779b9 | 0;
const carryLow = 0xde82ef95 | 0;
const carryHigh = 0xd1342543 | 0;

/** The upper half of an unsigned product. */
function upper(a: number, b: number): number {
  const middle = (Math.imul(a >>> 16, b & 0xffff) + (Math.imul(a & 0xffff, b & 0xffff) >>> 16)) | 0;
  const other = (Math.imul(a & 0xffff, b >>> 16) + (middle & 0xffff)) | 0;
  return (Math.imul(a >>> 16, b >>> 16) + (middle >>> 16) + (other >>> 16)) | 0;
}

/** The low half, then the high one. A typed array holds any 32 bits without boxing them. */
export type Hash = Int32Array;

export function newHash(): Hash {
  return seed(new Int32Array(2));
}

export function seed(h: Hash): Hash {
  h[0] = 0x85a308d3;
  h[1] = 0x243f6a88;
  return h;
}

function setCarried(h: Hash, low: number, high: number): void {
  h[0] = Math.imul(low, carryLow);
  h[1] = upper(low, carryLow) + Math.imul(low, carryHigh) + Math.imul(high, carryLow);
}

/** It is one-to-one in each argument, so one changed field always changes the hash. */
export function mix(h: Hash, low: number, high: number): void {
  const wordHigh = (upper(low, spreadLow) + Math.imul(low, spreadHigh) + Math.imul(high, spreadLow)) | 0;
  const wordLow = Math.imul(low, spreadLow) ^ wordHigh;
  const before = h[0];
  const sum = (before + wordLow) | 0;
  const carry = ((before & wordLow) | ((before | wordLow) & ~sum)) >>> 31;
  setCarried(h, sum, (h[1] + wordHigh + carry) | 0);
}

/** Sets h to the hash of the first bytes of a view: their length, then words, the last padded with zeros. */
export function hashBytes(h: Hash, view: DataView, size: number): void {
  setCarried(h, size | 0, 0);
  let at = 0;
  for (; at + 8 <= size; at += 8) mix(h, view.getInt32(at, true), view.getInt32(at + 4, true));
  let low = 0;
  let high = 0;
  for (let i = 0; at + i < size; i++) {
    if (i < 4) low |= view.getUint8(at + i) << (8 * i);
    else high |= view.getUint8(at + i) << (8 * i - 32);
  }
  mix(h, low, high);
}

export function mixWhole(h: Hash, word: bigint): void {
  mix(h, Number(BigInt.asIntN(32, word)), Number(BigInt.asIntN(32, word >> 32n)));
}

export function fromWhole(word: bigint): Hash {
  return Int32Array.of(Number(BigInt.asIntN(32, word)), Number(word >> 32n));
}

/** It never gives 0, which means "not computed". */
export function finish(h: Hash): bigint {
  const last = new Int32Array(2);
  setCarried(last, h[0] ^ h[1], h[1]);
  const word = (BigInt(last[1] >>> 0) << 32n) | BigInt(last[0] >>> 0);
  return word ^ (word >> 29n) || 1n;
}

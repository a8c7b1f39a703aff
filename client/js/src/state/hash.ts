// The state hash, in halves of 32 bits. client/testdata/vectors.txt pins it.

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

/** The upper half of an unsigned product, with the second factor in quarters. */
const upper = (a: number, b1: number, b0: number): number => {
  const middle = (Math.imul(a >>> 16, b0) + (Math.imul(a & 0xffff, b0) >>> 16)) | 0;
  return (Math.imul(a >>> 16, b1) + (middle >>> 16) + ((Math.imul(a & 0xffff, b1) + (middle & 0xffff)) >>> 16)) | 0;
};

// The halves of a product with 0xd1342543de82ef95.
const carriedLow = (low: number): number => Math.imul(low, 0xde82ef95);
const carriedHigh = (low: number, high: number): number => (upper(low, 0xde82, 0xef95) + Math.imul(low, 0xd1342543) + Math.imul(high, 0xde82ef95)) | 0;

/**
 * Mixes in the words of a view, up to a byte offset. Each step is one-to-one in the hash and in the word,
 * so one changed field always changes the hash.
 */
export function mix(h: Hash, words: DataView, end: number): void {
  let low = h[0];
  let high = h[1];
  for (let at = 0; at < end; at += 8) {
    // The word times 0x9e3779b97f4a7c15, with its upper half folded into the lower.
    const half = words.getInt32(at, true);
    const wordHigh = (upper(half, 0x7f4a, 0x7c15) + Math.imul(half, 0x9e3779b9) + Math.imul(words.getInt32(at + 4, true), 0x7f4a7c15)) | 0;
    const wordLow = Math.imul(half, 0x7f4a7c15) ^ wordHigh;
    const sum = (low + wordLow) | 0;
    high = carriedHigh(sum, (high + wordHigh + (((low & wordLow) | ((low | wordLow) & ~sum)) >>> 31)) | 0);
    low = carriedLow(sum);
  }
  h[0] = low;
  h[1] = high;
}

const oneWord = new DataView(new ArrayBuffer(8));

/** Sets h to the hash of the first bytes of a view: their length, then words, the last padded with zeros. */
export function hashBytes(h: Hash, view: DataView, size: number): void {
  const whole = size - (size % 8);
  h[0] = carriedLow(size | 0);
  h[1] = carriedHigh(size | 0, 0);
  if (whole > 0) mix(h, view, whole);
  oneWord.setFloat64(0, 0);
  for (let at = whole; at < size; at++) oneWord.setUint8(at - whole, view.getUint8(at));
  mix(h, oneWord, 8);
}

export function mixWhole(h: Hash, word: bigint): void {
  oneWord.setBigUint64(0, word, true);
  mix(h, oneWord, 8);
}

export function fromWhole(word: bigint): Hash {
  return Int32Array.of(Number(BigInt.asIntN(32, word)), Number(word >> 32n));
}

/** It never gives 0, which means "not computed". */
export function finish(h: Hash): bigint {
  const low = h[0] ^ h[1];
  const word = (BigInt(carriedHigh(low, h[1]) >>> 0) << 32n) | BigInt(carriedLow(low) >>> 0);
  return word ^ (word >> 29n) || 1n;
}

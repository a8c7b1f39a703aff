const prime1 = 0x9e3779b1 | 0;
const prime2 = 0x85ebca77 | 0;
const prime3 = 0xc2b2ae3d | 0;
const prime4 = 0x27d4eb2f;
const prime5 = 0x165667b1;

const rotate = (x: number, by: number): number => (x << by) | (x >>> (32 - by));
const round = (lane: number, word: number): number => Math.imul(rotate((lane + Math.imul(word, prime2)) | 0, 13), prime1);

/** XXH32 with seed 0. */
export function checksum(view: DataView): number {
  const size = view.byteLength;
  let at = 0;
  let h = prime5;
  if (size >= 16) {
    let a = (prime1 + prime2) | 0;
    let b = prime2;
    let c = 0;
    let d = -prime1 | 0;
    for (; at + 16 <= size; at += 16) {
      a = round(a, view.getInt32(at, true));
      b = round(b, view.getInt32(at + 4, true));
      c = round(c, view.getInt32(at + 8, true));
      d = round(d, view.getInt32(at + 12, true));
    }
    h = (rotate(a, 1) + rotate(b, 7) + rotate(c, 12) + rotate(d, 18)) | 0;
  }
  h = (h + size) | 0;
  for (; at + 4 <= size; at += 4) h = Math.imul(rotate((h + Math.imul(view.getInt32(at, true), prime3)) | 0, 17), prime4);
  for (; at < size; at++) h = Math.imul(rotate((h + Math.imul(view.getUint8(at), prime5)) | 0, 11), prime1);
  h = Math.imul(h ^ (h >>> 15), prime2);
  h = Math.imul(h ^ (h >>> 13), prime3);
  return h ^ (h >>> 16);
}

export const noBytes: Uint8Array = new Uint8Array(0);

export function viewOf(data: Uint8Array): DataView {
  return new DataView(data.buffer, data.byteOffset, data.byteLength);
}

/** A buffer that grows, and keeps its memory. Only `append` and `utf8` make room themselves. */
export class Bytes {
  data = new Uint8Array(256);
  view = viewOf(this.data);
  size = 0;

  get content(): Uint8Array {
    return this.data.subarray(0, this.size);
  }

  reserve(more: number): void {
    if (this.size + more <= this.data.length) return;
    const grown = new Uint8Array(Math.max(this.size + more, 2 * this.data.length));
    grown.set(this.content);
    this.data = grown;
    this.view = viewOf(grown);
  }

  set(data: Uint8Array): void {
    this.size = 0;
    this.append(data);
  }

  append(data: Uint8Array): void {
    this.reserve(data.length);
    this.data.set(data, this.size);
    this.size += data.length;
  }

  /** Writes the unsigned number that has these halves. */
  varint(low: number, high = 0): void {
    const data = this.data;
    let at = this.size;
    while (high !== 0 || low >>> 7 !== 0) {
      data[at++] = low | 0x80;
      low = (low >>> 7) | (high << 25);
      high >>>= 7;
    }
    data[at] = low;
    this.size = at + 1;
  }

  /** Unlike TextEncoder, this keeps lone surrogates apart, so that different strings have different bytes. */
  utf8(text: string): void {
    this.reserve(3 * text.length);
    const data = this.data;
    let at = this.size;
    for (let i = 0; i < text.length; i++) {
      const code = text.codePointAt(i) ?? 0;
      if (code < 0x80) {
        data[at++] = code;
        continue;
      }
      const more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
      data[at++] = (0xff80 >> more) | (code >> (6 * more));
      for (let shift = 6 * more - 6; shift >= 0; shift -= 6) data[at++] = 0x80 | ((code >> shift) & 63);
      if (more === 3) i++;
    }
    this.size = at;
  }
}

/** Reads what this client wrote itself, so it expects no damage. */
export class Reader {
  at = 0;

  constructor(readonly data: Uint8Array) {}

  byte(): number {
    return this.data[this.at++];
  }

  take(count: number): Uint8Array {
    return this.data.subarray(this.at, (this.at += count));
  }

  varint(): number {
    let value = 0;
    for (let weight = 1; ; weight *= 128) {
      const byte = this.byte();
      value += (byte & 0x7f) * weight;
      if (!(byte & 0x80)) return value;
    }
  }

  bigVarint(): bigint {
    let value = 0n;
    for (let shift = 0n; ; shift += 7n) {
      const byte = this.byte();
      value |= BigInt(byte & 0x7f) << shift;
      if (!(byte & 0x80)) return value;
    }
  }
}

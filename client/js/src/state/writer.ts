import { Bytes, viewOf } from "../bytes.js";
import { hashBytes, mix, newHash, type Hash } from "./hash.js";
import { Parts } from "./parts.js";
import { fieldRoom, Kind, maxDepth, maxRecord, Name } from "./record.js";
import type { MatchOptions } from "../types.js";

const bits = new DataView(new ArrayBuffer(8));
const textBytes = new Bytes();
const textHash = newHash();
const noName = new Name("");

/** Turns fields into their hashes and their record. This is most of a game's cost. */
export class Writer {
  readonly parts: Parts;
  readonly record = new Bytes();
  /** The record is wanted, and is whole so far. Otherwise it is scratch. */
  recording = false;
  watched = false;
  depth = 0;
  private hash: Hash = newHash();

  constructor(match: MatchOptions) {
    this.parts = new Parts(match);
  }

  start(tick: number, recording: boolean): void {
    this.parts.start(tick);
    this.recording = recording;
    this.watched = false;
    this.depth = this.record.size = 0;
  }

  object(name: Name): void {
    this.field(Kind.Object, name, 0x78bd642f, 0xa0761d64 | 0);
    if (++this.depth >= maxDepth) this.recording = false;
  }

  array(name: Name): void {
    this.field(Kind.Array, name, 0xa0b428db | 0, 0xe7037ed1 | 0);
    if (++this.depth >= maxDepth) this.recording = false;
  }

  watch(): void {
    this.closeAll();
    this.hash = this.parts.unhashed;
    this.header(Kind.Watch, noName);
    this.depth = 1;
    this.watched = true;
  }

  end(): void {
    if (this.depth === 0) return;
    this.depth--;
    mix(this.hash, 0x9c88c6e3 | 0, 0x8ebc6af0 | 0);
    const record = this.record;
    if (record.size === record.data.length) this.makeRoom(1);
    record.data[record.size++] = Kind.End;
  }

  closeAll(): void {
    while (this.depth > 0) this.end();
  }

  int(name: Name, low: number, high: number): void {
    this.field(Kind.Int, name, low, high);
    const sign = high >> 31;
    this.record.varint((low << 1) ^ sign, ((high << 1) | (low >>> 31)) ^ sign);
  }

  bigInt(name: Name, value: bigint, signed: boolean): void {
    bits.setBigInt64(0, value, true);
    const low = bits.getInt32(0, true);
    const high = bits.getInt32(4, true);
    if (signed) {
      this.int(name, low, high);
    } else {
      this.field(Kind.Uint, name, low, high);
      this.record.varint(low, high);
    }
  }

  bool(name: Name, value: boolean): void {
    this.field(Kind.Bool, name, +value, 0);
    this.record.varint(+value);
  }

  float(name: Name, value: number): void {
    bits.setFloat32(0, value, true);
    const word = value === value ? bits.getInt32(0, true) : 0x7fc00000;
    this.field(Kind.Float32, name, word, 0);
    this.record.view.setInt32(this.record.size, word, true);
    this.record.size += 4;
  }

  double(name: Name, value: number): void {
    bits.setFloat64(0, value, true);
    const low = value === value ? bits.getInt32(0, true) : 0;
    const high = value === value ? bits.getInt32(4, true) : 0x7ff80000;
    this.field(Kind.Float64, name, low, high);
    const record = this.record;
    record.view.setInt32(record.size, low, true);
    record.view.setInt32(record.size + 4, high, true);
    record.size += 8;
  }

  string(name: Name, value: string): void {
    textBytes.size = 0;
    textBytes.utf8(value);
    this.block(Kind.String, name, textBytes.data, textBytes.view, textBytes.size);
  }

  bytes(name: Name, value: Uint8Array, kind: Kind.Bytes | Kind.String = Kind.Bytes): void {
    this.block(kind, name, value, viewOf(value), value.length);
  }

  private block(kind: Kind, name: Name, data: Uint8Array, view: DataView, size: number): void {
    hashBytes(textHash, view, size);
    this.field(kind, name, textHash[0], textHash[1]);
    const record = this.record;
    record.varint(size);
    if (record.size + size > maxRecord) this.recording = false;
    if (!this.recording) return;
    record.reserve(size);
    if (size > 32) record.data.set(data.subarray(0, size), record.size);
    else for (let i = 0; i < size; i++) record.data[record.size + i] = data[i];
    record.size += size;
  }

  private field(kind: Kind, name: Name, low: number, high: number): void {
    if (this.depth === 0) this.hash = this.parts.enter(name.text);
    mix(this.hash, low ^ name.low, high ^ name.high);
    this.header(kind, name);
  }

  private header(kind: Kind, name: Name): void {
    const record = this.record;
    if (record.size + fieldRoom > record.data.length) this.makeRoom(fieldRoom);
    const { view, size } = record;
    const words = name.words;
    view.setInt32(size, words[0] | kind, true);
    for (let i = 1; i < words.length; i++) view.setInt32(size + 4 * i, words[i], true);
    record.size = size + name.size;
  }

  private makeRoom(more: number): void {
    if (this.record.size > maxRecord) this.recording = false;
    if (!this.recording) this.record.size = 0;
    this.record.reserve(Math.max(more, 4096));
  }
}

import { Bytes, viewOf } from "../bytes.js";
import { hashBytes, mix, newHash, type Hash } from "./hash.js";
import { Parts, type TickHashes } from "./parts.js";
import { fieldRoom, Kind, maxDepth, maxRecord, Name } from "./record.js";
import type { MatchOptions } from "../types.js";

const bits = new DataView(new ArrayBuffer(8));
const textBytes = new Bytes();
const textHash = newHash();
const noName = new Name("");
/** Fields are taken in batches: room is made for all of one at its start, and it is hashed in one tight loop at its end. */
const batchFields = 256;

/** Turns fields into their hashes and their record. */
export class Writer {
  readonly parts: Parts;
  readonly record = new Bytes();
  /** The record is wanted, and is whole so far. Otherwise it is scratch. */
  recording = false;
  watched = false;
  depth = 0;
  private hash: Hash = newHash();
  /** The batch's words, the bytes that they fill, and the most that they may. At the top level that is 0. */
  readonly words = new DataView(new ArrayBuffer(8 * batchFields));
  filled = 0;
  limit = 0;

  constructor(match: MatchOptions) {
    this.parts = new Parts(match);
  }

  start(tick: number, recording: boolean): void {
    this.parts.start(tick);
    this.recording = recording;
    this.watched = false;
    this.depth = this.record.size = this.filled = this.limit = 0;
  }

  /** Closes what is open. */
  finish(): TickHashes {
    this.closeAll();
    this.endBatch();
    return this.parts.finish();
  }

  object(name: Name): void {
    this.record.size = this.field(Kind.Object, name, 0x78bd642f, 0xa0761d64 | 0);
    this.deeper();
  }

  array(name: Name): void {
    this.record.size = this.field(Kind.Array, name, 0xa0b428db | 0, 0xe7037ed1 | 0);
    this.deeper();
  }

  watch(): void {
    this.closeAll();
    this.endBatch();
    this.hash = this.parts.unhashed;
    this.deeper();
    this.record.size = this.field(Kind.Watch, noName, 0, 0);
    this.watched = true;
  }

  end(): void {
    if (this.depth === 0) return;
    if (this.filled >= this.limit) this.nextBatch(noName);
    const { words, filled, record } = this;
    words.setInt32(filled, 0x9c88c6e3 | 0, true);
    words.setInt32(filled + 4, 0x8ebc6af0 | 0, true);
    this.filled = filled + 8;
    record.view.setUint8(record.size++, Kind.End);
    if (--this.depth === 0) this.limit = 0;
  }

  int(name: Name, low: number, high: number): void {
    const sign = high >> 31;
    this.varint(this.field(Kind.Int, name, low, high), (low << 1) ^ sign, ((high << 1) | (low >>> 31)) ^ sign);
  }

  bigInt(name: Name, value: bigint, signed: boolean): void {
    bits.setBigInt64(0, value, true);
    const low = bits.getInt32(0, true);
    const high = bits.getInt32(4, true);
    if (signed) this.int(name, low, high);
    else this.varint(this.field(Kind.Uint, name, low, high), low, high);
  }

  bool(name: Name, value: boolean): void {
    const bit = value ? 1 : 0;
    this.varint(this.field(Kind.Bool, name, bit, 0), bit, 0);
  }

  float(name: Name, value: number): void {
    bits.setFloat32(0, value, true);
    const word = value === value ? bits.getInt32(0, true) : 0x7fc00000;
    const at = this.field(Kind.Float32, name, word, 0);
    this.record.view.setInt32(at, word, true);
    this.record.size = at + 4;
  }

  double(name: Name, value: number): void {
    bits.setFloat64(0, value, true);
    const low = value === value ? bits.getInt32(0, true) : 0;
    const high = value === value ? bits.getInt32(4, true) : 0x7ff80000;
    const at = this.field(Kind.Float64, name, low, high);
    const { record } = this;
    record.view.setInt32(at, low, true);
    record.view.setInt32(at + 4, high, true);
    record.size = at + 8;
  }

  string(name: Name, value: string): void {
    textBytes.size = 0;
    textBytes.utf8(value);
    this.block(Kind.String, name, textBytes.data, textBytes.view, textBytes.size);
  }

  bytes(name: Name, value: Uint8Array): void {
    this.block(Kind.Bytes, name, value, viewOf(value), value.length);
  }

  private block(kind: Kind, name: Name, data: Uint8Array, view: DataView, size: number): void {
    hashBytes(textHash, view, size);
    this.varint(this.field(kind, name, textHash[0], textHash[1]), size, 0);
    const { record } = this;
    if (record.size + size > maxRecord) this.recording = false;
    if (!this.recording) return;
    record.reserve(size + batchFields * fieldRoom);
    if (size > 32) record.data.set(data.subarray(0, size), record.size);
    else for (let i = 0; i < size; i++) record.data[record.size + i] = data[i];
    record.size += size;
  }

  private varint(at: number, low: number, high: number): void {
    const { record } = this;
    if (high === 0 && low >>> 7 === 0) {
      record.view.setUint8(at, low);
      record.size = at + 1;
    } else {
      record.size = at;
      record.varint(low, high);
    }
  }

  /** Hashes a field, writes its kind and name, and returns the place for its value. */
  private field(kind: Kind, name: Name, low: number, high: number): number {
    if (this.filled >= this.limit) this.nextBatch(name);
    const { words, filled } = this;
    words.setInt32(filled, low ^ name.low, true);
    words.setInt32(filled + 4, high ^ name.high, true);
    this.filled = filled + 8;
    const { view, size } = this.record;
    view.setInt32(size, name.word0 | kind, true);
    view.setInt32(size + 4, name.word1, true);
    if (name.size > 8) name.writeRest(view, size);
    return size + name.size;
  }

  private deeper(): void {
    if (++this.depth >= maxDepth) this.recording = false;
  }

  private closeAll(): void {
    while (this.depth > 0) this.end();
  }

  private endBatch(): void {
    mix(this.hash, this.words, this.filled);
    this.filled = 0;
  }

  private nextBatch(name: Name): void {
    const { record } = this;
    this.endBatch();
    if (this.depth === 0) this.hash = this.parts.enter(name.text);
    else this.limit = 8 * batchFields;
    if (record.size > maxRecord) this.recording = false;
    if (!this.recording) record.size = 0;
    record.reserve(batchFields * fieldRoom);
  }
}

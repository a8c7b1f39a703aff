// The compact form of a state; docs/state-stream.md has the layout.
import { Bytes } from "../bytes.js";
import { hashBytes, newHash } from "./hash.js";

export const enum Kind {
  End,
  Object,
  Array,
  Int,
  Uint,
  Bool,
  Float32,
  Float64,
  String,
  Bytes,
  Watch,
  DetailJSON,
  WatchJSON,
}

export const maxRecord = 17 << 20;
export const maxDepth = 250;
const maxName = 255;
/** Holds any field but for its text, and what writing whole words spills. */
export const fieldRoom = 2 + maxName + 16;

const scratch = new Bytes();
const scratchHash = newHash();

/** A field's name, with all that can be worked out once. */
export class Name {
  readonly low: number = 0;
  readonly high: number = 0;
  /** The start of a field of kind 0 with this name: its size in bytes, its first two words, and any further ones. */
  readonly size: number = 0;
  readonly word0: number = 0;
  readonly word1: number = 0;
  private readonly more: number[] = [];

  constructor(readonly text: string) {
    scratch.size = 0;
    scratch.utf8(text);
    hashBytes(scratchHash, scratch.view, scratch.size);
    this.low = scratchHash[0];
    this.high = scratchHash[1];
    const shown = Math.min(scratch.size, maxName);
    this.size = 2 + shown;
    scratch.reserve(8);
    scratch.data.copyWithin(2, 0, shown);
    scratch.view.setUint16(0, shown);
    this.word0 = scratch.view.getInt32(0, true);
    this.word1 = scratch.view.getInt32(4, true);
    for (let at = 8; at < this.size; at += 4) this.more.push(scratch.view.getInt32(at, true));
  }

  /** Writes what follows the first two words of a field. */
  writeRest(view: DataView, start: number): void {
    for (let i = 0; i < this.more.length; i++) view.setInt32(start + 8 + 4 * i, this.more[i], true);
  }
}

/** Adds the game's own JSON, if there is any. */
export function appendOwn(record: Bytes, kind: Kind.DetailJSON | Kind.WatchJSON, json: string): void {
  if (!json) return;
  const text = new TextEncoder().encode(json);
  record.append(Uint8Array.of(kind, 0));
  record.reserve(5);
  record.varint(text.length);
  record.append(text);
}

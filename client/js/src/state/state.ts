import { Name } from "./record.js";
import type { Writer } from "./writer.js";

/** What a State writes to. */
export interface Draft {
  /** There is none without a daemon, or once the description is over. */
  writer: Writer | undefined;
  /** The first misuse. */
  fault?: string;
  send(): void;
}

const maxNames = 1 << 14;
const names = new Map<string, Name>();

function nameOf(text: string): Name {
  let name = names.get(text);
  if (!name) {
    if (names.size >= maxNames) names.clear();
    names.set(text, (name = new Name(text)));
  }
  return name;
}

/**
 * Describes a tick field by field, with the calls of the other clients. Inside
 * an array, names are "". Names, order and exact bits all count.
 */
export class State {
  /** @internal */
  constructor(private readonly draft: Draft) {}

  /** False when there is no daemon. The game may then skip straight to send. */
  get active(): boolean {
    return this.draft.writer !== undefined;
  }

  /** Whether a contributor is hashed at this tick. */
  due(contributor: string): boolean {
    return this.draft.writer?.parts.due(contributor) ?? false;
  }

  /** Opens an object, until end. */
  object(name: string): void {
    this.to(name, true)?.object(nameOf(name));
  }

  /** Opens an array, until end. */
  array(name: string): void {
    this.to(name, true)?.array(nameOf(name));
  }

  /** Closes what is open, and opens the watch, until end: state that is not hashed, but compared once there is a desync. */
  watch(): void {
    this.draft.writer?.watch();
  }

  end(): void {
    this.draft.writer?.end();
  }

  int(name: string, value: number | bigint): void {
    if (typeof value === "number" && (value | 0) === value) this.to(name, true)?.int(nameOf(name), value | 0, value >> 31);
    else this.to(name, isWhole(value))?.bigInt(nameOf(name), BigInt(value), true);
  }

  /** It hashes like an int of the same 64 bits. */
  uint(name: string, value: number | bigint): void {
    this.to(name, isWhole(value))?.bigInt(nameOf(name), BigInt(value), false);
  }

  bool(name: string, value: boolean): void {
    this.to(name, typeof value === "boolean")?.bool(nameOf(name), value);
  }

  /** Rounds to 32 bits, as Math.fround does. */
  float(name: string, value: number): void {
    this.to(name, typeof value === "number")?.float(nameOf(name), value);
  }

  double(name: string, value: number): void {
    this.to(name, typeof value === "number")?.double(nameOf(name), value);
  }

  string(name: string, value: string): void {
    this.to(name, typeof value === "string")?.string(nameOf(name), value);
  }

  bytes(name: string, value: Uint8Array): void {
    this.to(name, isBytes(value))?.bytes(nameOf(name), value);
  }

  /** Closes what is still open and queues the tick, with the input and trace given since the last one. */
  send(): void {
    this.draft.send();
  }

  private to(name: unknown, fits: boolean): Writer | undefined {
    if (typeof name !== "string") this.draft.fault ??= "a field's name is not a string";
    else if (!fits) this.draft.fault ??= `the value of "${name}" is not of the type that it is written as`;
    else return this.draft.writer;
    return undefined;
  }
}

function isWhole(value: unknown): boolean {
  return typeof value === "bigint" || Number.isInteger(value);
}

function isBytes(value: unknown): boolean {
  return ArrayBuffer.isView(value) && (value as Uint8Array).BYTES_PER_ELEMENT === 1;
}

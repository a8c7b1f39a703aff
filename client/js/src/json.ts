import { toHex } from "./encoding.js";
import { bytesOf, isBinary, tagOf } from "./kinds.js";

/** JSON text that the game made itself. It can stand for an input, a watch, a detail, a setup or a mod list. */
export class RawJSON {
  constructor(readonly text: string) {}
}

const maxDepth = 256;
/** More would not fit a line. A sparse array can be far longer than its memory. */
const maxElements = 8 << 20;
// eslint-disable-next-line no-control-regex -- these are the ones to escape
const special = /["\\\x00-\x1f\p{Surrogate}]/gu;

export function escapeCode(code: number): string {
  return "\\u" + code.toString(16).padStart(4, "0");
}

/** Quotes as the other clients do. A lone surrogate has no UTF-8, so it is escaped too. */
export function quote(text: string): string {
  return `"${text.replace(special, (c) => (c === '"' || c === "\\" ? "\\" + c : escapeCode(c.charCodeAt(0))))}"`;
}

export function hashText(hash: bigint | number): string {
  return `"${BigInt.asUintN(64, BigInt(hash)).toString(16).padStart(16, "0")}"`;
}

/** Spells -0 and the infinities so that JSON.parse gives them back. */
export function numberText(value: number): string {
  if (Object.is(value, -0)) return "-0.0";
  if (Number.isFinite(value)) return String(value);
  return value > 0 ? "1e999" : value < 0 ? "-1e999" : '"NaN"';
}

/** Like JSON.stringify, but exact for numbers, and it takes BigInt, bytes (as hex), typed arrays, Map and Set. */
export function stringify(value: unknown, depth = 0): string {
  if (typeof value === "string") return quote(value);
  if (typeof value === "number") return numberText(value);
  if (typeof value === "boolean" || typeof value === "bigint") return String(value);
  if (typeof value !== "object" || value === null) return "null";
  if (value instanceof RawJSON) return value.text.replace(/^\ufeff/, "").replaceAll("\n", " ");
  const bytes = isBinary(value) && bytesOf(value);
  if (bytes) return `"${toHex(bytes)}"`;
  if (depth >= maxDepth) throw new Error(`the value has a cycle, or more than ${maxDepth} levels`);
  if ("toJSON" in value && typeof value.toJSON === "function") return stringify((value.toJSON as () => unknown)(), depth + 1);
  if (Array.isArray(value) || ArrayBuffer.isView(value) || ["Map", "Set"].includes(tagOf(value))) {
    if ((value as unknown[]).length > maxElements) throw new Error(`the value has a list of more than ${maxElements} elements`);
    return `[${Array.from(value as Iterable<unknown>, (v) => stringify(v, depth + 1)).join()}]`;
  }
  const members = Object.entries(value).filter(([, v]) => v !== undefined && typeof v !== "function");
  return `{${members.map(([name, v]) => `${quote(name)}:${stringify(v, depth + 1)}`).join()}}`;
}

/** Gives "" for what is left out. */
export function optionalJSON(value: unknown): string {
  return value === undefined ? "" : stringify(value);
}

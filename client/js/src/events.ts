import { fromBase64, fromHex } from "./encoding.js";

/** A message from the daemon, or the client's own error. `line` is the whole message, as JSON. */
export type WsxdEvent = { line?: string } & (
  | /** `keys` are the lobby member keys that a game carrying packets must publish. */
    { type: "connected"; keys: Record<string, string> }
  | /** The client keeps trying to reconnect. */
    { type: "disconnected" }
  | /** What the game did wrong, and the remedy. */
    { type: "error"; message: string }
  | /** `message` is for the player's screen, and may be empty. */
    { type: "desync"; match: string; tick: number; exact: boolean; peers: string[]; differing: string[]; contributor: string; message: string }
  | /** `suspect` is "us", "them" or "unknown". */
    { type: "bundle"; match: string; tick: number; path: string; suspect: string }
  | /** Answer with `detail`. The client itself answers for the states that it keeps. */
    { type: "want-detail"; tick: number }
  | /** Send this to that player. */
    { type: "packet"; peer: bigint; reliable: boolean; data: Uint8Array }
  | /** Set up this match, and call `begin`. */
    { type: "replay"; match: string; setup: unknown; firstTick: number; lastTick: number; tickMs: number }
  | /** Run this tick. `data` is an input that was given as bytes. */
    { type: "input"; tick: number; input: unknown; data: Uint8Array | undefined }
  | /** Call `end` and `close`. */
    { type: "replay-end" }
);

/** The client handles these itself. */
export type Order =
  | { type: "want-whole" }
  | { type: "keep"; tick: number }
  | { type: "save" }
  | { type: "load"; tick: number; data: Uint8Array | undefined }
  | { type: "break"; tick: number; entry: number };

export type Message = (WsxdEvent | Order) & { features?: string[] };

export function isTick(value: unknown): value is number {
  return typeof value === "number" && value >>> 0 === value;
}

const text = (value: unknown) => (typeof value === "string" ? value : "");
const number = (value: unknown) => (typeof value === "number" ? value : 0);
const texts = (value: unknown) => (Array.isArray(value) ? value.map(text) : []);

/** Skips what it does not know, so that a newer daemon may say more. */
export function parseMessage(line: string): Message | undefined {
  let m: Record<string, unknown> | null;
  try {
    m = JSON.parse(line) as typeof m;
  } catch {
    return undefined;
  }
  const tick = m?.tick ?? 0;
  if (!m || !isTick(tick)) return undefined;
  const { type } = m;
  const match = text(m.match);
  switch (type) {
    case "welcome": {
      const keys = Object.fromEntries(Object.entries(m.keys ?? {}).map(([key, value]) => [key, text(value)]));
      return { type: "connected", keys, features: texts(m.features), line };
    }
    case "error":
      return { type, message: text(m.message), line };
    case "desync": {
      const sides = { peers: texts(m.peers), differing: texts(m.differing), contributor: text(m.contrib) };
      return { type, match, tick, exact: m.exact === true, ...sides, message: text(m.message), line };
    }
    case "bundle":
      return { type, match, tick, path: text(m.path), suspect: text(m.suspect), line };
    case "packet": {
      const data = fromHex(m.data);
      const peer = Number.isSafeInteger(m.peer) ? String(number(m.peer)) : text(m.peer);
      return data && /^\d{1,20}$/.test(peer) ? { type, peer: BigInt(peer), reliable: m.reliable === true, data, line } : undefined;
    }
    case "replay":
      return { type, match, setup: m.setup ?? undefined, firstTick: number(m.firstTick), lastTick: number(m.lastTick), tickMs: number(m.tickMs), line };
    case "input":
      return { type, tick, input: m.input ?? undefined, data: fromHex(m.input), line };
    case "want-detail":
    case "keep":
      return { type, tick };
    case "replay-end":
    case "want-whole":
    case "save":
      return { type };
    case "load":
      return { type, tick, data: fromBase64(m.data ?? "") };
    case "break":
      return { type, tick, entry: isTick(m.entry) ? m.entry : -1 };
    default:
      return undefined;
  }
}

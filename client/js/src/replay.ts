import { toBase64 } from "./encoding.js";
import type { Message, Order } from "./events.js";
import { noTick } from "./ledger.js";
import { line } from "./lines.js";
import { maxLine } from "./link/inbox.js";
import type { Platform } from "./link/link.js";
import type { Outbox } from "./link/outbox.js";
import type { Match } from "./match.js";
import type { Options } from "./types.js";

/** What fits a line as base64. */
const maxSnapshot = ((maxLine - 64) / 4) * 3;
const startOfTick = -1;

export function reasonOf(error: unknown): string {
  try {
    // An Error of another frame or context is no instance of ours.
    const reason = typeof error === "string" ? error : (error as { message?: unknown }).message;
    if (typeof reason === "string") return reason;
  } catch {
    // A game can throw anything.
  }
  return "something threw";
}

/** How far a replay has come on one connection, with its snapshots and its break. */
export class Replay {
  begun: boolean;
  /** The tick that was last sent or loaded. */
  private latest = noTick;
  /** That of the last input that the game got. */
  private given = noTick;
  /** That whose trace is being made. */
  private next = noTick;
  /** A save or a load that waits for the ticks before it. */
  private held: Extract<Order, { type: "save" | "load" }> | undefined;
  private stop: { tick: number; entry: number } | undefined;

  constructor(
    private readonly options: Options,
    private readonly platform: Platform,
    private readonly out: Outbox,
  ) {
    this.begun = platform.launchedForReplay;
  }

  /** The game has inputs that it has yet to run. */
  private get owesTicks(): boolean {
    return this.given > this.latest;
  }

  follow(message: Message): void {
    if (message.type === "replay") {
      this.begun = this.out.wait = true;
      this.latest = this.given = noTick;
      this.next = message.firstTick;
    }
    if (!this.begun) return;
    if (message.type === "input") {
      if (!this.owesTicks) this.next = message.tick;
      this.given = message.tick;
      this.breakAtStart();
    } else if (message.type === "break") {
      this.stop = message;
    } else if (message.type === "save" || message.type === "load") {
      this.held = message;
    }
  }

  /** Reports whether later events may follow. A game that waits has no tick left to run. */
  runHeld(match: Match | undefined, waiting: boolean): boolean {
    const { held } = this;
    if (!held || (this.owesTicks && !waiting)) return !held;
    this.held = undefined;
    const { save, load } = this.options;
    if (!save || !load) this.refuse("the game offers no snapshots: set save and load in its options");
    else if (!match?.open) this.refuse("the game has no match to save or load");
    else if (held.type === "save") this.save(save);
    else this.load(load, match, held.tick, held.data);
    return true;
  }

  beforeEntry(index: number): void {
    if (this.stop?.tick === this.next && this.stop.entry === index) this.breakHere(`trace entry ${index}`, this.next);
  }

  beforeSending(tick: number): void {
    if (this.stop?.tick === tick) this.breakHere("the end", tick);
  }

  afterSending(tick: number): void {
    this.latest = tick;
    this.next = tick + 1;
    this.breakAtStart();
  }

  private breakAtStart(): void {
    if (this.stop?.tick === this.next && this.stop.entry === startOfTick && this.owesTicks) this.breakHere("the start", this.next);
  }

  private breakHere(place: string, tick: number): void {
    this.stop = undefined;
    this.out.flush();
    const verb = this.platform.hasDebugger() === false ? "no debugger is attached to stop" : "stopping";
    console.error(`wsxd: ${verb} at ${place} of tick ${tick}`);
    // eslint-disable-next-line no-debugger -- the game's own call is a few frames up
    debugger;
  }

  private save(save: () => Uint8Array): void {
    if (this.latest === noTick) return this.refuse("the game has run no tick to save");
    try {
      const data = save();
      if (!ArrayBuffer.isView(data)) throw new Error("save must return a Uint8Array");
      if (data.byteLength > maxSnapshot) return this.refuse("the game's snapshot does not fit a line of 24 MiB as base64: compress it");
      this.answer({ data: toBase64(new Uint8Array(data.buffer, data.byteOffset, data.byteLength)) });
    } catch (error) {
      this.refuse("the game could not save: " + reasonOf(error));
    }
  }

  private load(load: (tick: number, data: Uint8Array) => void, match: Match, tick: number, data: Uint8Array | undefined): void {
    match.serve(Infinity); // while the states that were asked for are still there
    if (!data) return this.refuse("the snapshot to load is not base64");
    try {
      load(tick, data);
    } catch (error) {
      return this.refuse("the game could not load: " + reasonOf(error));
    }
    const { history } = match;
    if (history.keepFrom !== Infinity) history.keepFrom = Math.min(history.keepFrom, tick + 1);
    match.ledger.loaded(tick);
    match.nextTick(); // what setting up and loading traced is part of no tick
    this.latest = this.given = tick;
    this.next = tick + 1;
  }

  private refuse(reason: string): void {
    this.answer({ error: reason.slice(0, 1024) });
  }

  private answer(result: { data: string } | { error: string }): void {
    this.out.force(line({ type: "snapshot", tick: Math.max(this.latest, 0), ...result }));
    this.out.flush();
  }
}

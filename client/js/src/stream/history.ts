import { Bytes, noBytes } from "../bytes.js";
import { Fifo } from "../fifo.js";
import { maxRecord } from "../state/record.js";
import { Differ } from "./differ.js";
import { reapply } from "./patch.js";

/** A tick's detail and watch, as a record, and its trace, as a member of a line or "". */
export interface Evidence {
  record: Uint8Array;
  trace: string;
}

export const noEvidence: Evidence = { record: noBytes, trace: "" };

interface Older {
  tick: number;
  /** From the state after it. */
  patch: Uint8Array;
  trace: string;
}

/** Bounds the copying for the oldest tick, so that it is found before the daemon gives up. */
const maxSearch = 2 ** 31;

function sizeOf({ patch, trace }: Older): number {
  const overhead = 64;
  return patch.length + trace.length + overhead;
}

/** Keeps states for pulled details: the newest whole, and each older one as a patch. So the oldest can simply go. */
export class History {
  /** The daemon may still ask for the ticks from here on. */
  keepFrom = Infinity;
  /** Of such ticks, until keepFrom moves. */
  full = false;
  /** The game leaves its states to the client. */
  used = false;
  tick = 0;
  readonly older = new Fifo<Older>();
  private olderBytes = 0;
  private record = new Bytes();
  private trace = "";
  private readonly differ = new Differ();
  /** How many older entries a resting search has yet to undo, or 0. */
  private cursor = 0;
  private found = new Bytes();
  private spare = new Bytes();

  constructor(
    private readonly maxTicks: number,
    private readonly maxBytes: number,
  ) {}

  get newest(): Evidence {
    return { record: this.record.content, trace: this.trace };
  }

  forgetFrom(tick: number): void {
    const { older } = this;
    while (this.record.size > 0 && this.tick >= tick) {
      if (older.length === 0 || older.at(0).tick >= tick) {
        older.clear();
        this.record.size = this.olderBytes = this.cursor = 0;
        return;
      }
      const last = older.pop();
      this.olderBytes -= sizeOf(last);
      this.record = this.undo(this.record, last);
      this.tick = last.tick;
      this.trace = last.trace;
      if (older.length < this.cursor) this.cursor = 0;
    }
  }

  /** Stores a copy. It returns false if the states that the daemon may ask for leave no room, so that this one must be pushed. */
  keep(tick: number, next: Evidence): boolean {
    this.forgetFrom(tick);
    if (next.record.length === 0 || next.record.length > maxRecord) return true;
    if (this.record.size > 0 && !this.full) {
      const patch = this.differ.make(next.record, this.record.content).slice();
      this.pushOlder({ tick: this.tick, patch, trace: this.trace }, next);
    }
    if (this.full) return false;
    this.used = true;
    this.record.set(next.record);
    this.tick = tick;
    this.trace = next.trace;
    return true;
  }

  /** Goes on looking for a tick, and returns undefined if the budget runs out first. */
  search(tick: number, budget: { bytes: number }): Evidence | undefined {
    const { older } = this;
    if (tick >= this.tick || older.length === 0 || tick < older.at(0).tick) {
      this.cursor = 0;
      return tick === this.tick ? this.newest : noEvidence;
    }
    if (this.cursor === 0) {
      this.found.set(this.record.content);
      this.cursor = older.length;
    }
    for (; budget.bytes > 0; budget.bytes -= this.found.size) {
      const entry = older.at(--this.cursor);
      this.found = this.undo(this.found, entry);
      if (entry.tick <= tick) {
        this.cursor = 0;
        return entry.tick === tick ? { record: this.found.content, trace: entry.trace } : noEvidence;
      }
    }
    return undefined;
  }

  private undo(state: Bytes, entry: Older): Bytes {
    const earlier = this.spare;
    reapply(earlier, state.content, entry.patch);
    this.spare = state;
    return earlier;
  }

  private pushOlder(entry: Older, next: Evidence): void {
    const { older } = this;
    const room = this.maxBytes - next.record.length - next.trace.length - sizeOf(entry);
    const fits = () => this.olderBytes <= room && older.length < maxSearch / next.record.length;
    while (older.length > 0 && older.at(0).tick < this.keepFrom && !(fits() && older.length + 2 <= this.maxTicks)) {
      this.olderBytes -= sizeOf(older.shift());
      this.cursor = Math.max(this.cursor - 1, 0);
    }
    if (fits()) {
      older.push(entry);
      this.olderBytes += sizeOf(entry);
    } else {
      this.full = this.tick >= this.keepFrom;
    }
  }
}

import { Bytes } from "../bytes.js";
import { toBase64 } from "../encoding.js";
import { lineEnd, startLine } from "../lines.js";
import { maxLine } from "../link/inbox.js";
import { Priority, type Outbox } from "../link/outbox.js";
import { Kind, maxRecord } from "../state/record.js";
import { renderMembers } from "../state/render.js";
import { Differ } from "./differ.js";
import type { Evidence, History } from "./history.js";

/** Up to this size the game's own JSON goes as it is, so that the daemon reports a fault in it at once. */
const maxPlain = 16 << 10;

/** Sends states, as changes to what this connection's daemon holds, or as JSON to an older one. */
export class Stream {
  /** How much the last send added to its line, if the next may add as much. */
  lastExtra = 0;
  /** The record of the last state that was queued. */
  private readonly base = new Bytes();
  private readonly differ = new Differ();

  constructor(private readonly out: Outbox) {}

  forgetBase(): void {
    this.base.size = 0;
  }

  /** Completes a line and sends it. One that is `plain` has a detail already, so it cannot have a state. */
  send(start: string, { record, trace }: Evidence, plain = false): boolean {
    this.lastExtra = record.length;
    if (record.length > maxRecord) return false;
    const first: Kind = record[0];
    const streamed = this.out.streams && !plain && record.length > 0 && (first <= Kind.Watch || record.length > maxPlain);
    const state = streamed ? stateMember(this.differ.make(this.base.content, record)) : renderMembers(record);
    if (state === undefined) return false;
    this.lastExtra = trace.length + state.length;
    if (!this.sendLine(start + trace + state)) return false;
    if (streamed) {
      this.base.set(record);
      this.lastExtra = 0; // the next patch may be far smaller
    }
    return true;
  }

  /** Answers the daemon's wish for a state. */
  answer(tick: number, evidence: Evidence): void {
    const { out } = this;
    if (!out.writable) return;
    if (evidence.record.length > 0) {
      if (this.send(startLine("detail", tick), evidence)) return;
      out.stats.shedDetails++;
    }
    out.send(startLine("detail", tick) + ',"detail":null' + lineEnd, Priority.Essential);
  }

  /** Sends the kept states that the daemon may still ask for, since the game may exit before it does. */
  handOver(history: History): void {
    const { newest, older, keepFrom } = history;
    const sendKept = (tick: number, trace: string, patch: Uint8Array) => this.sendLine(startLine("detail", tick) + trace + stateMember(patch));
    const wanted = (tick: number) => keepFrom === Infinity || tick >= keepFrom;
    if (newest.record.length === 0 || !wanted(history.tick)) return;
    // The history's patches will do as they are, once the newest state is the daemon's base.
    let sent = sendKept(history.tick, newest.trace, this.differ.make(this.base.content, newest.record));
    this.forgetBase();
    for (let i = older.length - 1; sent && i >= 0; i--) {
      const { tick, trace, patch } = older.at(i);
      sent = wanted(tick) && sendKept(tick, trace, patch);
    }
  }

  private sendLine(start: string): boolean {
    return start.length < maxLine - lineEnd.length && this.out.send(start + lineEnd, Priority.Optional);
  }
}

function stateMember(patch: Uint8Array): string {
  return `,"state":"${toBase64(patch)}"`;
}

import { lineEnd, startLine } from "./lines.js";
import { maxLine } from "./link/inbox.js";
import { Priority, type Outbox } from "./link/outbox.js";

export const noTick = -1;

/**
 * Which ticks of a match the daemon has, lacks and takes for final.
 *
 * Sending a tick again makes the daemon discard its old version and all later ticks. If that line were
 * simply shed, a later confirm would make the old version final: a false alarm. So the earliest such
 * line is held back as the rewind, and no tick or confirm is queued before it.
 */
export class Ledger {
  described = noTick;
  queued = noTick;
  /** The daemon is told of them, since it cannot tell them from ticks that a game leaves out. */
  shed = 0;
  private confirmed = noTick;
  private confirmOut = noTick;
  private finalBefore = noTick;
  private rewind: { tick: number; line: string } | undefined;
  private warned = false;

  constructor(
    private readonly out: Outbox,
    private readonly rollback: boolean,
  ) {}

  /** The last tick that was confirmed on any connection. */
  get final(): number {
    return Math.max(this.finalBefore, this.confirmed);
  }

  get shedMember(): string {
    return this.shed > 0 ? `,"shed":${this.shed}` : "";
  }

  /** The daemon holds no unconfirmed tick of an earlier connection. */
  reconnected(): void {
    this.finalBefore = this.final;
    this.described = this.queued = this.confirmed = this.confirmOut = noTick;
    this.rewind = undefined;
  }

  loaded(tick: number): void {
    this.described = tick;
    this.queued = Math.min(this.queued, tick);
    this.confirmed = Math.min(this.confirmed, tick);
    this.confirmOut = Math.min(this.confirmOut, tick);
    this.finalBefore = Math.min(this.finalBefore, tick);
  }

  confirm(tick: number): void {
    if (!this.rollback) return;
    this.confirmed = Math.max(this.confirmed, Math.min(tick, this.described));
    this.settle(Priority.Essential);
  }

  countShed(by = 1): void {
    this.out.stats.shedTicks += by;
    this.shed += by;
  }

  /** Notes that a tick's line found no room. */
  refused(tick: number, line: string): void {
    const { out } = this;
    const neverFits = !out.wait && line.length > out.limit(Priority.Essential) && (!out.streams || line.length > maxLine);
    if (neverFits && !this.warned) out.complaint = "a tick is too large for the client's buffer: raise bufferBytes";
    this.warned ||= neverFits;
    if (neverFits) {
      this.unsendable(tick);
    } else {
      this.countShed();
      if (this.replaces(tick)) this.rewind = { tick, line };
    }
  }

  /** Notes a tick that will never go out. If the daemon has an old version, a lost connection discards that. */
  unsendable(tick: number): void {
    this.countShed();
    if (this.replaces(tick)) this.out.abandon();
  }

  /** Queues the rewind and the confirm that are owed, and reports whether nothing is left. */
  settle(priority: Priority): boolean {
    if (this.rewind) {
      if (!this.out.send(this.rewind.line, priority)) return false;
      this.countShed(-1);
      this.queued = this.rewind.tick;
      this.rewind = undefined;
    }
    const tick = Math.min(this.confirmed, this.queued);
    if (tick <= this.confirmOut) return true;
    if (!this.out.send(startLine("confirm", tick) + lineEnd, priority)) return false;
    this.confirmOut = tick;
    return true;
  }

  private replaces(tick: number): boolean {
    return this.rollback && tick <= this.queued && tick <= (this.rewind?.tick ?? Infinity);
  }
}

import type { Stats } from "../types.js";
import { maxLine } from "./inbox.js";
import type { Link } from "./link.js";

/** How many sixteenths of the buffer a line may fill. */
export const enum Priority {
  /** Details, traces and logs. */
  Optional = 12,
  /** Hashes, inputs, checks and packets. */
  Essential = 15,
  /** Lines that give the others their meaning. */
  Urgent = 16,
}

const flushAfter = 64 << 10;

/** The bounded queue before a link. Lines enter whole, so the daemon always sees a prefix of what was queued. */
export class Outbox {
  readonly stats: Stats = { shedTicks: 0, shedDetails: 0, shedOther: 0, lostBytes: 0, connections: 0, queuedBytes: 0 };
  /** A misuse that the next poll reports. */
  complaint = "";
  private link: Link | undefined;
  private unflushed = "";
  /** The bytes of one large line, which do not count. */
  private excess = 0;
  private lastBuffered = 0;

  constructor(
    readonly capacity: number,
    public wait: boolean,
  ) {}

  get writable(): boolean {
    if (this.link?.broken) this.detach();
    return this.link !== undefined;
  }

  get streams(): boolean {
    const { link } = this;
    if (link && !link.inbox.welcomed) link.read(true); // the game need not have polled yet
    return link?.inbox.streams ?? false;
  }

  /** The socket has refused bytes. */
  get stalled(): boolean {
    return this.buffered() > 0;
  }

  get size(): number {
    return this.buffered() + this.unflushed.length;
  }

  /** A game that can choose should let the event loop run. */
  get crowded(): boolean {
    return this.writable && this.size > this.capacity / 4;
  }

  attach(link: Link): void {
    this.link = link;
    this.stats.connections++;
  }

  detach(): void {
    this.stats.lostBytes += this.size;
    this.link = undefined;
    this.unflushed = "";
    this.excess = this.lastBuffered = 0;
  }

  abandon(): void {
    const { link } = this;
    this.detach();
    link?.close();
  }

  limit(priority: Priority): number {
    return Math.floor(this.capacity / 16) * priority;
  }

  fits(size: number, priority: Priority): boolean {
    return this.size - this.excess + size <= this.limit(priority);
  }

  /** Whether a line may be the one beyond the capacity. That is worth its delay where the states after it are small patches. */
  mayExceed(size: number): boolean {
    return this.excess === 0 && size > this.limit(Priority.Optional) / 2 && size <= maxLine && this.streams;
  }

  /** Reports whether the line was taken. */
  send(line: string, priority: Priority): boolean {
    if (!this.writable) return false;
    if (!this.fits(line.length, priority)) {
      this.flush(); // the game may not have let the event loop run
      if (!this.fits(line.length, priority) && !(this.wait && this.size === 0)) {
        if (!this.mayExceed(line.length)) return false;
        this.excess = line.length;
      }
    }
    this.force(line);
    return this.writable;
  }

  /** For the answer to a daemon that waits for it, so that there is one at a time. */
  force(line: string): void {
    if (line.length >= flushAfter) this.flush(); // keeps a frame within a line's limit
    if (this.writable) this.unflushed += line;
    if (this.unflushed.length >= flushAfter) this.flush();
  }

  /** For lines that cannot be skipped. Without room it drops the connection, and the next one starts from the present. */
  sendControl(line: string): void {
    if (!line || !this.writable || this.send(line, Priority.Urgent)) return;
    if (line.length > this.capacity) this.complaint = "the match's setup is larger than the client's buffer: raise bufferBytes";
    this.abandon();
  }

  flush(): void {
    if (!this.writable) return;
    this.lastBuffered = this.size;
    this.link?.write(this.unflushed);
    this.unflushed = "";
    if (this.wait) this.link?.block();
    this.buffered();
  }

  private buffered(): number {
    const buffered = this.link?.buffered ?? 0;
    this.excess = Math.max(this.excess - Math.max(this.lastBuffered - buffered, 0), 0);
    return (this.lastBuffered = buffered);
  }
}

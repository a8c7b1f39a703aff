import type { WsxdEvent } from "./events.js";
import type { Session } from "./session.js";
import type { Options } from "./types.js";

const busyPause = 2;
const connectedPause = 50;
const idlePause = 1000;
/** How long `drain` lets a game run before the event loop gets a turn. */
const longestRun = 50;

/** All that a client does with the event loop: its work between the game's calls, and the calls that wait. */
export class Pump {
  private timer: ReturnType<typeof setTimeout> | undefined;
  private due = Infinity;
  private readonly sleepers = new Set<() => void>();
  private lastTurn = 0;
  /** Until then the game has no client for its handler to use. */
  private opened = false;
  private closing: Promise<boolean> | undefined;

  constructor(
    private readonly session: Session,
    private readonly onEvent: Options["onEvent"],
  ) {
    session.changed = () => {
      for (const wake of this.sleepers) wake();
      this.plan(0);
    };
  }

  async open(): Promise<void> {
    const { session } = this;
    const deadline = performance.now() + (session.out.wait ? 5000 : 1000);
    void session.dial();
    await this.until(() => !session.dialing, deadline);
    // The welcome says whether states can go as changes, and a game that never yields might not hear it later.
    const { link } = session;
    if (link && !link.block()) await this.until(() => link.inbox.welcomed || link.inbox.ended, deadline);
    this.opened = true;
    this.plan(0);
  }

  async next(timeout: number): Promise<WsxdEvent | undefined> {
    const { session } = this;
    let event: WsxdEvent | undefined;
    const over = () => !!(event = session.poll(timeout !== 0)) || (timeout === Infinity && !session.link);
    if (session.link?.inbox.length === 0) session.link.read(true);
    await this.until(over, performance.now() + timeout);
    return event;
  }

  async drain(): Promise<void> {
    const { session } = this;
    const { out } = session;
    if (out.crowded || performance.now() - this.lastTurn > longestRun) {
      do {
        await this.sleep(0);
        session.flush();
      } while (out.wait && out.crowded);
      this.lastTurn = performance.now();
    }
  }

  close(): Promise<boolean> {
    return (this.closing ??= this.finish());
  }

  private async finish(): Promise<boolean> {
    const { session } = this;
    const { out, link, match } = session;
    const deadline = out.wait ? Infinity : performance.now() + 2000;
    session.closed = true;
    clearTimeout(this.timer);
    if (link) {
      match?.serve(Infinity);
      if (match?.open) match.leaveOpen();
      if (match) match.open = false;
      const emptied = () => {
        out.flush();
        return out.size === 0;
      };
      // Closing a TCP socket with unread replies would reset it, and could lose the last lines.
      const heardOut = () => {
        do this.deliver();
        while (!this.onEvent && session.poll(false));
        return link.inbox.ended;
      };
      await this.until(emptied, deadline);
      const whole = out.writable && out.size === 0;
      out.detach();
      if (whole) link.finish();
      if (whole) await this.until(heardOut, deadline);
      session.detach();
    }
    this.deliver();
    const { connections, shedTicks, lostBytes } = out.stats;
    return connections === 0 || shedTicks + lostBytes === 0;
  }

  private deliver(): void {
    const { session, onEvent } = this;
    if (!onEvent) return;
    for (let event; (event = session.poll(false)); ) {
      if (event.type !== "disconnected" || !session.closed) onEvent(event);
    }
  }

  private plan(delay: number): void {
    const due = performance.now() + delay;
    if (!this.opened || this.session.closed || due >= this.due) return;
    this.due = due;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.turn(), delay);
    (this.timer as { unref?: () => void }).unref?.(); // the client never keeps a game from exiting
  }

  private turn(): void {
    const { session } = this;
    this.due = Infinity;
    try {
      session.flush();
      this.deliver();
    } finally {
      this.plan(session.busy ? busyPause : session.link ? connectedPause : idlePause);
    }
  }

  private async until(done: () => boolean, deadline: number): Promise<void> {
    while (!done() && performance.now() < deadline) {
      await this.sleep(Math.min(this.session.busy ? busyPause : connectedPause, deadline - performance.now()));
    }
  }

  /** It ends early when something arrives. */
  private sleep(delay: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        this.sleepers.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, Math.max(delay, 0));
      this.sleepers.add(wake);
    });
  }
}

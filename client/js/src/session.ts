import type { Message, WsxdEvent } from "./events.js";
import { helloLine } from "./lines.js";
import { Inbox } from "./link/inbox.js";
import type { Link, Platform } from "./link/link.js";
import { Outbox, Priority } from "./link/outbox.js";
import { searchBytes, type Match } from "./match.js";
import { reasonOf, Replay } from "./replay.js";
import { Stream } from "./stream/stream.js";
import type { Options } from "./types.js";

const redialAfter = 1000;

/** The connections of one client, one after the other, and what comes in on them. Nothing here waits. */
export class Session {
  readonly out: Outbox;
  readonly stream: Stream;
  replay: Replay;
  /** The open match, or the last one, whose states may still be asked for. */
  match: Match | undefined;
  link: Link | undefined;
  dialing = false;
  closed = false;
  /** Sent again on each new connection. */
  readonly standing = { lobby: "", members: "" };
  /** Is told when there may be something to poll. */
  changed = (): void => undefined;
  private nextDial = 0;
  private dialed = false;

  constructor(
    private readonly options: Options,
    private readonly platform: Platform,
  ) {
    this.out = new Outbox(Math.max(options.bufferBytes || 8 << 20, 16 << 10), !!options.wait || platform.launchedForReplay);
    this.stream = new Stream(this.out);
    this.replay = new Replay(options, platform, this.out);
  }

  /** There is work that no message will announce. */
  get busy(): boolean {
    return this.out.size > 0 || !!this.match?.wanted.length;
  }

  async dial(): Promise<void> {
    this.dialing = true;
    try {
      const hello = (token: string) => helloLine(this.options, token);
      hello(""); // wrong options are reported before there is a link to clean up
      const link = await this.platform.dial(this.options, () => new Inbox(() => this.changed()));
      if (this.closed) link?.close();
      else if (link) this.attach(link, hello(link.token));
    } catch (error) {
      if (!this.dialed) this.out.complaint = reasonOf(error);
    }
    this.dialed = true;
    this.dialing = false;
    this.nextDial = performance.now() + redialAfter;
    this.changed();
  }

  detach(): void {
    this.out.detach();
    this.link?.close();
    this.link = undefined;
    this.nextDial = performance.now() + redialAfter;
  }

  flush(): void {
    this.out.flush();
    if (this.match?.open && this.match.ledger.settle(Priority.Essential) && this.out.size > 0) this.out.flush();
  }

  poll(waiting: boolean): WsxdEvent | undefined {
    const { out, link } = this;
    if (out.complaint) {
      const message = out.complaint;
      out.complaint = "";
      return { type: "error", message };
    }
    if (!link && !this.dialing && !this.closed && performance.now() >= this.nextDial) void this.dial();
    this.match?.serve(searchBytes);
    while (link) {
      this.flush();
      // Where calls cannot wait, a replay holds back its inputs instead.
      if (!this.replay.runHeld(this.match, waiting) || (this.replay.begun && out.crowded)) break;
      if (link.inbox.length === 0) link.read(false);
      const message = link.inbox.take();
      if (!message && !link.inbox.ended) break;
      if (!message) this.detach();
      const event = message ? this.handle(message) : ({ type: "disconnected" } as const);
      if (event) return event;
    }
    return undefined;
  }

  private attach(link: Link, hello: string): void {
    const { out, match } = this;
    this.link = link;
    this.replay = new Replay(this.options, this.platform, out);
    this.stream.forgetBase();
    out.attach(link);
    for (const line of [hello, this.standing.lobby, this.standing.members]) out.sendControl(line);
    if (match?.open) {
      match.announce();
      match.trace.lost = true; // its start was not recorded
    }
    this.flush();
  }

  /** Returns the message if it is for the game. */
  private handle(message: Message): WsxdEvent | undefined {
    const { match } = this;
    this.replay.follow(message);
    switch (message.type) {
      case "want-whole":
        this.stream.forgetBase();
        return undefined;
      case "keep":
        if (match) Object.assign(match.history, { keepFrom: message.tick, full: false });
        return undefined;
      case "want-detail":
        if (!match?.history.used) return message;
        match.want(message.tick);
        return undefined;
      case "save":
      case "load":
      case "break":
        return undefined;
      default:
        return message;
    }
  }
}

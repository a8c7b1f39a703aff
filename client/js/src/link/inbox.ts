import { parseMessage, type Message } from "../events.js";
import { Fifo } from "../fifo.js";

export const maxLine = 24 << 20;
/** A link that can stop reading does so here. */
const crowded = 256;
/** One that cannot is given up here. */
const maxBytes = 64 << 20;
const messageOverhead = 128;

/** What the daemon has said on one connection, until the game polls. */
export class Inbox {
  welcomed = false;
  // What the daemon offers.
  streams = false;
  takesBye = false;
  ended = false;
  private readonly messages = new Fifo<[Message, number]>();
  private bytes = 0;
  private partial = "";

  constructor(private readonly changed: () => void) {}

  get length(): number {
    return this.messages.length;
  }

  get crowded(): boolean {
    return this.length >= crowded;
  }

  /** It returns false if the link must be closed. */
  receive(text: string): boolean {
    const lines = text.split("\n");
    lines[0] = this.partial + lines[0];
    this.partial = lines.pop() ?? "";
    for (const line of lines) {
      const message = parseMessage(line);
      if (!message) continue;
      if (message.type === "connected") {
        this.welcomed = true;
        this.streams = message.features?.includes("stream") ?? false;
        this.takesBye = message.features?.includes("bye") ?? false;
      }
      this.messages.push([message, line.length + messageOverhead]);
      this.bytes += line.length + messageOverhead;
    }
    this.changed();
    return this.partial.length <= maxLine && this.bytes <= maxBytes;
  }

  end(): void {
    this.ended = true;
    this.changed();
  }

  take(): Message | undefined {
    if (this.length === 0) return undefined;
    const [message, bytes] = this.messages.shift();
    this.bytes -= bytes;
    return message;
  }
}

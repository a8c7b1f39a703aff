import { readSync, writeSync } from "node:fs";
import { connect, type NetConnectOpts, type Socket } from "node:net";
import { StringDecoder } from "node:string_decoder";
import { Fifo } from "../fifo.js";
import type { Inbox } from "../link/inbox.js";
import { dialTimeout, type Link } from "../link/link.js";

const longestUnread = 5;

/** It returns false on a thread that may not block, as in an Electron window. */
function nap(): boolean {
  try {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 0.2);
    return true;
  } catch {
    return false;
  }
}

function wouldBlock(error: unknown): boolean {
  const { code } = error as NodeJS.ErrnoException;
  return code === "EAGAIN" || code === "EINTR";
}

/**
 * The ordinary socket. A game may run any number of ticks without letting the event loop run, and
 * Node's streams stand still meanwhile. So this uses the socket's descriptor, which does not block,
 * wherever Node shows it: everywhere but on Windows.
 */
class SocketLink implements Link {
  broken = false;
  readonly socket: Socket;
  private readonly unsent = new Fifo<Buffer>();
  /** Of the first chunk. */
  private sent = 0;
  private unsentBytes = 0;
  private readonly chunk = Buffer.alloc(64 << 10);
  private readonly decoder = new StringDecoder("utf8");
  private paused = false;
  /** Undefined once the event loop has run. */
  private unreadSince: number | undefined;

  constructor(
    target: NetConnectOpts,
    readonly token: string,
    readonly inbox: Inbox,
  ) {
    // With onread, the stream holds back no bytes that a direct read could overtake.
    const callback = (size: number) => {
      this.received(size);
      return !(this.paused = inbox.crowded);
    };
    this.socket = connect({ ...target, onread: { buffer: this.chunk, callback } });
    this.socket.on("error", () => (this.broken = true)).on("close", () => this.close());
    this.socket.unref(); // the client never keeps a game from exiting
  }

  get buffered(): number {
    return this.unsentBytes + this.socket.writableLength;
  }

  private get descriptor(): number {
    return (this.socket as { _handle?: { fd?: number } | null })._handle?.fd ?? -1;
  }

  write(lines: string): void {
    if (this.broken) return;
    const { descriptor, unsent } = this;
    if (descriptor < 0) {
      if (lines) this.socket.write(Buffer.from(lines));
      return;
    }
    if (lines) {
      const bytes = Buffer.from(lines);
      unsent.push(bytes);
      this.unsentBytes += bytes.length;
    }
    try {
      while (unsent.length > 0) {
        const size = writeSync(descriptor, unsent.at(0), this.sent);
        this.unsentBytes -= size;
        if ((this.sent += size) < unsent.at(0).length) return;
        unsent.shift();
        this.sent = 0;
      }
    } catch (error) {
      this.broken = !wouldBlock(error);
    }
  }

  block(): boolean {
    while (this.unsentBytes > 0 && !this.broken) {
      if (!nap()) return false;
      this.write("");
    }
    return this.descriptor >= 0;
  }

  read(now: boolean): void {
    if (this.paused && !this.inbox.crowded) {
      this.paused = false;
      this.socket.resume();
    }
    if (!now && !this.overdue()) return;
    const { descriptor } = this;
    try {
      while (descriptor >= 0 && !this.inbox.crowded && !this.inbox.ended) {
        const size = readSync(descriptor, this.chunk);
        if (size > 0) this.received(size);
        else this.close();
      }
    } catch (error) {
      if (!wouldBlock(error)) this.close();
    }
  }

  finish(): void {
    this.socket.end();
  }

  close(): void {
    this.broken = true;
    this.socket.destroy();
    this.inbox.end();
  }

  /** A direct read that finds nothing throws, which is slow. So it is only for a game that holds up the event loop. */
  private overdue(): boolean {
    const now = performance.now();
    if (this.unreadSince === undefined) setImmediate(() => (this.unreadSince = undefined)).unref();
    else if (now - this.unreadSince < longestUnread) return false;
    const overdue = this.unreadSince !== undefined;
    this.unreadSince = now;
    return overdue;
  }

  private received(size: number): void {
    if (!this.inbox.receive(this.decoder.write(this.chunk.subarray(0, size)))) this.close();
  }
}

export function dialSocket(target: NetConnectOpts, token: string, inbox: Inbox): Promise<Link | undefined> {
  const link = new SocketLink(target, token, inbox);
  return new Promise((resolve) => {
    const timer = setTimeout(() => link.close(), dialTimeout).unref();
    const settle = (result?: Link) => {
      clearTimeout(timer);
      resolve(result);
    };
    link.socket.once("connect", () => settle(link)).once("close", () => settle());
  });
}

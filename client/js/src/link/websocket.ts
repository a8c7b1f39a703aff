import type { Inbox } from "./inbox.js";
import { dialTimeout, isLoopback, type Link, type Platform } from "./link.js";

class WebSocketLink implements Link {
  constructor(
    private readonly socket: WebSocket,
    readonly token: string,
    readonly inbox: Inbox,
  ) {
    socket.onmessage = ({ data }) => {
      if (typeof data === "string" && !inbox.receive(data.endsWith("\n") ? data : data + "\n")) this.close();
    };
    socket.onclose = () => inbox.end();
  }

  get broken(): boolean {
    return this.socket.readyState !== this.socket.OPEN;
  }

  /** A browser lowers it only between tasks. */
  get buffered(): number {
    return this.socket.bufferedAmount;
  }

  write(lines: string): void {
    if (lines && !this.broken) this.socket.send(lines);
  }

  block(): boolean {
    return false;
  }

  read(): void {
    // Messages come from the event loop alone.
  }

  finish(): void {
    if (this.inbox.takesBye) this.write('{"type":"bye"}\n');
    else this.socket.close(1000);
  }

  close(): void {
    this.socket.close();
    this.inbox.end();
  }
}

export async function dialWebSocket(address: string, token: string, inbox: Inbox): Promise<Link | undefined> {
  // What WebSocket itself refuses, it quotes with the token.
  const [, host = "", port] = /^ws:\/\/(\[[^\]]*\]|[^/:@]*):(\d+)([/?][^#]*)?$/.exec(address.toLowerCase()) ?? [];
  if (!isLoopback(host) || Number(port) > 0xffff) throw new Error(`the daemon's address "${address.replace(/\?.*/, "")}" is not ws://127.0.0.1:PORT/`);
  if (typeof WebSocket === "undefined") throw new Error("there is no WebSocket here: use Node 22, or leave the address out");
  const socket = new WebSocket(address);
  token ||= new URL(address).searchParams.get("token") ?? "";
  return new Promise((resolve) => {
    const timer = setTimeout(() => socket.close(), dialTimeout);
    const settle = (link?: Link) => {
      clearTimeout(timer);
      resolve(link);
    };
    socket.onopen = () => settle(new WebSocketLink(socket, token, inbox));
    socket.onerror = socket.onclose = () => settle();
  });
}

export const webPlatform: Platform = {
  dial: async ({ address, token }, inbox) => (address ? dialWebSocket(address, token ?? "", inbox()) : undefined),
  launchedForReplay: false,
  hasDebugger: () => undefined,
};

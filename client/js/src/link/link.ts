import type { Options } from "../types.js";
import type { Inbox } from "./inbox.js";

/** One connection. No method throws; a failure ends the inbox, or sets `broken`. */
export interface Link {
  readonly token: string;
  readonly inbox: Inbox;
  /** Nothing more can be written. The inbox may still hold messages. */
  readonly broken: boolean;
  /** The bytes that were written and have not left this process. */
  readonly buffered: number;
  /** Takes whole lines, or none, and passes on as much as the socket takes at once. */
  write(lines: string): void;
  /** Blocks until nothing is buffered. It returns false where that cannot be done. */
  block(): boolean;
  /** Fills the inbox without the event loop, where that can be done. Unless `now`, it may leave that for a moment. */
  read(now: boolean): void;
  /** Says that nothing more will come. The daemon then closes the connection. */
  finish(): void;
  close(): void;
}

/** What differs between a page and Node. */
export interface Platform {
  /** Resolves to undefined if there is no daemon, and rejects a wrong address. */
  dial(options: Options, inbox: () => Inbox): Promise<Link | undefined>;
  /** "wsxd replay" launched the game. */
  launchedForReplay: boolean;
  /** Undefined if that cannot be known. */
  hasDebugger(): boolean | undefined;
}

/** A dial that has had no answer by then is given up. */
export const dialTimeout = 10_000;

/** Only loopback is taken, so that neither a name lookup nor a typing mistake can send the token and the state elsewhere. */
export function isLoopback(host: string): boolean {
  return host === "localhost" || host === "[::1]" || /^127(\.(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)){3}$/.test(host);
}

// What a game passes in. A value that is sent as JSON may also be a RawJSON.
import type { WsxdEvent } from "./events.js";

export interface Options {
  /** The game's name. */
  game: string;
  /** Its version. */
  build?: string;
  /** What may differ between machines. Bundles show the values that do. */
  env?: Record<string, string>;
  /**
   * The URL that --web-socket prints, or in Node also "unix:PATH" or "tcp:127.0.0.1:PORT". Without it, Node
   * reads WSXD_SOCKET or else the daemon's address file, and a page has no daemon.
   */
  address?: string | null;
  /** The socket's token, unless the URL has it. */
  token?: string | null;
  /** Bounds what is queued for a slow daemon. The default is 8 MiB. */
  bufferBytes?: number;
  /** For headless runs: wait for a slow daemon instead of shedding. On a WebSocket, `drain` does the waiting. */
  wait?: boolean;
  /** Gets the events from the event loop, so that the game need not poll. */
  onEvent?: (event: WsxdEvent) => void;
  /** With `load`, offers snapshots to a replay: the whole state after the last tick sent. */
  save?: () => Uint8Array;
  /** Restores the state after a tick, perhaps in a new process that has only called `begin`. */
  load?: (tick: number, data: Uint8Array) => void;
}

/**
 * "int", "float" and "double" give the type of all numbers in a field. A "local" field is shown
 * but not hashed. A "watch" field is compared only once there is a desync. "skip" leaves it out.
 */
export type FieldMark = "int" | "float" | "double" | "local" | "watch" | "skip";

/** "fixed16" or another N, "bits", "wrapping", "id", "random", "bytes" or "text"; an enum's names; or the parts of bytes. */
export type FieldType = string | readonly string[] | readonly { offset: number; size: number; name: string }[];

/** A part of the state with a hash of its own, such as a mod. */
export interface Contributor {
  name: string;
  /** Changes with what is hashed. The default is 1. */
  version?: number;
  /** A costly part is hashed only on multiples of this. */
  every?: number;
}

export interface MatchOptions {
  /** The same on all machines, and new for each match or reload. */
  id: string;
  /** Up to six top-level members of the state that are hashed apart. */
  components?: readonly string[];
  /** Up to 120 further ones. */
  contributors?: readonly Contributor[];
  /** Marks, by paths such as "units[].x". `*` is any one name, and `**` any depth. */
  fields?: Record<string, FieldMark>;
  /** How reports show and read fields, by path. It changes no hash. */
  fieldTypes?: Record<string, FieldType>;
  /** The length of a tick. The default is 20. */
  tickMs?: number;
  /** Changes with what is hashed; different versions are not compared. */
  hashVersion?: number;
  /** A hash of the game's data files. */
  content?: string;
  modList?: unknown;
  /** What a replay needs to start the match again. */
  setup?: unknown;
  /** A tick may be sent again until `confirm` covers it. */
  rollback?: boolean;
  /** Is compared, but has no vote on who is wrong. */
  spectator?: boolean;
  /** This machine is right by definition, as a dedicated server is. */
  authority?: boolean;
  /** Goes on with a match that an earlier process began. */
  resume?: boolean;
  /** These count toward each tick's hash. */
  compare?: readonly ("trace" | "input")[];
  /** When states go to the daemon: with each tick (the default), when it asks, or never. */
  details?: "push" | "pull" | "none";
  /** For "pull". The defaults are five seconds of ticks, and 64 MiB. */
  keepTicks?: number;
  keepBytes?: number;
  /** The platform's ids, for a game that carries the packets. */
  ownerId?: bigint;
  lobbyId?: bigint;
}

/** A tick whose hashes the game made itself. With neither engine nor components, the daemon hashes the detail. */
export interface OwnTick {
  engine?: bigint | number;
  mods?: bigint | number;
  components?: readonly (bigint | number)[];
  contributors?: readonly (bigint | number)[];
  detail?: unknown;
}

/** Another player in a lobby whose packets the game carries. */
export interface Member {
  id: bigint;
  name: string;
  /** The lobby member keys that this player published. */
  keys?: Record<string, string>;
}

/** One cause of a failed check. */
export interface Reason {
  code: number;
  text: string;
}

/** Counts what did not reach the daemon. */
export interface Stats {
  /** Dropped whole, for want of room or of a daemon, or since their state could not be described. */
  shedTicks: number;
  /** Dropped, with their traces, while the hashes went out. */
  shedDetails: number;
  /** Log lines, checks and packets dropped for want of room. */
  shedOther: number;
  /** Still queued when a connection ended. */
  lostBytes: number;
  connections: number;
  /** Waiting for the socket now. */
  queuedBytes: number;
}

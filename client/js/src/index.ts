// The package as a page or a worker sees it. These are its types everywhere.
import { Client } from "./client.js";
import { webPlatform } from "./link/websocket.js";
import type { Options } from "./types.js";

export type { Client };
export type { WsxdEvent } from "./events.js";
export { RawJSON } from "./json.js";
export type { State } from "./state/state.js";
export type * from "./types.js";

/** Connects to the daemon, if there is one. It never rejects, and takes at most a second, or five with `wait`. */
export function open(options: Options): Promise<Client> {
  return Client.open(options, webPlatform);
}

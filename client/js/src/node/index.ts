// The package as Node and Electron's main process see it. Only this folder imports from "node:".
import { Client } from "../client.js";
import type { Platform } from "../link/link.js";
import { dialWebSocket } from "../link/websocket.js";
import type { Options } from "../types.js";
import { findDaemon, parseAddress } from "./address.js";
import { dialSocket } from "./socket.js";

export { RawJSON } from "../json.js";

const dial: Platform["dial"] = async (options, inbox) => {
  const { address, fallback, token = "" } = findDaemon(options);
  if (!address) return undefined;
  if (/^wss?:/i.test(address)) return dialWebSocket(address, token, inbox());
  const link = await dialSocket(parseAddress(address), token, inbox());
  return link ?? (fallback ? dialSocket(parseAddress(fallback), token, inbox()) : undefined);
};

export async function open(options: Options): Promise<Client> {
  const launchedForReplay = process.env.WSXD_REPLAY === "1";
  // Some builds of Node have no inspector.
  const inspector = launchedForReplay ? await import("node:inspector").catch(() => undefined) : undefined;
  return Client.open(options, { dial, launchedForReplay, hasDebugger: () => inspector?.url() !== undefined });
}

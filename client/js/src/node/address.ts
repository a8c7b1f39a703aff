import { closeSync, constants, openSync, readSync } from "node:fs";
import type { NetConnectOpts } from "node:net";
import { isAbsolute, join } from "node:path";
import { isLoopback } from "../link/link.js";
import type { Options } from "../types.js";

const maxAddressFile = 8 << 10;

interface Daemon {
  address?: string;
  /** For a sandbox that hides the address. */
  fallback?: string;
  token?: string;
}

export function findDaemon({ address, token }: Options): Daemon {
  const { env } = process;
  if (address) return { address, token: token ?? "" };
  if (env.WSXD_SOCKET) return { address: env.WSXD_SOCKET, fallback: env.WSXD_SOCKET_FALLBACK, token: env.WSXD_SOCKET_TOKEN };
  return parseAddressFile(readStart(addressFile()));
}

export function parseAddressFile(text: string): Daemon {
  const values = new Map([...text.replace(/^\ufeff/, "").matchAll(/^(\w+)=(.*)$/gm)].map(([, key, value]) => [key, value]));
  return { address: values.get("socket"), fallback: values.get("fallback"), token: values.get("token") };
}

/** An unreadable file names no daemon. */
function readStart(path: string): string {
  let file: number | undefined;
  try {
    file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const buffer = Buffer.alloc(maxAddressFile);
    return buffer.toString("utf8", 0, readSync(file, buffer));
  } catch {
    return "";
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

function addressFile(): string {
  const { WSXD_ADDRESS_FILE, LOCALAPPDATA, XDG_DATA_HOME, HOME } = process.env;
  const below = (base: string | undefined, folder = "") => (base ? join(base, folder, "wsxd", "address") : "");
  if (WSXD_ADDRESS_FILE) return WSXD_ADDRESS_FILE;
  if (process.platform === "win32") return below(LOCALAPPDATA);
  if (process.platform === "darwin") return below(HOME, "Library/Application Support");
  return isAbsolute(XDG_DATA_HOME ?? "") ? below(XDG_DATA_HOME) : below(HOME, ".local/share");
}

export function parseAddress(address: string): NetConnectOpts {
  if (/^unix:./i.test(address)) return { path: address.slice("unix:".length) };
  const [, host = "", port] = /^tcp:(.*):(\d+)$/.exec(address.toLowerCase()) ?? [];
  if (!isLoopback(host) || Number(port) > 0xffff) {
    throw new Error(`the daemon's address "${address.replace(/\?.*/, "")}" is neither unix:PATH, tcp:127.0.0.1:PORT nor ws://127.0.0.1:PORT/`);
  }
  return { host: host === "localhost" ? "127.0.0.1" : host.replace(/[[\]]/g, ""), port: Number(port), noDelay: true };
}

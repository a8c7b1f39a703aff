import { Client } from "../dist/client.js";

/** A seeded generator of whole numbers below n. */
export function seeded(seed) {
  return (n) => Math.floor(((seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32) * n);
}

/** A client with an open match, whose daemon is a list of lines. Without the stream, details arrive as JSON. */
export async function connect(match = {}, options = {}) {
  const lines = [];
  let link;
  const dial = async (_, inbox) => {
    const write = (text) => link.frozen ? (link.buffered += text.length) : lines.push(...text.split("\n").filter(Boolean));
    const close = () => link.inbox.end();
    return (link = { token: "", inbox: inbox(), broken: false, buffered: 0, write, block: () => true, read() {}, finish: close, close });
  };
  const wsxd = await Client.open({ game: "test", ...options }, { dial, launchedForReplay: false, hasDebugger: () => undefined });
  wsxd.begin({ id: "m", ...match });
  let ticks = 0;
  return {
    wsxd,
    link,
    say: (message) => link.inbox.receive(JSON.stringify(message) + "\n"),
    /** Sends a tick, and returns its line, or undefined if it has none. */
    send(state) {
      wsxd.flush();
      lines.length = 0;
      wsxd.tick(++ticks, state);
      wsxd.flush();
      return lines[0]?.replace(/"tick":\d+,/, "");
    },
  };
}

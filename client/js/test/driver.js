// The driver of client/conformance/README.md.
import { Buffer } from "node:buffer";
import process from "node:process";
import { createInterface } from "node:readline";
import { open, RawJSON } from "wsxd";

const bytes = (word = "%") =>
  Buffer.from(word === "%" ? "" : word.replace(/%(..)/g, (_, hex) => String.fromCharCode(parseInt(hex, 16))), "latin1");
const text = (word) => bytes(word).toString();
const int = (word) => Number(text(word));
const big = (word) => BigInt(text(word));
const hex = (word) => BigInt("0x0" + text(word));
const list = (word) => text(word).split(",").filter(Boolean);
const json = (word) => (text(word) ? new RawJSON(text(word)) : undefined);
const bits = (word) => new DataView(BigUint64Array.of(hex(word)).buffer);
const escaped = (byte) => (byte <= 32 || byte > 126 || byte === 37 || byte === 59 ? "%" + byte.toString(16).padStart(2, "0") : String.fromCharCode(byte));
const toWord = (data = "") => Array.from(Buffer.from(data), escaped).join("") || "%";

let wsxd;
let state;
let saved = Buffer.alloc(0);

function save() {
  if (saved.length === 0) throw new Error("no state");
  return saved;
}

function load(tick, data) {
  if (data.length === 0) throw new Error("no state");
  saved = data;
  wsxd.trace(0, "load");
  wsxd.log(String(tick));
}

const fieldTypes = {
  "units[].x": "fixed16",
  "units[].mood": ["idle", '"angry"'],
  ram: [
    { offset: 0, size: 2, name: "pc" },
    { offset: 2, size: 14, name: "stack" },
  ],
};
const otherOptions = { tickMs: 16.667, hashVersion: 3, content: "c0ffee", modList: ["a"], spectator: true, resume: true, ownerId: 2n ** 64n - 1n, lobbyId: 7n };

function begin(id, flags, components, contributors, setup, keepTicks, keepBytes) {
  const has = (flag) => text(flags).includes(flag);
  const triples = list(contributors);
  wsxd.begin({
    id: text(id),
    components: list(components),
    contributors: triples.flatMap((name, i) => (i % 3 ? [] : { name, version: int(triples[i + 1]), every: int(triples[i + 2]) })),
    setup: json(setup),
    keepTicks: int(keepTicks),
    keepBytes: int(keepBytes),
    rollback: has("r"),
    authority: has("a"),
    compare: ["trace", "input"].filter((word) => has(word[0])),
    details: has("n") ? "none" : has("p") ? "pull" : "push",
    ...(has("f") && { fieldTypes }),
    ...(has("x") && otherOptions),
  });
}

/** The client gives values, and the suite wants them as the daemon spelled them. */
function spelled(event, name) {
  if (event[name] === undefined) return "%";
  const rest = event.line.slice(new RegExp(`"${name}":\\s*`).exec(event.line).index).replace(/^.*?:\s*/, "");
  for (const { index } of rest.matchAll(/,\s*"|}/g)) {
    try {
      if (JSON.stringify(JSON.parse(rest.slice(0, index))) === JSON.stringify(event[name])) return toWord(rest.slice(0, index));
    } catch {
      // The value goes on.
    }
  }
  throw new Error(`the event's ${name} is not that of ${event.line}`);
}

const summaries = {
  connected: (e) => Object.entries(e.keys).sort().flat(),
  error: (e) => [toWord(e.message)],
  desync: (e) => [e.tick, e.exact, ...[e.contributor, e.message, ...e.peers, "/", ...e.differing].map((name) => toWord(name))],
  bundle: (e) => [e.tick, toWord(e.path), toWord(e.suspect)],
  "want-detail": (e) => [e.tick],
  packet: (e) => [e.peer.toString(16), e.reliable, toWord(e.data)],
  replay: (e) => [e.firstTick, e.lastTick, Math.round(e.tickMs * 1000), toWord(e.match), spelled(e, "setup")],
  input: (e) => [e.tick, spelled(e, "input"), toWord(e.data)],
};

const commands = {
  async open(address, token, buffer, wait, snapshots) {
    const options = { game: "driver", build: "1.0", env: { flags: "-O2" }, address: text(address), token: text(token) };
    wsxd = await open({ ...options, bufferBytes: int(buffer), wait: !!int(wait), ...(int(snapshots) && { save, load }) });
  },
  async next(milliseconds) {
    const event = await wsxd.next(int(milliseconds) < 0 ? Infinity : int(milliseconds));
    console.log(event ? [event.type, ...(summaries[event.type]?.(event) ?? [])].join(" ") : "none");
  },
  stats() {
    const s = wsxd.stats;
    console.log([s.shedTicks, s.shedDetails, s.shedOther, s.lostBytes, s.connections, s.queuedBytes].join(" "));
  },
  close: async () => console.log(String(await wsxd.close())),
  due: (name) => console.log(String(state.due(text(name)))),
  saves: (data, count) => (saved = Buffer.concat([bytes(data), Buffer.alloc(int(count))])),
  begin,
  end: () => wsxd.end(),
  flush: () => wsxd.flush(),

  state: (tick) => (state = wsxd.state(int(tick))),
  object: (name) => state.object(text(name)),
  array: (name) => state.array(text(name)),
  watch: () => state.watch(),
  pop: () => state.end(),
  int: (name, value) => state.int(text(name), Number.isSafeInteger(int(value)) ? int(value) : big(value)),
  uint: (name, value) => state.uint(text(name), hex(value)),
  bool: (name, value) => state.bool(text(name), !!int(value)),
  f32: (name, value) => state.float(text(name), bits(value).getFloat32(0, true)),
  f64: (name, value) => state.double(text(name), bits(value).getFloat64(0, true)),
  string: (name, value) => state.string(text(name), text(value)),
  bytes: (name, value) => state.bytes(text(name), bytes(value)),
  zeros: (name, count) => state.bytes(text(name), new Uint8Array(int(count))),
  send: () => state.send(),

  tick(tick, engine, mods, components, contributors, detail) {
    wsxd.hashes(int(tick), { engine: hex(engine), mods: hex(mods), components: list(components).map(hex), contributors: list(contributors).map(hex), detail: json(detail) });
  },
  input: (value) => wsxd.input(json(value)),
  inputbytes: (data) => wsxd.input(bytes(data)),
  watchjson: (value) => wsxd.watch(json(value)),
  detail: (tick, value) => wsxd.detail(int(tick), json(value)),
  confirm: (tick) => wsxd.confirm(int(tick)),
  check: (tick, code, reason) => wsxd.check(int(tick), !code, code && [{ code: int(code), text: text(reason) }]),
  log: (line) => wsxd.log(text(line)),

  trace: (site, value, local) => wsxd.trace(big(value), text(site), !!int(local)),
  tracehere: (value) => wsxd.trace(big(value)),
  enter: (name) => wsxd.pushScope(text(name)),
  exitscope: () => wsxd.popScope(),
  entity: (id) => wsxd.entity(big(id)),
  entityname: (id) => wsxd.entity(text(id)),
  checkpoint: (system, hash) => wsxd.checkpoint(text(system), hex(hash)),
  checkpointstate(system, part, x) {
    wsxd.checkpoint(text(system), (probe) => {
      probe.object(text(part));
      probe.int("x", big(x));
      probe.send();
    });
  },

  join: (lobby, secret, server) => wsxd.join(text(lobby), text(secret), text(server)),
  leave: () => wsxd.leave(),
  members: (self, id, name) => wsxd.members(hex(self), [{ id: hex(id), name: text(name), keys: { "mlg.ws": "1", "wsxd.ext": "1" } }]),
  packet: (from, data) => wsxd.packet(hex(from), bytes(data)),
};

for await (const line of createInterface({ input: process.stdin.setEncoding("latin1") })) {
  const [name, ...words] = line.split(" ").filter(Boolean);
  if (name) await commands[name](...words);
}
await wsxd?.close();

import assert from "node:assert/strict";
import test from "node:test";
import { runInNewContext } from "node:vm";
import { parseMessage } from "../dist/events.js";
import { open as openInPage } from "../dist/index.js";
import { parseAddressFile } from "../dist/node/address.js";
import { open } from "../dist/node/index.js";
import { connect, seeded } from "./support.js";

test("no call throws, whatever it is given, and the client works afterwards", async () => {
  const { wsxd, send } = await connect();
  const cycle = {};
  cycle.self = cycle;
  const thrower = () => {
    throw Object.create(null);
  };
  const traps = new Proxy({}, { get: thrower, ownKeys: thrower, has: thrower });
  const junk = [undefined, null, 1, -1.5, NaN, 1n, "x", Symbol("s"), {}, [], [null], cycle, traps, thrower, new Array(2 ** 31), { id: "m" }, { id: "m", contributors: [null] }, { id: "m", components: 1, compare: 1 }];
  const random = seeded(2);
  const calls = (object) => Object.getOwnPropertyNames(Object.getPrototypeOf(object)).filter((name) => typeof object[name] === "function");
  const skipped = ["constructor", "close", "next", "drain", "scope"];
  for (let i = 0; i < 20000; i++) {
    if (i % 10 === 0) wsxd.begin({ id: "m" });
    const target = random(3) ? wsxd : wsxd.state(1);
    const names = calls(target).filter((name) => !skipped.includes(name));
    target[names[random(names.length)]](...Array.from({ length: 3 }, (_, at) => (at === 0 && random(3) === 0 ? 1 : junk[random(junk.length)])));
  }
  wsxd.begin({ id: "fine" });
  assert.match(send({ a: 1 }), /"engine":"685254e368974f44"/);
});

test("mistakes are named", async () => {
  class Secretive {
    #hp = 1;
    get hp() {
      return this.#hp;
    }
  }
  for (const [mistake, message] of [
    [(wsxd) => wsxd.begin("m"), /begin: it takes an object with an id/],
    [(wsxd) => wsxd.begin({ id: "n", fields: { x: "f32" } }), /x is marked "f32", and not one of int, float/],
    [(wsxd) => wsxd.begin({ id: "n", fields: { "units[0].x": "int" } }), /"units\[0\].x" is not a path/],
    [(wsxd) => wsxd.tick(1.5, {}), /number must be whole/],
    [(wsxd) => wsxd.tick(1, [1]), /an object with named members/],
    [(wsxd) => wsxd.tick(1, (s) => s.int("hp", 0.5)), /"hp" is not of the type/],
    [(wsxd) => wsxd.tick(1, () => ({ x: 1 })), /returned a state and wrote none/],
    [(wsxd) => wsxd.tick(1, async (s) => s.int("x", 1)), /must not be async/],
    [(wsxd) => wsxd.tick(1, new Secretive()), /shows no members/],
    [(wsxd) => wsxd.tick(1, runInNewContext("({ get x() { throw new Error('gone') } })")), /tick: gone/],
    [(wsxd) => wsxd.tick(1, () => assert.fail(Object.assign(new Error(), { message: Symbol() }))), /something threw/],
    [(wsxd) => wsxd.trace({}), /trace: it takes a number/],
  ]) {
    const { wsxd } = await connect();
    mistake(wsxd);
    assert.match(wsxd.poll().message, message);
  }
});

test("only loopback is dialled", async (t) => {
  const dialled = [];
  globalThis.WebSocket = class {
    constructor(url) {
      dialled.push(url);
      queueMicrotask(() => this.onerror());
    }
  };
  t.after(() => delete globalThis.WebSocket);
  for (const address of ["ws://game.invalid:1/?token=SECRET", "ws://127.0.0.1:1@game.invalid/", "ws://127.0.0.1.invalid:1/", "ws://127.0.0.1:94060/?token=SECRET", "ws://127.0.0.1:1/?token=SECRET#a", "unix:/x"]) {
    const { message } = (await openInPage({ game: "g", address })).poll();
    assert.match(message, /is not ws:/);
    assert.doesNotMatch(message, /SECRET/);
  }
  assert.equal((await open({ game: "g", address: "ws://localhost:1/" })).poll(), undefined);
  assert.deepEqual(dialled, ["ws://localhost:1/"]);
});

test("a frozen daemon gets a bounded queue from a game that never yields", async () => {
  const { wsxd, link } = await connect({}, { bufferBytes: 1 << 16 });
  link.frozen = true;
  for (let tick = 1; tick <= 5000; tick++) wsxd.tick(tick, { tick, text: "x".repeat(100) });
  const { queuedBytes, shedDetails, shedTicks } = wsxd.stats;
  assert.ok(queuedBytes <= 1 << 16 && shedDetails > 0 && shedTicks > 0, JSON.stringify(wsxd.stats));
});

test("a game that never polls loses its connection, not its memory", async () => {
  const { say } = await connect();
  const message = { type: "error", message: "x".repeat(1 << 20) };
  assert.ok(Array.from({ length: 65 }, () => say(message)).includes(false));
});

test("the parsers take damaged text", () => {
  const random = seeded(3);
  const values = ["null", "1", "-1", "1e99", '"x"', '"0a"', "[]", "[1]", "{}", '{"toString":1}', "true"];
  const members = ["tick", "keys", "features", "peers", "peer", "data", "input", "setup", "entry", "message"];
  const types = ["welcome", "desync", "packet", "replay", "input", "load", "break", "other"];
  let parsed = 0;
  for (let i = 0; i < 20000; i++) {
    const pick = (list) => list[random(list.length)];
    const line = `{"type":"${pick(types)}","${pick(members)}":${pick(values)},"${pick(members)}":${pick(values)}}`;
    const message = parseMessage(random(4) ? line : line.slice(random(2) * random(40), random(80)));
    if (message?.tick !== undefined) assert.equal(message.tick >>> 0, message.tick);
    if (message) parsed++;
    assert.equal(parseAddressFile(`\ufeffsocket=a=b\r\n${line}\r\n\r\n`).address, "a=b");
  }
  assert.ok(parsed > 5000);
});

import assert from "node:assert/strict";
import test from "node:test";
import { runInNewContext } from "node:vm";
import { connect, seeded } from "./support.js";

const detailOf = (line) => /"detail":(.*)}$/.exec(line)[1];
const hashOf = (line) => JSON.parse(line).engine;

test("each kind of value has its form", async () => {
  const { send } = await connect();
  class Ship {
    #secret = 7;
    hp = 3;
    fire() {
      return this.#secret;
    }
  }
  class Rng {
    #seed = 9;
    toWsxd() {
      return this.#seed;
    }
  }
  const shared = { a: 1 };
  for (const [value, want] of [
    [[1, -1, 2 ** 40, -(2 ** 53) + 1, 2 ** 53], "[1,-1,1099511627776,-9007199254740991,9.007199254740992e+15]"],
    [[0.1, -0, NaN, Infinity, -Infinity, 5e-324], '[0.1,-0.0,"NaN","Infinity","-Infinity",5e-324]'],
    [[-(2n ** 63n), 2n ** 64n - 1n, 2n ** 64n], '[-9223372036854775808,18446744073709551615,"18446744073709551616"]'],
    [{ a: null, b: undefined, c() {}, d: [undefined, true] }, '{"a":"<null>","d":["<null>",true]}'],
    [[Float32Array.of(0.1, 1), Float64Array.of(1), Int16Array.of(-2), BigUint64Array.of(5n)], "[[0.1,1.0],[1.0],[-2],[5]]"],
    [[Uint8Array.of(1, 2, 255).subarray(1), new ArrayBuffer(1), new DataView(new ArrayBuffer(4), 2)], '["02ff","00","0000"]'],
    [[new Map([[2, "b"]]), new Set([3, 1]), new Date(5)], '[{"2":"b"},[1,3],5]'],
    [[new Map([[10, 1], [-1, undefined], [9, 2]]), new Map()], '[{"-1":"<null>","9":2,"10":1},{}]'],
    [new Map(["😀", "\uffe0", "ab", "a", "__proto__", "B"].map((key) => [key, 0])), '{"B":0,"__proto__":0,"a":0,"ab":0,"\uffe0":0,"😀":0}'],
    [[new Map([["1", 0], [1, 0]]), new Map([[0.5, 0]])], '[[{"key":1,"value":0},{"key":"1","value":0}],[{"key":0.5,"value":0}]]'],
    [new Set([{ a: 2 }, { a: 1 }]), '[{"a":2},{"a":1}]'],
    [runInNewContext("[new Map([[1, 2]]), Float32Array.of(1), { a: 1 }]"), '[{"1":2},[1.0],{"a":1}]'],
    [[new Ship(), new Rng(), Object.create(shared), Object.create(null), shared, shared], '[{"hp":3},9,{},{},{"a":1},{"a":1}]'],
  ]) {
    assert.equal(detailOf(send({ value })), `{"value":${want}}`);
  }
  assert.notEqual(hashOf(send({ s: "\ud800" })), hashOf(send({ s: "\ud801" })));
});

test("a plain state sends what its fields, written one by one, do", async () => {
  const { send } = await connect({ components: ["a"] });
  const random = seeded(1);
  const names = ["a", "x", "six666", "seven77", "größe", "local", "n".repeat(300)];
  const scalars = [0, -0, 1, -1, 63, 64, 2 ** 31 - 1, -(2 ** 31), 2 ** 31, -(2 ** 45), 0.5, -1e-300, 1e300, NaN, Infinity, true, false, "", "text"];
  const object = (depth) => Object.fromEntries(Array.from({ length: 1 + random(6) }, () => [names[random(names.length)], value(depth + 1)]));
  const value = (depth) =>
    depth > 4 || random(2) ? scalars[random(scalars.length)] : random(2) ? object(depth) : Array.from({ length: random(20) }, () => value(depth + 1));
  const write = (s, name, v) => {
    if (typeof v !== "object") return s[{ boolean: "bool", string: "string" }[typeof v] ?? (Number.isSafeInteger(v) && !Object.is(v, -0) ? "int" : "double")](name, v);
    s[Array.isArray(v) ? "array" : "object"](name);
    for (const [key, inner] of Object.entries(v)) write(s, Array.isArray(v) ? "" : key, inner);
    s.end();
  };
  for (let i = 0; i < 150; i++) {
    const state = object(0);
    const line = send(state);
    assert.match(line, /"detail":{/);
    assert.equal(line, send((s) => Object.entries(state).forEach(([key, v]) => write(s, key, v))));
  }
});

test("the order in which a Map or a Set was filled does not count", async () => {
  const { send } = await connect();
  const random = seeded(4);
  const kinds = [[0, -1, 9, 10, 2 ** 40], [1n, -2n, 10n], ["", "a", "ab", "10", "9", "😀", "\ud83d", "\uffe0"], [0.5, NaN, -Infinity, true, false, null, undefined]];
  for (let i = 0; i < 200; i++) {
    const keys = (kinds[random(6)] ?? kinds.flat()).filter(() => random(4));
    const hash = () => {
      const shuffled = keys.map((key) => [random(1000), key]).sort(([a], [b]) => a - b).map(([, key]) => key);
      return hashOf(send({ set: new Set(shuffled), map: new Map(shuffled.map((key) => [key, { key }])) }));
    };
    assert.equal(hash(), hash());
  }
});

test("marks reach into a Map", async () => {
  const { send } = await connect({ fields: { "units.*.x": "double", "units.*.sprite": "local" } });
  const line = send({ units: new Map([[7, { x: 1, sprite: 2 }]]) });
  assert.equal(detailOf(line), '{"units":{"7":{"x":1.0}},"local":{"units":{"7":{"sprite":2}}}}');
});

test("marks force types", async () => {
  const fields = { units: "float", "units[].hp": "int", "byId.*.x": "double", "**.n": "int", ram: "int" };
  const { send } = await connect({ fields });
  const state = { units: [{ x: 0.1, hp: -0, at: [1] }], byId: { 7: { x: 1, y: 1, n: 1.5 } }, ram: Uint8Array.of(1) };
  assert.equal(detailOf(send(state)), '{"units":[{"x":0.1,"hp":0,"at":[1.0]}],"byId":{"7":{"x":1.0,"y":1,"n":1.5}},"ram":[1]}');
  assert.equal(hashOf(send({ units: 0.1 })), hashOf(send((s) => s.float("units", 0.1))));
});

test("local, watched and skipped fields are not hashed", async () => {
  const { send } = await connect({ fields: { "**.sprite": "local", "units[].plan": "watch", "units[].owner": "skip" } });
  const units = [{ x: 1 }, { x: 2, sprite: { frame: 3 }, plan: [4] }];
  Object.defineProperty(units[0], "owner", { enumerable: true, get: () => assert.fail("it was read") });
  const { engine, detail, watch } = JSON.parse(send({ units, map: { size: 1 }, local: 5 }));
  assert.equal(engine, hashOf(send({ units: [{ x: 1 }, { x: 2 }], map: { size: 1 } })));
  assert.deepEqual(detail.local, { units: [{}, { sprite: { frame: 3 } }], local: 5 });
  assert.deepEqual(watch, { units: [{}, { plan: [4] }] });
});

test("a cycle is named once, its ticks count as shed, and the advice helps", async () => {
  const { wsxd, send } = await connect();
  const state = { units: [{}, { gun: {} }] };
  state.units[1].gun.owner = state.units[1];
  assert.equal(send(state), undefined);
  assert.match(wsxd.poll().message, /cycle: units\[1\].gun.owner leads back to units\[1\]. Add fields: { "units\[\].gun.owner": "skip" }/);
  assert.equal(send(state), undefined);
  assert.equal(wsxd.poll(), undefined);
  assert.equal(JSON.parse(send({})).shed, 2);
  wsxd.begin({ id: "n", fields: { "units[].gun.owner": "skip" } });
  assert.equal(detailOf(send(state)), '{"units":[{},{"gun":{}}]}');
});

test("the advice on a cycle helps for all keys, and behind a stand-in", async () => {
  class World {
    toWsxd() {
      return { world: this };
    }
  }
  const unit = () => {
    const made = {};
    return (made.self = made);
  };
  for (const state of [{ units: new Map([["a.b", unit()], ["c", unit()]]) }, { units: { 1: unit(), 2: unit() } }, { game: new World() }]) {
    const { wsxd, send } = await connect();
    assert.equal(send(state), undefined);
    wsxd.begin({ id: "n", fields: JSON.parse(/{.*}/.exec(wsxd.poll().message)[0]) });
    assert.match(send(state), /"detail"/);
  }
});

test("a rolled-back tick that cannot be described does not leave its old version to be confirmed", async () => {
  const { wsxd, link } = await connect({ rollback: true });
  wsxd.tick(1, { x: 1 });
  wsxd.tick(1, () => assert.fail());
  assert.ok(link.inbox.ended);
});

test("a contributor is not read when it is not due", async () => {
  const { send } = await connect({ contributors: [{ name: "mod", every: 2 }] });
  assert.equal(detailOf(send({ x: 1, mod: 2 })), '{"x":1}');
  assert.equal(detailOf(send({ x: 1, mod: 2 })), '{"x":1,"mod":2}');
});

test("an input keeps its bytes, whatever holds them", async () => {
  const { wsxd, send } = await connect();
  const { buffer } = Uint8Array.of(1, 255);
  for (const input of [buffer, new DataView(buffer), new Uint8ClampedArray(buffer), runInNewContext("Uint8Array.of(1, 255)")]) {
    wsxd.input(input);
    assert.equal(JSON.parse(send({})).input, "01ff");
  }
  wsxd.input([runInNewContext("new Set([1])"), "😀\ud83d"]);
  assert.match(send({}), /"input":\[\[1\],"😀\\ud83d"\]/);
});

test("an input keeps its numbers", async () => {
  const { wsxd, send } = await connect();
  const input = { axis: -0, far: [Infinity, -Infinity, 0.1] };
  wsxd.input(input);
  assert.deepEqual(JSON.parse(send({})).input, input);
});

import assert from "node:assert/strict";
import { Session } from "node:inspector";
import test from "node:test";
import { siteIn } from "../dist/site.js";
import { connect } from "./support.js";

test("a site is the caller's file and line, and the limit of stacks is put back", async () => {
  const { wsxd, send } = await connect();
  const draw = () => wsxd.traceCaller(0.25);
  const { stackTraceLimit } = Error;
  const line = Number(/test\.js:(\d+)/.exec(new Error().stack)[1]);
  wsxd.trace(1);
  wsxd.scope("wind", () => (wsxd.entity(7), draw()));
  assert.deepEqual(JSON.parse(send({})).trace, [
    { site: `trace.test.js:${line + 1}`, value: 1 },
    { site: `trace.test.js:${line + 2}`, value: 0.25, scope: ["wind"], entity: 7 },
  ]);
  assert.equal(Error.stackTraceLimit, stackTraceLimit);
});

test("the engines' stacks give the same site", () => {
  for (const stack of [
    "Error\n    at a (x.js:1:1)\n    at Game.step (http://localhost:5173/src/game.js?t=1/2:12:3)",
    "Error\n    at a (x.js:1:1)\n    at C:\\Users\\Ann (work)\\game.js:12:3",
    "Error\n    at a (x.js:1:1)\n    at async step (game.js:12:3)",
    "a@x.js:1:1\nstep/<@http://localhost/@fs/game.js:12:9\n",
  ]) {
    assert.equal(siteIn(stack, 1), "game.js:12");
  }
  assert.equal(siteIn("a@x.js:1:1\nforEach@[native code]", 1), "?");
});

test("a scope ends when its function throws", async () => {
  const { wsxd, send } = await connect();
  assert.throws(() => wsxd.scope("combat", () => assert.fail()));
  wsxd.trace(1, "after");
  assert.deepEqual(JSON.parse(send({})).trace, [{ site: "after", value: 1 }]);
});

test("a break stops a debugger once, at the entry", async (t) => {
  const { wsxd, say } = await connect();
  t.mock.method(console, "error", () => undefined);
  const debuggerSession = new Session();
  const stops = [];
  let entry;
  debuggerSession.connect();
  t.after(() => debuggerSession.disconnect());
  debuggerSession.on("Debugger.paused", () => stops.push(entry)).post("Debugger.enable");
  [{ type: "replay", firstTick: 1 }, { type: "break", tick: 1, entry: 2 }, { type: "input", tick: 1 }].forEach(say);
  while (wsxd.poll());
  for (entry = 0; entry < 5; entry++) wsxd.trace(entry, "draw");
  wsxd.tick(1, {});
  assert.deepEqual(stops, [2]);
});

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { readFileSync } from "node:fs";
import process from "node:process";
import test from "node:test";
import { Bytes } from "../dist/bytes.js";
import { Describer } from "../dist/describer.js";
import { Differ } from "../dist/stream/differ.js";
import { reapply } from "../dist/stream/patch.js";
import { seeded } from "./support.js";

test("the differ makes the patches of the vectors", () => {
  const text = readFileSync(process.env.PATCH_VECTORS ?? new URL("../../../internal/patch/testdata/patches.txt", import.meta.url), "utf8");
  const vectors = [...text.matchAll(/^base: ?(.*)\r?\ntarget: ?(.*)\r?\npatch: (.*)/gm)];
  assert.equal(vectors.length, text.match(/^patch:/gm).length);
  for (const [, base, target, patch] of vectors) {
    assert.equal(Buffer.from(new Differ().make(Buffer.from(base), Buffer.from(target))).toString("hex"), patch);
  }
});

test("patches of a large state give it back, and stay small as entities come, go and change their length", () => {
  const random = seeded(4);
  const entity = (id) => ({ id, x: random(1e6) / 7, y: random(1e6) / 7, vx: random(1e6) / 7, hp: random(200), name: "unit" });
  const units = Array.from({ length: 1000 }, (_, id) => entity(id));
  const [describer, differ, rebuilt] = [new Describer({ id: "m" }), new Differ(), new Bytes()];
  let base = new Uint8Array(0);
  for (let tick = 0; tick < 200; tick++) {
    for (let n = random(100); n > 0; n--) Object.assign(units[random(1000)], { x: random(1e6) / 7, hp: random(2 ** random(30)) });
    if (random(4) === 0) units.splice(random(999), 0, units.splice(random(1000), 1) && entity(1000 + tick));
    describer.describe(tick, { units });
    describer.writer.finish();
    const target = describer.writer.record.content.slice();
    const patch = differ.make(base, target);
    reapply(rebuilt, base, patch);
    assert.equal(Buffer.compare(rebuilt.content, target), 0);
    assert.ok(tick === 0 || patch.length < target.length / 10, `tick ${tick}: ${patch.length} of ${target.length} bytes`);
    base = target;
  }
});

test("base64 is right in a page that has no encoder", async () => {
  delete globalThis.Buffer;
  const { toBase64 } = await import("../dist/encoding.js?page").finally(() => (globalThis.Buffer = Buffer));
  for (let size = 0; size < 70; size++) {
    const data = Object.assign(Uint8Array.from({ length: size }, (_, i) => 255 - 37 * i), { toBase64: undefined });
    assert.equal(toBase64(data), Buffer.from(data).toString("base64"));
  }
});

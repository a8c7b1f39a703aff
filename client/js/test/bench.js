// What a tick of 1,000 entities of 8 fields costs the game, beside JSON.stringify of the same state.
// Run it under a daemon: wsxd run -- node test/bench.js
import { open } from "wsxd";

const ticks = 1500;

function newState() {
  const entity = (_, id) => ({ id, x: Math.sqrt(id + 2) * 31, y: Math.cbrt(id + 2) * 17, vx: Math.sin(id + 1), vy: Math.cos(id + 1), hp: 100, team: id % 4, alive: true });
  return { entities: Array.from({ length: 1000 }, entity) };
}

function move(entities, every) {
  for (let i = 0; i < entities.length; i += every) {
    entities[i].x += entities[i].vx;
    entities[i].y += entities[i].vy;
  }
}

const cases = {
  "x and y of a tenth change (200 fields)": { step: (all) => move(all, 10) },
  "x and y of all change (2,000 fields)": { step: (all) => move(all, 1) },
  "2,000 fields change, and an entity goes and comes": {
    step(all, tick) {
      move(all, 1);
      all.push(...all.splice((tick * 37) % all.length, 1));
    },
  },
  "2,000 fields change, pulled": { step: (all) => move(all, 1), details: "pull" },
  "hashes only": { step: (all) => move(all, 1), details: "none" },
};

/** Processor time, since a write wakes the daemon, which may take the game's core. */
function microseconds(action) {
  const start = process.cpuUsage();
  action();
  const { user, system } = process.cpuUsage(start);
  return user + system;
}

const median = (times) => times.sort((a, b) => a - b)[times.length >> 1];

const wsxd = await open({ game: "bench" });
if (!wsxd.connected) throw new Error("there is no daemon: run this under wsxd run --");
for (const [name, { step, details }] of Object.entries(cases)) {
  const state = newState();
  const ours = [];
  const json = [];
  wsxd.begin({ id: name, details });
  for (let tick = 1; tick <= ticks; tick++) {
    step(state.entities, tick);
    json.push(microseconds(() => JSON.stringify(state)));
    ours.push(microseconds(() => (wsxd.tick(tick, state), wsxd.poll())));
    while (wsxd.stats.queuedBytes > 0) await wsxd.next(1); // so that nothing is shed, and the daemon's time does not count
  }
  const [a, b] = [median(ours), median(json)];
  console.log(`${name}: ${a.toFixed(0)} µs, JSON.stringify ${b.toFixed(0)} µs, ratio ${(a / b).toFixed(2)}`);
}

wsxd.begin({ id: "traces" });
for (const site of ["a site", undefined]) {
  const times = Array.from({ length: 200 }, (_, round) =>
    microseconds(() => {
      for (let i = 0; i < 100; i++) wsxd.trace(i, site);
      wsxd.tick(round + (site ? 0 : 200), {});
    }),
  );
  console.log(`a trace entry with ${site ?? "the stack's site"}: ${(median(times) / 100).toFixed(2)} µs`);
}
wsxd.end();
if (!(await wsxd.close())) throw new Error("ticks were lost");

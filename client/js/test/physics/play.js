// The same file plays in a page, in a worker and in Node.
import { open } from "wsxd";
import { Game } from "./world.js";

export async function play({ address, ticks, nudgeAt }) {
  const game = new Game();
  const events = [];
  const wsxd = await open({ game: "boxes", address, wait: true, onEvent: (event) => events.push(event) });
  wsxd.begin({ id: "match-1", fields: { bodies: "float" } });
  for (let tick = 1; tick <= ticks; tick++) {
    game.step(tick);
    if (tick === nudgeAt) game.nudge();
    wsxd.tick(tick, { bodies: game.bodies.map((b) => ({ at: b.translation(), speed: b.linvel(), spin: b.angvel() })) });
    await wsxd.drain();
  }
  wsxd.end();
  return { whole: await wsxd.close(), events };
}

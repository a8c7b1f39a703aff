// Boxes and balls that are kicked about in a closed room. It knows nothing of wsxd.
import RAPIER from "@dimforge/rapier2d-compat";

await RAPIER.init();

export class Game {
  #world = new RAPIER.World({ x: 0, y: -9.81 });
  bodies = [];

  constructor() {
    for (const [x, y, width, height] of [[0, -9, 12, 4], [0, 9, 12, 4], [-9, 0, 4, 12], [9, 0, 4, 12]]) {
      this.#world.createCollider(RAPIER.ColliderDesc.cuboid(width, height).setTranslation(x, y));
    }
    for (let i = 0; i < 12; i++) {
      const body = this.#world.createRigidBody(RAPIER.RigidBodyDesc.dynamic().setTranslation((i % 4) * 2 - 3.1, (i >> 2) * 2 - 2).setCanSleep(false));
      this.#world.createCollider((i % 2 ? RAPIER.ColliderDesc.ball(0.5) : RAPIER.ColliderDesc.cuboid(0.5, 0.4)).setRestitution(0.6), body);
      this.bodies.push(body);
    }
  }

  step(tick) {
    if (tick % 10 === 0) this.bodies[(tick / 10) % 12].applyImpulse({ x: (tick % 7) - 3, y: 6 }, true);
    this.#world.step();
  }

  /** Flips the lowest bit of one body's spin. */
  nudge() {
    const spin = Float32Array.of(this.bodies[5].angvel());
    new Int32Array(spin.buffer)[0] ^= 1;
    this.bodies[5].setAngvel(spin[0], true);
  }
}

import type { MatchOptions } from "../types.js";
import { finish, mixWhole, newHash, seed, type Hash } from "./hash.js";

export interface TickHashes {
  /** 0 if the daemon is to fold it from the components. */
  engine: bigint;
  components: bigint[];
  contributors: bigint[];
}

class Part {
  readonly hash = newHash();
  written = false;

  constructor(readonly every = 1) {}
}

/** Decides to which hash a top-level name counts. */
export class Parts {
  readonly unhashed = newHash();
  private readonly components: Part[];
  private readonly contributors: Part[];
  private readonly undeclared = new Part();
  private readonly byName = new Map([["local", new Part()]]);
  private readonly all: Part[];
  private tick = 0;

  constructor(private readonly match: MatchOptions) {
    const { components = [], contributors = [] } = match;
    this.components = components.map(() => new Part());
    this.contributors = contributors.map(({ every = 1 }) => new Part(Math.max(every, 1)));
    // Of equal names the first counts, and a component before a contributor.
    for (let i = contributors.length; i-- > 0; ) this.byName.set(contributors[i].name, this.contributors[i]);
    for (let i = components.length; i-- > 0; ) this.byName.set(components[i], this.components[i]);
    this.all = [this.undeclared, ...this.components, ...this.contributors];
  }

  start(tick: number): void {
    this.tick = tick;
    for (const part of this.all) {
      seed(part.hash);
      part.written = false;
    }
  }

  enter(name: string): Hash {
    const part = this.byName.get(name) ?? this.undeclared;
    part.written = true;
    return part.hash;
  }

  /** Whether the name is that of a contributor which this tick leaves out. */
  resting(name: string): boolean {
    return this.tick % (this.byName.get(name)?.every ?? 1) !== 0;
  }

  due(contributor: string): boolean {
    return !!this.match.contributors?.some(({ name }) => name === contributor) && !this.resting(contributor);
  }

  finish(): TickHashes {
    const components = this.components.map((part) => finish(part.hash));
    const contributors = this.contributors.map((part) => (part.written && this.tick % part.every === 0 ? finish(part.hash) : 0n));
    const folded = !this.undeclared.written && components.length > 0;
    return { engine: folded ? 0n : fold(this.undeclared.hash, components), components, contributors };
  }
}

export function fold(start: Hash, hashes: bigint[]): bigint {
  for (const hash of hashes) mixWhole(start, hash);
  return finish(start);
}

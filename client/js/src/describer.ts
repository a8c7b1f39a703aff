import { isPromise } from "./kinds.js";
import { fromWhole } from "./state/hash.js";
import { Fields } from "./state/fields.js";
import { fold } from "./state/parts.js";
import { State, type Draft } from "./state/state.js";
import { Walker } from "./state/walker.js";
import { Writer } from "./state/writer.js";
import type { MatchOptions } from "./types.js";

/** A plain state, or a function that writes one field by field. */
export type Description = ((state: State) => void) | object;

/** Turns the descriptions of one match into hashes and records. */
export class Describer {
  readonly writer: Writer;
  private readonly walker: Walker;
  /** For checkpoints, since the tick's own description may be under way. */
  private readonly probe: Writer;
  private readonly probeWalker: Walker;
  private readonly recording: boolean;
  private draft: Draft | undefined;
  private probing = false;

  constructor(match: MatchOptions) {
    const fields = new Fields(match.fields);
    this.recording = match.details !== "none";
    this.walker = new Walker((this.writer = new Writer(match)), fields);
    this.probeWalker = new Walker((this.probe = new Writer(match)), fields);
  }

  /** The description was too large or too deep for a detail. */
  get oversize(): boolean {
    return this.recording && !this.writer.recording;
  }

  /** Starts a tick, and drops a description that is under way. */
  start(tick: number, draft?: Draft): void {
    this.cancel();
    this.draft = draft;
    this.writer.start(tick, this.recording);
  }

  cancel(): void {
    if (this.draft) this.draft.writer = undefined;
  }

  /** It throws what the description does. */
  describe(tick: number, description: Description): void {
    this.start(tick);
    write(description, this.writer, this.walker);
  }

  /** The hash of a checkpoint, or undefined within another. */
  hash(description: Description): bigint | undefined {
    if (this.probing) return undefined;
    this.probing = true;
    try {
      this.probe.start(1, false); // at tick 1, only those contributors are due that always are
      write(description, this.probe, this.probeWalker);
    } finally {
      this.probing = false;
    }
    const { engine, components, contributors } = this.probe.finish();
    return fold(fromWhole(engine), [...components, ...contributors]);
  }
}

function write(description: Description, writer: Writer, walker: Walker): void {
  if (typeof description !== "function") return walker.state(description);
  const draft: Draft = { writer, send: () => undefined };
  let result;
  try {
    result = (description as (state: State) => unknown)(new State(draft));
  } finally {
    draft.writer = undefined;
  }
  if (draft.fault) throw new Error(draft.fault);
  // Either would send a part of the state, or none, as if it were all.
  if (isPromise(result)) throw new Error("the function that writes the state must not be async");
  if (typeof result === "object" && result !== null && writer.filled === 0) throw new Error("the function returned a state and wrote none: pass the state itself");
}

import { Bytes } from "./bytes.js";
import { Describer, type Description } from "./describer.js";
import { isTick } from "./events.js";
import { optionalJSON } from "./json.js";
import { Match } from "./match.js";
import { reasonOf } from "./replay.js";
import type { Session } from "./session.js";
import { appendOwn, Kind } from "./state/record.js";
import { State, type Draft } from "./state/state.js";
import type { MatchOptions, OwnTick } from "./types.js";

const maxReported = 16;

/** Takes the game's ticks, in their three forms, to the open match. What goes wrong becomes an error event. */
export class Ticks {
  describer: Describer | undefined;
  private readonly own = new Bytes();
  /** The same mistake tends to come at every tick. */
  private readonly reported = new Set<string>();

  constructor(private readonly session: Session) {}

  /** The open match. */
  get match(): Match | undefined {
    const { match } = this.session;
    return match?.open ? match : undefined;
  }

  /** The open match, if there is a daemon to tell of it. */
  get recorded(): Match | undefined {
    return this.session.out.writable ? this.match : undefined;
  }

  /** Reports whether the action went through. */
  attempt(call: string, action: () => void): boolean {
    try {
      action();
      return true;
    } catch (error) {
      const message = `${call}: ${reasonOf(error)}`;
      if (this.reported.size < maxReported && !this.reported.has(message) && !this.session.out.complaint) {
        this.reported.add((this.session.out.complaint = message));
      }
      return false;
    }
  }

  begin(given: MatchOptions): void {
    const { session } = this;
    this.describer?.cancel();
    this.reported.clear();
    this.attempt("begin", () => {
      const options = { ...given };
      if (typeof options.id !== "string" && typeof options.id !== "number") throw new Error('it takes an object with an id, such as { id: "match-1" }');
      const match = new Match(options, session.out, session.stream);
      this.describer = new Describer(options);
      session.match = match;
      match.announce();
    });
  }

  described(tick: number, description: Description): void {
    this.send(tick, (match, describer) => {
      describer.describe(tick, description);
      this.sendWritten(tick, match, describer);
    });
  }

  draft(tick: number): State {
    const describer = this.recorded && this.describer;
    let sent = false;
    const send = () => {
      if (sent) return;
      sent = true;
      const { writer, fault } = draft;
      draft.writer = undefined;
      const finish = (match: Match, current: Describer) => {
        if (fault) throw new Error(fault);
        this.sendWritten(tick, match, current);
      };
      this.send(tick, writer && finish);
    };
    const draft: Draft = { writer: isTick(tick) ? describer?.writer : undefined, send };
    if (draft.writer) describer?.start(tick, draft);
    return new State(draft);
  }

  hashed(tick: number, hashes: OwnTick): void {
    this.send(tick, (match) => {
      const detail = optionalJSON(hashes.detail);
      match.send(tick, hashes, this.ownRecord(detail), hashes.engine || hashes.components?.length ? "" : detail);
    });
  }

  ownRecord(json: string): Bytes {
    this.own.size = 0;
    appendOwn(this.own, Kind.DetailJSON, json);
    return this.own;
  }

  private sendWritten(tick: number, match: Match, describer: Describer): void {
    const { writer } = describer;
    const hashes = writer.finish();
    if (describer.oversize) this.session.out.stats.shedDetails++;
    if (!writer.recording) writer.record.size = 0;
    if (writer.watched) match.watch = "";
    match.send(tick, hashes, writer.record);
  }

  /** A tick that cannot be sent counts as shed, so that nobody takes it for compared. */
  private send(tick: number, action?: (match: Match, describer: Describer) => void): void {
    const { match, describer } = this;
    const { replay, out } = this.session;
    if (!match || !describer) return;
    const valid = this.attempt("tick", () => {
      if (!isTick(tick)) throw new Error("its number must be whole, from 0 to 4294967295");
    });
    if (!valid || !action || !out.writable) return match.skip(valid ? tick : Infinity);
    replay.beforeSending(tick);
    if (match.inputLost || !this.attempt("tick", () => action(match, describer))) match.skip(tick);
    replay.afterSending(tick);
  }
}

import type { Description } from "./describer.js";
import { isTick, type WsxdEvent } from "./events.js";
import { optionalJSON } from "./json.js";
import { line } from "./lines.js";
import type { Platform } from "./link/link.js";
import { Priority } from "./link/outbox.js";
import { Pump } from "./pump.js";
import { Session } from "./session.js";
import { callSite } from "./site.js";
import type { State } from "./state/state.js";
import { Ticks } from "./ticks.js";
import { Entry, type Entity, type TraceValue } from "./trace.js";
import type { MatchOptions, Member, Options, OwnTick, Reason, Stats } from "./types.js";

/**
 * A game's connection to its daemon. No call throws: a misuse becomes an error event. Without a daemon
 * every call does nothing. The client reconnects by itself, once a second, and resumes the match.
 */
export class Client {
  // Truly private, so that a state which holds its client shows nothing of it.
  readonly #session: Session;
  readonly #pump: Pump;
  readonly #ticks: Ticks;

  private constructor(options: Options, platform: Platform) {
    this.#session = new Session(options, platform);
    this.#pump = new Pump(this.#session, options.onEvent);
    this.#ticks = new Ticks(this.#session);
  }

  /** @internal */
  static async open(options: Options, platform: Platform): Promise<Client> {
    const client = new Client({ ...options }, platform);
    await client.#pump.open();
    return client;
  }

  /** Whether there is a daemon, as of the last poll. */
  get connected(): boolean {
    return this.#session.link !== undefined;
  }

  /** Whether "wsxd replay" drives the game. A page knows once it has had the `replay` event. */
  get replaying(): boolean {
    return this.#session.replay.begun;
  }

  get stats(): Stats {
    const { out } = this.#session;
    return { ...out.stats, queuedBytes: out.size };
  }

  /** Starts a match, and ends the last one if that is still open. */
  begin(match: MatchOptions): void {
    this.end();
    this.#ticks.begin(match);
  }

  /** Says that the match is over. Without it, the recording notes a crash. */
  end(): void {
    this.#ticks.match?.end();
  }

  /** Sends the state at the end of a tick, with the input, watch and trace given since the last one. */
  tick(tick: number, state: Description, input?: unknown): void {
    if (input !== undefined) this.input(input);
    this.#ticks.described(tick, state);
  }

  /** Starts a tick that the game writes field by field, and completes with the State's `send`. */
  state(tick: number): State {
    return this.#ticks.draft(tick);
  }

  /** Sends a tick whose hashes, or whose JSON, the game made itself. */
  hashes(tick: number, hashes: OwnTick): void {
    this.#ticks.hashed(tick, hashes);
  }

  /** Sets all players' input of the next tick: bytes, or any value as JSON. A replay hands it back. */
  input(input: unknown): void {
    const { match } = this.#ticks;
    if (match) match.inputLost = !this.#ticks.attempt("input", () => (match.input = optionalJSON(input)));
  }

  /** Sets the next tick's watch, as JSON. Fields that are marked "watch" take its place. */
  watch(watch: unknown): void {
    const { match } = this.#ticks;
    if (match) this.#ticks.attempt("watch", () => (match.watch = optionalJSON(watch)));
  }

  /** With rollback, says that all ticks up to this one are final. It covers only ticks that were sent. */
  confirm(tick: number): void {
    if (isTick(tick)) this.#ticks.recorded?.ledger.confirm(tick);
  }

  /** Answers `want-detail` with the state at that tick, as JSON, or with nothing if it is gone. */
  detail(tick: number, detail?: unknown): void {
    const ticks = this.#ticks;
    ticks.attempt("detail", () => this.#session.stream.answer(tick, { record: ticks.ownRecord(optionalJSON(detail)).content, trace: "" }));
  }

  /** Notes a value, such as a random draw, at a site: by default the file and line of this call. A local entry is shown but not compared. */
  trace(value: TraceValue, site?: string, local = false): void {
    if (this.#ticks.recorded) this.#addEntry(local ? Entry.Local : Entry.Shared, site ?? callSite(1), value);
  }

  /** Like `trace`, with the place that called the calling function. Use it inside a random number generator. */
  traceCaller(value: TraceValue): void {
    if (this.#ticks.recorded) this.#addEntry(Entry.Shared, callSite(2), value);
  }

  /** Runs a function, such as a system, whose trace entries name this scope. */
  scope<T>(name: string, run: () => T): T {
    const trace = this.#ticks.match?.trace;
    if (!trace) return run();
    this.pushScope(name);
    const { innermost, depth } = trace;
    try {
      return run();
    } finally {
      trace.leaveTo(innermost, depth);
    }
  }

  /** Opens a scope until `popScope`. Sending a tick closes all, and leaves those that were still open out of its trace. */
  pushScope(name: string): void {
    this.#ticks.match?.trace.enter(typeof name === "string" ? name : "?");
  }

  popScope(): void {
    this.#ticks.match?.trace.leave();
  }

  /** Sets the entity being updated, until the next one or the end of the scope or tick. "" is none. */
  entity(id: Entity): void {
    const { match } = this.#ticks;
    if (match) match.trace.innermost.entity = isPrimitive(id) ? id : "";
  }

  /** Notes a hash of the state after a system has run: the game's own, or that of a state as `tick` takes it. */
  checkpoint(system: string, state: Description | bigint | number): void {
    const ticks = this.#ticks;
    const match = ticks.recorded;
    const noted = () => {
      const hash = typeof state === "bigint" || typeof state === "number" ? BigInt(state) : ticks.describer?.hash(state);
      if (hash !== undefined) this.#addEntry(Entry.Checkpoint, system, hash);
    };
    if (match && !ticks.attempt("checkpoint", noted)) match.trace.lost = true;
  }

  /** Reports the result of the game's own sync check. */
  check(tick: number, ok: boolean, reasons?: readonly Reason[]): void {
    if (this.#ticks.recorded) this.#send(Priority.Essential, "check", () => ({ tick, ok, reasons: reasons?.length ? reasons : undefined }));
  }

  /** Adds a line to the game's log in bundles. */
  log(text: string): void {
    this.#send(Priority.Optional, "log", () => ({ text }));
  }

  /** Passes on a packet that the game received for wsxd, under "--transport game". */
  packet(from: bigint, data: Uint8Array): void {
    this.#send(Priority.Essential, "packet", () => ({ peer: from, data }));
  }

  /** Makes the daemon enter a lobby. */
  join(lobby: string, secret?: string, server?: string): void {
    this.#stand("lobby", { type: "join", lobby, secret: secret || undefined, server: server || undefined });
  }

  leave(): void {
    this.#stand("lobby", { type: "leave" });
  }

  /** Tells the daemon who is in the lobby, under "--transport game". Call it whenever that changes. */
  members(self: bigint, others: readonly Member[]): void {
    this.#stand("members", { type: "members", self, members: others });
  }

  /** Flushes, and returns the next event if there is one. Without `onEvent`, call it every frame until there is none. */
  poll(): WsxdEvent | undefined {
    return this.#session.poll(false);
  }

  /** Waits for an event. By default it waits for as long as there is a daemon, which suits the loop of a replay. */
  next(timeoutMs = Infinity): Promise<WsxdEvent | undefined> {
    return this.#pump.next(timeoutMs);
  }

  /** Hands the socket as much as it takes at once. */
  flush(): void {
    this.#session.flush();
  }

  /**
   * For a loop of many ticks: gives the event loop a turn when the client needs one, and else resolves at
   * once. With the `wait` option it also waits until a slow daemon has made room.
   */
  drain(): Promise<void> {
    return this.#pump.drain();
  }

  /**
   * Hands over what is queued, for at most two seconds or, with `wait`, for as long as that takes. It gives
   * false if there was a daemon and ticks or queued lines did not reach it. It does not call `end`.
   */
  close(): Promise<boolean> {
    return this.#pump.close();
  }

  #addEntry(kind: Entry, site: string, value: TraceValue): void {
    const trace = this.#ticks.match?.trace;
    if (!trace) return;
    if (typeof site !== "string" || !isPrimitive(value)) {
      trace.lost = !this.#ticks.attempt("trace", () => {
        throw new Error("it takes a number, a BigInt, a string or a boolean, and then a site as a string");
      });
      return;
    }
    if (kind !== Entry.Local) this.#session.replay.beforeEntry(trace.count);
    trace.add(kind, site, value);
  }

  #send(priority: Priority, type: string, members: () => object): void {
    const { out } = this.#session;
    if (!out.writable) return;
    this.#ticks.attempt(type, () => {
      if (!out.send(line({ type, ...members() }), priority)) out.stats.shedOther++;
    });
  }

  #stand(slot: keyof Session["standing"], message: { type: string; [member: string]: unknown }): void {
    const { out, standing } = this.#session;
    this.#ticks.attempt(message.type, () => out.sendControl((standing[slot] = line(message))));
  }
}

function isPrimitive(value: unknown): boolean {
  return typeof value === "number" || typeof value === "string" || typeof value === "bigint" || typeof value === "boolean";
}

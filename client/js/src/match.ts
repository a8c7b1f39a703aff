import type { Bytes } from "./bytes.js";
import { Ledger } from "./ledger.js";
import { hashMembers, line, lineEnd, member, startLine, startOfBegin } from "./lines.js";
import { maxLine } from "./link/inbox.js";
import { Priority, type Outbox } from "./link/outbox.js";
import { appendOwn, Kind } from "./state/record.js";
import { History, noEvidence } from "./stream/history.js";
import type { Stream } from "./stream/stream.js";
import { Trace } from "./trace.js";
import type { MatchOptions, OwnTick } from "./types.js";

const maxKeptTicks = 1 << 18;
const maxWanted = 64;
/** A search copies the state once for each tick that it goes back. After this many bytes it rests until the next poll. */
export const searchBytes = 32 << 20;
/** Marks a tick that lacks a trace which counts toward its hash. */
const partial = ',"partial":true';

/** One match: what goes out for each of its ticks, and what is shed first. */
export class Match {
  open = true;
  readonly trace = new Trace();
  readonly ledger: Ledger;
  readonly history: History;
  // JSON, for the next tick.
  input = "";
  watch = "";
  /** The game's input could not be written, and a tick never goes without it. */
  inputLost = false;
  /** Ticks whose states the daemon waits for. */
  readonly wanted: number[] = [];
  private readonly begin: string;
  private readonly comparesTrace: boolean;
  /** The daemon heard of the match, or missed a tick of it. */
  private started = false;
  private warnedOfTrace = false;

  constructor(
    readonly options: MatchOptions,
    private readonly out: Outbox,
    private readonly stream: Stream,
  ) {
    const { components = [], contributors = [], keepTicks = 0, keepBytes, tickMs } = options;
    if (components.length > 6 || contributors.length > 120) throw new Error("a match has at most 6 components and 120 contributors");
    const ticks = keepTicks > 0 ? keepTicks : Math.max(Math.floor(5000 / Math.max(tickMs || 20, 1)), 1);
    this.history = new History(Math.min(ticks, maxKeptTicks), keepBytes || 64 << 20);
    this.ledger = new Ledger(out, !!options.rollback);
    this.begin = startOfBegin(options);
    this.started = !!options.resume;
    this.comparesTrace = options.compare?.includes("trace") ?? false;
  }

  /** Starts the match on this connection. */
  announce(): void {
    this.forgetUnconfirmed(); // they may have been simulated again unseen
    this.ledger.reconnected();
    this.stream.lastExtra = 0;
    if (!this.out.writable) return;
    this.out.sendControl(this.begin + (this.started ? ',"resume":true' : "") + lineEnd);
    this.started = true;
  }

  end(): void {
    if (!this.ledger.settle(Priority.Urgent) && this.out.writable) this.out.abandon();
    this.handOver();
    this.open = false;
    this.out.sendControl('{"type":"end"' + this.ledger.shedMember + lineEnd);
    this.out.flush();
  }

  /** For a client that closes without an end. */
  leaveOpen(): void {
    const { ledger } = this;
    if (ledger.settle(Priority.Urgent)) this.handOver();
    // No end will tell of the last ones, and a daemon of any version takes a log line.
    if (ledger.shed > 0) this.out.send(line({ type: "log", text: "the wsxd client shed ticks", shed: ledger.shed }), Priority.Urgent);
  }

  /** Counts a tick that has no daemon to go to, or could not be described. */
  skip(tick: number): void {
    this.ledger.unsendable(tick);
    this.history.forgetFrom(this.out.writable ? tick : Infinity);
    this.nextTick();
  }

  nextTick(): void {
    this.trace.reset();
    this.started = true;
    this.input = this.watch = "";
    this.inputLost = false;
  }

  /** Takes the detail from a record, to which it adds the watch. `hashed` is a detail that is the tick's only hash. */
  send(tick: number, hashes: OwnTick, record: Bytes, hashed = ""): void {
    const { out, ledger, trace, comparesTrace } = this;
    const { details = "push" } = this.options;
    const members = hashMembers(hashes, !!hashed) + member("input", this.input) + member("detail", hashed);
    if (trace.lost && trace.full && (trace.checkpointed || comparesTrace)) this.warnOfTrace();
    const detailSize = record.size;
    appendOwn(record, Kind.WatchJSON, this.watch);
    ledger.described = tick;
    const settled = ledger.settle(Priority.Essential);
    const start = startLine("tick", tick) + ledger.shedMember + (comparesTrace && trace.lost ? partial : "") + members;
    const evidence = { record: detailSize > 0 ? record.content : noEvidence.record, trace: trace.render() };
    let pushing = details === "pull" ? !this.history.keep(tick, evidence) : details === "push";
    if (detailSize === 0 || hashed || details === "none") {
      // No detail will be asked of the client, so the trace and the watch go now.
      evidence.record = details === "none" ? noEvidence.record : record.content.subarray(detailSize);
      pushing = evidence.trace !== "" || evidence.record.length > 0;
    }
    if (settled && pushing && this.mayHaveRoom() && this.stream.send(start, evidence, !!hashed)) ledger.queued = tick;
    else this.sendEssentials(tick, start, comparesTrace && !trace.empty ? evidence.trace : "", settled, pushing);
    if (details === "push" && record.size > 0 && out.streams) out.flush(); // the game may crash before it polls
    this.nextTick();
  }

  want(tick: number): void {
    if (this.wanted.length >= maxWanted) {
      this.stream.answer(tick, noEvidence);
    } else {
      this.wanted.push(tick);
      this.serve(searchBytes);
    }
  }

  serve(bytes: number): void {
    for (const budget = { bytes }; this.wanted.length > 0; this.wanted.shift()) {
      const evidence = this.history.search(this.wanted[0], budget);
      if (!evidence) return;
      this.stream.answer(this.wanted[0], evidence);
    }
  }

  /** While the socket refuses bytes, this spares the game making a line that has no room. */
  private mayHaveRoom(): boolean {
    const { out } = this;
    const { lastExtra } = this.stream;
    if (out.fits(lastExtra, Priority.Optional)) return true;
    out.flush();
    return !out.stalled || out.fits(lastExtra, Priority.Optional) || out.mayExceed(lastExtra);
  }

  /** Sends the tick without its detail. A compared trace goes too, or else the line says that it is missing. */
  private sendEssentials(tick: number, start: string, trace: string, settled: boolean, shed: boolean): void {
    const { out } = this;
    const traced = start + trace + lineEnd;
    if (!trace || !settled || traced.length > maxLine || !out.send(traced, Priority.Optional)) {
      const bare = start + (trace && partial) + lineEnd;
      if (!settled || !out.send(bare, Priority.Essential)) {
        this.ledger.refused(tick, bare);
        return;
      }
      shed ||= trace !== "";
    }
    this.ledger.queued = tick;
    if (shed) out.stats.shedDetails++;
  }

  private warnOfTrace(): void {
    const { out } = this;
    out.stats.shedDetails++;
    if (this.warnedOfTrace) return;
    this.warnedOfTrace = true;
    out.complaint = "a tick's trace was too large, and was dropped with its checkpoints: trace less";
    if (!out.send(line({ type: "log", text: out.complaint }), Priority.Optional)) out.stats.shedOther++;
  }

  private handOver(): void {
    if (!this.out.writable || !this.out.streams) return;
    this.forgetUnconfirmed();
    this.stream.handOver(this.history);
  }

  private forgetUnconfirmed(): void {
    if (this.options.rollback) this.history.forgetFrom(this.ledger.final + 1);
  }
}

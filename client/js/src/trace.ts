import { hashText, quote, stringify } from "./json.js";

export const enum Entry {
  Shared,
  Local,
  Checkpoint,
}

export type TraceValue = number | bigint | string | boolean;
export type Entity = number | bigint | string;

const maxTrace = 1 << 20;
/** Each entry repeats its scopes and entity, so their bytes have a bound too. */
const maxContext = 4 << 20;
/** The last scope stands for all that are deeper. */
const maxScopes = 33;

export interface Scope {
  readonly name: string;
  readonly outer: Scope | undefined;
  /** Of the names from the outermost on. */
  readonly bytes: number;
  entity: Entity | undefined;
  closed: boolean;
  /** The list of shown names, once it is made. */
  shown?: string;
}

function topScope(): Scope {
  return { name: "", outer: undefined, bytes: 0, entity: undefined, closed: false, shown: "" };
}

/** The trace of the next tick. It becomes JSON only when the tick is sent. */
export class Trace {
  /** The game traces, so an empty trace says something. */
  used = false;
  checkpointed = false;
  /** A cut trace would look like a difference, so none is sent. */
  lost = false;
  /** Its entries but for the local ones. */
  count = 0;
  /** It also counts the scopes beyond the last. */
  depth = 0;
  innermost = topScope();
  private entries: { kind: Entry; site: string; value: TraceValue; scope: Scope; entity: Entity }[] = [];
  private bytes = 0;
  private contextBytes = 0;

  get full(): boolean {
    return this.bytes > maxTrace || this.contextBytes > maxContext;
  }

  get empty(): boolean {
    return this.entries.length === 0;
  }

  enter(name: string): void {
    if (++this.depth > maxScopes) return;
    if (this.depth === maxScopes) name = "...";
    const outer = this.innermost;
    this.innermost = { name, outer, bytes: outer.bytes + name.length + 3, entity: outer.entity, closed: false, shown: undefined };
  }

  leave(): void {
    const scope = this.innermost;
    if (!scope.outer) return;
    if (--this.depth < maxScopes) {
      scope.closed = true;
      this.innermost = scope.outer;
    } else if (scope.entity !== scope.outer.entity) {
      scope.entity = ""; // the deepest share one entity, so the one to return to is not known
    }
  }

  /** Closes the scope that was the innermost at a depth, and any within it, unless that has happened. */
  leaveTo(scope: Scope, depth: number): void {
    let open: Scope | undefined = this.innermost;
    while (open && open !== scope) open = open.outer;
    while (open && this.depth >= depth) this.leave();
  }

  add(kind: Entry, site: string, value: TraceValue): void {
    this.used = true;
    if (kind !== Entry.Local) this.count++;
    if (kind === Entry.Checkpoint) this.checkpointed = true;
    if ((this.lost ||= this.full)) return;
    const scope = this.innermost;
    const entity = scope.entity ?? "";
    this.bytes += 2 + Math.min(site.length, 255) + (typeof value === "string" ? value.length + 1 : 4);
    this.contextBytes += scope.bytes + (typeof entity === "string" ? entity.length : 0) + (scope.entity === undefined ? 0 : 3);
    this.entries.push({ kind, site, value, scope, entity });
  }

  /** The member of a line, or "" if there is no trace to send. */
  render(): string {
    if (!this.used || this.lost) return "";
    let text = "";
    for (const { kind, site, value, scope, entity } of this.entries) {
      text += `${text && ","}{"site":${quoteName(site)},"value":`;
      text += kind === Entry.Checkpoint ? hashText(value as bigint) + ',"checkpoint":true' : stringify(value);
      if (kind === Entry.Local) text += ',"local":true';
      if (shown(scope)) text += `,"scope":[${shown(scope)}]`;
      if (entity !== "") text += ',"entity":' + (typeof entity === "string" ? quoteName(entity) : stringify(entity));
      text += "}";
    }
    return `,"trace":[${text}]`;
  }

  reset(): void {
    this.entries = [];
    this.innermost = topScope();
    this.count = this.depth = this.bytes = this.contextBytes = 0;
    this.lost = false;
  }
}

function quoteName(name: string): string {
  return quote(name.slice(0, 255));
}

/** A scope that is still open at the tick's end was either never left, or spans ticks and would show in only the first. */
function shown(scope: Scope): string {
  if (scope.shown === undefined) {
    const outer = scope.outer ? shown(scope.outer) : "";
    scope.shown = scope.closed ? (outer && outer + ",") + quoteName(scope.name) : outer;
  }
  return scope.shown;
}

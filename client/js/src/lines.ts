// The lines that are more than a member or two, in the other clients' order.
import { hashText, optionalJSON, stringify } from "./json.js";
import { floatText } from "./state/float.js";
import type { MatchOptions, Options, OwnTick } from "./types.js";

export const lineEnd = "}\n";

export function line(message: object): string {
  return stringify(message) + "\n";
}

export function startLine(type: string, tick: number): string {
  return `{"type":"${type}","tick":${tick}`;
}

/** A member that is left out if its JSON is empty. */
export function member(name: string, json: string): string {
  return json && `,"${name}":${json}`;
}

function unlessEmpty<T>(value: T): T | undefined {
  return !value || (typeof value === "object" && Object.keys(value).length === 0) ? undefined : value;
}

export function helloLine({ game, build, env, save, load }: Options, token: string): string {
  const can = save && load ? ["break", "snapshots"] : ["break"];
  return line({ type: "hello", protocol: 1, game, build: unlessEmpty(build), can, token: unlessEmpty(token), env: unlessEmpty(env) });
}

/** It lacks its end, since "resume" may follow. */
export function startOfBegin(m: MatchOptions): string {
  const optional = (name: string, value: unknown) => member(name, optionalJSON(unlessEmpty(value)));
  const contributors = m.contributors?.map((c) => ({ name: c.name, version: unlessEmpty(c.version), every: unlessEmpty(c.every) }));
  return (
    `{"type":"begin","match":${stringify(m.id)}` +
    optional("hashVersion", m.hashVersion) +
    optional("content", m.content) +
    optional("components", m.components) +
    optional("contributors", contributors) +
    optional("rollback", m.rollback) +
    optional("spectator", m.spectator) +
    optional("ownerId", m.ownerId) +
    optional("lobbyId", m.lobbyId) +
    member("tickMs", m.tickMs ? floatText(m.tickMs, false) : "") +
    optional("detailMode", m.details === "pull" && "pull") +
    optional("authority", m.authority) +
    optional("compare", m.compare) +
    optional("fieldTypes", m.fieldTypes) +
    member("modList", optionalJSON(m.modList)) +
    member("setup", optionalJSON(m.setup))
  );
}

export function hashMembers({ engine = 0, mods, components = [], contributors = [] }: OwnTick, detailIsHash: boolean): string {
  const list = (hashes: readonly (bigint | number)[]) => (hashes.length > 0 ? `[${hashes.map(hashText).join()}]` : "");
  return (
    member("engine", engine || (components.length === 0 && !detailIsHash) ? hashText(engine) : "") +
    member("mods", mods ? hashText(mods) : "") +
    member("components", list(components)) +
    member("contributors", list(contributors))
  );
}

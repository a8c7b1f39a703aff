// @ts-check
// Draws /status once a second. Outside text only ever becomes text nodes.

/**
 * The members of /status that the page reads.
 * @typedef {{up: boolean, relayed: boolean, rttMs: ?number, loss: ?number}} Link
 * @typedef {{name: string, state: string, reason: string, left: boolean, stale: boolean, spectator: boolean, authority: boolean, build: string,
 *   compared: number, missed: number, lastCommonTick: ?number, lagTicks: ?number, apartTicks: ?number, link: ?Link}} Peer
 * @typedef {{game?: string, match: string, tick: number, exact: boolean, lastAgreedTick: ?number, peers: string[], differing: string[],
 *   contrib: string, test: boolean, verdictAt: string, bundle: string, suspect: string, headline: string, error: string}} Finding
 * @typedef {{tick: number, reasons: string[], ticksAfterDesync: ?number}} FailedCheck
 * @typedef {{id: string, running: boolean, lastTick: ?number, compared: number, missed: number, failedChecks: FailedCheck[]}} Match
 * @typedef {{name: string, address: string, hosting: boolean, connected: boolean, error: string}} Lobby
 * @typedef {{hub: string, pending: number, uploaded: number, lastError: string, refused: {bundle: string, reason: string}[]}} Uploads
 * @typedef {{name: string, id: string, version: string, pid: number, dev?: boolean, stopped: boolean, verdict: string, summary: string, warnings: string[],
 *   game: ?{name: string, build: string, connected: boolean}, lobby: ?Lobby, match: ?Match, peers: Peer[],
 *   findings: Finding[], uploads: ?Uploads}} Status
 * @typedef {Node | string} Content
 */

/** @type {Record<string, string>} */
const tones = {
  "in sync": "good", desync: "bad", "nothing compared": "warn", "partly compared": "warn", "not comparing": "warn",
  diverged: "bad", waiting: "warn", "other match": "warn", "version mismatch": "warn",
};

/** @type {Record<string, string>} */
const suspects = { us: "This machine", them: "The other side", unknown: "Unknown: no state has a majority" };

/** @type {(tag: string, classes: string, ...content: Content[]) => HTMLElement} */
function element(tag, classes, ...content) {
  const made = document.createElement(tag);
  if (classes) made.className = classes;
  made.append(...content);
  return made;
}

/** Leaves an unchanged section alone, so that text in it can be selected.
 * @type {(id: string, content: Content[]) => HTMLElement} */
function fill(id, content) {
  const section = /** @type {HTMLElement} */ (document.getElementById(id));
  const fresh = element("div", "", ...content);
  if (fresh.innerHTML !== section.innerHTML) section.replaceChildren(...Array.from(fresh.childNodes));
  return section;
}

/** @type {(value: ?number) => string} */
const number = (value) => value?.toLocaleString("en") ?? "–";

/** @type {(text: string, tone?: string) => HTMLElement} */
const note = (text, tone = "") => element("div", `note ${tone}`, text);

/** @type {(label: string, value: string, detail: string, tone?: string) => HTMLElement} */
const card = (label, value, detail, tone) =>
  element("div", "card", element("div", "label", label), element("div", "value", value), note(detail, tone));

/** @type {(status: Status) => HTMLElement[]} */
function cards({ game, lobby, match, uploads }) {
  const shown = [
    game ? card("Game", game.name, game.connected ? game.build || "connected" : "disconnected") : card("Game", "–", "none has connected"),
    match ? card("Match", `tick ${number(match.lastTick)}`, `${match.id} · ${match.running ? "running" : "ended"}`) : card("Match", "–", "none yet"),
    card("Ticks compared", number(match?.compared ?? 0), `${number(match?.missed ?? 0)} missed, over all peers`, match?.missed ? "bad" : ""),
  ];
  if (lobby) {
    const where = `${lobby.hosting ? "hosted here at" : "at"} ${lobby.address}`;
    shown.push(card("Lobby", lobby.name || "–", lobby.connected ? where : `not connected ${where}`, lobby.connected ? "" : "warn"));
  }
  if (uploads) shown.push(card("Uploads", `${number(uploads.uploaded)} sent`, `${number(uploads.pending)} waiting for ${uploads.hub}`));
  return shown;
}

/** @type {(status: Status) => HTMLElement[]} */
function warnings(status) {
  const checks = (status.match?.failedChecks ?? []).map(({ tick, reasons, ticksAfterDesync }) => {
    const later = ticksAfterDesync === null ? "" : `, ${number(ticksAfterDesync)} ticks after the desync`;
    return `The game's own check failed at tick ${tick}${later}. ${reasons.join("; ")}`;
  });
  const refused = (status.uploads?.refused ?? []).map(({ bundle, reason }) => `The hub refused ${bundle}: ${reason}`);
  const own = [status.lobby?.error ?? "", status.uploads?.lastError ?? ""].filter((text) => text && !status.warnings.some((w) => w.includes(text)));
  return [...status.warnings, ...own, ...checks, ...refused].map((text) => element("p", "warning warn", text));
}

/** @type {(peer: Peer) => Content[]} */
function link({ left, link }) {
  if (left) return ["left"];
  if (!link) return ["–"];
  if (!link.up) return [element("span", "pill warn", "down")];
  const figures = [];
  if (link.rttMs !== null) figures.push(`${link.rttMs.toFixed(0)} ms`);
  if (link.loss !== null) figures.push(`${(link.loss * 100).toFixed(0)}% loss`);
  return [link.relayed ? "relayed" : "direct", note(figures.join(" · "))];
}

/** @type {(peer: Peer) => HTMLElement} */
function peerRow(peer) {
  const tone = tones[peer.state] ?? (peer.stale ? "warn" : peer.compared > 0 ? "good" : "");
  return element("tr", peer.left ? "left" : "",
    element("td", "", element("strong", "", element("bdi", "", peer.name)), note([peer.authority && "authority", peer.spectator && "spectator", peer.build].filter(Boolean).join(" · "))),
    element("td", "", element("span", `pill ${tone}`, peer.state), note(peer.reason)),
    element("td", "number", number(peer.compared)),
    element("td", peer.missed ? "number bad" : "number", number(peer.missed)),
    element("td", "number", number(peer.lastCommonTick)),
    element("td", "number", number(peer.lagTicks)),
    element("td", peer.apartTicks === null ? "number" : "number bad", number(peer.apartTicks)),
    element("td", "link", ...link(peer)));
}

/** Titles that start with # head a column of numbers.
 * @type {(titles: string[], rows: HTMLElement[]) => HTMLElement} */
function table(titles, rows) {
  const head = titles.map((title) => element("th", title.startsWith("#") ? "number" : "", title.replace("#", "")));
  return element("div", "sheet", element("table", "", element("thead", "", element("tr", "", ...head)), element("tbody", "", ...rows)));
}

/** @type {(status: Status) => HTMLElement[]} */
function peers({ peers: all, lobby, dev }) {
  const nobody = dev ? "No game is connected." : lobby ? "No other member is in the lobby." : "No peers. To compare with others, give --host or --join, or let the game name them.";
  const titles = ["Peer", "State", "#Compared", "#Missed", "#Last common", "#Lag", "#Ticks apart", "Link"];
  return [element("h2", "", dev ? "Games" : "Peers"), all.length ? table(titles, all.map(peerRow)) : element("p", "sheet empty", nobody)];
}

/** @type {(finding: Finding) => string} */
function when({ tick, exact, lastAgreedTick, test }) {
  const window = lastAgreedTick === null ? `At or before tick ${tick}` : `After tick ${lastAgreedTick}, up to tick ${tick}`;
  return (exact ? `Tick ${tick}` : window) + (test ? " (a test)" : "");
}

/** Under `wsxd dev` every game has its own finding, with its own value first.
 * @type {(finding: Finding) => string} */
function what({ game, headline }) {
  return game && headline ? `As ${game} sees it: ${headline}` : headline;
}

/** @type {(finding: Finding) => Content} */
function nextStep({ bundle, error }) {
  if (bundle) return element("code", "", `wsxd inspect ${/\s/.test(bundle) ? `"${bundle}"` : bundle}`);
  return error ? `Use a peer's bundle; ours was not written: ${error}` : "Wait for the bundle; the evidence is being gathered.";
}

/** The names of the bundles in the daemon's folder, and what had been written when they were asked for.
 * @type {{names: string[], after: ?string}} */
const shelf = { names: [], after: null };

/** @type {(path: string) => string} */
const baseName = (path) => path.split(/[\\/]/).at(-1) ?? "";

/** @type {(path: string, text: string) => Content} */
function timelineLink(path, text) {
  const name = baseName(path);
  return shelf.names.includes(name) && !stopped ? Object.assign(element("a", "", text), { href: `bundles/${encodeURIComponent(name)}` }) : "";
}

/** @type {(status: Status) => Promise<void>} */
async function refreshShelf({ pid, findings }) {
  const written = [pid, ...findings.map((finding) => finding.bundle)].join();
  if (written === shelf.after) return;
  const answer = await fetch("bundles", { signal: AbortSignal.timeout(5000) }).catch(() => null);
  if (answer) Object.assign(shelf, { names: answer.ok ? await answer.json() : [], after: written });
}

/** @type {(findings: Finding[]) => HTMLElement[]} */
function storedBundles(findings) {
  const links = shelf.names.filter((name) => !findings.some(({ bundle }) => baseName(bundle) === name)).map((name) => timelineLink(name, name));
  const rows = links.filter(Boolean).map((link) => element("tr", "", element("td", "", link)));
  return rows.length ? [element("h2", "", "Older bundles"), table(["Timeline"], rows)] : [];
}

/** @type {(finding: Finding | undefined) => HTMLElement[]} */
function latestFinding(finding) {
  if (!finding) return [];
  /** @type {[string, Content][]} */
  const facts = [
    ["Finding", finding.headline && element("strong", "", what(finding))],
    ["When", `${when(finding)} of ${finding.match}, found at ${new Date(finding.verdictAt).toLocaleTimeString()}`],
    ["With", finding.peers.join(", ")],
    ["Differs", [...finding.differing, finding.contrib].filter(Boolean).join(", ")],
    ["Suspect", suspects[finding.suspect] ?? ""],
    ["Timeline", timelineLink(finding.bundle, "Step through it")],
    ["Next", nextStep(finding)],
  ];
  const lines = facts.filter(([, value]) => value).flatMap(([label, value]) => [element("dt", "", label), element("dd", "", value)]);
  return [element("h2", "", "Latest finding"), element("dl", "sheet", ...lines)];
}

/** @type {(findings: Finding[]) => HTMLElement[]} */
function earlierFindings(findings) {
  const rows = findings.map((finding) => {
    const cells = [new Date(finding.verdictAt).toLocaleTimeString(), finding.match, when(finding), what(finding) || finding.differing.join(", ")];
    return element("tr", "", ...[...cells, timelineLink(finding.bundle, "Open")].map((content) => element("td", "", content)));
  });
  return rows.length ? [element("h2", "", "Earlier findings"), table(["Found", "Match", "When", "Finding", "Timeline"], rows.reverse())] : [];
}

/** @type {(title: string, summary: string, tone: string) => void} */
function showVerdict(title, summary, tone) {
  const heading = title.charAt(0).toUpperCase() + title.slice(1);
  fill("verdict", [element("h1", "", heading), element("p", "", summary)]).className = `verdict ${tone}`;
  document.title = `${heading} · wsxd`;
}

/** Whether the daemon's last report is on the page, and whether one has been asked for. */
let stopped = false, awaitingLast = false;

/** @type {(status: Status) => void} */
function show(status) {
  stopped = status.stopped;
  fill("daemon", [[status.name, status.id && `member ${status.id}`, `version ${status.version}`, `pid ${status.pid}`].filter(Boolean).join(" · ")]);
  if (!stopped) showVerdict(status.verdict, status.summary, tones[status.verdict] ?? "");
  else if (status.verdict === "desync") showVerdict("desync", `${status.summary} The daemon has stopped since.`, "bad");
  else showVerdict("stopped", `The daemon's last report: ${status.summary}`, "");
  fill("warnings", warnings(status));
  fill("cards", cards(status));
  fill("finding", latestFinding(status.findings.at(-1)));
  fill("peers", peers(status));
  fill("earlier", earlierFindings(status.findings.slice(0, -1)));
  fill("stored", storedBundles(status.findings));
  document.getElementById("figures")?.classList.toggle("stale", stopped && status.verdict !== "desync");
}

/** The daemon answers this as it stops, with what it found after our last poll. */
async function awaitLast() {
  awaitingLast = true;
  try {
    // Without no-store, a second tab's request would wait behind the first in the cache.
    show(await (await fetch("status/last", { cache: "no-store" })).json());
  } catch {
    // refresh tells of a daemon that has gone without a word.
  }
  awaitingLast = false;
}

async function refresh() {
  try {
    const status = await (await fetch("status", { signal: AbortSignal.timeout(5000) })).json(), wasStopped = stopped;
    await refreshShelf(status);
    // The last report may have come meanwhile.
    if (stopped === wasStopped) show(status);
    if (!awaitingLast && !stopped) awaitLast();
  } catch {
    // An old "in sync" must not stay on the screen.
    if (!stopped) {
      showVerdict("no answer", "The daemon was killed or cannot be reached. What follows is the last that was heard of it; it may have found more since.", "warn");
      document.getElementById("figures")?.classList.add("stale");
    }
  }
  setTimeout(refresh, 1000);
}

refresh();

// Draws a view.Timeline. It compares nothing, and puts text from a bundle only into text nodes.
"use strict";

const host = document.getElementById("timeline");

function element(tag, classes, ...content) {
  const made = document.createElement(tag);
  if (classes) made.className = classes;
  made.append(...content.filter(Boolean));
  return made;
}

function shape(tag, attributes, ...content) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...content);
  return made;
}

const button = (text, onclick, classes) => Object.assign(element("button", classes, text), { type: "button", onclick });
const section = (title, ...content) => element("section", "", element("h2", "", title), ...content);
const row = (classes, ...cells) => element("tr", classes, ...cells.map((cell) => element("td", "", ...[cell].flat())));
const small = (text) => text && element("small", "", text);

function table(classes, heads, rows) {
  const head = element("thead", "", element("tr", "", ...heads.map((content) => element("th", "", content))));
  return element("div", "pane", element("table", classes, head, element("tbody", "", ...rows)));
}

// The data has ours first. The page has the sides in an order that does not depend on whose bundle it is.
let order = [0, 1];
const ordered = (values) => order.map((side) => values[side]);
const sideKey = (side, ...content) => element("span", `key side-${order[side] ?? side}`, ...content);
const sideHeads = (sides) => order.map((side) => sideKey(side, sides[side]));

function menu(ariaLabel, options, onchange) {
  return Object.assign(element("select", "", ...options.map((text) => element("option", "", text))), { ariaLabel, onchange });
}

function command(purpose, line) {
  const code = element("code", "", line);
  const copy = button("Copy", async () => {
    try {
      await navigator.clipboard.writeText(line);
      copy.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code);
      copy.textContent = "Selected";
    }
  });
  return element("div", "command", element("div", "", small(purpose), code), copy);
}

// Scrolls a pane, and not the page, to its first difference.
function reveal(pane) {
  const found = pane?.querySelector(".found");
  if (found) pane.scrollTop += found.getBoundingClientRect().top - pane.getBoundingClientRect().top - 120;
}

function changeTable({ changes, total }, sides) {
  if (!changes) return [];
  const agreed = changes.some((c) => c.agreed);
  const rows = changes.map((c) => row("", [c.path, small(c.notes?.join("; "))], ...agreed ? [c.agreed] : [], ...ordered([c.ours, c.theirs])));
  return [table("changes", ["Field", ...agreed ? ["Last agreed"] : [], ...sideHeads(sides)], rows), small(total > changes.length && `${changes.length} of ${total} are shown.`)];
}

function stepTable({ steps }, sides) {
  const cell = (e) => e ? [`${e.checkpoint ? "checkpoint " : ""}${e.site} `, element("span", "faint", e.value), small([e.scope, e.entity && `entity ${e.entity}`, e.finding].filter(Boolean).join(" · "))] : "–";
  const byIndex = ordered(steps).map((side) => new Map(side.entries?.map((e) => [e.index, e])));
  const indexes = [...new Set(byIndex.flatMap((side) => [...side.keys()]))].sort((a, b) => a - b);
  const rows = indexes.map((index) => {
    const pair = byIndex.map((side) => side.get(index));
    return row(pair.some((e) => e?.finding) ? "found" : pair.some((e) => e?.checkpoint) ? "checkpoint" : "", String(index), ...pair.map(cell));
  });
  const total = Math.max(...steps.map((side) => side.total ?? 0));
  if (steps.some((side) => side.input)) rows.unshift(row(steps.some((side) => side.inputDiffers) ? "found" : "", "input", ...ordered(steps).map((side) => side.input ?? "–")));
  return [rows.length && element("h3", "", "Input and trace"), rows.length && table("entries", ["#", ...sideHeads(sides)], rows),
    ...steps.map((side, n) => small(total > 0 && !side.total && `${sides[n]}: no trace entry of this tick is at hand. It had none, or they were not kept.`)),
    small(total > indexes.length && `${indexes.length} of ${total} trace entries are shown; the bundle has all.`)];
}

// Finds the members of an object or list in checked JSON. JSON.parse would build all of it, and round large numbers.
function* children(text, { start }) {
  const endOfString = (at) => {
    while (text[++at] !== '"') if (text[at] === "\\") at++;
    return at;
  };
  for (let at = start + 1, from = at, depth = 0, index = 0, key; at < text.length; at++) {
    const c = text[at];
    if (c === '"') at = endOfString(at);
    else if (c === "{" || c === "[") depth++;
    else if (depth > 0) depth -= c === "}" || c === "]" ? 1 : 0;
    else if (c === ":") [key, from] = [JSON.parse(text.slice(from, at)), at + 1];
    else if (c === "," || c === "}" || c === "]") {
      while (text[from] <= " ") from++;
      if (from < at) yield { key: key ?? String(index++), start: from, end: at };
      if (c !== ",") return;
      from = at + 1;
    }
  }
}

// Applies a patch as docs/state-stream.md describes it. The page made it, so it needs no checking.
function patched(base, patch) {
  let at = 1;
  const number = () => {
    for (let value = 0, scale = 1; ; scale *= 128) {
      value += (patch[at] & 127) * scale;
      if (patch[at++] < 128) return value;
    }
  };
  const target = new Uint8Array(number());
  at += 4;
  for (let filled = 0, cursor = 0; filled < target.length;) {
    const head = number(), fresh = head >>> 1;
    target.set(patch.subarray(at, at += fresh), filled);
    const seek = head & 1 ? number() : 0, copied = number();
    cursor += fresh + (seek >>> 1 ^ -(seek & 1));
    target.set(base.subarray(cursor, cursor += copied), filled + fresh);
    filled += fresh + copied;
  }
  return target;
}

// Returns a function that gives a state or watch by its index.
function unpacker(texts) {
  let patches, latest = { index: -1, bytes: new Uint8Array() };
  return async (index) => {
    const all = await (patches ??= loadStates().then((zipped) => new Response(zipped.pipeThrough(new DecompressionStream("gzip"))).arrayBuffer()));
    const chain = [];
    let from = index;
    for (; from >= 0 && from !== latest.index; from = texts[from].base) chain.push(texts[from]);
    const bytes = chain.reduceRight((base, { from, to }) => patched(base, new Uint8Array(all, from, to - from)), from < 0 ? new Uint8Array() : latest.bytes);
    latest = { index, bytes };
    return new TextDecoder().decode(bytes).trim();
  };
}

// The branches that the reader has opened or closed stay so from tick to tick.
const chosenFolds = new Map();

// Its content is made when it is first opened.
function fold(place, summary, open, content) {
  const head = element("summary", "", ...summary), details = element("details", "", head);
  const fill = () => details.children.length === 1 && details.append(element("div", "", ...content()));
  details.ontoggle = fill;
  head.onclick = () => { chosenFolds.set(place, !details.open); };
  if (chosenFolds.get(place) ?? open) {
    fill();
    details.open = true;
  }
  return details;
}

function branch(text, node, changes, path, sides) {
  const depth = path.length - 1, below = Map.groupBy(changes.filter((c) => c.keys.length > depth), (c) => c.keys[depth]);
  const told = (list) => list.map((c) => element("div", "found", c.path, ...order.map((side) => sideKey(side, `${sides[side]}: ${[c.ours, c.theirs][side]}`))));
  const clipped = (most) => element("span", "faint", text.slice(node.start, Math.min(node.end, node.start + most)) + (node.end - node.start > most ? "…" : ""));
  if (!"{[".includes(text[node.start])) return element("div", "", `${node.key}: `, clipped(400), ...told(changes));
  const range = (nodes) => {
    if (nodes.length <= 50) return nodes.map((child) => branch(text, child, below.get(child.key) ?? [], [...path, child.key], sides));
    const size = 50 ** Math.ceil(Math.log(nodes.length) / Math.log(50) - 1.000001);
    return Array.from({ length: Math.ceil(nodes.length / size) }, (_, n) => {
      const part = nodes.slice(n * size, (n + 1) * size);
      return fold(JSON.stringify([path, part[0].key, size]), [`${part[0].key} … ${part.at(-1).key}`], below.size > 0 && part.some((child) => below.has(child.key)), () => range(part));
    });
  };
  return fold(JSON.stringify(path), [`${node.key} `, clipped(60)], depth === 0 || changes.length > 0, () => {
    const nodes = [...children(text, node)], placed = new Set(nodes.filter((child) => below.has(child.key)).map((child) => child.key));
    return [...told(changes.filter((c) => !placed.has(c.keys[depth]))), ...range(nodes)];
  });
}

// Returns the section, and a function that shows a frame in it.
function stateTree({ texts, sides }) {
  if (!texts) return ["", () => {}];
  const unpack = unpacker(texts), pane = element("div", "pane tree"), note = element("small"), title = element("h2");
  const choose = menu("Side", ordered(sides), () => show(shown));
  choose.selectedIndex = order.indexOf(0);
  let shown, turn = 0;
  async function show(frame) {
    const mine = ++turn, chosen = order[choose.selectedIndex], has = (side) => frame.state[side] >= 0 || frame.watch[side] >= 0;
    const side = has(chosen) ? chosen : 1 - chosen, roots = [];
    shown = frame;
    await new Promise((resolve) => { setTimeout(resolve); }); // A slider that moves on meanwhile spares the work.
    try {
      for (const key of ["state", "watch"]) {
        if (frame[key][side] < 0 || mine !== turn) continue;
        const text = await unpack(frame[key][side]), whole = { key, start: 0, end: text.length }, inWatch = key === "watch";
        // A watch is stored under its own name, with which its keys begin too.
        const changes = (frame.changes ?? []).filter((c) => Boolean(c.watch) === inWatch).map((c) => ({ ...c, keys: c.keys[side].slice(inWatch ? 1 : 0) }));
        roots.push(branch(text, inWatch ? children(text, whole).next().value : whole, changes, [key], sides));
      }
    } catch (error) {
      roots.push(`It cannot be shown: ${error.message}`);
    }
    if (mine !== turn) return;
    title.textContent = `State at tick ${frame.tick}${has(side) ? `: ${sides[side]}` : ""}`;
    note.textContent = !has(side) ? "Neither side's is at hand." : side !== chosen ? "Only this side's is at hand."
      : frame.total > frame.changes?.length ? `${frame.changes.length} of the tick's ${frame.total} differences are marked.` : "";
    pane.replaceChildren(...roots);
    if (![...chosenFolds.values()].includes(true)) reveal(pane);
  }
  return [element("section", "", title, element("div", "bar", choose, note), pane), show];
}

// Gives each tick its place on the axis, and shortens long stretches without one: a check may fail minutes later.
function placesOf(ticks) {
  const rising = [...new Set(ticks)].sort((a, b) => a - b), widest = Math.max(10, rising.length / 4);
  const places = new Map(), breaks = [];
  let place = 0;
  rising.forEach((tick, i) => {
    const gap = i ? tick - rising[i - 1] : 0;
    if (gap > widest) breaks.push(place + widest / 2);
    places.set(tick, place += Math.min(gap, widest));
  });
  return { places, breaks, length: place + 1, first: rising[0], last: rising.at(-1) };
}

// Values that are no numbers get a level each, or one above all numbers. A line breaks where a tick or the field is missing.
function curves(field, frames, x, width, height) {
  const present = [...new Set(field.values.flat())].filter((value) => value !== null && value !== "(none)");
  if (!present.length) return [];
  // Integers are measured from one of them, since beyond 2^53 neighbours would become one number.
  const integer = (value) => /^-?\d{1,40}(?= |$)/.exec(value)?.[0], zero = BigInt(present.map(integer).find(Boolean) ?? 0);
  const number = (value) => integer(value) ? Number(BigInt(integer(value)) - zero) : Number(value.split(" ")[0]) - Number(zero);
  const numbers = present.filter((value) => Number.isFinite(number(value))).sort((a, b) => number(a) - number(b));
  const scaled = numbers.length ? numbers : present, levels = new Map(scaled.map((value, rank) => [value, numbers.length ? number(value) : rank]));
  const others = new Set(present.filter((value) => !levels.has(value))), top = others.size ? 56 : 20;
  const low = levels.get(scaled[0]), high = levels.get(scaled.at(-1));
  const y = (value) => others.has(value) ? 20 : height - 20 - (high > low ? (levels.get(value) / 2 - low / 2) / (high / 2 - low / 2) : 0.5) * (height - 20 - top);
  const lines = field.values.map((_, place) => {
    const values = field.values[order[place] ?? place];
    const drawn = (i) => levels.has(values[i]) || others.has(values[i]);
    const joined = (i) => drawn(i - 1) && drawn(i) && frames[i - 1].tick === frames[i].tick - 1;
    const d = values.map((value, i) => !drawn(i) ? "" : joined(i) ? `H${x(frames[i].tick)}V${y(value)}` : `M${x(frames[i].tick) - 4} ${y(value)}h${joined(i + 1) ? 4 : 8}`).join("");
    return shape("path", { d, class: `side-${place}` });
  });
  const rule = (value, dy, text = value) => [shape("line", { x1: 0, x2: width, y1: y(value), y2: y(value) }), shape("text", { x: 0, y: y(value) + dy }, text)];
  const [other] = others;
  return [...rule(scaled.at(-1), -7), ...high > low ? rule(scaled[0], 16) : [], ...other ? rule(other, -7, others.size > 1 ? "no number" : other) : [], ...lines];
}

function draw(data) {
  const { frames, marks, sides } = data, fields = data.fields ?? [];
  if (data.theirsFirst) order = [1, 0];
  const { places, breaks, length, first, last } = placesOf([...frames, ...marks].map(({ tick }) => tick));
  const [tree, showTree] = stateTree(data);
  const axis = shape("svg", { height: 58, role: "img", "aria-label": "The kept ticks" }), plot = shape("svg", { height: 190, role: "img", "aria-label": "The field over time" });
  const values = element("div", "bar"), fieldCommand = element("div"), detail = element("section"), position = element("strong");
  const choose = menu("Field", fields.map((field) => field.path), paint);
  const slider = Object.assign(element("input"), { type: "range", max: frames.length - 1, ariaLabel: "Tick", oninput: () => go(slider.valueAsNumber) });
  let width;
  const across = (place) => 8 + (place + 0.5) / length * (width - 16), x = (tick) => across(places.get(tick));
  const nearest = (distance) => frames.reduce((best, frame, i) => Math.abs(distance(frame)) < Math.abs(distance(frames[best])) ? i : best, 0);
  const upright = (tick, classes, y1, y2) => shape("line", { x1: x(tick), x2: x(tick), y1, y2, class: classes });
  let at = nearest((frame) => frame.tick - data.tick);

  function paint() {
    width = axis.clientWidth;
    const cell = (width - 16) / length, now = frames[at].tick, field = fields[choose.selectedIndex];
    const runs = [];
    for (const { tick, verdict } of frames) {
      if (runs.at(-1)?.verdict === verdict && runs.at(-1).to === tick - 1) runs.at(-1).to = tick;
      else runs.push({ from: tick, to: tick, verdict });
    }
    axis.replaceChildren(
      ...runs.map(({ from, to, verdict }) => shape("rect", { x: x(from) - cell / 2, y: 28, width: Math.max(1, (to - from + 1) * cell), height: 12, class: `is-${verdict}` })),
      ...marks.flatMap(({ tick, kind, text }, i) => {
        const cy = 6 + i % 3 * 7;
        return [upright(tick, `is-${kind}`, cy, 28), shape("circle", { cx: x(tick), cy, r: 4.5, class: `is-${kind}` }, shape("title", {}, `Tick ${tick}: ${text}`))];
      }),
      ...breaks.map((place) => shape("text", { x: across(place), y: 38, "text-anchor": "middle" }, "⋯")),
      upright(now, "cursor", 0, 46), shape("text", { x: 8, y: 55 }, String(first)), shape("text", { x: width - 8, y: 55, "text-anchor": "end" }, String(last)));
    if (!field) return;
    plot.replaceChildren(...curves(field, frames, x, width, 190), upright(now, "cursor", 0, 190));
    values.replaceChildren(...sides.map((_, place) => order[place] ?? place).map((side) => sideKey(side, `${sides[side]}: `, element("code", "", field.values[side][at] ?? "not kept"))));
    fieldCommand.replaceChildren(command("This field in a terminal", field.command));
  }

  function go(index) {
    at = Math.max(0, Math.min(frames.length - 1, index));
    const frame = frames[at];
    slider.value = at;
    position.textContent = slider.ariaValueText = `Tick ${frame.tick}`;
    detail.replaceChildren(...[element("h2", `key is-${frame.verdict}`, `Tick ${frame.tick}: ${frame.summary}`), ...changeTable(frame, sides), ...stepTable(frame, sides)].filter(Boolean));
    reveal(detail.querySelector(".entries")?.parentElement);
    paint();
    showTree(frame);
  }

  axis.onclick = plot.onclick = (event) => {
    const clicked = event.clientX - axis.getBoundingClientRect().left;
    go(nearest((frame) => x(frame.tick) - clicked));
  };
  const legend = Object.entries({ equal: "no field differs", differs: "fields differ", hidden: "redaction leaves it open", unknown: "not compared" })
    .filter(([verdict]) => frames.some((frame) => frame.verdict === verdict));
  host.replaceChildren(
    section("Timeline",
      element("div", "bar", ...marks.map(({ tick, kind, text }) => button(`${tick} · ${text}`, () => go(nearest((frame) => frame.tick - tick)), `key is-${kind}`))),
      axis, element("div", "bar faint", ...legend.map(([verdict, text]) => element("span", `key is-${verdict}`, text))),
      element("p", "faint", element("strong", "", "The game's own check. "), data.checks.join(" ")),
      ...fields.length ? [element("div", "bar", choose), plot, values] : [], ...(data.notes ?? []).map((note) => element("p", "faint", note))),
    element("div", "", element("div", "bar stepper", position, button("Back", () => go(at - 1)), slider, button("Next", () => go(at + 1))), detail, tree),
    section("Commands", ...data.commands.map(({ purpose, line }) => command(purpose, line)), fieldCommand));
  go(at);
  addEventListener("resize", paint);
}

async function fetched(address) {
  const answer = await fetch(address);
  if (!answer.ok) throw new Error(`the hub answered ${answer.status}; load the page again`);
  return answer;
}

const inPage = (id) => JSON.parse(document.getElementById(id).textContent);

async function loadStates() {
  if (host.dataset.source) return (await fetched(`${host.dataset.source}&states=${encodeURIComponent(edition)}`)).body;
  const binary = atob(inPage("timeline-states")), bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Blob([bytes]).stream();
}

// A hub's states must be those of the timeline that was drawn, and a bundle may arrive between the two.
let edition;

async function load() {
  if (!host.dataset.source) return inPage("timeline-data");
  const answer = await fetched(host.dataset.source);
  edition = answer.headers.get("Timeline-Edition");
  return answer.json();
}

// What the page had in the timeline's place stays if that fails.
load().then(draw).catch((error) => {
  host.querySelector(".loading")?.remove();
  host.prepend(section("Timeline", `It cannot be shown: ${error.message}`));
});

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
  const head = element("thead", "", element("tr", "", ...heads.map((text) => element("th", "", text))));
  return element("div", "pane", element("table", classes, head, element("tbody", "", ...rows)));
}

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
  const rows = changes.map((c) => row("", [c.path, small([...new Set([c.entity, ...c.notes ?? []])].filter(Boolean).join(", "))], ...agreed ? [c.agreed] : [], c.ours, c.theirs));
  return [table("changes", ["Field", ...agreed ? ["Last agreed"] : [], sides[0], sides[1]], rows), small(total > changes.length && `${changes.length} of ${total} are shown.`)];
}

function stepTable({ steps }, sides) {
  const cell = (e) => e ? [`${e.checkpoint ? "checkpoint " : ""}${e.site} `, element("span", "faint", e.value), small([e.scope, e.entity && `entity ${e.entity}`, e.finding].filter(Boolean).join(" · "))] : "–";
  const byIndex = steps.map((side) => new Map(side.entries?.map((e) => [e.index, e])));
  const indexes = [...new Set(byIndex.flatMap((side) => [...side.keys()]))].sort((a, b) => a - b);
  const rows = indexes.map((index) => {
    const pair = byIndex.map((side) => side.get(index));
    return row(pair.some((e) => e?.finding) ? "found" : pair.some((e) => e?.checkpoint) ? "checkpoint" : "", String(index), ...pair.map(cell));
  });
  const total = Math.max(...steps.map((side) => side.total ?? 0));
  if (steps.some((side) => side.input)) rows.unshift(row("", "input", ...steps.map((side) => side.input ?? "–")));
  return [rows.length && element("h3", "", "Input and trace"), rows.length && table("entries", ["#", sides[0], sides[1]], rows),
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

// Its content is made when it is first opened.
function fold(summary, open, content) {
  const details = element("details", "", element("summary", "", ...summary));
  const fill = () => details.children.length === 1 && details.append(element("div", "", ...content()));
  details.ontoggle = fill;
  if (open) fill();
  details.open = open;
  return details;
}

function branch(text, node, changes, depth, sides) {
  const below = Map.groupBy(changes.filter((c) => c.keys.length > depth), (c) => c.keys[depth]);
  const told = (list) => list.map((c) => element("div", "found", `${c.path} · ${sides[0]}: ${c.ours} · ${sides[1]}: ${c.theirs}`));
  const clipped = (most) => element("span", "faint", text.slice(node.start, Math.min(node.end, node.start + most)) + (node.end - node.start > most ? "…" : ""));
  if (!"{[".includes(text[node.start])) return element("div", "", `${node.key}: `, clipped(2000), ...told(changes));
  const range = (nodes) => {
    if (nodes.length <= 50) return nodes.map((child) => branch(text, child, below.get(child.key) ?? [], depth + 1, sides));
    const size = 50 ** Math.ceil(Math.log(nodes.length) / Math.log(50) - 1.000001);
    return Array.from({ length: Math.ceil(nodes.length / size) }, (_, n) => {
      const part = nodes.slice(n * size, (n + 1) * size);
      return fold([`${part[0].key} … ${part.at(-1).key}`], below.size > 0 && part.some((child) => below.has(child.key)), () => range(part));
    });
  };
  return fold([`${node.key} `, clipped(60)], depth === 0 || changes.length > 0, () => {
    const nodes = [...children(text, node)], placed = new Set(nodes.filter((child) => below.has(child.key)).map((child) => child.key));
    return [...told(changes.filter((c) => !placed.has(c.keys[depth]))), ...range(nodes)];
  });
}

function stateTree({ trees, frames, sides }) {
  const choices = trees.flatMap(({ tick, watch, states }) => {
    const frame = frames.find((f) => f.tick === tick), changes = frame.changes?.filter((c) => c.watch === watch) ?? [];
    return states.map((state, side) => ({ frame, watch, state, side, changes: side ? [] : changes }));
  }).filter((choice) => choice.state);
  if (!choices.length) return "";
  const pane = element("div", "pane tree"), note = element("small");
  const choose = menu("State", choices.map(({ frame, watch, side }) => `Tick ${frame.tick}${watch ? ", watch" : ""}: ${sides[side]}`), show);
  choose.selectedIndex = Math.max(0, choices.findIndex((choice) => choice.changes.length));
  async function show() {
    const chosen = choose.selectedIndex, { frame, state, side, changes } = choices[chosen];
    const binary = atob(state), bytes = new Uint8Array(binary.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
    const text = (await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text()).trim();
    if (chosen !== choose.selectedIndex) return;
    note.textContent = side ? "Differences are marked in the first side's state." : frame.total > changes.length ? `${changes.length} of the tick's ${frame.total} differences are marked here.` : "";
    pane.replaceChildren(branch(text, { key: "state", start: 0, end: text.length }, changes, 0, sides));
    reveal(pane);
  }
  show();
  return section("State tree", element("div", "bar", choose, note), pane);
}

// Values that are no numbers get a level each. A line breaks where a tick or the field is missing.
function curves(field, frames, x, width, height) {
  const present = field.values.flat().filter((value) => value !== null && value !== "(none)");
  const number = (value) => Number(value.split(" ")[0]);
  const numeric = present.some((value) => Number.isFinite(number(value)));
  const ranks = new Map([...new Set(present)].map((value, rank) => [value, rank]));
  const level = (value) => !ranks.has(value) ? NaN : numeric ? number(value) : ranks.get(value);
  const sorted = [...ranks.keys()].filter((value) => Number.isFinite(level(value))).sort((a, b) => level(a) - level(b));
  if (!sorted.length) return [];
  const low = level(sorted[0]), high = level(sorted.at(-1));
  const y = (value) => high > low ? height - 20 - (level(value) - low) / (high - low) * (height - 40) : height / 2;
  const lines = field.values.map((values, side) => {
    const drawn = (i) => Number.isFinite(level(values[i]));
    const joined = (i) => drawn(i - 1) && frames[i - 1].tick === frames[i].tick - 1;
    const d = values.map((value, i) => !drawn(i) ? "" : joined(i) ? `H${x(frames[i].tick)}V${y(value)}` : `M${x(frames[i].tick)} ${y(value)}h0`).join("");
    return shape("path", { d, class: `side-${side}` });
  });
  const scale = [[sorted.at(-1), -6], [sorted[0], 15]].slice(0, high > low ? 2 : 1);
  return [...scale.flatMap(([value, dy]) => [shape("line", { x1: 0, x2: width, y1: y(value), y2: y(value) }), shape("text", { x: 0, y: y(value) + dy }, value)]), ...lines];
}

function draw(data) {
  const { frames, marks, sides } = data, fields = data.fields ?? [];
  const first = Math.min(frames[0].tick, marks[0].tick), last = Math.max(frames.at(-1).tick, marks.at(-1).tick);
  const axis = shape("svg", { height: 58, role: "img", "aria-label": "The kept ticks" }), plot = shape("svg", { height: 190, role: "img", "aria-label": "The field over time" });
  const values = element("div", "bar"), fieldCommand = element("div"), detail = element("section"), position = element("strong");
  const choose = menu("Field", fields.map((field) => field.path), paint);
  const slider = Object.assign(element("input"), { type: "range", max: frames.length - 1, ariaLabel: "Tick", oninput: () => go(slider.valueAsNumber) });
  const x = (tick) => 8 + (tick - first + 0.5) / (last - first + 1) * (axis.clientWidth - 16);
  const nearest = (distance) => frames.reduce((best, frame, i) => Math.abs(distance(frame)) < Math.abs(distance(frames[best])) ? i : best, 0);
  const upright = (tick, classes, y1, y2) => shape("line", { x1: x(tick), x2: x(tick), y1, y2, class: classes });
  let at = nearest((frame) => frame.tick - data.tick);

  function paint() {
    const width = axis.clientWidth, cell = (width - 16) / (last - first + 1), now = frames[at].tick, field = fields[choose.selectedIndex];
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
      upright(now, "cursor", 0, 46), shape("text", { x: 8, y: 55 }, String(first)), shape("text", { x: width - 8, y: 55, "text-anchor": "end" }, String(last)));
    if (!field) return;
    plot.replaceChildren(...curves(field, frames, x, width, 190), upright(now, "cursor", 0, 190));
    values.replaceChildren(...sides.map((name, side) => element("span", `key side-${side}`, `${name}: `, element("code", "", field.values[side][at] ?? "not kept"))));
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
  }

  axis.onclick = plot.onclick = (event) => {
    const across = event.clientX - axis.getBoundingClientRect().left;
    go(nearest((frame) => x(frame.tick) - across));
  };
  const legend = Object.entries({ equal: "no field differs", differs: "fields differ", hidden: "redaction leaves it open", unknown: "not compared" })
    .filter(([verdict]) => frames.some((frame) => frame.verdict === verdict));
  host.replaceChildren(
    section("Timeline",
      element("div", "bar", ...marks.map(({ tick, kind, text }) => button(`${tick} · ${text}`, () => go(nearest((frame) => frame.tick - tick)), `key is-${kind}`))),
      axis, element("div", "bar faint", ...legend.map(([verdict, text]) => element("span", `key is-${verdict}`, text))),
      element("div", "bar", position, button("Back", () => go(at - 1)), slider, button("Next", () => go(at + 1))),
      ...fields.length ? [element("div", "bar", choose), plot, values] : [], ...(data.notes ?? []).map((note) => element("p", "faint", note))),
    detail, stateTree(data), section("Commands", ...data.commands.map(({ purpose, line }) => command(purpose, line)), fieldCommand));
  go(at);
  addEventListener("resize", paint);
}

async function load() {
  if (!host.dataset.source) return JSON.parse(document.getElementById("timeline-data").textContent);
  const answer = await fetch(host.dataset.source);
  if (!answer.ok) throw new Error(`the hub answered ${answer.status}`);
  return answer.json();
}

load().then(draw).catch((error) => host.replaceChildren(section("Timeline", `It cannot be shown: ${error.message}`)));

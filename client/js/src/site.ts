const maxSites = 4096;
const sites = new Map<string, string>();
/** V8 and Safari capture only so many frames. */
const limitName = "stackTraceLimit";

/**
 * The file and line of the frame that is `skip` above the caller. It leaves out the folder, which may name a
 * user, and the column, on which engines disagree.
 */
export function callSite(skip: number): string {
  const limit: unknown = Reflect.get(Error, limitName);
  if (limit !== undefined) Reflect.set(Error, limitName, skip + 2);
  const stack: unknown = new Error().stack;
  if (limit !== undefined) Reflect.set(Error, limitName, limit);
  if (typeof stack !== "string") return "?";
  const key = skip + stack;
  let site = sites.get(key);
  if (site === undefined) {
    if (sites.size >= maxSites) sites.clear();
    sites.set(key, (site = siteIn(stack, skip + 1)));
  }
  return site;
}

/** Reads "    at f (URL:1:2)" of V8, after its heading, and "f@URL:1:2" of Firefox and Safari. */
export function siteIn(stack: string, frame: number): string {
  const frames = stack.split("\n");
  if (frames[0].startsWith("Error")) frames.shift();
  const place = /:(\d+):\d+\)?$/.exec(frames[frame] ?? "");
  if (!place) return "?";
  const path = place.input.slice(0, place.index).replace(/\?.*/, "");
  const file = path.slice(Math.max(path.lastIndexOf("/"), path.lastIndexOf("\\")) + 1).replace(/^\s*at (.*\()?/, "");
  return `${file || "page"}:${place[1]}`;
}

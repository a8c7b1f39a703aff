// Sends what is dropped on any page: bundles, exports, and folders that hold them.
"use strict";

const largestUpload = 2 ** 31;
const largestHashed = 128 << 20;
const mostFolderEntries = 20000;

/** Uploads one file, and returns the tone and the words of the outcome. */
async function sendFile(file) {
  const { root = "", csrf = "" } = document.body.dataset;
  try {
    // Of what is no zip, the hub gets only enough to say what it is.
    const start = file.slice(0, 16);
    const body = (await start.text()).startsWith("PK") ? file : start;
    if (body.size > largestUpload) return ["bad", "This is larger than the limit of 2 GiB for an export."];
    const response = await fetch(root + "upload", { method: "POST", headers: { "X-CSRF-Token": csrf }, body });
    if (response.status === 401 || response.status === 403) return ["bad", "Not stored: you were signed out. Load the page again."];
    const answer = await response.json().catch(() => ({}));
    if (response.status === 413 && !answer.error) return ["bad", "Not stored: too large for the proxy in front of the hub. Use wsxd upload."];
    if (!response.ok) return ["bad", answer.error ?? `Not stored: the server answered ${response.status}`];
    if (!(await isReceiptFor(file, answer.sha256))) return ["bad", "Not stored: the answer is not the hub's receipt for this file"];
    if (!answer.refused) return ["good", answer.duplicate ? "Already stored" : "Stored"];
    const counts = `Its bundles: ${answer.stored} stored, ${answer.known} already there, ${answer.refused.length} refused`;
    return [answer.refused.length ? "bad" : "good", [counts, ...answer.refused.slice(0, 5)].join(". ")];
  } catch {
    return ["bad", "Not sent: it cannot be read, or the hub cannot be reached"];
  }
}

async function isReceiptFor(file, sha256) {
  // A page without TLS may not hash, and no page can hash a file in pieces.
  if (!crypto.subtle || file.size > largestHashed) return /^[0-9a-f]{64}$/.test(sha256);
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await file.arrayBuffer()));
  return sha256 === Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Returns the zips at any depth below a folder. */
async function zipsIn(folder) {
  const zips = [];
  const entries = [folder];
  for (const entry of entries) {
    if (entry.isFile && /^[^.].*\.zip$/i.test(entry.name)) zips.push(await new Promise((ok, fail) => entry.file(ok, fail)));
    if (!entry.isDirectory) continue;
    const reader = entry.createReader();
    for (let batch; (batch = await new Promise((ok, fail) => reader.readEntries(ok, fail))).length; ) {
      if (entries.push(...batch) > mostFolderEntries) throw new RangeError("This folder has more than 20,000 files. Drop a smaller one.");
    }
  }
  return zips;
}

/** Adds a row to the list of uploads, and fills it in when the outcome is known. */
async function listUpload(name, pending) {
  const panel = document.getElementById("uploads");
  const row = document.createElement("li");
  const outcome = document.createElement("small");
  outcome.textContent = "Sending…";
  row.append(name, outcome);
  panel.querySelector("ul").prepend(row);
  panel.hidden = false;
  [outcome.className, outcome.textContent] = await pending;
}

async function uploadFolder(folder) {
  let zips = [];
  let why = "This folder has no zip in it. If it is an unpacked bundle, drop the zip that it came from.";
  try {
    zips = await zipsIn(folder);
  } catch (error) {
    why = error instanceof RangeError ? error.message : "This folder cannot be read.";
  }
  if (zips.length === 0) await listUpload(folder.name, ["bad", why]);
  for (const zip of zips) await listUpload(zip.name, sendFile(zip));
}

/** Puts the bugs in place of a new hub's first steps. Loading the page again would lose the list of uploads. */
async function leaveFirstSteps() {
  if (!document.getElementById("first-steps")) return;
  const response = await fetch(location.href).catch(() => null);
  if (!response?.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // A drag in progress is lost with the element under it.
  if (page.getElementById("first-steps")) return;
  document.querySelector("main").replaceWith(page.querySelector("main"));
}

/** Takes files, and folders' entries. */
async function upload(items) {
  if (!document.getElementById("uploads")) return;
  for (const item of items) await (item.isDirectory ? uploadFolder(item) : listUpload(item.name, sendFile(item)));
  await leaveFirstSteps();
}

addEventListener("dragover", (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dragging");
});

addEventListener("dragleave", () => document.body.classList.remove("dragging"));

addEventListener("drop", (event) => {
  if (!event.dataTransfer?.files.length) return;
  event.preventDefault();
  document.body.classList.remove("dragging");
  const dropped = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  upload(dropped.map((item) => (item.webkitGetAsEntry()?.isDirectory ? item.webkitGetAsEntry() : item.getAsFile())));
});

addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLInputElement && target.files)) return;
  upload([...target.files]);
  target.value = "";
});

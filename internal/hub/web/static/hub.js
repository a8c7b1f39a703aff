// @ts-check
// The pages work without this script, but for uploads.
"use strict";

/**
 * Uploads one file, and returns the tone and the words of the outcome.
 * @param {File} file
 * @returns {Promise<[string, string]>}
 */
async function send(file) {
  if (file.size > 128 << 20) return ["bad", "Larger than the limit of 128 MiB"];
  const { root = "", csrf = "" } = document.body.dataset;
  try {
    const response = await fetch(root + "upload", { method: "POST", headers: { "X-CSRF-Token": csrf }, body: file });
    if (response.status === 401 || response.status === 403) return ["bad", "Sign in again"];
    /** @type {{error?: string, duplicate?: boolean, sha256?: string}} */
    const answer = await response.json();
    if (!response.ok) return ["bad", answer.error ?? response.statusText];
    if (!(await isReceiptFor(file, answer.sha256))) return ["bad", "Not stored: the answer is not the hub's receipt for this file"];
    return ["good", answer.duplicate ? "Already stored" : "Stored"];
  } catch {
    return ["bad", "Not sent: it cannot be read, or the hub cannot be reached"];
  }
}

/**
 * @param {File} file
 * @param {string | undefined} sha256
 */
async function isReceiptFor(file, sha256) {
  if (!crypto.subtle) return Boolean(sha256); // A page without TLS may not hash.
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await file.arrayBuffer()));
  return sha256 === Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @param {File[]} files */
async function upload(files) {
  const panel = document.getElementById("uploads");
  if (!panel || files.length === 0) return;
  panel.hidden = false;
  for (const file of files) {
    const row = document.createElement("li");
    const outcome = document.createElement("small");
    outcome.textContent = "Sending…";
    row.append(file.name, outcome);
    panel.querySelector("ul")?.prepend(row);
    [outcome.className, outcome.textContent] = await send(file);
  }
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
  upload([...event.dataTransfer.files]);
});

addEventListener("change", ({ target }) => {
  if (target instanceof HTMLSelectElement) target.form?.submit();
  if (target instanceof HTMLInputElement && target.files) {
    upload([...target.files]);
    target.value = "";
  }
});

addEventListener("submit", (event) => {
  const question = event.target instanceof HTMLFormElement && event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

addEventListener("click", ({ target }) => {
  const source = target instanceof HTMLButtonElement && document.getElementById(target.dataset.save ?? "");
  if (!source) return;
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([source.textContent ?? ""], { type: "application/toml" }));
  link.download = "wsxd.toml";
  link.click();
});

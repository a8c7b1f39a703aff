// Plays the game once, under "wsxd dev --web-socket": node run.js PLACE TICKS [NUDGE-AT], where PLACE is node, page or worker.
import { once } from "node:events";
import { createServer } from "node:http";
import process from "node:process";
import { fileURLToPath } from "node:url";

const [place, ticks, nudgeAt] = process.argv.slice(2);
const options = { address: process.env.WSXD_WEB_SOCKET_URL, ticks: Number(ticks), nudgeAt: Number(nudgeAt ?? 0) };

/** A bundler must find nothing of Node's in the package. */
async function bundle() {
  const { build } = await import("esbuild");
  const contents = 'import { play } from "./play.js"; globalThis.play = play; if (!globalThis.document) { onmessage = async (m) => postMessage(await play(m.data)); postMessage("ready"); }';
  const stdin = { contents, resolveDir: fileURLToPath(new URL(".", import.meta.url)) };
  return (await build({ stdin, bundle: true, format: "esm", platform: "browser", write: false })).outputFiles[0].text;
}

function inWorker(options) {
  const worker = new Worker("/game.js", { type: "module" });
  return new Promise((resolve, reject) => {
    worker.onmessage = ({ data }) => (data === "ready" ? worker.postMessage(options) : resolve(data));
    worker.onerror = (error) => reject(new Error(error.message));
  });
}

async function inChromium() {
  const [{ chromium }, script] = await Promise.all([import("playwright-core"), bundle()]);
  const server = createServer(({ url }, response) => {
    // Only Rapier needs WebAssembly, and nothing may use eval.
    response.setHeader("Content-Security-Policy", "script-src 'self' 'wasm-unsafe-eval'");
    response.setHeader("Content-Type", url === "/game.js" ? "text/javascript" : "text/html");
    response.end(url === "/game.js" ? script : "<!doctype html>");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const args = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args });
  try {
    const page = await browser.newPage();
    await page.goto(`http://127.0.0.1:${server.address().port}/`);
    return await page.evaluate(place === "worker" ? inWorker : (options) => import("/game.js").then(() => globalThis.play(options)), options);
  } finally {
    await browser.close();
    server.close();
  }
}

const { whole, events } = place === "node" ? await (await import("./play.js")).play(options) : await inChromium();
console.log(place, "events:", events.map((event) => event.type + (event.type === "error" ? ` (${event.message})` : "")).join(" "));
process.exitCode = whole && events.every((event) => event.type !== "error") ? 0 : 1;

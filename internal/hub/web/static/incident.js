// Fetches a log when its box is first opened, so that the page itself opens no zip.
"use strict";

for (const box of document.querySelectorAll("details[data-text]")) {
  box.addEventListener("toggle", async () => {
    const shown = box.querySelector("pre");
    try {
      const answer = await fetch(box.dataset.text);
      if (!answer.ok) throw new Error(`the hub answered ${answer.status}`);
      shown.textContent = await answer.text();
    } catch (error) {
      shown.textContent = `It cannot be shown: ${error.message}`;
    }
    if (box.dataset.text.endsWith("=end")) shown.scrollTop = shown.scrollHeight;
  }, { once: true });
}

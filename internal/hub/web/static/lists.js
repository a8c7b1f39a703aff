// @ts-check
// Comforts of the lists, which work without them.
"use strict";

/** Enables the bulk actions that the ticked bugs allow. */
function showTicked() {
  const ticked = document.querySelectorAll("[name=bug]:checked").length;
  for (const button of document.querySelectorAll(".bulk button")) {
    button.toggleAttribute("disabled", ticked < (button.matches("[name=merge]") ? 2 : 1));
  }
}

addEventListener("change", ({ target }) => {
  if (target instanceof HTMLInputElement && target.id === "tick-all") {
    for (const box of document.querySelectorAll("input")) if (box.name === "bug") box.checked = target.checked;
  }
  showTicked();
});

// Back restores what was last chosen in the menus, which is not what the rows show.
addEventListener("pageshow", () => {
  for (const form of document.forms) if (form.matches(".filter")) form.reset();
  showTicked();
});

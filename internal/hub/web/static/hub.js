// @ts-check
// The pages work without this script.
"use strict";

addEventListener("change", ({ target }) => {
  if (target instanceof HTMLSelectElement) target.form?.submit();
});

addEventListener("submit", (event) => {
  const question = event.target instanceof HTMLFormElement && event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// Adds testers without leaving the page, and puts the lobby's secret into their files. The secret is never sent.

const form = document.getElementById("add-tester");
const secret = document.getElementById("secret");
const problem = document.getElementById("problem");
const newSecret = document.getElementById("new-secret");
// Hubs behind one proxy share their storage.
const storageKey = "wsxd testers " + location.pathname;

function recall() {
  try {
    return JSON.parse(localStorage.getItem(storageKey));
  } catch {
    return null;
  }
}

function remember(choices) {
  try {
    localStorage.setItem(storageKey, JSON.stringify(choices));
  } catch {
    problem.textContent = "This browser cannot remember the secret. Keep it for the next tester.";
  }
}

function madeUpSecret() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

function offerToSave(card) {
  const button = card.querySelector("button");
  button.hidden = false;
  button.addEventListener("click", () => {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([card.querySelector("pre").textContent], { type: "application/toml" }));
    link.download = "wsxd.toml";
    link.click();
  });
}

async function addTester() {
  const fields = new URLSearchParams(new FormData(form));
  const choices = { meet: fields.get("meet"), lobby: fields.get("lobby"), secret: secret.value.trim(), report: fields.has("report-matches") };
  if (/[\p{Cc}\p{Cs}]/u.test(choices.secret)) {
    problem.textContent = "The secret has a tab or another control character in it.";
    return;
  }
  const response = await fetch(form.action, { method: "POST", body: fields });
  // Sent in the plain way, the form leads to the page that says to sign in.
  if (response.status === 401 || response.status === 403) return form.submit();
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  problem.textContent = page.getElementById("problem").textContent;
  form.elements.newest.value = page.querySelector("[name=newest]").value;
  document.getElementById("tokens").replaceWith(page.getElementById("tokens"));
  const card = page.querySelector("#files section");
  if (!card) return;
  if (choices.secret && choices.meet !== "elsewhere") {
    // Without control characters, a JSON string is a TOML string.
    card.querySelector("pre").append(`# The same for all who play together.\nsecret = ${JSON.stringify(choices.secret)}\n`);
  }
  // Earlier files stay, since they may not have been saved yet.
  document.getElementById("files").prepend(card);
  offerToSave(card);
  card.scrollIntoView({ block: "nearest" });
  form.elements.name.value = "";
  if (choices.meet === "elsewhere") return;
  remember(choices);
  newSecret.hidden = true;
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = form.querySelector("button");
  button.disabled = true;
  try {
    await addTester();
  } catch {
    problem.textContent = "The hub did not answer. Try again.";
  }
  button.disabled = false;
});

function showRemembered() {
  const earlier = recall();
  newSecret.hidden = Boolean(earlier) || !document.querySelector("#tokens form");
  if (!earlier) return;
  secret.value = earlier.secret;
  form.elements.meet.value = earlier.meet;
  form.elements.lobby.value = earlier.lobby;
  form.elements["report-matches"].checked = Boolean(earlier.report);
}

// A tab that was opened before the first tester was added has made up another secret.
addEventListener("storage", ({ key }) => key === storageKey && showRemembered());

secret.value = madeUpSecret();
secret.parentElement.hidden = false;
showRemembered();
document.querySelectorAll("#files section").forEach(offerToSave);

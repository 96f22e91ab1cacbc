// Changes between the parts, and keeps `state` up to date. A part may have enter, leave, update and handleKey.
const POLL_MS = 500;
const parts = {};
let state = null;
let currentPart = "";

// Resolves to the server's reply. Rejects with its refusal, which has `revision` if it was a conflict.
async function call(path, body) {
  const isFile = body instanceof Blob;
  const options = body && {
    method: "POST",
    headers: { "Content-Type": isFile ? "application/octet-stream" : "application/json" },
    body: isFile ? body : JSON.stringify(body),
  };
  const response = await fetch(path, options).catch(() => { throw new Error("partloop cannot be reached."); });
  const reply = await response.json().catch(() => ({ error: `partloop answered with error ${response.status}.` }));
  if (!response.ok) throw Object.assign(new Error(reply.error), { revision: reply.revision });
  return reply;
}

const alerting = (action) => async (...values) => {
  try { await action(...values); } catch (error) { showAlert(error.message, 8); }
};

const setText = (id, text) => { if ($(id).textContent !== text) $(id).textContent = text; };

// Fills an element only when `inputs` have changed, so that focus and selections last.
function fill(id, inputs, build) {
  const text = JSON.stringify(inputs);
  if ($(id).filledWith === text) return;
  $(id).filledWith = text;
  $(id).replaceChildren(...build().filter(Boolean));
}

const whole = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : noun.endsWith("x") ? "es" : "s"}`;
const twoPlaces = (score) => score?.toFixed(2) ?? "–";
const percent = (share) => `${Math.round(100 * share)}%`;
const dollars = (amount) => amount.toLocaleString("en", { style: "currency", currency: "USD" });
const duration = (seconds) => (seconds < 90 ? `${Math.ceil(seconds)} s` : seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`);
const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
const personName = (worker) => (worker === "me" ? "You" : worker);
const faint = (text) => make("p", { className: "faint" }, text);
const figure = (title, value, note = "") => make("div", { className: "card" }, make("span", {}, title), make("b", {}, value), make("small", {}, note));
const colourOf = (name) => categoryColour(state.project.categories.indexOf(name));

function swatch(name) {
  const dot = make("i", { className: "swatch" });
  dot.style.background = colourOf(name);
  return dot;
}

function table(heads, rows) {
  const line = (tag, cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, ...[cell].flat().filter((piece) => piece !== false))));
  return make("table", {}, make("thead", {}, line("th", heads)), make("tbody", {}, ...rows.map((cells) => line("td", cells))));
}

function showPart() {
  const asked = location.hash.slice(1);
  const name = state.project && Object.hasOwn(parts, asked) ? asked : "start";
  for (const link of $("parts").querySelectorAll("a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
    link.inert = !state.project && link.hash !== "#start";
  }
  if (name !== currentPart) {
    parts[currentPart]?.leave?.();
    for (const other in parts) $(`part-${other}`).hidden = other !== name;
    currentPart = name;
    $(`part-${name}`).focus();
    parts[name].update();
    parts[name].enter?.();
  } else parts[name].update();
}

function goTo(name) {
  location.hash = name;
  showPart();
}

function showProblem(text) {
  setText("problem", text);
  $("problem").hidden = !text;
}

function accept(fresh) {
  state = fresh;
  document.title = `${state.name} · partloop`;
  setText("project-name", state.name);
  showProblem(state.problem ?? "");
  showStatus();
  showPart();
}

let actions = 0;
// For a call that replies with the state. An earlier poll's reply would undo it, and is dropped.
async function act(path, body = {}) {
  const fresh = await call(path, body);
  actions++;
  accept(fresh);
}

async function poll() {
  if (!document.hidden || !state) {
    const before = actions;
    const fresh = await call("state").catch((error) => {
      const isGone = error.message.endsWith("reached.");
      showProblem(isGone ? "partloop has stopped. This page goes on when you start it again with partloop open." : error.message);
      $("status").hidden = true;
    });
    if (fresh && before === actions) queueMicrotask(() => accept(fresh));
  }
  setTimeout(poll, state?.project && !state.summary ? POLL_MS / 4 : POLL_MS);
}

const isTyping = (event) => Boolean(event.target.closest?.("select, input:not([type=radio], [type=range])"));

// Frames call this too.
function changePartByKey(event) {
  const step = { "[": -1, "]": 1 }[event.key];
  if (!step || event.metaKey || (event.ctrlKey && !event.altKey) || isTyping(event) || !state?.project) return false;
  const names = Object.keys(parts);
  goTo(names.at((names.indexOf(currentPart) + step) % names.length));
  return true;
}

document.addEventListener("keydown", (event) => {
  const pressesControl = event.target.closest("button, a") && [" ", "Enter"].includes(event.key);
  if (isTyping(event) || pressesControl) return;
  if (changePartByKey(event) || parts[currentPart]?.handleKey?.(event)) event.preventDefault();
});
// After a click, Enter should save, and not press the same button again.
document.addEventListener("click", (event) => {
  if (event.detail && event.target.closest(".bench button")) event.target.closest(".bench").focus();
}, { capture: true });
addEventListener("hashchange", () => state && showPart());
addEventListener("DOMContentLoaded", poll);

"use strict";
const $ = (id) => document.getElementById(id);
const DATA = JSON.parse($("data").textContent);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// What must outlive a reload. A browser may refuse storage, above all in a frame; the page works without it.
const memory = {
  get(key) {
    try { return JSON.parse(localStorage.getItem("partloop/1/" + key)); } catch { return null; }
  },
  set(key, value) {
    try {
      if (value === null) localStorage.removeItem("partloop/1/" + key);
      else localStorage.setItem("partloop/1/" + key, JSON.stringify(value));
    } catch { /* See above. */ }
  },
};

function showNotice(title, text, action) {
  $("sheet").hidden = true;
  $("notice").hidden = false;
  $("notice-title").textContent = title;
  $("notice-text").textContent = text;
  $("notice-action").hidden = !action;
  if (action) Object.assign($("notice-action"), { textContent: action.label, onclick: action.run });
}

let alertTimer;
function showAlert(text) {
  Object.assign($("alert"), { textContent: text, hidden: false });
  clearTimeout(alertTimer);
  alertTimer = setTimeout(() => { $("alert").hidden = true; }, 4000);
}

// Resolves to the server's reply, which has `error` if it refused. Rejects if it is worth trying again.
async function post(body) {
  const response = await fetch(location.pathname, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(20000),
  });
  if (!response.ok && response.status !== 400) throw new Error(response.statusText);
  return response.json();
}

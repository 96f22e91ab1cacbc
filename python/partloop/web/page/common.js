"use strict";
const $ = (id) => document.getElementById(id);
const DATA = JSON.parse($("data").textContent);
const make = (tag, properties = {}, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};

// What must outlive a reload. A browser may refuse storage, above all in a frame; the page works without it.
const memory = {
  prefix: "partloop/1/",
  get(key) {
    try { return JSON.parse(localStorage.getItem(this.prefix + key)); } catch { return null; }
  },
  // Returns whether it was stored.
  set(key, value) {
    try {
      if (value === null) localStorage.removeItem(this.prefix + key);
      else localStorage.setItem(this.prefix + key, JSON.stringify(value));
      return true;
    } catch { return false; }
  },
  keys(start) {
    try {
      return Object.keys(localStorage).filter((key) => key.startsWith(this.prefix + start)).map((key) => key.slice(this.prefix.length));
    } catch { return []; }
  },
};

// Fills the page with a message. Each action is {label, run}, and the first is the main one.
function showNotice(title, text, ...actions) {
  $("task").hidden = true;
  $("notice").hidden = false;
  if ($("notice-title").textContent !== title) $("notice-title").textContent = title;
  if ($("notice-text").textContent !== text) $("notice-text").textContent = text;
  [$("notice-action"), $("notice-other")].forEach((button, i) => {
    button.hidden = !actions[i];
    if (actions[i]) Object.assign(button, { textContent: actions[i].label, onclick: actions[i].run });
  });
}

let alertTimer;
function showAlert(text, seconds = 4) {
  Object.assign($("alert"), { textContent: text, hidden: false });
  clearTimeout(alertTimer);
  alertTimer = setTimeout(() => { $("alert").hidden = true; }, 1000 * seconds);
}

// Resolves to the server's reply, which has `error` if it refused. Rejects if it is worth trying again.
async function post(body, path = "", options = {}) {
  const response = await fetch(location.pathname + path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(20000),
    ...options,
  });
  if (response.status === 413) return { error: "That answer is too large." };
  if (![200, 409, 422].includes(response.status)) throw new Error(response.statusText);
  return response.json();
}

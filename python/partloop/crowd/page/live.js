// Gets tasks from partloop's own server. A verdict waits in the outbox until the server has it on disk.
const POLL_MS = 600;
const WATCH_MS = 2500;
const outbox = memory.get(location.pathname) ?? [];
const sent = [];  // [verdict, task] pairs, for going back.
const briefs = new Map();
let reply = null;
let round = 0;
let busy = false;
let lost = false;
let timer;

function display() {
  if (!reply) return;
  const unsent = new Set(outbox.map((verdict) => verdict.ticket));
  const tasks = (reply.tasks ?? []).filter((task) => !unsent.has(task.ticket));
  tasks.forEach((task) => sheet.preload(task));
  // The photo on the screen stays there, whatever the server has planned since.
  const task = sheet.task ?? tasks[0];
  const back = DATA.owner && sent.length ? { label: "Back to the last photo", run: sheet.onBack } : null;
  $("back").disabled = !back;
  if (reply.state === "finished") showFinished(reply.code);
  else if (reply.state === "closed") showClosed();
  else if (task) {
    sheet.show(task, briefs.get(task.category));
    sheet.showProgress(task.place);
  } else if (outbox.length) showNotice("Saving…", "");
  else if (DATA.owner) showNotice("You are up to date", "partloop is learning from your boxes. If it needs more, they will appear here.", back);
  else if (reply.unpaid) showNotice("No photos just now", "More may appear here in a minute. If you would rather not wait, please return your submission.");
  else showNotice("No photos just now", "More will appear here when they are ready.");
}

function showClosed() {
  if (reply.unpaid) showNotice("This study is full", "Sorry, there is no work left. Please return your submission.");
  else showNotice("All done", "Thank you. Your answers are saved, and you can close this page.");
}

function showFinished(code) {
  const run = () => location.assign("https://app.prolific.com/submissions/complete?cc=" + encodeURIComponent(code));
  showNotice("Thank you", code ? "Your answers are saved. Your completion code is:" : "Your answers are saved.", code && { label: "Finish on Prolific", run });
  Object.assign($("code"), { textContent: code, hidden: !code });
}

function accept(answer) {
  reply = answer;
  Object.entries(reply.briefs ?? {}).forEach(([category, brief]) => briefs.set(category, brief));
  if (!reply.tasks) return;
  const total = reply.left ? reply.done + reply.left : null;
  // A task carries its place, so that going back to it shows its own number.
  reply.tasks.forEach((task, ahead) => { task.place = { done: reply.done + ahead, total, round: reply.round }; });
  if (round && reply.round > round) showAlert(`Round ${reply.round} has begun, with ${total} more to label.`);
  round = reply.round;
}

// Unlike an exchange, this renews no hold, so a page that was left open does not keep its task from others.
async function watchServer() {
  if (reply?.state !== "working" || busy || lost) return;
  const response = await fetch(location.pathname, { method: "HEAD", signal: AbortSignal.timeout(20000) }).catch(() => null);
  if (!response?.ok) exchange();
}

async function exchange() {
  if (busy) return;
  busy = true;
  clearTimeout(timer);
  const verdict = outbox[0];
  let pause = 0;
  try {
    const answer = await post({ verdict });
    if (lost) $("alert").hidden = true;
    lost = false;
    if (verdict) {
      outbox.shift();
      memory.set(location.pathname, outbox.length ? outbox : null);
    }
    if (answer.error) showAlert(answer.error);
    else {
      accept(answer);
      // Calling renews the hold on a task, so a page with work on it keeps quiet.
      if (!outbox.length) pause = reply.state === "waiting" ? POLL_MS : null;
    }
  } catch {
    lost = true;
    showAlert("The server cannot be reached. " + (outbox.length
      ? "Your answers are kept here, and will be sent when it is back."
      : "It has all your answers, and this page will go on when it is back."));
    pause = 2 * POLL_MS;
  }
  busy = false;
  display();
  if (pause !== null) timer = setTimeout(exchange, pause);
}

sheet.onVerdict = (verdict, task) => {
  outbox.push(verdict);
  memory.set(location.pathname, outbox);
  sent.push([verdict, task]);
  display();
  exchange();
};

sheet.onBack = () => {
  if (!DATA.owner || !sent.length) return;
  const [verdict, task] = sent.pop();
  sheet.show(task, briefs.get(task.category), verdict);
  display();
};

$("back").hidden = !DATA.owner;
setInterval(watchServer, WATCH_MS);
exchange();

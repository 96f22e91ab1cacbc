// Gets tasks from partloop's own server, and sends it the outbox.
const WAITING_MS = 600;
const FULL_MS = 30000;  // So long, a page that found the study full asks whether a place has come free.
const opened = performance.now();
const answered = [];  // Tasks as they were answered, oldest first. Back fetches earlier ones from the server.
let reply = null;
let conflict = null;
let round = 0;
let busy = false;
let lost = false;
let timer;
let unfinished = memory.get("showing" + location.pathname);  // A task with unsent boxes, from before a reload.
if (!memory.get(unfinished)) unfinished = null;

function remember(task) {
  const index = answered.findIndex((other) => other.id === task.id);
  if (index >= 0) answered[index] = task;
  else if (task.revision === 1) answered.push(task);
}

const isEditing = () => Boolean(view.task && (view.hasDraft || view.task.revision));
const isOver = () => ["finished", "dismissed", "full"].includes(reply?.state);

function display() {
  const unsent = new Set(outbox.waiting().map((entry) => entry.submission.task));
  const tasks = (reply?.tasks ?? []).filter((task) => !unsent.has(task.id));
  tasks.forEach((task) => view.preload(task));
  // The task on the screen stays there, whatever the server has planned since.
  if (isOver() || (reply?.state === "closed" && !isEditing())) view.task = null;
  const task = view.task ?? tasks[0];
  const isFirst = answered[0]?.first && answered[0].id === task?.id;
  const canGoBack = !isOver() && !isFirst && (answered.length > 0 || reply?.has_earlier);
  const back = canGoBack ? [{ label: "Back to the last photo", run: view.onBack }] : [];
  $("back").disabled = !canGoBack;
  const kept = outbox.entries.length ? "Your answers are kept here, and will be sent when it is back." : "It has all your answers, and this page will go on when it is back.";
  const paused = "The server cannot be reached. " + kept;
  Object.assign($("paused"), { textContent: "Paused. " + paused, hidden: !lost || !task });
  if (conflict) showConflict();
  else if (task) {
    view.show(task);
    view.showProgress((tasks.find((other) => other.id === task.id) ?? task).place);
  } else if (lost && (unsent.size || !(isOver() || reply?.state === "closed"))) showNotice("Paused", paused, ...back);
  else if (unsent.size) showNotice("Saving…", "");
  else if (reply) showState(back);
}

function showState(back) {
  const { state, code, done } = reply;
  const finish = { label: "Finish on Prolific", run: () => location.assign("https://app.prolific.com/submissions/complete?cc=" + encodeURIComponent(code)) };
  Object.assign($("code"), { hidden: !code }, $("code").textContent === code ? {} : { textContent: code ?? "" });
  if (code) showNotice("Thank you", "Your answers are saved. Your completion code is:", finish);
  else if (state === "finished") showNotice("Thank you", "Your answers are saved.");
  else if (state === "dismissed") showNotice("This visit has ended", "Nearly every photo was skipped, so there is no completion code. Please return your submission.");
  else if (state === "full" && done) showNotice("This study is full", "Your place went to someone else while you were away. Your answers are saved: please message the researcher about them.");
  else if (state === "full") showNotice("This study is full", "Sorry, there is no work left. Please return your submission.");
  else if (state === "closed") showNotice("All done", "Thank you. Your answers are saved, and you can close this page.", ...back);
  else if (state === "paused") showNotice("Paused", "Your answers are saved. This page will go on by itself.", ...back);
  else if (DATA.owner) showNotice("You are up to date", "partloop is learning from your boxes. If it needs more, they will appear here.", ...back);
  else if (reply.unpaid) showNotice("No photos just now", "More may appear here in a minute. If you would rather not wait, please return your submission.");
  else showNotice("No photos just now", "More will appear here when they are ready.", ...back);
}

function showConflict() {
  const { entry, error, revision } = conflict;
  const settle = (replace) => () => {
    if (replace) entry.submission.revision = revision;
    else outbox.remove(entry);
    answered.length = 0;  // The server has the order and the answers that now hold.
    conflict = null;
    exchange();
  };
  showNotice("Replace your earlier answer?", error, { label: "Replace it", run: settle(true) }, { label: "Keep the earlier one", run: settle(false) });
}

function accept(answer) {
  reply = answer;
  Object.assign(view, { instructions: reply.instructions, categories: reply.categories });
  // A task carries its place, so that going back to it shows its own number.
  reply.tasks?.forEach((task, ahead) => { task.place = { done: reply.done + ahead, total: reply.total, round: reply.round }; });
  if (unfinished && reply.showing && !view.task) view.show(reply.showing);
  unfinished = null;
  view.update(reply.showing);
  if (round && reply.round > round) showAlert(`Round ${reply.round} has begun, with ${reply.total} more to label.`);
  round = reply.round || round;
}

function refuse(entry, answer) {
  if ("revision" in answer) {
    conflict = { entry, ...answer };
    return;
  }
  entry.refused = true;
  showAlert(`${answer.error} It was not saved.`, 8);
  if (entry.task) view.show({ ...entry.task, revision: entry.submission.revision });
}

async function exchange() {
  if (busy) return;
  busy = true;
  clearTimeout(timer);
  const entry = conflict ? undefined : outbox.waiting()[0];
  const showing = view.task?.id ?? unfinished;
  try {
    const answer = await post({ submission: entry?.submission, showing, editing: isEditing(), idle: stopwatch.idle() });
    if (answer.error && !entry) throw new Error(answer.error);
    lost = false;
    if (answer.error) refuse(entry, answer);
    else {
      if (entry) outbox.remove(entry);
      accept(answer);
    }
  } catch {
    lost = true;
  }
  busy = false;
  display();
  const usual = 1000 * (reply?.call_seconds ?? 1);
  if (!lost && !conflict && outbox.waiting().length) exchange();
  else if (outbox.waiting().length || !isOver() || (reply.state === "full" && performance.now() - opened < FULL_MS)) {
    timer = setTimeout(exchange, lost || reply?.state === "waiting" ? Math.min(WAITING_MS, usual) : usual);
  }
}

view.onSubmit = (submission, task) => {
  outbox.add(submission, task);
  remember(task);
  display();
  exchange();
};

let goingBack = false;
view.onBack = async () => {
  if (goingBack || isOver() || conflict) return;
  const shown = answered.findIndex((task) => task.id === view.task?.id);
  let task = answered[(shown < 0 ? answered.length : shown) - 1];
  if (!task) {
    goingBack = true;
    const answer = await post({ before: answered[0]?.id }, "/back").catch(() => null);
    goingBack = false;
    if (!answer?.task) return showAlert(answer ? "There is no earlier photo." : "Earlier photos are on the server, which cannot be reached.");
    answered.unshift(task = answer.task);
  }
  view.show(task);
  display();
  exchange();  // The server stays up for a correction that it knows of.
};

if (DATA.name) {
  $("who").hidden = $("notice-who").hidden = false;
  for (const line of [$("who"), $("notice-who")]) {
    line.append("You are ", make("b", {}, DATA.name), ". To carry on elsewhere, open your own link: ", make("a", { href: location.href }, location.href));
  }
  $("me").textContent = DATA.name;
}
addEventListener("pagehide", () => post({}, "/leave", { keepalive: true }).catch(() => {}));
outbox.entries.forEach((entry) => entry.task && remember(entry.task));
exchange();

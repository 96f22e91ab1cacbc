// Making a project, and starting and pausing its rounds.
const DETECTORS = { fast: "Fast: real time on a CPU", deep: "Deep: the most from few labels", hog: "HOG: needs no download" };
const CROWDS = { me: "you", web: "people with your link", mturk: "MTurk", "label-studio": "Label Studio", replay: "replayed answers", simulated: "a simulated crowd", model: "a model" };
let chosenRounds = null;

const roundsDone = () => state.summary?.rounds.length ?? 0;
const lastRound = () => (state.run.running || state.run.stop_reason === "paused" ? state.run.rounds : null) ?? state.project.rounds;
const nextGoal = () => chosenRounds ?? (lastRound() > roundsDone() ? lastRound() : roundsDone() + 1);

function describeRun() {
  const { run, summary, tasks } = state;
  const done = roundsDone();
  if (run.running) {
    const { step } = run;
    const left = step?.seconds_left > 0 ? `, ${duration(step.seconds_left)} left` : "";
    const title = lastRound() > done ? `Round ${done + 1} of ${lastRound()}` : tasks.wanted ? "Reviewing" : "Finishing";
    return { title: run.pausing ? "Pausing…" : title, step: step?.title ? step.title + left : "Working…", share: step?.total ? step.done / step.total : null };
  }
  if (run.error) return { title: "Stopped by an error", step: sentence(run.error) };
  if (run.stop_reason === "paused") return { title: "Paused", step: "Every answer is saved." };
  if (!summary) return { title: "Reading the project…", step: "" };
  const reason = run.stop_reason || summary.stop_reason;
  return { title: done ? `${counted(done, "round")} done` : "Ready", step: reason ? `Stopped: ${reason}.` : "Nothing is running." };
}

// In the side bar, and on the Start part.
function showStatus() {
  $("status").hidden = !state.project;
  if (!state.project) return;
  const { title, step, share } = describeRun();
  const { running, pausing, stop_reason: reason, error } = state.run;
  for (const place of ["status", "run"]) {
    setText(`${place}-title`, title);
    setText(`${place}-step`, step);
    $(`${place}-step`).classList.toggle("failed", Boolean(error));
    setText(`${place}-action`, running ? "Pause" : reason === "paused" ? "Go on" : "Start");
    $(`${place}-action`).classList.toggle("primary", !running);
    $(`${place}-action`).ariaDisabled = pausing;
    const bar = $(`${place}-progress`);
    bar.hidden = !running;
    if (share === null) bar.removeAttribute("value");
    else bar.value = share ?? 0;
  }
  $("waiting").hidden = $("run-label").hidden = !state.tasks.wanted;
  setText("waiting", whole(state.tasks.wanted));
}

const startOrPause = alerting(async () => {
  if (state.run.running) return act("pause");
  const rounds = nextGoal();
  chosenRounds = null;
  await act("start", { rounds });
  if (state.project.crowd === "me" && rounds > roundsDone() && currentPart === "start") goTo("label");
});

function historyChart(rounds) {
  if (!rounds.some((round) => round.f !== null)) return [faint("Scores appear here once there is a detector.")];
  return rounds.slice(-14).map((round) => {
    const bar = make("i", {}, make("span", {}, twoPlaces(round.f)));
    bar.style.height = percent(round.f ?? 0);
    return make("div", { title: `Round ${round.round}: ${counted(round.answers, "answer")}` }, make("div", {}, bar), make("small", {}, round.round));
  });
}

function showOverview({ project, summary, run, messages }) {
  setText("overview-name", state.name);
  setText("facts", `Photos from ${project.source.replace("folder:", "")} · labelled by ${CROWDS[project.crowd] ?? project.crowd} · ${project.features} features`);
  $("until").hidden = run.running;
  if (document.activeElement !== $("rounds")) $("rounds").value = nextGoal();
  $("activity").hidden = !messages.length;
  fill("messages", messages, () => messages.toReversed().map(({ time, text, warning }) => make(
    "li", { className: warning ? "warning" : "" }, make("time", {}, new Date(1000 * time).toLocaleTimeString([], { timeStyle: "short" })), text,
  )));
  if (!summary) return;
  const { newest, money, rounds, categories: rows } = summary;
  fill("figures", summary, () => [
    figure("F", twoPlaces(newest?.f), newest?.f == null ? "no detector yet" : newest.basis),
    figure("AP50", twoPlaces(newest?.ap50), newest?.ap50 == null ? "" : "mean of the categories"),
    figure("Photos labelled", whole(summary.labelled), `of ${whole(summary.photos)}`),
    figure("Answers", whole(summary.answers), money.minutes ? `in ${duration(60 * money.minutes)}${project.crowd === "simulated" ? ", simulated" : ""}` : ""),
    (money.spent || money.budget) && figure(money.rehearsed ? "Rehearsed" : "Spent", dollars(money.spent), money.budget ? `of ${dollars(money.budget)}` : ""),
  ]);
  fill("history", rounds, () => historyChart(rounds));
  fill("by-category", rows, () => [table(
    ["Name", "Boxes", "F", "AP50"], rows.map((row) => [[swatch(row.name), row.name], whole(row.boxes), twoPlaces(row.f), twoPlaces(row.ap50)]),
  )]);
}

parts.start = {
  enter() { if (!state.project) $("new").elements.categories.focus(); },

  update() {
    $("new").hidden = Boolean(state.project);
    $("overview").hidden = !state.project;
    if (state.project) return showOverview(state);
    setText("new-folder", state.folder);
    const select = $("new").elements.features;
    if (!select.length) select.append(...state.features.map((kind) => new Option(DETECTORS[kind] ?? kind, kind)));
  },
};

$("new").onchange = () => {
  const source = $("new").elements.source.value;
  $("new-path").hidden = source !== "folder";
  $("new").elements.path.required = source === "folder";
  $("new-contact").hidden = !["commons", "openverse"].includes(source);
};
$("new").onchange();
$("new").onsubmit = async (event) => {
  event.preventDefault();
  const { path, source, contact, ...choices } = Object.fromEntries(new FormData($("new")));
  const button = $("new").querySelector("button");
  button.disabled = true;
  try {
    await act("project", { ...choices, source: source === "folder" ? `folder:${path}` : source, contact: (!$("new-contact").hidden && contact) || null });
    $("run-action").focus();
  } catch (error) {
    Object.assign($("new-fault"), { textContent: sentence(error.message), hidden: false });
  }
  button.disabled = false;
};
$("rounds").oninput = () => { chosenRounds = $("rounds").validity.valid ? $("rounds").valueAsNumber : null; };
$("status-action").onclick = startOrPause;
$("run").onsubmit = (event) => {
  event.preventDefault();
  startOrPause();
};

// The task page, in a frame. While it has nothing to ask, a bar says why.
parts.label = {
  isLookingBack: false,
  hasAsked: false,

  enter() { if (!$("tasks").hidden) $("tasks").contentWindow.focus(); },
  leave() { this.isLookingBack = false; },

  update() {
    const { tasks, run, project, summary } = state;
    // Between two rounds the task page says for itself that it is waiting.
    this.hasAsked = tasks.wanted > 0 || (this.hasAsked && tasks.in_round);
    const showsFrame = this.hasAsked || this.isLookingBack;
    const isMine = project.crowd === "me";
    const appears = showsFrame && $("tasks").hidden;
    if (showsFrame && !$("tasks").src) $("tasks").src = `../../work/${tasks.secret}`;
    $("tasks").hidden = !showsFrame;
    if (appears) this.enter();
    $("label-bar").hidden = this.hasAsked;
    $("label-bar").className = showsFrame ? "bar" : "empty";
    const isPreparing = run.running && (isMine || tasks.in_round);
    setText("label-title", isPreparing ? "Getting your photos ready" : isMine ? "No round is running" : `The rounds ask ${CROWDS[project.crowd] ?? "others"}`);
    const reviews = { wanted: "Choosing labels to review…", empty: "No label is in doubt, and you have given none of your own." };
    const review = reviews[tasks.review] ?? (summary?.labelled ? "A review shows the labels that most need a second look." : "");
    setText("label-text", isPreparing ? describeRun().step : run.error ? sentence(run.error) : isMine ? `Start one to get photos to label. ${review}` : `Your word outranks theirs. ${review}`);
    $("label-start").hidden = !isMine || run.running;
    $("label-review").hidden = isPreparing || !summary?.labelled;
    $("label-earlier").hidden = showsFrame || !summary?.workers.includes("me");
  },
};

$("tasks").onload = () => $("tasks").contentDocument?.addEventListener("keydown", changePartByKey);
$("label-start").onclick = startOrPause;
$("label-review").onclick = alerting(() => act("review"));
$("label-earlier").onclick = () => {
  parts.label.isLookingBack = true;
  parts.label.update();
};

// The report, in a frame. The server writes it again when it is out of date and someone is looking.
parts.scores = {
  version: 0,
  scroll: 0,
  fault: "",

  enter() { if (this.version) $("report").contentWindow.focus(); },

  update() {
    const { versions: { report }, summary } = state;
    if (summary?.newest) call("report", {}).then(({ fault }) => {
      if (fault && fault !== this.fault) showAlert(`The report could not be written: ${fault}`, 8);
      this.fault = fault;
    }, () => {});
    $("no-scores").hidden = report > 0;
    $("report").hidden = !report;
    setText("no-scores-title", summary?.newest ? "Writing the report…" : "No scores yet");
    setText("no-scores-text", summary?.newest ? "" : "The report appears when the first round has ended.");
    if (!report || report === this.version) return;
    this.version = report;
    this.scroll = $("report").contentWindow.scrollY;
    $("report").contentWindow.location.replace(new URL(`report?${report}`, location.href));
  },
};

$("report").onload = () => {
  const { contentDocument: page, contentWindow: frame } = $("report");
  if (!page || !parts.scores.version) return;
  frame.scrollTo(0, parts.scores.scroll);
  page.addEventListener("keydown", changePartByKey);
  for (const link of page.querySelectorAll("a[href^=http]")) link.target = "_blank";
  if (document.activeElement === $("part-scores")) frame.focus();
};

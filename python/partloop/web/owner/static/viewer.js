// One photo of the grid: its label to edit, what each person and the detector said, and its likely faults.
const viewer = {
  editor: new Bench($("viewer-stage")),
  overlay: divOfClass("boxes overlay"),
  isOpen: false,
  photo: null,
  index: 0,
  opening: 0,
  isSaving: false,
  isWarned: false,

  isChanged() { return this.isOpen && this.editor.history.length > 0; },

  // Leaving unsaved work takes a second try.
  mayLeave() {
    if (!this.isChanged() || this.isWarned) return true;
    this.isWarned = true;
    showAlert("Your changes are not saved. Save them, or do that again to drop them.");
    return false;
  },

  async open(index) {
    if (!(index in grid.numbers) || !this.mayLeave()) return;
    const opening = ++this.opening;
    const url = grid.cells.get(grid.numbers[index])?.url;
    const early = url && Bench.picture(url);
    const photo = await call(`photos/${grid.numbers[index]}`);
    const image = await (early ?? Bench.picture(pictureUrl(photo)));
    if (opening !== this.opening) return;
    Object.assign(this, { index, isOpen: true });
    $("viewer").hidden = false;
    $("browser").inert = true;
    this.show(photo, image);
    $("viewer").focus();
    grid.moveTo(index);
    const next = grid.cells.get(grid.numbers[index + 1])?.url;
    if (next) setTimeout(() => Bench.picture(next), 100);
  },

  resume() {
    this.editor.takeCategories();
    $("viewer").focus();
  },

  close() {
    if (!this.mayLeave()) return false;
    this.opening++;
    this.isOpen = $("browser").inert = false;
    $("viewer").hidden = true;
    $("grid").focus();
    parts.photos.list(false);
    return true;
  },

  show(photo, image = this.editor.image) {
    const { answers, detected, credit } = this.photo = photo;
    this.editor.open(image, photo.size, photo.boxes, photo.checked);
    setText("viewer-name", photo.name);
    setText("viewer-place", `${whole(this.index + 1)} of ${whole(grid.numbers.length)}`);
    $("viewer-previous").disabled = this.index === 0;
    $("viewer-next").disabled = this.index + 1 === grid.numbers.length;
    setText("viewer-about", this.about(photo));
    setText("viewer-credit", [photo.size.join(" × "), credit?.author, credit?.licence].filter(Boolean).join(" · "));
    this.lay([]);
    const opinions = [...answers.map((answer) => [personName(answer.worker), answer]), ...(detected ? [["The detector", detected]] : [])];
    $("opinions").replaceChildren(...(opinions.length ? [make("h3", {}, "Who said what")] : []), ...opinions.map((one) => this.opinionRow(...one)));
    this.showFaults();
    this.refresh();
  },

  about({ checked, boxes, doubt, skipped_by: skippers, by_model: isByModel }) {
    const skipped = skippers.length ? ` Skipped by ${skippers.map(personName).join(", ")}.` : "";
    if (!checked.length) return `Not labelled yet.${skipped}`;
    const missing = state.project.categories.filter((name) => !checked.includes(name));
    const unchecked = missing.length ? ` Not checked for ${missing.length > 4 ? `${missing.length} categories` : missing.join(", ")}.` : "";
    return `${boxes.length ? counted(boxes.length, "box") : "No object"}${isByModel ? ", model-labelled" : ""}${doubt >= 0.01 ? `, with ${percent(doubt)} doubt` : ""}.${unchecked}${skipped}`;
  },

  // Shows boxes that are not the label's.
  lay(boxes) { this.overlay.replaceChildren(...boxesOver(boxes, this.photo.size)); },

  previewing(element, boxes) {
    for (const type of ["pointerover", "focusin"]) element.addEventListener(type, () => this.lay(boxes));
    element.addEventListener("focusout", () => this.lay([]));
    element.addEventListener("pointerleave", (event) => { if (event.pointerType === "mouse") this.lay([]); });
    return element;
  },

  // Using it leaves alone the categories that it says nothing about.
  opinionRow(name, { boxes, checked }) {
    const { editor } = this;
    const use = () => editor.change([...editor.boxes.filter((box) => !checked.includes(box.category)), ...editor.inside(boxes)], -1);
    const none = checked.length === 1 ? `no ${checked[0]}` : "no box";
    return this.previewing(make(
      "div", { className: "line" }, make("span", {}, name), make("small", {}, boxes.length ? counted(boxes.length, "box") : none),
      make("button", { onclick: use, ariaLabel: `Use the boxes of ${name}` }, "Use"),
    ), boxes);
  },

  showFaults() {
    const { findings } = this.photo;
    $("faults").replaceChildren(...(findings.length ? [make("h3", {}, "Likely faults")] : []), ...findings.map((finding, i) => this.previewing(make(
      "div", { className: "finding" }, make("b", {}, finding.title), make("small", {}, percent(finding.probability)), make("p", {}, finding.advice),
      make("button", { className: "primary", onclick: () => this.decide(finding, true) }, "Accept", i ? "" : make("kbd", {}, "A")),
      make("button", { onclick: () => this.decide(finding, false) }, "Reject", i ? "" : make("kbd", {}, "R")),
    ), [finding.shown])));
    this.lay(findings.slice(0, 1).map((finding) => finding.shown));
  },

  // The photo is saved with its last decision.
  decide(finding, isAccepted) {
    if (!finding || !this.editor.enabled) return;
    const isWrong = (box) => isAccepted && finding.wrong?.category === box.category && boxIou(box.at, finding.wrong.at) > 0.95;
    const added = isAccepted && finding.right ? this.editor.inside([finding.right]) : [];
    this.editor.told = [...this.editor.told, finding.shown.category];
    this.editor.change([...this.editor.boxes.filter((box) => !isWrong(box)), ...added], -1);
    this.photo.findings = this.photo.findings.filter((other) => other !== finding);
    this.showFaults();
    $("viewer").focus();
    if (!this.photo.findings.length) this.save(true);
  },

  refresh() {
    this.isWarned = false;
    $("viewer-undo").disabled = !this.isChanged();
    $("viewer-save").disabled = !this.editor.enabled || !this.editor.checked().length;
    setText("viewer-save-text", this.isChanged() ? "Save" : this.editor.boxes.length ? "Confirm" : "No object");
    setText("viewer-hint", this.editor.promise());
  },

  async save(thenNext) {
    if (this.isSaving || $("viewer-save").disabled) return;
    const { photo, editor } = this;
    const sent = editor.boxes;
    this.isSaving = true;
    try {
      const saved = await call(`photos/${photo.number}`, editor.edit(photo.revision));
      photo.revision = saved.revision;
      showAlert(`Saved ${photo.name}.`, 1.5);
      if (this.photo !== photo || editor.boxes !== sent) return;
      this.show(saved);
      if (thenNext) await this.open(this.index + 1);
    } catch (error) {
      photo.revision = error.revision ?? photo.revision;
      showAlert(error.revision ? "You have labelled this photo elsewhere since. Save again to replace that." : `${error.message} It was not saved.`, 8);
    } finally {
      this.isSaving = false;
    }
  },

  handleKey(event) {
    const { editor } = this;
    const isIdle = editor.chosen < 0 && !editor.drag;
    const turnsPage = isIdle && editor.viewport.zoom === 1;
    const action = !(event.ctrlKey || event.metaKey || event.altKey) && {
      enter: () => event.repeat || this.save(false),
      escape: isIdle && (() => this.close()),
      ",": () => turnTo(this.index - 1),
      ".": () => turnTo(this.index + 1),
      arrowleft: turnsPage && (() => turnTo(this.index - 1)),
      arrowright: turnsPage && (() => turnTo(this.index + 1)),
      a: () => event.repeat || this.decide(this.photo.findings[0], true),
      r: () => event.repeat || this.decide(this.photo.findings[0], false),
    }[event.key.toLowerCase()];
    if (!action) return editor.handleKey(event);
    // A key that is held down must not count as the second try that drops unsaved work.
    if (!(event.repeat && this.isChanged())) action();
    return true;
  },
};

const turnTo = alerting((index) => viewer.open(index));
grid.onOpen = turnTo;
viewer.editor.canvas.append(viewer.overlay);
viewer.editor.onChange = () => viewer.refresh();
$("viewer-close").onclick = () => viewer.close();
$("viewer-previous").onclick = () => turnTo(viewer.index - 1);
$("viewer-next").onclick = () => turnTo(viewer.index + 1);
$("viewer-undo").onclick = () => viewer.editor.undo();
$("viewer-save").onclick = () => viewer.save(false);
addEventListener("beforeunload", (event) => { if (viewer.isChanged()) event.preventDefault(); });

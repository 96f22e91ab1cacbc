// Shows one task at a time. A driver calls `show`, and hears through `onVerdict` and `onBack`.
const sheet = {
  task: null,
  photo: null,
  onVerdict: () => {},
  onBack: () => {},
  photos: new Map(),

  preload(task) {
    if (!this.photos.has(task.photo)) {
      const photo = Object.assign(new Image(), { alt: "The photo to label", src: DATA.photos + task.photo });
      photo.onload = () => this.refresh();
      photo.onerror = () => {
        this.refresh();
        setTimeout(() => { if (this.photos.get(task.photo) === photo) photo.src = DATA.photos + task.photo; }, 3000);
      };
      this.photos.set(task.photo, photo);
      if (this.photos.size > 12) this.photos.delete(this.photos.keys().next().value);
    }
    return this.photos.get(task.photo);
  },

  // `earlier` is the verdict that someone who went back had given.
  show(task, brief, earlier) {
    $("notice").hidden = true;
    $("sheet").hidden = false;
    if (task.ticket === this.task?.ticket) return;
    if (task.category !== $("category").textContent) this.showBrief(task.category, brief);
    this.photo?.remove();
    Object.assign(this, { task, photo: this.preload(task) });
    $("canvas").prepend(this.photo);
    viewport.reset(task.size);
    const offered = (task.suggestion ?? []).map((at) => ({ at, offered: true }));
    editor.load(memory.get(task.ticket) ?? earlier?.boxes?.map((at) => ({ at })) ?? offered);
    this.refresh();
  },

  showBrief(category, brief) {
    const mark = $("category");
    mark.replaceWith(Object.assign(mark.cloneNode(), { textContent: category, className: mark.textContent && "changed" }));
    $("description").textContent = brief?.description ?? "";
    $("examples").replaceChildren(...(brief?.examples ?? []).map((example) => {
      const figure = document.createElement("figure");
      figure.append(
        Object.assign(new Image(), { alt: "An example of " + category, src: DATA.photos + example.photo }),
        ...example.boxes.map((at) => boxElement(at, example.size)),
      );
      return figure;
    }));
    $("guide").classList.toggle("bare", !brief?.description && !brief?.examples.length);
  },

  // `done` photos came before this one. `total` is null if the work has no set end.
  showProgress({ done, total, round }) {
    $("round").textContent = round ? `Round ${round}` : "";
    $("count").textContent = total ? `${done + 1} of ${total}` : `${done} done`;
    Object.assign($("progress"), { max: total ?? 1, value: total ? done : 0 });
  },

  refresh() {
    if (!this.task) return;
    const loaded = editor.enabled = this.photo.complete && this.photo.naturalWidth > 0;
    const count = editor.boxes.length;
    const offered = count > 0 && editor.boxes.every((box) => box.offered);
    $("none").disabled = !loaded;
    $("submit").disabled = !loaded || !count;
    $("undo").disabled = !editor.history.length;
    $("submit-text").textContent = (offered ? "Accept" : "Submit") + (count > 1 ? ` ${count} boxes` : count ? " box" : "");
    $("hint").textContent =
      !loaded ? (this.photo.complete ? "The photo did not load. Wait, or skip it." : "Loading the photo…")
      : offered ? "Accept this suggestion, adjust it, or draw over it."
      : count ? "Add a box for each other one, then submit."
      : "Drag on the photo to draw a box.";
  },

  // `boxes` is empty for "no object", and null for a skip.
  give(boxes) {
    const { task, photo } = this;
    if (!task) return;
    this.task = null;
    this.onVerdict({ ticket: task.ticket, loaded: [photo.naturalWidth, photo.naturalHeight], boxes }, task);
    memory.set(task.ticket, null);
  },
};

editor.onChange = () => {
  if (sheet.task) memory.set(sheet.task.ticket, editor.boxes);
  sheet.refresh();
};

$("submit").onclick = () => sheet.give(editor.boxes.map((box) => box.at));
$("skip").onclick = () => sheet.give(null);
$("undo").onclick = () => editor.undo();
$("back").onclick = () => sheet.onBack();
$("none").onclick = () => {
  if (editor.boxes.every((box) => box.offered)) return sheet.give([]);
  editor.change([]);  // A slip of the hand should not send away someone's work.
  showAlert("Your boxes were removed. Choose No object again to confirm, or Undo.");
};
$("toggle-guide").onclick = () => $("toggle-guide").setAttribute("aria-expanded", $("guide").classList.toggle("open"));

// A long press on a touch screen also asks for the menu, so listen for the button itself.
stage.oncontextmenu = (event) => event.preventDefault();
stage.addEventListener("pointerdown", (event) => { if (event.button === 2) $("none").click(); });

// After a click, Enter should submit, and not press the same button again. Nor should a double click answer twice.
$("sheet").addEventListener("click", (event) => {
  if (event.detail) document.activeElement.blur();
  if (event.detail > 1 && event.target.closest(".major, #skip")) event.stopPropagation();
}, { capture: true });

const BUTTON_KEYS = { enter: "submit", n: "none", s: "skip", z: "undo", p: "back", "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", 0: "zoom-fit" };
const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
const EDIT_KEYS = {
  " ": () => stage.classList.add("panning"),
  b: () => editor.addInView(),
  c: () => { if (editor.boxes.length) editor.choose((editor.chosen + 1) % editor.boxes.length); },
  delete: () => editor.remove(),
  backspace: () => editor.remove(),
  escape: () => { editor.cancel(); editor.choose(-1); },
};

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  if ($("sheet").hidden || event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
  if (event.target.closest("button:enabled") && (key === "enter" || key === " ")) return;
  if (editor.drag && key !== "escape") return;
  if (key in ARROWS) editor.nudge(ARROWS[key], event.shiftKey);
  else if (key in EDIT_KEYS) { if (!event.repeat) EDIT_KEYS[key](); }
  else if (key in BUTTON_KEYS) { if (!event.repeat) $(BUTTON_KEYS[key]).click(); }
  else return;
  event.preventDefault();
};
document.onkeyup = (event) => { if (event.key === " ") stage.classList.remove("panning"); };

// Shows one task at a time. A driver calls `show`, and hears through `onSubmit` and `onBack`.
const MOST_PICTURES = 80;
const LONGEST_PAUSE_MS = 30000;  // A longer pause is time away from the task, and counts as this long.

// The time that someone spends on a task, and how long ago they last did anything.
const stopwatch = {
  last: performance.now(),
  total: 0,
  touch() {
    const now = performance.now();
    this.total += Math.min(now - this.last, LONGEST_PAUSE_MS);
    this.last = now;
  },
  restart() { Object.assign(this, { last: performance.now(), total: 0 }); },
  idle() { return (performance.now() - this.last) / 1000; },
};
for (const type of ["pointerdown", "pointermove", "keydown", "wheel"]) {
  document.addEventListener(type, () => stopwatch.touch(), { capture: true, passive: true });
}

const viewOf = (task) => (task.tiles ? tileView : photoView);

const view = {
  task: null,
  images: [],
  instructions: {},
  categories: [],
  hasDraft: false,
  onSubmit: () => {},
  onBack: () => {},
  pictures: new Map(),

  preload(task) {
    return viewOf(task).urls(task).map((src) => {
      const image = this.pictures.get(src) ?? this.fetchPicture(src);
      this.pictures.delete(src);  // The map's order is that of last use.
      this.pictures.set(src, image);
      if (this.pictures.size > MOST_PICTURES) this.pictures.delete(this.pictures.keys().next().value);
      return image;
    });
  },

  fetchPicture(src) {
    const image = Object.assign(new Image(), { alt: "The photo to label", src });
    image.onload = () => this.refresh();
    image.onerror = () => {
      this.refresh();
      setTimeout(() => { if (this.pictures.get(src) === image) image.src = src; }, 3000);
    };
    return image;
  },

  show(task) {
    $("notice").hidden = true;
    $("task").hidden = false;
    if (task.id === this.task?.id) return;
    const draft = memory.get(task.id);
    Object.assign(this, { task, images: this.preload(task), hasDraft: Boolean(draft) });
    $("task").className = task.tiles ? "sheet" : "photo";
    this.showHeading(...viewOf(task).heading(task));
    viewOf(task).show(task, this.images, draft, this.categories);
    stopwatch.restart();
    this.refresh();
  },

  // A new question is highlighted, so that nobody answers the old one out of habit.
  showHeading(lead, subject) {
    const mark = $("category");
    if (lead === $("lead").textContent && subject === mark.textContent) return;
    $("lead").textContent = lead;
    mark.replaceWith(Object.assign(mark.cloneNode(), { textContent: subject, className: mark.textContent && "changed" }));
  },

  showGuide(...names) {
    const told = names.filter((name) => Object.hasOwn(this.instructions, name) && this.instructions[name]).map((name) => ({ name, ...this.instructions[name] }));
    const named = this.task?.categories.length > 1;
    const description = told.filter((one) => one.description).map((one) => (named ? `${one.name}: ` : "") + one.description).join("\n");
    const examples = told.flatMap((one) => one.examples.slice(0, names.length > 1 ? 1 : undefined).map((example) => ({ ...example, name: one.name })));
    const content = JSON.stringify([description, examples]);
    if (content === this.guideContent) return;
    this.guideContent = content;
    $("description").textContent = description;
    $("examples").replaceChildren(...examples.map((example) => make(
      "figure", {},
      make("img", { alt: "An example of " + example.name, src: `${DATA.photos}${example.photo}?tile` }),
      ...example.boxes.map((at) => boxElement(at, example.size)),
    )));
    $("guide").classList.toggle("bare", !description && !examples.length);
  },

  // `done` tasks came before this one. `total` is null if the work has no set end.
  showProgress({ done, total, round } = {}) {
    $("round").textContent = round ? `Round ${round}` : "";
    $("count").textContent = done === undefined ? "Earlier answer" : total ? `${Math.min(done + 1, total)} of ${total}` : `${done} done`;
    Object.assign($("progress"), { max: total || 1, value: total ? done : 0 });
  },

  // Takes what is new in a later description of the task on the screen.
  update(fresh) {
    if (fresh?.id !== this.task?.id || !fresh) return;
    viewOf(fresh).update(this.task, fresh);
    this.refresh();
  },

  refresh() {
    if (!this.task) return;
    const hint = viewOf(this.task).refresh(this.task, this.images);
    if (hint !== $("hint").textContent) $("hint").textContent = hint;
  },

  saveDraft(draft) {
    if (!this.task) return;
    this.hasDraft = true;
    memory.set(this.task.id, draft);
    memory.set("showing" + location.pathname, this.task.id);
    this.refresh();
  },

  // `answer.boxes` is empty for "no object", and null for a skip. The driver gets the task as answered.
  submit(answer) {
    const { task } = this;
    if (!task || !answer) return;
    stopwatch.touch();
    const { boxes, categories: names, tapped } = answer;
    const earlier = boxes && { boxes: boxes.map((at, i) => ({ at, category: names[i] })), tapped };
    const seconds = Math.round(stopwatch.total / 10) / 100;
    Object.assign(this, { task: null, hasDraft: false });
    this.onSubmit({ task: task.id, ...answer, seconds, revision: task.revision }, { ...task, earlier, revision: task.revision + 1 });
    memory.set(task.id, null);
  },
};

$("submit").onclick = () => view.task && view.submit(viewOf(view.task).answer(view.images));
$("skip").onclick = () => view.submit({ boxes: null });
$("back").onclick = () => view.onBack();
$("toggle-guide").onclick = () => $("toggle-guide").setAttribute("aria-expanded", $("guide").classList.toggle("open"));

// After a click, Enter should submit, and not press the same button again. Nor should a double click answer twice.
$("task").addEventListener("click", (event) => {
  if (event.detail && !event.target.closest("input")) document.activeElement.blur();
  if (event.detail > 1 && event.target.closest(".major, #skip")) event.stopPropagation();
}, { capture: true });

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  const plain = !(event.ctrlKey || event.metaKey || event.altKey);
  if (event.target.closest("input")) return;
  if ($("task").hidden || !view.task) {
    if (key === "p" && plain && !event.repeat) view.onBack();
    return;
  }
  const control = event.target.closest("button:enabled, a");
  if (control && (key === " " || (key === "enter" && !control.matches(".tile, .chip")))) return;
  if (!viewOf(view.task).handleKey(event)) {
    const button = plain && { enter: "submit", n: "none", s: "skip", p: "back" }[key];
    if (!button) return;
    if (!event.repeat) $(button).click();
  }
  event.preventDefault();
};

// A task on one photo: box one category, box several, or review the stored label.
const editor = new BoxEditor($("stage"));
editor.canvas.id = "canvas";

const photoView = {
  urls: (task) => [DATA.photos + task.photo],
  suggestions: (task) => task.suggested.map((box) => ({ ...box, suggested: true })),

  heading({ kind, categories: names }) {
    const lead = kind === "review" ? "Check every " : "Box every ";
    return names.length > 4 ? [lead, "object of these kinds"] : [lead, new Intl.ListFormat("en").format(names)];
  },

  show(task, [image], draft, all) {
    // Going back to a review that removed every box brings them back.
    const earlier = task.earlier?.boxes.length || !task.stored.length ? task.earlier?.boxes : null;
    const start = draft ?? earlier ?? (task.kind === "review" ? task.stored : this.suggestions(task));
    const boxes = start.map((box) => ({ category: task.categories[0], ...box }));
    categories.show(task.categories, task.kind === "photo" ? all : [], boxes.map((box) => box.category));
    editor.colourOf = $("categories").hidden ? null : (name) => categories.colourOf(name);
    editor.category = task.categories[0];
    editor.show(image, task.size, boxes);
  },

  // A model's first boxes appear on the photo that is shown, unless the person has begun on it.
  update(task, fresh) {
    if (task.suggested.length || !fresh.suggested.length || task.earlier || editor.drag) return;
    task.suggested = fresh.suggested;
    if (!editor.boxes.length && !editor.history.length) editor.load(this.suggestions(task));
  },

  refresh(task, [image]) {
    const loaded = editor.enabled = image.complete && image.naturalWidth > 0;
    const count = editor.boxes.length;
    const suggested = count > 0 && editor.boxes.every((box) => box.suggested);
    const stored = task.kind === "review" && !task.earlier && !editor.history.length;
    $("none").disabled = !loaded;
    $("submit").disabled = !loaded || !count;
    $("undo").disabled = !editor.history.length;
    $("submit-text").textContent = (suggested || stored ? "Accept" : "Submit") + (count > 1 ? ` ${count} boxes` : count ? " box" : "");
    if (!loaded) return image.complete ? "The photo did not load. Wait, or skip it." : "Loading the photo…";
    if (editor.fine) return "The arrows take small steps. F makes them large again.";
    if (stored) return count ? "This is the label as it stands. Accept it, or correct it." : "The label says that there is none.";
    if (suggested) return "Accept this suggestion, adjust it, or draw over it.";
    if (editor.colourOf) return "Draw a box, then choose its category.";
    return count ? "Add a box for each other one, then submit." : "Drag on the photo to draw a box.";
  },

  answer: ([image], boxes = editor.boxes) => ({
    loaded: [image.naturalWidth, image.naturalHeight],
    boxes: boxes.map((box) => box.at),
    categories: boxes.map((box) => box.category),
  }),

  handleKey: (event) => (!editor.drag && categories.handleKey(event)) || editor.handleKey(event),
};

editor.onChange = () => view.saveDraft(editor.boxes);
editor.onChoose = () => {
  editor.category = editor.boxes[editor.chosen]?.category ?? editor.category;
  categories.mark(editor.category);
  view.showGuide(editor.category);
  view.refresh();
};
categories.onPick = (name) => {
  editor.setCategory(name);
  editor.onChoose();
};

$("undo").onclick = () => editor.undo();
$("zoom-in").onclick = () => editor.viewport.zoomBy(1.5);
$("zoom-out").onclick = () => editor.viewport.zoomBy(1 / 1.5);
$("zoom-fit").onclick = () => editor.viewport.reset();
$("none").onclick = () => {
  if (editor.boxes.every((box) => box.suggested)) return view.submit(photoView.answer(view.images, []));
  editor.change([]);  // A slip of the finger should not send away someone's work.
  showAlert("The boxes were removed. Choose No object again to confirm, or Undo.");
};
// A long press on a touch screen also asks for the menu, so listen for the button itself.
$("stage").addEventListener("pointerdown", (event) => { if (event.button === 2) $("none").click(); });

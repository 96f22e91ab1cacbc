// A box is {at: [x1, y1, x2, y2] in the photo's pixels, category, suggested: true while it is the model's}.
const SMALLEST_DRAG = 5;  // Screen pixels. Anything shorter is a click.
const STEPS = { coarse: 0.05, fine: 0.005 };  // Of the photo's longer side, as far as it is in view.
const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
const GRIPS = {  // Where each lies on its box, its cursor, and which of the box's four numbers it moves.
  move: [50, 50, "move", [0, 1, 2, 3]],
  n: [50, 0, "ns-resize", [1]], s: [50, 100, "ns-resize", [3]],
  w: [0, 50, "ew-resize", [0]], e: [100, 50, "ew-resize", [2]],
  nw: [0, 0, "nwse-resize", [0, 1]], se: [100, 100, "nwse-resize", [2, 3]],
  ne: [100, 0, "nesw-resize", [2, 1]], sw: [0, 100, "nesw-resize", [0, 3]],
  remove: [100, 0, "pointer", []],
};

const boxArea = ([x1, y1, x2, y2]) => Math.max(0, x2 - x1) * Math.max(0, y2 - y1);
function boxIou(a, b) {
  const shared = boxArea(a.map((value, i) => (i < 2 ? Math.max : Math.min)(value, b[i])));
  return shared / (boxArea(a) + boxArea(b) - shared);
}

// Neighbouring class ids get hues that lie far apart.
const categoryColour = (id) => `hsl(${(160 + 137.5 * id) % 360} 95% ${id % 2 ? 72 : 58}%)`;

const divOfClass = (className) => Object.assign(document.createElement("div"), { className });

// A box to lay over a photo of this size, inside a positioned element that the photo fills.
function boxElement([x1, y1, x2, y2], [width, height]) {
  const element = divOfClass("box");
  Object.assign(element.style, {
    left: 100 * x1 / width + "%", width: 100 * (x2 - x1) / width + "%",
    top: 100 * y1 / height + "%", height: 100 * (y2 - y1) / height + "%",
  });
  return element;
}

function captioned(element, category, colour) {
  element.style.setProperty("--box", colour);
  element.append(Object.assign(divOfClass("caption"), { textContent: category }));
  return element;
}

// Draws and adjusts boxes on a photo, by mouse, touch or keyboard. It fills the empty element `stage`.
// Call `show`, set `enabled` once the photo has loaded, pass key events to `handleKey`, and read `boxes`.
class BoxEditor {
  boxes = [];
  chosen = -1;
  history = [];
  enabled = false;
  fine = false;
  category = "";  // For new boxes.
  colourOf = null;  // From a category to its colour. If it is set, boxes are also captioned.
  onChange = () => {};
  onChoose = () => {};
  drag = null;
  pointers = new Map();

  constructor(stage) {
    const [canvas, layer, across, down] = ["canvas", "boxes", "across", "down"].map(divOfClass);
    Object.assign(this, { stage, canvas, layer, across, down });
    canvas.append(layer, across, down);
    stage.classList.add("stage");
    stage.append(canvas);
    this.viewport = new Viewport(stage, canvas, () => this.draw());  // A box gains handles as it grows.
    stage.onpointerdown = (event) => this.pointerDown(event);
    stage.onpointermove = (event) => this.pointerMove(event);
    stage.onpointerup = (event) => { if (this.pointers.delete(event.pointerId) && this.drag) this.release(event); };
    stage.onpointercancel = (event) => { if (this.pointers.delete(event.pointerId)) this.cancel(); };
    stage.onpointerleave = () => stage.classList.remove("aiming");
    stage.oncontextmenu = (event) => event.preventDefault();
    // Chrome would take a quick drag for a fling, and swallow the next tap.
    stage.addEventListener("touchmove", (event) => event.preventDefault(), { passive: false });
    document.addEventListener("keyup", (event) => { if (event.key === " ") stage.classList.remove("panning"); });
  }

  // `image` is an img element, and `size` the photo's own [width, height].
  show(image, size, boxes) {
    this.image?.remove();
    this.canvas.prepend(this.image = image);
    this.viewport.reset(size);
    this.load(boxes);
  }

  // With several categories no box starts out chosen, so that a digit key relabels none by surprise.
  load(boxes) {
    const inside = boxes.map((box) => ({ ...box, at: this.shifted(box.at, [], [0, 0]) }));
    Object.assign(this, { boxes: inside.filter((box) => boxArea(box.at) > 0), history: [], drag: null });
    this.choose(this.colourOf ? -1 : this.boxes.length - 1);
  }

  // Moves some of a box's numbers, keeping it inside the photo and the right way round.
  shifted(at, numbers, delta) {
    const { size } = this.viewport;
    if (numbers.length === 4) delta = delta.map((d, axis) => clamp(d, -at[axis], size[axis] - at[axis + 2]));
    const [x1, y1, x2, y2] = at.map((value, i) => {
      const moved = numbers.includes(i) ? value + delta[i % 2] : value;
      return clamp(Math.round(moved * 10) / 10, 0, size[i % 2]);
    });
    return [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
  }

  change(boxes, chosen = boxes.length - 1) {
    if (!this.enabled) return;
    this.history.push(this.boxes);
    this.boxes = boxes;
    this.choose(chosen);
    this.onChange();
  }

  undo() {
    if (!this.history.length) return;
    this.boxes = this.history.pop();
    this.choose(this.boxes.length - 1);
    this.onChange();
  }

  choose(index) {
    this.chosen = index;
    this.draw();
    this.onChoose();
  }

  // Drawing over a suggestion replaces it. Any other box stays.
  add(at) {
    const replaced = (box) => box.suggested && boxIou(box.at, at) >= (this.colourOf ? 0.5 : 0.2);
    this.change([...this.boxes.filter((box) => !replaced(box)), { at, category: this.category }]);
  }

  remove() { if (this.chosen >= 0) this.change(this.boxes.filter((_, i) => i !== this.chosen), this.colourOf ? -1 : undefined); }
  withChosen(changes) { return this.boxes.map((box, i) => (i === this.chosen ? { ...box, ...changes, suggested: false } : box)); }
  adjust(at) { if (boxArea(at) > 0) this.change(this.withChosen({ at }), this.chosen); }

  // For the chosen box, and for new ones.
  setCategory(category) {
    this.category = category;
    if (this.chosen >= 0 && this.boxes[this.chosen].category !== category) this.change(this.withChosen({ category }), this.chosen);
  }

  addInView() {
    const { size, zoom, centre: [x, y] } = this.viewport;
    const half = Math.min(...size) / zoom / 4;
    this.change([...this.boxes, { at: this.shifted([x - half, y - half, x + half, y + half], [], [0, 0]), category: this.category }]);
  }

  nudge(direction, resize, fine) {
    const step = STEPS[fine ? "fine" : "coarse"] * Math.max(...this.viewport.size) / this.viewport.zoom;
    if (this.chosen < 0) return this.viewport.panBy(-40 * direction[0], -40 * direction[1]);
    const { at } = this.boxes[this.chosen];
    // Shrinking stops short of the opposite edge.
    const delta = direction.map((d, axis) => (resize ? Math.max(d * step, (at[axis] - at[axis + 2]) / 2) : d * step));
    this.adjust(this.shifted(at, GRIPS[resize ? "se" : "move"][3], delta));
  }

  // Returns whether the key was one of the editor's.
  handleKey(event) {
    const key = event.key.toLowerCase();
    const modified = event.ctrlKey || event.metaKey || event.altKey;
    const action = {
      " ": () => this.stage.classList.add("panning"),
      b: () => this.addInView(),
      c: () => { if (this.boxes.length) this.choose((this.chosen + 1) % this.boxes.length); },
      f: () => { this.fine = !this.fine; this.onChoose(); },
      z: () => this.undo(),
      "+": () => this.viewport.zoomBy(1.5),
      "=": () => this.viewport.zoomBy(1.5),
      "-": () => this.viewport.zoomBy(1 / 1.5),
      0: () => this.viewport.reset(),
      delete: () => this.remove(),
      backspace: () => this.remove(),
      escape: () => { this.cancel(); this.choose(-1); },
    }[key];
    if (this.drag && key !== "escape") return true;
    if (Object.hasOwn(ARROWS, key)) this.nudge(ARROWS[key], event.shiftKey, this.fine !== modified);
    else if (!action || (modified && key !== "z")) return false;
    else if (!event.repeat) action();
    return true;
  }

  draw(boxes = this.boxes) {
    this.layer.replaceChildren(...boxes.map((box, i) => {
      const element = boxElement(box.at, this.viewport.size);
      element.classList.toggle("suggested", Boolean(box.suggested));
      if (this.colourOf) captioned(element, box.category, this.colourOf(box.category));
      if (i === this.chosen && !this.drag) this.addGrips(element, box.at);
      return element;
    }));
  }

  addGrips(element, [x1, y1, x2, y2]) {
    element.classList.add("chosen");
    const cramped = Math.min(x2 - x1, y2 - y1) * this.viewport.scale < 100;
    for (const [name, [x, y, cursor, numbers]] of Object.entries(GRIPS)) {
      if (cramped && numbers.length === 1) continue;
      const grip = divOfClass(cramped ? "grip" : "grip inside");
      grip.dataset.grip = name;
      Object.assign(grip.style, { left: x + "%", top: y + "%", cursor });
      element.append(grip);
    }
  }

  // One pointer draws, or pans with Space or the middle button. Two fingers zoom and pan.
  pointerDown(event) {
    if (event.button > 1 || !this.enabled) return;
    document.activeElement.blur();
    this.pointers.set(event.pointerId, event);
    this.stage.setPointerCapture(event.pointerId);
    if (this.pointers.size > 1) return this.cancel();
    if (event.button !== 0 || this.stage.classList.contains("panning")) return;
    const { grip } = event.target.dataset;
    const from = this.viewport.toPhoto(event);
    this.drag = { grip, from, at: grip ? this.boxes[this.chosen].at : [...from, ...from] };
  }

  pointerMove(event) {
    const { viewport, pointers } = this;
    const [x, y] = viewport.toPhoto(event).map((value, axis) => 100 * value / viewport.size[axis]);
    this.stage.classList.toggle("aiming", event.pointerType === "mouse" && [x, y].every((v) => v >= 0 && v <= 100));
    this.down.style.left = x + "%";
    this.across.style.top = y + "%";

    const last = pointers.get(event.pointerId);
    if (!last) return;
    pointers.set(event.pointerId, event);
    if (this.drag) {
      const at = this.dragged(event);
      return this.draw(this.drag.grip ? this.withChosen({ at }) : [...this.boxes, { at, category: this.category }]);
    }
    const other = [...pointers.values()].find((pointer) => pointer !== event);
    if (!other) return viewport.panBy(event.clientX - last.clientX, event.clientY - last.clientY);
    const gap = (pointer) => Math.max(1, Math.hypot(pointer.clientX - other.clientX, pointer.clientY - other.clientY));
    viewport.zoomBy(gap(event) / gap(last), viewport.toPhoto(other));
  }

  dragged(event) {
    const { grip, from, at } = this.drag;
    return this.shifted(at, GRIPS[grip ?? "se"][3], this.viewport.toPhoto(event).map((value, axis) => value - from[axis]));
  }

  release(event) {
    const at = this.dragged(event);
    const { grip, from: [x, y] } = this.drag;
    this.cancel();
    if (grip === "remove") this.remove();
    else if (grip) this.adjust(at);
    else if (Math.min(at[2] - at[0], at[3] - at[1]) * this.viewport.scale >= SMALLEST_DRAG) this.add(at);
    else {
      const under = this.boxes.filter(({ at }) => at[0] <= x && x <= at[2] && at[1] <= y && y <= at[3]);
      this.choose(this.boxes.indexOf(under.sort((a, b) => boxArea(a.at) - boxArea(b.at))[0]));
    }
  }

  cancel() {
    this.drag = null;
    this.draw();
  }
}

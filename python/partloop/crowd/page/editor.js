// Draws and adjusts boxes. Each is {at: [x1, y1, x2, y2] in the photo's pixels, offered: by the model}.
const SMALLEST_DRAG = 5;  // Screen pixels. Anything shorter is a click.
const GRIPS = {  // Where each lies on its box, its cursor, and which of the box's four numbers it moves.
  move: [50, 50, "move", [0, 1, 2, 3]],
  n: [50, 0, "ns-resize", [1]], s: [50, 100, "ns-resize", [3]],
  w: [0, 50, "ew-resize", [0]], e: [100, 50, "ew-resize", [2]],
  nw: [0, 0, "nwse-resize", [0, 1]], se: [100, 100, "nwse-resize", [2, 3]],
  ne: [100, 0, "nesw-resize", [2, 1]], sw: [0, 100, "nesw-resize", [0, 3]],
  remove: [100, 0, "pointer", []],
};

const area = ([x1, y1, x2, y2]) => Math.max(0, x2 - x1) * Math.max(0, y2 - y1);
function overlap(a, b) {
  const shared = area(a.map((value, i) => (i < 2 ? Math.max : Math.min)(value, b[i])));
  return shared / (area(a) + area(b) - shared);
}

function boxElement([x1, y1, x2, y2], [width, height]) {
  const element = Object.assign(document.createElement("div"), { className: "box" });
  Object.assign(element.style, {
    left: 100 * x1 / width + "%", width: 100 * (x2 - x1) / width + "%",
    top: 100 * y1 / height + "%", height: 100 * (y2 - y1) / height + "%",
  });
  return element;
}

// Moves some of a box's numbers, keeping it inside the photo and the right way round.
function shifted(at, numbers, delta) {
  if (numbers.length === 4) delta = delta.map((d, axis) => clamp(d, -at[axis], viewport.size[axis] - at[axis + 2]));
  const [x1, y1, x2, y2] = at.map((value, i) => {
    const moved = numbers.includes(i) ? value + delta[i % 2] : value;
    return clamp(Math.round(moved * 10) / 10, 0, viewport.size[i % 2]);
  });
  return [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
}

const editor = {
  boxes: [],
  chosen: -1,
  history: [],
  drag: null,
  enabled: false,
  onChange: () => {},

  load(boxes) {
    const inside = boxes.map((box) => ({ ...box, at: shifted(box.at, [], [0, 0]) }));
    Object.assign(this, { boxes: inside.filter((box) => area(box.at) > 0), history: [], drag: null });
    this.choose(this.boxes.length - 1);
  },

  change(boxes, chosen = boxes.length - 1) {
    if (!this.enabled) return;
    this.history.push(this.boxes);
    this.boxes = boxes;
    this.choose(chosen);
    this.onChange();
  },

  undo() {
    if (!this.history.length) return;
    this.boxes = this.history.pop();
    this.choose(this.boxes.length - 1);
    this.onChange();
  },

  choose(index) {
    this.chosen = index;
    this.draw();
  },

  // Drawing over one of the model's boxes replaces it.
  add(at) { this.change([...this.boxes.filter((box) => !box.offered || overlap(box.at, at) < 0.2), { at }]); },
  remove() { if (this.chosen >= 0) this.change(this.boxes.filter((_, i) => i !== this.chosen)); },
  withChosenAt(at) { return this.boxes.map((box, i) => (i === this.chosen ? { at } : box)); },
  adjust(at) { if (area(at) > 0) this.change(this.withChosenAt(at), this.chosen); },

  addInView() {
    const half = Math.min(...viewport.size) / viewport.zoom / 4;
    const [x, y] = viewport.centre;
    this.add(shifted([x - half, y - half, x + half, y + half], [], [0, 0]));
  },

  nudge(direction, resize) {
    const step = 8 / viewport.scale;
    if (this.chosen < 0) viewport.panBy(-40 * direction[0], -40 * direction[1]);
    else this.adjust(shifted(this.boxes[this.chosen].at, GRIPS[resize ? "se" : "move"][3], direction.map((d) => d * step)));
  },

  draw(boxes = this.boxes) {
    $("boxes").replaceChildren(...boxes.map((box, i) => {
      const element = boxElement(box.at, viewport.size);
      element.classList.toggle("offered", Boolean(box.offered));
      if (i === this.chosen && !this.drag) this.addGrips(element, box.at);
      return element;
    }));
  },

  addGrips(element, [x1, y1, x2, y2]) {
    element.classList.add("chosen");
    const cramped = Math.min(x2 - x1, y2 - y1) * viewport.scale < 100;
    for (const [name, [x, y, cursor, numbers]] of Object.entries(GRIPS)) {
      if (cramped && numbers.length === 1) continue;
      const grip = Object.assign(document.createElement("div"), { className: "grip" });
      grip.dataset.grip = name;
      grip.classList.toggle("inside", !cramped);
      Object.assign(grip.style, { left: x + "%", top: y + "%", cursor });
      element.append(grip);
    }
  },

  press(event) {
    const grip = event.target.dataset.grip;
    const from = viewport.toPhoto(event);
    this.drag = { grip, from, at: grip ? this.boxes[this.chosen].at : [...from, ...from] };
  },

  dragged(event) {
    const { grip, from, at } = this.drag;
    return shifted(at, GRIPS[grip ?? "se"][3], viewport.toPhoto(event).map((value, axis) => value - from[axis]));
  },

  move(event) {
    const at = this.dragged(event);
    this.draw(this.drag.grip ? this.withChosenAt(at) : [...this.boxes, { at }]);
  },

  release(event) {
    const at = this.dragged(event);
    const { grip, from: [x, y] } = this.drag;
    this.cancel();
    if (grip === "remove") this.remove();
    else if (grip) this.adjust(at);
    else if (Math.min(at[2] - at[0], at[3] - at[1]) * viewport.scale >= SMALLEST_DRAG) this.add(at);
    else {
      const under = this.boxes.filter(({ at }) => at[0] <= x && x <= at[2] && at[1] <= y && y <= at[3]);
      this.choose(this.boxes.indexOf(under.sort((a, b) => area(a.at) - area(b.at))[0]));
    }
  },

  cancel() {
    this.drag = null;
    this.draw();
  },
};

viewport.onChange = () => editor.draw();  // A box gains handles as it grows on the screen.

// One pointer draws, or pans with Space or the middle button. Two fingers zoom and pan.
const pointers = new Map();
const stage = $("stage");

stage.onpointerdown = (event) => {
  if (event.button > 1 || !editor.enabled) return;
  document.activeElement.blur();
  pointers.set(event.pointerId, event);
  stage.setPointerCapture(event.pointerId);
  if (pointers.size > 1) editor.cancel();
  else if (event.button === 0 && !stage.classList.contains("panning")) editor.press(event);
};

stage.onpointermove = (event) => {
  const [x, y] = viewport.toPhoto(event).map((value, axis) => 100 * value / viewport.size[axis]);
  stage.classList.toggle("aiming", event.pointerType === "mouse" && [x, y].every((v) => v >= 0 && v <= 100));
  $("down").style.left = x + "%";
  $("across").style.top = y + "%";

  const last = pointers.get(event.pointerId);
  if (!last) return;
  pointers.set(event.pointerId, event);
  if (editor.drag) return editor.move(event);
  const other = [...pointers.values()].find((pointer) => pointer !== event);
  if (!other) return viewport.panBy(event.clientX - last.clientX, event.clientY - last.clientY);
  const gap = (pointer) => Math.max(1, Math.hypot(pointer.clientX - other.clientX, pointer.clientY - other.clientY));
  viewport.zoomBy(gap(event) / gap(last), viewport.toPhoto(other));
};

stage.onpointerup = (event) => { if (pointers.delete(event.pointerId) && editor.drag) editor.release(event); };
stage.onpointercancel = (event) => { if (pointers.delete(event.pointerId)) editor.cancel(); };
stage.onpointerleave = () => stage.classList.remove("aiming");

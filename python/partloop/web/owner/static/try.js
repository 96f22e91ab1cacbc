// The newest model on the owner's own photos and camera, and the downloads.
const FRAME_SIDE = 960;  // The longer side of the camera's frames, as they are sent while it is live.

parts.try = {
  editor: new Bench($("try-stage")),
  result: null,  // The server's reply for the photo in the editor.
  offered: [],  // Its boxes that were last put in the editor.
  confidence: null,  // Null stands for the model's own thresholds.
  stream: null,
  sending: 0,

  enter() { if (this.result) this.editor.takeCategories(); },
  leave() { this.stopCamera(); },

  update() {
    const { versions: { model }, limits, summary } = state;
    for (const id of ["try-choose", "try-camera", "get-model", "get-onnx", "confidence"]) $(id).disabled = !model;
    $("get-labels").disabled = !summary?.labelled;
    setText("drop-title", model ? "Drop a photo here" : "No detector yet");
    const limit = `Or paste one. Up to ${limits.bytes / 1e6} MB and ${limits.pixels / 1e6} megapixels. It is kept only if you add it to the labels.`;
    setText("drop-text", model ? limit : "The first round with enough boxes trains one.");
    const isEditing = Boolean(this.result) && !this.stream;
    $("drop").hidden = Boolean(this.result || this.stream);
    $("camera").hidden = !this.stream;
    $("try-stage").hidden = $("try-foot").hidden = $("found").hidden = !isEditing;
    $("part-try").classList.toggle("editing", isEditing);
    setText("try-camera", this.stream ? "Keep this frame" : "Use the camera");
    $("try-camera").classList.toggle("primary", Boolean(this.stream));
    setText("confidence-text", this.confidence === null ? "the model's own" : percent(this.confidence));
    $("confidence-own").hidden = this.confidence === null;
  },

  passing({ boxes, confidences }) {
    const own = Object.values(confidences);
    if (this.confidence === null) $("confidence").value = own.reduce((sum, value) => sum + value) / own.length;
    return boxes.filter((box) => state.project.categories.includes(box.category) && box.probability >= (this.confidence ?? confidences[box.category]));
  },

  async send(file, name = file.name) {
    if (file.size > state.limits.bytes) throw new Error(`${name} is over the limit of ${state.limits.bytes / 1e6} MB.`);
    if (this.result?.isUnsaved && !confirm("Your changes to this photo are not added to the labels. Drop them?")) return;
    this.stopCamera();
    const sending = ++this.sending;
    setText("try-name", "Looking…");
    try {
      const result = await call(`try?name=${encodeURIComponent(name)}`, file);
      const image = await Bench.picture(`try/${result.token}`);
      if (sending !== this.sending) return;
      result.boxes = result.boxes.map((box, id) => ({ ...box, id, suggested: true }));
      Object.assign(this, { result: { ...result, name, revision: 0 }, offered: [] });
      this.update();
      this.editor.open(image, result.size, [], []);
      this.applyConfidence();
    } finally {
      if (sending === this.sending) setText("try-name", this.result?.name ?? "");
    }
  },

  // Boxes that the owner drew or moved stay, and those that they removed do not come back.
  applyConfidence() {
    const { result, editor } = this;
    this.update();
    if (!result) return;
    const isUntouched = ({ id }) => editor.boxes.some((box) => box.id === id && box.suggested);
    const touched = this.offered.filter((box) => !isUntouched(box));
    result.boxes = result.boxes.filter((box) => !touched.includes(box));
    this.offered = this.passing(result);
    editor.told = [...editor.told, ...this.offered.map((box) => box.category)];
    editor.load([...this.offered, ...editor.boxes.filter((box) => !box.suggested)]);
    this.refresh();
  },

  refresh() {
    const { editor } = this;
    const rows = editor.boxes.map((box, i) => make(
      "div", { className: "line" }, make("span", {}, swatch(box.category), box.category), make("small", {}, box.suggested ? percent(box.probability) : "yours"),
      box.suggested ? make("button", { onclick: () => this.addWithout(i), title: "Add the photo to the labels, without this box" }, "Wrong") : "",
    ));
    const advice = "Wrong adds the photo to the labels without that box. First draw any box that is missing.";
    $("found").replaceChildren(make("h3", {}, rows.length ? "Found" : "Nothing found"), ...rows, faint(rows.length ? advice : "If it missed something, draw its box."));
    $("try-undo").disabled = !editor.history.length;
    $("try-add").disabled = !editor.checked().length;
    setText("try-hint", editor.promise());
  },

  addWithout(index) {
    this.editor.change(this.editor.boxes.filter((_, i) => i !== index), -1);
    $("part-try").focus();
    this.add();
  },

  // One at a time, since each needs the revision that the one before it made.
  add() {
    const { result } = this;
    const edit = this.editor.edit(0);
    this.adding = Promise.resolve(this.adding).then(async () => {
      try {
        result.revision = (await call(`try/${result.token}`, { ...edit, revision: result.revision })).revision;
        result.isUnsaved = false;
        showAlert(`Added to the labels, with ${counted(edit.boxes.length, "box")}. The next training learns from it.`);
      } catch (error) {
        result.revision = error.revision ?? result.revision;
        showAlert(error.revision ? "You have labelled this photo before. Add it again to replace that label." : error.message, 8);
      }
    });
  },

  // Browsers give live video only to localhost and HTTPS. Elsewhere the phone's own camera app takes a photo.
  async useCamera() {
    if (this.stream) return this.send(await this.frame(Infinity), "camera.jpg");
    if (!navigator.mediaDevices) return $("try-capture").click();
    const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment", width: { ideal: 1280 } } })
      .catch((error) => { throw new Error(`The camera cannot be used: ${error.message}.`); });
    this.stopCamera();
    $("video").srcObject = this.stream = stream;
    try {
      if (currentPart === "try") await $("video").play();
      this.update();
      while (this.stream === stream && currentPart === "try") await this.detectFrame();
    } finally {
      if (this.stream === stream) this.stopCamera();
    }
  },

  frame(longest) {
    const { videoWidth: width, videoHeight: height } = $("video");
    const scale = Math.min(1, longest / Math.max(width, height));
    const canvas = make("canvas", { width: width * scale, height: height * scale });
    canvas.getContext("2d").drawImage($("video"), 0, 0, canvas.width, canvas.height);
    return new Promise((done) => { canvas.toBlob(done, "image/jpeg", 0.92); });
  },

  async detectFrame() {
    const result = await call("try", await this.frame(FRAME_SIDE));
    $("video").parentElement.style.setProperty("--aspect", result.size[0] / result.size[1]);
    const boxes = this.passing(result).map((box) => captioned(boxElement(box.at, result.size), `${box.category} ${percent(box.probability)}`, colourOf(box.category)));
    $("camera-boxes").replaceChildren(...boxes);
    await new Promise(requestAnimationFrame);  // It waits while the tab is hidden.
  },

  stopCamera() {
    if (!this.stream) return;
    this.stream.getTracks().forEach((track) => track.stop());
    this.stream = null;
    $("camera-boxes").replaceChildren();
    this.update();
  },

  handleKey(event) {
    if (this.stream && event.key === "Escape") this.stopCamera();
    return Boolean(this.result) && !this.stream && event.target !== $("confidence") && this.editor.handleKey(event);
  },
};

const tryFile = alerting((file) => file && state?.versions?.model && parts.try.send(file));
const download = (file) => make("a", { href: `downloads/${file}`, download: "" }).click();

const exporting = (button, formatOf) => alerting(async () => {
  if (button.ariaBusy) return;
  const title = button.textContent;
  Object.assign(button, { textContent: "Preparing…", ariaBusy: true });
  try {
    const { file, warning } = await call(`exports/${formatOf()}`, {});
    download(file);
    if (warning) showAlert(sentence(warning), 8);
  } finally {
    Object.assign(button, { textContent: title, ariaBusy: null });
  }
});

parts.try.editor.onChange = () => {
  parts.try.result.isUnsaved = true;
  parts.try.refresh();
};
for (const input of [$("try-file"), $("try-capture")]) {
  input.onchange = () => {
    tryFile(input.files[0]);
    input.value = "";
  };
}
$("try-choose").onclick = () => $("try-file").click();
$("try-camera").onclick = alerting(() => parts.try.useCamera());
$("try-undo").onclick = () => parts.try.editor.undo();
$("try-add").onclick = () => parts.try.add();
$("confidence").oninput = $("confidence-own").onclick = ({ target }) => {
  parts.try.confidence = target === $("confidence") ? target.valueAsNumber : null;
  parts.try.applyConfidence();
};
$("get-model").onclick = () => download("model.partloop");
$("get-onnx").onclick = exporting($("get-onnx"), () => "onnx");
$("get-labels").onclick = exporting($("get-labels"), () => $("label-format").value);
// A photo may be dropped on any part. The browser would otherwise leave the page to show it.
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  const [file] = event.dataTransfer.files;
  if (!file) return;
  event.preventDefault();
  goTo("try");
  tryFile(file);
});
addEventListener("paste", (event) => { if (currentPart === "try") tryFile(event.clipboardData.files[0]); });

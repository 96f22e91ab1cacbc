// The page: a detector from a file or from ?model=URL, run on a photo or on the camera.
import { loadDetector } from "./detector.js";

const element = (id) => document.getElementById(id);
const say = (text) => (element("status").textContent = text);
let detector = null;
let camera = null;
let queue = Promise.resolve();

// A session runs one photo at a time, so jobs wait for one another.
function enqueue(job) {
  queue = queue.then(job).catch((error) => say(error.message ?? String(error)));
}

async function open(file) {
  say("Loading the detector…");
  const loaded = await loadDetector(new Uint8Array(await file.arrayBuffer()));
  await detector?.release();
  detector = loaded;
  element("sources").disabled = false;
  say(`Ready to find: ${detector.categories.join(", ")}.`);
}

async function show(source, width, height) {
  const frame = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  frame.drawImage(source, 0, 0);
  const start = performance.now();
  const found = await detector.detect(frame.getImageData(0, 0, width, height));
  say(`Found ${found.length} in ${Math.round(performance.now() - start)} ms.`);

  const pen = Object.assign(element("picture"), { width, height }).getContext("2d");
  const unit = Math.max(width, height, 400) / 400;
  pen.drawImage(frame.canvas, 0, 0);
  Object.assign(pen, { lineWidth: 1.5 * unit, font: `${10 * unit}px sans-serif`, textBaseline: "top" });
  const lines = found.map(({ label, probability, box }) => {
    const [x1, y1, x2, y2] = box;
    const caption = `${label} ${probability.toFixed(2)}`;
    pen.strokeStyle = pen.fillStyle = `hsl(${137 * detector.categories.indexOf(label)} 90% 65%)`;
    pen.strokeRect(x1, y1, x2 - x1, y2 - y1);
    pen.fillRect(x1, y1, pen.measureText(caption).width + 2 * unit, 12 * unit);
    pen.fillStyle = "black";
    pen.fillText(caption, x1 + unit, y1 + unit);
    const textContent = `${caption} at ${box.map((side) => side.toFixed(1)).join(", ")}`;
    return Object.assign(document.createElement("li"), { textContent });
  });
  element("found").replaceChildren(...lines);
}

async function startCamera() {
  if (camera) return;
  if (!navigator.mediaDevices) throw new Error("The camera needs https:// or localhost.");
  const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } });
  const video = Object.assign(document.createElement("video"), { srcObject: stream, muted: true, playsInline: true });
  camera = stream;
  element("camera").textContent = "Stop the camera";
  await video.play();
  async function next() {
    if (camera !== stream) return;
    await show(video, video.videoWidth, video.videoHeight);
    requestAnimationFrame(() => enqueue(next));
  }
  await next();
}

function stopCamera() {
  camera?.getTracks().forEach((track) => track.stop());
  camera = null;
  element("camera").textContent = "Start the camera";
}

element("model").onchange = ({ target: { files: [file] } }) => file && enqueue(() => open(file));
element("camera").onclick = () => (camera ? stopCamera() : enqueue(startCamera));
element("photo").onchange = ({ target: { files: [file] } }) => {
  if (!file) return;
  stopCamera();
  enqueue(async () => {
    const photo = await createImageBitmap(file); // Upright, by its EXIF tag.
    await show(photo, photo.width, photo.height);
    photo.close();
  });
};

const address = new URLSearchParams(location.search).get("model");
if (address) {
  enqueue(async () => {
    const response = await fetch(address, { mode: "same-origin" });
    if (!response.ok) throw new Error(`Could not fetch ${address}: ${response.status}.`);
    await open(response);
  });
}

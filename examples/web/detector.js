// Runs the file of `partloop export --format onnx` with onnxruntime-web.
import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";

ort.env.wasm.proxy = true; // In a worker, so that the page stays responsive.

/** From the file's bytes. `detect` takes an ImageData, and gives [{label, probability, box}], best first. */
export async function loadDetector(bytes) {
  const names = readMetadata(bytes).get("categories");
  if (!names) throw new Error("This file is not from partloop export --format onnx.");
  const categories = JSON.parse(names);
  const session = await ort.InferenceSession.create(bytes);

  async function detect({ data, width, height }) {
    const rgb = new Uint8Array(width * height * 3);
    for (let from = 0, to = 0; to < rgb.length; from++) {
      rgb[to++] = data[from++];
      rgb[to++] = data[from++];
      rgb[to++] = data[from++];
    }
    const found = await session.run({ pixels: new ort.Tensor("uint8", rgb, [height, width, 3]) });
    return Array.from(found.probabilities.data, (probability, i) => ({
      label: categories[Number(found.class_ids.data[i])],
      probability,
      box: Array.from(found.boxes.data.subarray(4 * i, 4 * i + 4)),
    }));
  }
  return { categories, detect, release: () => session.release() };
}

// onnxruntime-web does not expose a model's metadata, so this reads it from the protobuf.
function readMetadata(bytes) {
  const METADATA_PROPS = 14;
  const entries = [...fields(bytes)].filter(([number]) => number === METADATA_PROPS);
  return new Map(entries.map(([, entry]) => [...fields(entry)].map(([, text]) => new TextDecoder().decode(text))));
}

// A message's length-delimited fields, as [number, bytes]. An ONNX model's other fields are integers.
function* fields(bytes) {
  let at = 0;
  function integer() {
    let value = 0;
    for (let scale = 1; at < bytes.length; scale *= 128) {
      value += (bytes[at] & 127) * scale;
      if (bytes[at++] < 128) break;
    }
    return value;
  }
  while (at < bytes.length) {
    const [tag, value] = [integer(), integer()];
    if (tag % 8 === 2) yield [tag >> 3, bytes.subarray(at, (at += value))];
  }
}

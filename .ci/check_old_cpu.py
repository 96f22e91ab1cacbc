"""Trains and detects on a CPU without AVX2. Run it in the demo's folder, under an emulator.

native.jsonl holds what `partloop detect model.partloop drawn/test/pizza --json` printed on the real CPU.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

import partloop
from partloop import _core

assert _core.instruction_sets() == ["portable"], _core.instruction_sets()

model, compared = partloop.load("model.partloop"), 0
for line in Path("native.jsonl").read_text().splitlines()[:6]:
    native = json.loads(line)
    boxes = np.reshape([one["box"] for one in native["detections"]], (-1, 4))
    np.testing.assert_allclose(model.detect(native["image"]).boxes, boxes, atol=0.5)
    compared += len(boxes)
assert compared

labels = partloop.read_labels("drawn/search.json")
few = replace(labels, photos=labels.photos[:8])
ap = partloop.evaluate(partloop.train(few, "hog", categories=["pizza"]), few).mean.ap50
assert ap > 0.8, ap
print(f"Without AVX2: {compared} boxes equal the real CPU's; AP {ap:.2f} on a new model's training photos")

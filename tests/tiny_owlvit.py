"""A network with OWL-ViT's layout that needs no download, and the drawn photos that it understands.

A photo is a grid of 4 by 4 cells, and an object is a coloured tile that fills one. The layers are seeded and
random, but the heads are fitted so that the network boxes the tiles and knows the names "red" and "blue".
"""

import json

import numpy as np
import pytest
from PIL import Image, ImageDraw
from safetensors.numpy import save_file
from scipy.special import erf, expit, logit, softmax

from partloop.backbone import open_vocabulary
from partloop.backbone.clip_tokens import CHARACTERS
from partloop.backbone.owlvit import TEXT, VISION

SIDE, CELL, WIDTH = 4, 32, 64
COLOURS = {"red": (220, 30, 30), "blue": (30, 60, 220), "green": (30, 190, 60)}
KNOWN = ("red", "blue")
_MERGES = ["r e", "re d</w>", "b l", "bl u", "blu e</w>"]
_PIECES = [
    *(character + end for end in ("", "</w>") for character in CHARACTERS.values()),
    *(merge.replace(" ", "") for merge in _MERGES),
    "<|startoftext|>",
    "<|endoftext|>",
]


def draw_photo(random, names):
    """Returns the pixels, and each tile's name and box."""
    coarse = random.integers(105, 150, (6, 6, 3), np.uint8)
    image = Image.fromarray(coarse).resize((SIDE * CELL,) * 2, Image.Resampling.BICUBIC)
    objects = []
    for name, cell in zip(names, random.permutation(SIDE**2).tolist(), strict=False):
        x, y = cell % SIDE * CELL, cell // SIDE * CELL
        ImageDraw.Draw(image).rectangle((x, y, x + CELL - 1, y + CELL - 1), COLOURS[name])
        objects.append((name, (x, y, x + CELL, y + CELL)))
    return np.array(image), objects


def _linear(weights, layer, values):
    return values @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"]


def _norm(weights, layer, values):
    values = values - values.mean(-1, keepdims=True)
    values = values / np.sqrt(values.var(-1, keepdims=True) + 1e-5)
    return values * weights[f"{layer}.weight"] + weights[f"{layer}.bias"]


def _encoder(weights, tower, tokens):
    layer = f"{tower}.encoder.layers.0"
    normal = _norm(weights, f"{layer}.layer_norm1", tokens)
    query, key, value = (_linear(weights, f"{layer}.self_attn.{role}_proj", normal) for role in "qkv")
    mask = np.triu(np.full((len(tokens),) * 2, -1e9), 1) if tower == TEXT else 0
    attended = softmax(query @ key.T / WIDTH**0.5 + mask, axis=1) @ value
    tokens = tokens + _linear(weights, f"{layer}.self_attn.out_proj", attended)
    hidden = _linear(weights, f"{layer}.mlp.fc1", _norm(weights, f"{layer}.layer_norm2", tokens))
    return tokens + _linear(weights, f"{layer}.mlp.fc2", hidden * expit(1.702 * hidden))


def head_inputs(weights, pixels):
    """In NumPy, what the class head and the box head's last layer get. The pixels are 8 to a cell."""
    planes = (pixels / 255 - [0.48145466, 0.4578275, 0.40821073]) / [0.26862954, 0.26130258, 0.27577711]
    rows, cols = len(pixels) // 8, len(pixels[0]) // 8
    patches = planes.reshape(rows, 8, cols, 8, 3).transpose(0, 2, 4, 1, 3).reshape(rows * cols, -1)
    positions = weights[f"{VISION}.embeddings.position_embedding.weight"]
    tokens = patches @ weights[f"{VISION}.embeddings.patch_embedding.weight"].reshape(WIDTH, -1).T
    tokens += positions[1:].reshape(SIDE, SIDE, -1)[:rows, :cols].reshape(rows * cols, -1)
    tokens = np.r_[weights[f"{VISION}.embeddings.class_embedding"] + positions[:1], tokens]
    tokens = _encoder(weights, VISION, _norm(weights, f"{VISION}.pre_layernorm", tokens))
    tokens = _norm(weights, f"{VISION}.post_layernorm", tokens)
    hidden = tokens = _norm(weights, "layer_norm", tokens[1:] * tokens[0])
    for layer in ("box_head.dense0", "box_head.dense1"):
        hidden = _linear(weights, layer, hidden)
        hidden = hidden * (1 + erf(hidden / 2**0.5)) / 2
    return tokens, hidden


def text_query(weights, ids):
    tokens = weights[f"{TEXT}.embeddings.token_embedding.weight"][ids]
    tokens = _encoder(
        weights, TEXT, tokens + weights[f"{TEXT}.embeddings.position_embedding.weight"][: len(ids)]
    )
    query = weights["owlvit.text_projection.weight"] @ _norm(weights, f"{TEXT}.final_layer_norm", tokens[-1])
    return query / np.linalg.norm(query)


def _random_weights(random):
    weights = {}

    def layer(name, gain=1.0, outputs=WIDTH):
        weights[f"{name}.weight"] = random.normal(0, gain / WIDTH**0.5, (outputs, WIDTH))
        weights[f"{name}.bias"] = random.normal(0, 0.01, outputs)

    norms = ["layer_norm", f"{VISION}.pre_layernorm", f"{VISION}.post_layernorm", f"{TEXT}.final_layer_norm"]
    for tower, gain in ((VISION, 0.05), (TEXT, 1)):
        block = f"{tower}.encoder.layers.0"
        norms += [f"{block}.layer_norm1", f"{block}.layer_norm2"]
        for name in ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "mlp.fc1"):
            layer(f"{block}.{name}", 0.5)
        layer(f"{block}.self_attn.out_proj", gain)
        layer(f"{block}.mlp.fc2", 0.05)
    for name in norms:
        weights[f"{name}.weight"] = random.normal(1, 0.05, WIDTH)
        weights[f"{name}.bias"] = random.normal(0, 0.01, WIDTH)
    layer("box_head.dense0")
    layer("box_head.dense1")
    for name, bias in (("shift", -0.52), ("scale", 23)):
        layer(f"class_head.logit_{name}", 0.01, 1)
        weights[f"class_head.logit_{name}.bias"] += bias
    vocabulary = random.normal(0, 1e-3, (len(_PIECES), WIDTH))
    vocabulary[[_PIECES.index(f"{name}</w>") for name in KNOWN]] *= 1000
    return weights | {
        f"{VISION}.embeddings.patch_embedding.weight": random.normal(0, 0.02, (WIDTH, 3, 8, 8)),
        f"{VISION}.embeddings.position_embedding.weight": random.normal(size=(SIDE**2 + 1, WIDTH)),
        f"{VISION}.embeddings.class_embedding": random.normal(size=WIDTH),
        f"{TEXT}.embeddings.token_embedding.weight": vocabulary,
        f"{TEXT}.embeddings.position_embedding.weight": random.normal(0, 1e-4, (32, WIDTH)),
        "owlvit.text_projection.weight": random.normal(size=(16, WIDTH)),
    }


def write_tiny_owlvit(root):
    """Writes it where PARTLOOP_BACKBONE=root finds it."""
    folder = root / open_vocabulary.NAME
    folder.mkdir(parents=True)
    (folder / "vocab.json").write_text(json.dumps({piece: number for number, piece in enumerate(_PIECES)}))
    (folder / "merges.txt").write_text("\n".join(["#version", *_MERGES]))
    random = np.random.default_rng(0)
    weights = _random_weights(random)

    def save():
        save_file(
            {name: np.ascontiguousarray(w, np.float32) for name, w in weights.items()},
            folder / "model.safetensors",
        )

    weights["class_head.dense0.bias"] = np.zeros(16)
    save()
    others = ["a", "green", "flumbrix"]
    queries = open_vocabulary._encode(folder, [*KNOWN, *others])
    # For each known name, a direction that meets only its own query; and one that meets none.
    basis = np.stack(
        [*(queries[name] for name in KNOWN), np.mean([queries[name] for name in others], axis=0)]
    )
    basis = np.r_[basis, random.normal(size=(1, 16))]
    duals = np.linalg.pinv(basis).T
    duals /= np.linalg.norm(duals, axis=1, keepdims=True)
    y, x = np.mgrid[1 : SIDE + 1, 1 : SIDE + 1].reshape(2, -1) / SIDE
    default = np.log(np.c_[x, y] + 1e-4) - np.log1p(1e-4 - np.c_[x, y])
    offsets = np.c_[logit(np.c_[x, y] - 0.5 / SIDE) - default, np.zeros((SIDE**2, 2))]
    seen, wanted = [], []
    for _ in range(60):
        pixels, objects = draw_photo(random, [*COLOURS] * 2)
        seen.append(head_inputs(weights, np.array(Image.fromarray(pixels).resize((8 * SIDE,) * 2))))
        wanted.append(np.tile(duals[-1], (SIDE**2, 1)))
        for name, (left, top, *_) in objects:
            if name in KNOWN:
                wanted[-1][top // CELL * SIDE + left // CELL] = duals[KNOWN.index(name)]
    targets = {"class_head.dense0": np.concatenate(wanted), "box_head.dense2": np.tile(offsets, (60, 1))}
    for (name, target), inputs in zip(targets.items(), zip(*seen, strict=True), strict=True):
        fitted = np.linalg.lstsq(np.c_[np.concatenate(inputs), np.ones(len(target))], target, rcond=1e-4)[0]
        weights[f"{name}.weight"], weights[f"{name}.bias"] = fitted[:-1].T, fitted[-1]
    save()


@pytest.fixture
def tiny_owlvit(tmp_path_factory, monkeypatch):
    """Puts the network in OWL-ViT's place, and gives the folder that holds it."""
    root = tmp_path_factory.getbasetemp() / "tiny-owlvit"
    if not root.exists():
        write_tiny_owlvit(root)
    monkeypatch.setenv("PARTLOOP_BACKBONE", str(root))
    monkeypatch.setenv("PARTLOOP_CACHE", str(root / "cache"))
    return root / open_vocabulary.NAME

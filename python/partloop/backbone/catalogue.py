"""Finding a backbone by its name, its folder or its ONNX file."""

import os
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from partloop.backbone.hub import HubModel, local_copy
from partloop.backbone.network import Backbone
from partloop.backbone.runtime import start_session
from partloop.errors import PartloopError
from partloop.photos import content_hash

if TYPE_CHECKING:
    from partloop.backbone.graph import Graph

DEFAULT_BACKBONE = "facebook/dinov2-small"
FAST_BACKBONE = "timm/mobilenetv3_large_100.ra_in1k"
WEIGHTS_FILE = "model.safetensors"
_IDENTITY_KEY = "partloop.identity"
_CONTRACT = {
    "pixels": ("tensor(uint8)", 3),
    "patches": ("tensor(int64)", 0),
    "grid": ("tensor(float)", 3),
    "summary": ("tensor(float)", 1),
}
_PUBLISHED = {  # name: revision, the start of the weights' SHA-256, channels
    DEFAULT_BACKBONE: ("ed25f3a31f01632728cabb09d1542f84ab7b0056", "ae1e99fcefd534ed", 384),
    "timm/vgg16.tv_in1k": ("b8d8aa2dd860af9233c8c67385a8097fd6c35d3f", "57b026918159a6bf", 512),
    FAST_BACKBONE: ("96f46a1c52932f27492dff66c72378eb99b443a7", "f425af34cc1cead2", 112),
}
# By the weights' digest; otherwise 1. Raise it when the same weights come to give other features.
_GRAPH_VERSIONS = {_PUBLISHED[FAST_BACKBONE][1]: 2}
_LICENCES = {
    DEFAULT_BACKBONE: "Apache-2.0",
    "timm/vgg16.tv_in1k": "BSD-3-Clause",
    FAST_BACKBONE: "Apache-2.0",
}

# The module that builds each network, by the bias of the layer that gives its grid.
_NETWORKS = {"layernorm.bias": "dinov2", "features.28.bias": "vgg16", "blocks.4.1.bn3.bias": "mobilenet"}


def open_backbone(
    name_or_path: str | os.PathLike[str] | None = None, *, threads: int | None = None, device: str = "cpu"
) -> Backbone:
    """A published backbone by name, a folder that holds `model.safetensors`, or an ONNX file.

    A published one is fetched when it is first run, unless $PARTLOOP_BACKBONE names a copy of it.
    """
    name = os.fspath(name_or_path or DEFAULT_BACKBONE)
    if name not in _PUBLISHED:
        return _open_path(Path(name), threads, device)
    _, digest, channels = _PUBLISHED[name]
    identity = _identity(digest)
    if path := local_copy(name):
        copy = _open_path(path, threads, device)
        if copy.identity == identity:
            copy.name = name
            return copy
        if copy.identity not in (_identity(other) for _, other, _ in _PUBLISHED.values()):
            raise PartloopError(f"PARTLOOP_BACKBONE names {path}, which is not a copy of {name}")
    graph = partial(_published_graph, name, identity)
    return Backbone(name, identity, channels, graph, threads=threads, device=device)


def licence_of(identity: str) -> str | None:
    """The licence that a published backbone's model card states, or None for any other network."""
    names = (name for name, (_, digest, _) in _PUBLISHED.items() if identity.startswith(digest))
    return _LICENCES.get(next(names, ""))


def is_fast_backbone(backbone: Backbone) -> bool:
    """Whether it is the default network of fast features, by any name."""
    return backbone.identity == _identity(_PUBLISHED[FAST_BACKBONE][1])


def fetch_weights(name: str) -> Path:
    """The local copy of a published backbone's weights, fetched if there is none."""
    if name not in _PUBLISHED:
        known = ", ".join([*_PUBLISHED, "google/owlvit-base-patch32"])
        raise PartloopError(f"the networks that can be fetched are {known}, not {name}")
    advice = (
        f"On a machine with a network, run `partloop backbone fetch {name} --to DIR`; bring DIR here and "
        "set PARTLOOP_BACKBONE=DIR. Detectors trained with `--features hog` need no download."
    )
    return HubModel(name, _PUBLISHED[name][0], advice).fetch(WEIGHTS_FILE)


def _open_path(path: Path, threads: int | None, device: str) -> Backbone:
    path = path.expanduser().absolute()
    weights = path if path.suffix == ".safetensors" else path / WEIGHTS_FILE
    if weights.is_file():
        identity = _identity(_digest(weights))
        graph = partial(_graph, weights, identity)
        return Backbone(str(path), identity, _channels(weights), graph, threads=threads, device=device)
    if path.is_file():
        return Backbone(str(path), *_inspect_onnx(path), path, threads=threads, device=device)
    raise PartloopError(
        f"no backbone at {path}: give {', '.join(_PUBLISHED)}, a folder with {WEIGHTS_FILE}, or an ONNX file"
    )


def _digest(path: Path) -> str:
    return content_hash(path)[:16]


def _identity(digest: str) -> str:
    return f"{digest}-{_GRAPH_VERSIONS.get(digest, 1)}"


def _channels(weights: Path) -> int:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(weights, "numpy") as file:
            for bias in _NETWORKS.keys() & file.keys():
                return len(file.get_tensor(bias))
    except SafetensorError as error:
        raise PartloopError(f"{weights} is damaged ({error}); fetch it again") from error
    raise _unknown_network(weights)


def _unknown_network(weights: Path) -> PartloopError:
    return PartloopError(f"{weights} is not DINOv2, MobileNetV3 or VGG-16; give other networks as ONNX files")


def _published_graph(name: str, identity: str) -> bytes:
    return _graph(fetch_weights(name), identity)


def _graph(path: Path, identity: str) -> bytes:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:
            used = [name for name in file.offset_keys() if not name.startswith(("pre_logits.", "head."))]
            weights = {name: file.get_tensor(name).astype("float32", copy=False) for name in used}
        known = [module for bias, module in _NETWORKS.items() if bias in weights]
        if not known or "embeddings.register_tokens" in weights:
            raise _unknown_network(path)
        graph: Graph = import_module(f"partloop.backbone.{known[0]}").build(weights)
    except SafetensorError as error:
        raise PartloopError(f"{path} is damaged ({error}); delete it and fetch it again") from error
    except KeyError as error:
        raise _unknown_network(path) from error
    return graph.serialised(**{_IDENTITY_KEY: identity})


def _inspect_onnx(path: Path) -> tuple[str, int]:
    """The identity and the channels of an ONNX backbone, which must keep the contract."""
    try:
        session = start_session(str(path), threads=1)
    except Exception as error:  # ONNX Runtime's errors share no other base.
        raise PartloopError(f"{path} is not an ONNX model that ONNX Runtime can load: {error}") from error
    ends = {end.name: end for end in (*session.get_inputs(), *session.get_outputs())}
    found = {name: (end.type, len(end.shape)) for name, end in ends.items()}
    if not found.items() >= _CONTRACT.items() or not isinstance(ends["grid"].shape[2], int):
        has = ", ".join(f"{name} {end.type} {end.shape}" for name, end in ends.items())
        raise PartloopError(
            f"{path} is not a backbone. It must take pixels (uint8: height, width, 3) and patches "
            f"(one int64), and give grid (float: rows, cols, C) and summary (float: C), with C fixed. "
            f"It has: {has}"
        )
    identity = session.get_modelmeta().custom_metadata_map.get(_IDENTITY_KEY) or _digest(path)
    return identity, ends["grid"].shape[2]

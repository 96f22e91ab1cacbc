"""Learned features: a frozen network run by ONNX Runtime, and a disk cache of its output."""

from partloop.backbone.cache import FeatureCache
from partloop.backbone.catalogue import DEFAULT_BACKBONE, FAST_BACKBONE, open_backbone
from partloop.backbone.network import DEFAULT_PATCHES, Backbone, Features

__all__ = [
    "DEFAULT_BACKBONE",
    "DEFAULT_PATCHES",
    "FAST_BACKBONE",
    "Backbone",
    "FeatureCache",
    "Features",
    "open_backbone",
]

"""From a keyword to an object detector.

Names are imported on first use, so that `import partloop` is instant.
"""

from partloop.runtime.lazy import lazy_getattr

_HOMES = {
    "Detections": "detector",
    "Model": "detector",
    "Trainer": "training",
    "check": "checking.run",
    "combine": "detector",
    "evaluate": "detector",
    "load": "detector",
    "train": "training",
    "PartloopError": "errors",
    "Project": "loop.project",
    "compare": "loop.compare",
    "merge": "consensus",
    "read_labels": "formats",
    "use_cluster": "runtime.cluster",
    "write_labels": "formats",
}
__all__ = sorted(_HOMES)
__getattr__ = lazy_getattr(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__

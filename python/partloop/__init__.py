"""From a keyword to an object detector.

Names are imported on first use, so that `import partloop` is instant.
"""

from typing import TYPE_CHECKING

from partloop.runtime.lazy import lazy_getattr

if TYPE_CHECKING:
    from partloop.consensus import merge as merge
    from partloop.detector import Detections as Detections
    from partloop.detector import Model as Model
    from partloop.detector import combine as combine
    from partloop.detector import evaluate as evaluate
    from partloop.detector import load as load
    from partloop.errors import PartloopError as PartloopError
    from partloop.formats import read_labels as read_labels
    from partloop.formats import write_labels as write_labels
    from partloop.loop.compare import compare as compare
    from partloop.loop.project import Project as Project
    from partloop.runtime.cluster import use_cluster as use_cluster
    from partloop.training import Trainer as Trainer
    from partloop.training import train as train

_HOMES = {
    "Detections": "detector",
    "Model": "detector",
    "Trainer": "training",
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

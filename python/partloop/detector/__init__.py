"""Training, running and scoring detectors. Detecting does not import what only the others need."""

from typing import TYPE_CHECKING

from partloop.runtime.lazy import lazy_getattr

_HOMES = {
    "Detection": "detections",
    "Detections": "detections",
    "draw": "drawing",
    "Evaluation": "evaluation",
    "Scores": "evaluation",
    "evaluate": "evaluation",
    "score_detections": "evaluation",
    "Model": "model",
    "combine": "model",
    "load": "model",
    "TooFewBoxes": "training",
    "Trainer": "training",
    "Training": "training",
}

if TYPE_CHECKING:
    from partloop.data.scores import Scores as Scores
    from partloop.detector.detections import Detection as Detection
    from partloop.detector.detections import Detections as Detections
    from partloop.detector.drawing import draw as draw
    from partloop.detector.evaluation import Evaluation as Evaluation
    from partloop.detector.evaluation import evaluate as evaluate
    from partloop.detector.evaluation import score_detections as score_detections
    from partloop.detector.model import Model as Model
    from partloop.detector.model import combine as combine
    from partloop.detector.model import load as load
    from partloop.detector.training import TooFewBoxes as TooFewBoxes
    from partloop.detector.training import Trainer as Trainer
    from partloop.detector.training import Training as Training
else:
    __all__ = sorted(_HOMES)
    __getattr__ = lazy_getattr(__name__, _HOMES)

"""Training, running and scoring detectors."""

from partloop.data.scores import Scores
from partloop.detector.detections import Detection, Detections
from partloop.detector.drawing import draw
from partloop.detector.evaluation import Evaluation, evaluate, score_detections
from partloop.detector.model import Model, combine, load
from partloop.detector.training import TooFewBoxes, Trainer, Training

__all__ = [
    "Detection",
    "Detections",
    "Evaluation",
    "Model",
    "Scores",
    "TooFewBoxes",
    "Trainer",
    "Training",
    "combine",
    "draw",
    "evaluate",
    "load",
    "score_detections",
]

# The names that __init__.py imports on first use, for type checkers and editors.

from partloop.checking.run import check as check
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

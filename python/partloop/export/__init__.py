"""A whole fast or deep detector as one ONNX graph, from pixels to final boxes.

Each module rebuilds the C++ file that its docstring names. tests/export compares the two.
"""

from partloop.export.detector import to_onnx

__all__ = ["to_onnx"]

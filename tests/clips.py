"""Video files for the tests."""

import struct

import numpy as np
import pytest


def write_clip(path, frames, fps=10):
    cv2 = pytest.importorskip("cv2")
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), fps, frames[0].shape[1::-1])
    for pixels in frames:
        writer.write(np.ascontiguousarray(pixels[..., ::-1]))
    writer.release()
    return path


def mark_as_turned(path):
    """Sets an MP4's display matrix to a quarter turn clockwise, as a phone held upright does."""
    content = bytearray(path.read_bytes())
    matrix = content.rindex(b"tkhd") + 44
    content[matrix : matrix + 36] = struct.pack(">9i", 0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30)
    path.write_bytes(content)

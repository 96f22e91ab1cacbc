"""ONNX Runtime sessions that use just the threads and the device asked for."""

import os
from typing import TYPE_CHECKING

from partloop.errors import PartloopError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

# Unless this is set before it loads, ONNX Runtime stores a device id and reports its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}


def check_device(device: str) -> None:
    if device not in _PROVIDERS:
        raise PartloopError(f"device must be cpu or cuda, not {device!r}")
    if device == "cuda":
        import onnxruntime

        if _PROVIDERS[device] not in onnxruntime.get_available_providers():
            raise PartloopError(
                "device cuda needs ONNX Runtime's CUDA provider: "
                "pip uninstall onnxruntime, then pip install onnxruntime-gpu"
            )


def start_session(graph: bytes | str, threads: int, device: str = "cpu") -> "InferenceSession":
    """`graph` is an ONNX file's content or its path."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 4  # Failures arrive as exceptions.
    options.enable_mem_pattern = False  # It would keep a plan for every size of photo.
    # Spinning threads would take the cores from the detector, which runs next.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(graph, options, providers=[_PROVIDERS[device]])
    if _PROVIDERS[device] not in session.get_providers():
        raise PartloopError(f"ONNX Runtime could not start on {device}; check the driver, or use device cpu")
    return session

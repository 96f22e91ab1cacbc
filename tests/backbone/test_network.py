import multiprocessing
import os
import pickle
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from partloop import PartloopError
from partloop.backbone import DEFAULT_BACKBONE, open_backbone
from partloop.backbone.graph import Graph
from partloop.cli import main
from tiny_backbone import write_tiny_backbone


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return open_backbone(write_tiny_backbone(tmp_path_factory.mktemp("tiny") / "tiny.onnx"), threads=2)


def test_dinov2_gives_what_transformers_gives(dinov2, picture):
    found = dinov2.features(picture, 150)
    assert found.grid.shape == (10, 15, 384)
    np.testing.assert_allclose(found.summary[:4], [-0.85881, 0.50852, -2.24494, -3.68257], atol=2e-3)
    expected = [
        [0.38666, -1.97788, -1.28698, -3.55415],
        [1.20201, 2.21810, -0.92456, -4.27482],
        [-0.89585, 4.43128, -2.02246, -4.69970],
    ]
    np.testing.assert_allclose(found.grid[[0, 5, 2], [0, 4, 11], :4], expected, atol=2e-3)


def test_fetched_folder_and_exported_file_are_the_same_backbone(dinov2, picture, tmp_path, monkeypatch):
    for arguments in (["fetch", "--to", tmp_path / "copy"], ["export", "-o", tmp_path / "copy.onnx"]):
        assert CliRunner().invoke(main, ["backbone", *map(str, arguments)]).exit_code == 0
    expected = dinov2.features(picture, 24).grid
    monkeypatch.setenv("PARTLOOP_CACHE", str(tmp_path / "cache"))
    for path in (tmp_path / "copy", tmp_path / "copy.onnx"):
        monkeypatch.setenv("PARTLOOP_BACKBONE", str(path))
        copy = open_backbone(threads=2)
        assert (copy.name, copy.identity, copy.channels) == (DEFAULT_BACKBONE, dinov2.identity, 384)
        np.testing.assert_allclose(copy.features(picture, 24).grid, expected, atol=1e-5)


def test_another_network_cannot_pass_for_the_default(tiny, monkeypatch):
    monkeypatch.setenv("PARTLOOP_BACKBONE", tiny.name)
    with pytest.raises(PartloopError, match="not a copy"):
        open_backbone()


@given(st.integers(1, 900), st.integers(1, 900), st.integers(1, 500))
def test_the_grid_has_about_the_patches_asked_for(tiny, height, width, patches):
    rows, cols, _ = tiny.features(np.zeros((height, width, 3), np.uint8), patches).grid.shape
    assert abs(rows - np.clip(np.sqrt(patches * height / width), 1, patches)) < 0.501
    assert abs(cols - np.clip(np.sqrt(patches * width / height), 1, patches)) < 0.501


def test_threads_forks_and_pickles_agree(tiny, picture):
    expected = tiny.features(picture).grid
    with ThreadPoolExecutor(4) as pool:
        assert all(np.array_equal(found.grid, expected) for found in pool.map(tiny.features, [picture] * 8))
    assert np.array_equal(pickle.loads(pickle.dumps(tiny)).features(picture).grid, expected)

    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(not np.array_equal(tiny.features(picture).grid, expected)), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_offline_with_no_copy_says_what_to_do(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "HF_HUB_OFFLINE": "1",
            "HF_HUB_CACHE": str(tmp_path),
            "PARTLOOP_CACHE": str(tmp_path),
        }
        command = [sys.executable, "-m", "partloop", "backbone", "fetch"]
        run = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert run.returncode == 1
    assert "PARTLOOP_BACKBONE=DIR" in run.stderr
    assert "Traceback" not in run.stderr


def test_bad_backbones_are_named(tmp_path):
    graph = Graph()
    graph.output("y", graph.input("x", 1, [3]), [3])
    (tmp_path / "other.onnx").write_bytes(graph.serialised())
    (tmp_path / "text.onnx").write_text("hello")
    (tmp_path / "cut.safetensors").write_text("hello")
    save_file({"weight": np.zeros(3)}, tmp_path / "other.safetensors")
    causes = {
        "other.onnx": "must take pixels",
        "text.onnx": "not an ONNX model",
        "cut.safetensors": "damaged",
        "other.safetensors": "not DINOv2, MobileNetV3 or VGG-16",
        "absent": "no backbone at",
    }
    for name, cause in causes.items():
        with pytest.raises(PartloopError, match=cause):
            open_backbone(tmp_path / name)


def test_bad_arguments_are_named(tiny, picture):
    with pytest.raises(PartloopError, match="uint8"):
        tiny.features(picture / 255)
    with pytest.raises(PartloopError, match="patches"):
        tiny.features(picture, 0)
    with pytest.raises(PartloopError, match="cpu or cuda"):
        open_backbone(device="tpu")


def test_cuda_never_falls_back_to_the_cpu():
    import onnxruntime

    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("the CUDA provider is installed")
    with pytest.raises(PartloopError, match="onnxruntime-gpu"):
        open_backbone(device="cuda")

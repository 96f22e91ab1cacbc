"""What the file holds, what is refused, and the command."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from benchmarks.onnx_export import agreement, open_exported
from click.testing import CliRunner

import partloop
from partloop import PartloopError
from partloop.backbone import open_backbone
from partloop.backbone.graph import Graph, ints
from partloop.backbone.runtime import start_session
from partloop.cli import main
from partloop.detector import Model
from partloop.export.network import Network
from partloop.export.tracing import INT, Tensor, declare, trace

TESTS = Path(__file__).parents[1]


def domains(graph):
    inner = (domains(attribute.g) for node in graph.node for attribute in node.attribute)
    return {node.domain for node in graph.node}.union(*inner)


def metadata(path):
    return {entry.key: entry.value for entry in onnx.load(path).metadata_props}


def export(*arguments, status=0):
    result = CliRunner().invoke(main, ["export", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def test_the_file_is_valid_standard_onnx_with_its_names(fast, exported_file, drawn):
    model = onnx.load(exported_file)
    onnx.checker.check_model(model, full_check=True)
    assert domains(model.graph) == {opset.domain for opset in model.opset_import} == {""}
    assert [end.name for end in model.graph.input] == ["pixels"]
    assert [end.name for end in model.graph.output] == ["boxes", "probabilities", "class_ids"]
    assert json.loads(metadata(exported_file)["categories"]) == fast.class_names
    assert bytes(drawn) not in exported_file.read_bytes()


def test_class_ids_count_the_categories_that_have_no_detector(fast, photos, tmp_path):
    model = fast.with_class_names(["soup", *reversed(fast.categories)]).with_thresholds(threshold=-1)
    model.export(tmp_path / "named.onnx")
    assert json.loads(metadata(tmp_path / "named.onnx")["categories"]) == model.class_names
    exported = open_exported(model.to_onnx())
    matched, total = sum(agreement(model.detect(pixels), exported(pixels)) for pixels in photos[:3])
    assert matched == total > 0


def test_a_transformers_fused_operators_are_spelt_out(photos, tmp_path):
    random, graph = np.random.default_rng(0), Graph()
    weights = {
        f"self.{role}.{name}": random.normal(size=shape).astype(np.float32)
        for role in ("query", "key", "value")
        for name, shape in (("weight", (8, 3)), ("bias", 8))
    }
    planes, cells = graph.photo(stride=1)
    tokens = graph.add("Transpose", graph.add("Reshape", planes, ints(3, -1)))
    tokens = graph.gelu(graph.attention(tokens, weights, "self", heads=2))
    graph.output(
        "grid", graph.add("Reshape", tokens, graph.add("Concat", cells, ints(8), axis=0)), ["r", "c", 8]
    )
    graph.output("summary", graph.add("Gather", tokens, np.array(0)), [8])
    (tmp_path / "attention.onnx").write_bytes(graph.serialised())
    backbone = open_backbone(tmp_path / "attention.onnx")

    with trace() as traced:
        pixels = declare(traced.input, Tensor("pixels", onnx.TensorProto.UINT8))
        declare(
            traced.output, *Network(backbone, 1).maps(pixels, declare(traced.input, Tensor("patches", INT)))
        )
    assert domains(traced) == {""}
    model = onnx.helper.make_model(traced, opset_imports=[onnx.helper.make_opsetid("", 18)], ir_version=8)
    (grid,) = start_session(model.SerializeToString(), 1).run(
        None, {"pixels": photos[0], "patches": np.array(30)}
    )
    np.testing.assert_allclose(grid, backbone.features(photos[0], 30).grid, atol=1e-4)


def test_a_backbone_with_another_operator_is_refused_by_name(fast, drawn, tmp_path):
    model = onnx.load(drawn / "tiny.onnx")
    relu = next(node for node in model.graph.node if node.op_type == "Relu")
    relu.op_type, relu.domain = "QuickGelu", "com.microsoft"
    onnx.save(model, tmp_path / "fused.onnx")
    with pytest.raises(PartloopError, match=r"fused\.onnx uses com\.microsoft\.QuickGelu"):
        Model(fast.core, open_backbone(tmp_path / "fused.onnx")).to_onnx()


def test_hog_and_version_1_deep_models_are_refused_by_name(tmp_path):
    with tarfile.open(TESTS / "project/version1.tar.xz") as archive:
        (tmp_path / "old.partloop").write_bytes(archive.extractfile("plain/model.partloop").read())
    out = tmp_path / "out.onnx"
    assert "HOG features to ONNX ('ラーメン')" in export(TESTS / "detector/version1.partloop", out, status=1)
    assert "version 1 deep model to ONNX ('pizza'" in export(tmp_path / "old.partloop", out, status=1)
    assert not out.exists()


def test_the_command_takes_a_file_or_a_project_and_replaces_its_own_export(fast, photos, tmp_path):
    project, out = tmp_path / "project", tmp_path / "new" / "dishes.onnx"
    fast.save(project / "model.partloop")
    assert "MB" in export(project / "model.partloop", out, "--format", "ONNX")
    assert out.read_bytes() == fast.to_onnx()
    export(project, out, "--confidence", "0.01,pizza=0.02")
    expected = {"pizza": 0.02, "burger": 0.01}
    assert json.loads(metadata(out)["confidences"]) == pytest.approx(expected, abs=1e-5)
    found = partloop.load(project).detect(photos[0], confidence={None: 0.01, "pizza": 0.02})
    assert len(open_exported(out.read_bytes())(photos[0])[0]) == len(found) > 0
    assert [path.name for path in out.parent.iterdir()] == [out.name]


def test_the_command_names_a_slip_and_loses_nothing(fast, drawn, tmp_path):
    model, other = tmp_path / "dishes.partloop", Path(shutil.copy(drawn / "tiny.onnx", tmp_path))
    fast.save(model)
    before = model.read_bytes(), other.read_bytes()
    assert "will not overwrite" in export(model, model, "--format", "onnx", status=1)
    assert "will not overwrite" in export(model, other, status=1)
    assert "--format onnx" in export(model, tmp_path / "out", status=2)
    assert "--split" in export(model, tmp_path / "out.onnx", "--split", "80,20", status=2)
    assert "absent.partloop" in export(tmp_path / "absent.partloop", tmp_path / "out.onnx", status=1)
    assert (model.read_bytes(), other.read_bytes()) == before

from pathlib import Path

import numpy as np
import pytest
from scipy.io import loadmat, savemat

import partloop
from partloop import PartloopError, _core
from tiny_backbone import write_tiny_backbone


def small_model():
    weights = np.arange(2 * 3 * 32).reshape(2, 3, 32) / 256
    part = _core.Part(-weights, 1, 2, [0.5, 0.25, 0.125, -0.25])
    component = _core.Component(weights, [part], -3, [1, 2, 3, 4], np.arange(20) / 64)
    return _core.Detector([_core.Category("ラーメン", [component], -0.5, 5, 3, 2, 0.25)])


def test_a_version_1_file_still_reads_as_the_model_that_it_was_written_from():
    stored = partloop.load(Path(__file__).with_name("version1.partloop"))
    assert stored.core.to_bytes() == small_model().to_bytes()


def test_every_kind_of_damage_is_refused(model):
    whole, random = model.core.to_bytes(), np.random.default_rng(0)
    for at in [*range(80), *random.integers(len(whole), size=40), len(whole) - 1]:
        flipped = bytearray(whole)
        flipped[at] ^= 1 << random.integers(8)
        for damaged in (whole[:at], bytes(flipped), whole[:at] + b"\xff" * 4 + whole[at:]):
            with pytest.raises(PartloopError):
                _core.Detector.from_bytes(damaged)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda whole: b"", "not a partloop model"),
        (lambda whole: b"version https://git-lfs.github.com/spec/v1\n", "not a partloop model"),
        (lambda whole: whole[: len(whole) // 2], "damaged"),
        (lambda whole: whole + b"\n", "damaged"),
        (lambda whole: whole[:8] + b"\x63" + whole[9:], "version 99.*upgrade"),
        (lambda whole: b"MATLAB 5.0" + whole, "not a voc-release5 model"),
    ],
)
def test_the_error_names_the_file_and_the_cause(hog_file, change, reason):
    hog_file.write_bytes(change(hog_file.read_bytes()))
    with pytest.raises(PartloopError, match=rf"dishes\.partloop.*{reason}"):
        partloop.load(hog_file)


def test_a_deep_model_knows_its_backbone(trainings, pizza, tmp_path):
    model, path = trainings["deep"].model, tmp_path / "deep.partloop"
    model.save(path)
    moved = partloop.load(path, backbone=write_tiny_backbone(tmp_path / "moved.onnx"))
    assert moved.detect(pizza, top=1).scores == pytest.approx(model.detect(pizza, top=1).scores)
    with pytest.raises(PartloopError, match="not the backbone"):
        partloop.load(path, backbone=write_tiny_backbone(tmp_path / "other.onnx", seed=1))


@pytest.fixture
def bicycle(shared_data):
    return shared_data / "voc-release5" / "models" / "bicycle_final.mat"


def test_a_grammar_model_is_refused(tmp_path):
    savemat(tmp_path / "person_grammar.mat", {"model": {"type": "G", "sbin": 8}})
    with pytest.raises(PartloopError, match=r"person_grammar\.mat: this is a grammar model"):
        partloop.load(tmp_path / "person_grammar.mat")


def test_a_mixture_whose_parts_have_parts_is_refused(bicycle, tmp_path):
    model = loadmat(bicycle, mat_dtype=True)["model"]
    rules, start = model["rules"].item().ravel(), int(model["start"].item().item())
    first_part = int(rules[start - 1]["rhs"].flat[0].flat[1])
    rules[first_part - 1] = rules[start - 1]
    savemat(tmp_path / "nested.mat", {"model": model})
    with pytest.raises(PartloopError, match="grammar model"):
        partloop.load(tmp_path / "nested.mat")


def test_an_imported_model_can_be_saved(bicycle, pizza, tmp_path):
    imported = partloop.load(bicycle)
    imported.save(tmp_path / "bicycle.partloop")
    found = partloop.load(tmp_path / "bicycle.partloop").detect(pizza, top=1)
    assert found.labels == ["bicycle"]
    assert found.scores == imported.detect(pizza, top=1).scores
    assert np.isnan(found.probabilities).all()


def test_a_truncated_mat_file_is_refused(bicycle, tmp_path):
    (tmp_path / "cut.mat").write_bytes(bicycle.read_bytes()[:100_000])
    with pytest.raises(PartloopError, match="damaged"):
        partloop.load(tmp_path / "cut.mat")

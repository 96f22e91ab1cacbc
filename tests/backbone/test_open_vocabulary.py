import logging
import shutil

import huggingface_hub
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from safetensors.numpy import load_file

from partloop import PartloopError
from partloop.backbone import open_backbone, open_vocabulary, owlvit
from partloop.backbone.clip_tokens import Tokenizer
from partloop.backbone.open_vocabulary import OpenVocabulary
from partloop.backbone.runtime import start_session
from partloop.cli import main
from partloop.data.boxes import iou_matrix
from tiny_owlvit import draw_photo, head_inputs, text_query


@pytest.mark.parametrize(("rows", "cols"), [(4, 4), (2, 3)])
def test_the_vision_graph_matches_numpy(tiny_owlvit, rows, cols):
    weights = load_file(tiny_owlvit / "model.safetensors")
    pixels = np.random.default_rng(0).integers(0, 256, (8 * rows, 8 * cols, 3), np.uint8)
    session = start_session(owlvit.build_vision(weights, quantised=False).serialised(), 1)
    grid, _ = session.run(None, {"pixels": pixels, "patches": np.array(rows * cols)})
    expected = head_inputs(weights, pixels)[0] @ weights["class_head.dense0.weight"].T
    expected += weights["class_head.dense0.bias"]
    found = grid.reshape(rows * cols, -1)[:, :-5]
    np.testing.assert_allclose(
        found / np.linalg.norm(found, axis=1, keepdims=True),
        expected / np.linalg.norm(expected, axis=1, keepdims=True),
        atol=1e-3,
    )


def test_the_text_graph_matches_numpy(tiny_owlvit):
    weights = load_file(tiny_owlvit / "model.safetensors")
    ids = Tokenizer(tiny_owlvit / "vocab.json", tiny_owlvit / "merges.txt").encode("red or blue", 16)
    embedded = weights[f"{owlvit.TEXT}.embeddings.token_embedding.weight"][ids]
    (query,) = start_session(owlvit.build_text(weights).serialised(), 1).run(None, {"embedded": embedded})
    np.testing.assert_allclose(query, text_query(weights, ids), atol=1e-4)


def test_any_text_is_tokenised_within_the_limit(tiny_owlvit):
    tokenizer = Tokenizer(tiny_owlvit / "vocab.json", tiny_owlvit / "merges.txt")
    assert tokenizer.encode("  RED\n", 16) == tokenizer.encode("red", 16)
    assert [len(tokenizer.encode(text, 16)) for text in ("", "red blue", "reds", "牛丼", "x" * 10**6)] == [
        2,
        4,
        5,
        8,
        16,
    ]


def test_a_name_finds_its_box_in_a_photo_of_any_shape(tiny_owlvit, tmp_path):
    pixels, objects = draw_photo(np.random.default_rng(3), ["red", "blue", "green"])
    Image.fromarray(pixels).resize((900, 130)).save(tmp_path / "wide.png")
    model = OpenVocabulary(1)
    (found,) = model.proposals([tmp_path / "wide.png"], 144)
    for (name, query), (_, box) in zip(
        model.queries({"red": ["red"], "blue": ["Blue"]}).items(), objects, strict=False
    ):
        odds = found.log_odds(query)[:, 0]
        assert (odds > -2).sum() == 1, name
        assert iou_matrix(found.boxes[odds.argmax()] * 128, box) > 0.6


def test_fetch_states_the_size_first_and_its_copy_serves_offline(tiny_owlvit, tmp_path, monkeypatch, caplog):
    def download(name, file, **_):
        assert "613 MB" in caplog.text
        return tiny_owlvit / file

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(logging.getLogger("partloop.backbone.hub"), "handlers", [caplog.handler])
    with caplog.at_level(logging.INFO, "partloop.backbone.hub"):
        run = CliRunner().invoke(main, ["backbone", "fetch", open_vocabulary.NAME, "--to", str(tmp_path)])
    assert run.exit_code == 0, run.output
    monkeypatch.delattr(huggingface_hub, "hf_hub_download")
    monkeypatch.setenv("PARTLOOP_BACKBONE", str(tmp_path))
    assert OpenVocabulary(1).queries({"red": ["red"]})["red"].shape == (1, 16)
    assert open_backbone().channels == 384, "a folder with other networks does not stand for this one"


@pytest.mark.parametrize(("file", "message"), [("model.safetensors", "damaged"), ("merges.txt", "lacks")])
def test_a_broken_copy_is_named(tiny_owlvit, tmp_path, monkeypatch, file, message):
    copy = shutil.copytree(tiny_owlvit, tmp_path / open_vocabulary.NAME)
    (copy / file).write_bytes(b"cut short") if message == "damaged" else (copy / file).unlink()
    monkeypatch.setenv("PARTLOOP_BACKBONE", str(tmp_path))
    with pytest.raises(PartloopError, match=message):
        OpenVocabulary(1).queries({"red": ["red"]})

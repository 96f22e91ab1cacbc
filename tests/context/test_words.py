import gzip

import numpy as np
import pytest

from partloop import PartloopError
from partloop.context import read_aliases, suggest_aliases
from partloop.context.aliases import as_table, in_own_spelling, resolve
from partloop.context.words import unit, word_vectors
from partloop.data.labels import Annotation, LabelledPhoto, Labels

WORDS = ["Rice", "hot", "dog", "rice", "hot_dog", "traffic", "light", "牛丼", "Road", "unused"]
TABLE = dict(zip(WORDS, np.random.default_rng(0).normal(size=(10, 12)).astype(np.float32), strict=True))
GLOVE = "".join(f"{word} {' '.join(map(str, vector))}\n" for word, vector in TABLE.items()).encode()
BINARY = b"10 12\n" + b"".join(word.encode() + b" " + row.tobytes() + b"\n" for word, row in TABLE.items())
FILES = {
    "glove.txt": GLOVE,
    "word2vec.txt": b"10 12\n" + GLOVE,
    "windows.vec": b"\xef\xbb\xbf10 12\r\n\r\n" + GLOVE.replace(b"\n", b" \r\n"),
    "word2vec.bin": BINARY,
    "word2vec.bin.gz": gzip.compress(BINARY),
}


@pytest.fixture(scope="module")
def encoder():
    from partloop.context.text_encoder import ENCODER, encode

    try:
        ENCODER.fetch("model.safetensors")
    except PartloopError:
        pytest.skip(f"{ENCODER.name} is absent and could not be fetched")
    return encode


def labels_with(**counts):
    boxes = [Annotation(name, (0, 0, 5, 5)) for name, count in counts.items() for _ in range(count)]
    return Labels(list(counts), [LabelledPhoto("a.jpg", annotations=boxes)])


@pytest.mark.parametrize("name", FILES)
def test_every_kind_of_file_gives_the_same_vectors(name, tmp_path):
    (tmp_path / name).write_bytes(FILES[name])
    found = word_vectors(["RICE", "hot dog", "traffic-light", "牛丼", "road"], tmp_path / name)
    phrase = unit(TABLE["traffic"]) + unit(TABLE["light"])
    expected = [TABLE["rice"], TABLE["hot_dog"], phrase, TABLE["牛丼"], TABLE["Road"]]
    np.testing.assert_allclose(found, unit(np.array(expected)), atol=1e-6)


def test_missing_names_are_reported_and_kept_apart(tmp_path, caplog):
    (tmp_path / "glove.txt").write_bytes(GLOVE)
    found = word_vectors(["gyudon", "taiyaki", "fried rice"], tmp_path / "glove.txt")
    assert "gyudon, taiyaki, fried (in fried rice)" in caplog.text
    np.testing.assert_allclose(found @ found.T, np.eye(3), atol=1e-6)
    with pytest.raises(PartloopError, match="none of the names"):
        word_vectors(["gyudon"], tmp_path / "glove.txt")


@pytest.mark.parametrize("content", [b"", b"name,vector\n", BINARY[:-9], GLOVE[:-40], b"PK\3\4\xff \xfe"])
def test_a_damaged_file_is_named(content, tmp_path):
    (tmp_path / "words").write_bytes(content)
    with pytest.raises(PartloopError, match="not a whole word2vec or GloVe file"):
        word_vectors(["unused"], tmp_path / "words")


def test_the_encoder_gives_what_transformers_gives(encoder):
    expected = [[-0.31064, 0.25448, 0.10825], [-0.05092, -0.06161, 0.00905], [-0.07629, -0.06034, 0.08000]]
    np.testing.assert_allclose(encoder(["gyudon", "牛丼", "traffic light"])[:, :3], expected, atol=1e-4)


def test_only_spellings_and_plurals_are_merged_unreviewed(encoder, tmp_path):
    labels = labels_with(
        window=9, road=8, glass=7, knives=6, sky=5, windows=4, street=3, glasses=2, knife=1, Sky=1
    )
    suggestions = suggest_aliases(labels)
    assert {(item.alias, item.name) for item in suggestions if not item.sure} == {
        ("street", "road"),
        ("glasses", "glass"),
    }
    (tmp_path / "aliases.csv").write_bytes(as_table(suggestions))
    assert read_aliases(tmp_path / "aliases.csv") == {"windows": "window", "knife": "knives", "Sky": "sky"}


def test_an_alias_file_as_people_save_it(tmp_path):
    (tmp_path / "a.csv").write_text("My merges\n\nName; Alias\nRoad; Street\n;\nstreet;lane\n", "utf-8-sig")
    aliases = in_own_spelling(read_aliases(tmp_path / "a.csv"), ["road", "street", "lane"])
    assert resolve(aliases) == {"street": "road", "lane": "road"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n", "header alias,name"),
        ("alias,name\na,b\na,c\n", "line 3: a is merged into both"),
        ("alias,name\na,\n", "both an alias and a name"),
        ("alias,name,merge\na,b,perhaps\n", "yes or no"),
        ("alias,name\na,b\nb,a\n", "circle"),
    ],
)
def test_a_bad_alias_file_is_explained(text, cause, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(PartloopError, match=cause):
        resolve(read_aliases(tmp_path / "a.csv"))

import os

import pytest

from partloop.errors import PartloopError
from partloop.sources import Collector, FolderSource
from sources.pictures import encode, jpeg, picture


def fill(root, names):
    for seed, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(jpeg(seed))


def names(source, term):
    return [hit.name for hit in source.search(term).hits]


def test_a_subfolder_is_a_keywords_results_however_it_is_spelt(tmp_path):
    fill(
        tmp_path, ["Miso_Soup/2024/a.JPG", "gyu\u0304don/b.jpg", "rice/c.jpg", "loose.jpg", "rice/notes.txt"]
    )
    source = FolderSource(tmp_path, ["miso soup", "gyūdon", "egg"])
    assert names(source, "miso soup") == ["Miso_Soup/2024/a.JPG", "loose.jpg"]
    assert names(source, "gyūdon") == ["gyu\u0304don/b.jpg", "loose.jpg"]
    assert names(source, "egg") == ["loose.jpg"]
    assert source.other_keywords() == ["rice"]


def test_any_other_folder_is_one_pool_for_all(tmp_path):
    fill(tmp_path, ["a.jpg", "2024/b.jpg"])
    source = FolderSource(tmp_path, ["ramen", "udon"])
    assert sorted(names(source, "ramen")) == sorted(names(source, "udon")) == ["2024/b.jpg", "a.jpg"]
    assert source.other_keywords() == []


def test_a_keyword_with_no_subfolder_is_told_what_it_gets(tmp_path):
    terms = {"pizza": ["pizza"], "burger": ["burger"]}
    fill(tmp_path, ["Pizza/a.jpg", "hamburger/b.jpg"])
    source = FolderSource(tmp_path, list(terms))
    assert "named burger; it has Pizza, hamburger. No photos will be" in source.explain_unmatched(terms)
    fill(tmp_path, ["loose.jpg"])
    assert "beside the subfolders are used instead (1)" in source.explain_unmatched(terms)
    assert source.explain_unmatched({"burger": ["burger", "hamburger"]}) == ""
    assert FolderSource(tmp_path / "Pizza", list(terms)).explain_unmatched(terms) == ""


def test_the_seed_alone_fixes_the_order(tmp_path):
    for root in "ab":
        fill(tmp_path / root, [f"{n}.jpg" for n in range(12)])
    first, moved, reseeded = (
        names(FolderSource(tmp_path / root, [], seed), "x") for root, seed in [("a", 0), ("b", 0), ("a", 1)]
    )
    assert first == moved != reseeded


def test_odd_files_are_kept_or_explained(tmp_path):
    fill(tmp_path / "in", [os.fsdecode(b"caf\xe9.jpg")])
    (tmp_path / "in" / "large.jpg").write_bytes(encode(picture(5, (2000, 100))))
    (tmp_path / "in" / "link.jpg").symlink_to("gone")
    os.mkfifo(tmp_path / "in" / "pipe.jpg")
    harvest = Collector(FolderSource(tmp_path / "in", []), tmp_path / "out").collect(["x"], 4)
    assert {photo.name: photo.width for photo in harvest.photos} == {"caf\\xe9.jpg": 128, "large.jpg": 2000}
    assert {rejection.name for rejection in harvest.rejections} == {"link.jpg", "pipe.jpg"}


def test_a_broken_test_photo_is_named_and_the_others_are_still_kept_out(tmp_path, caplog):
    fill(tmp_path / "in", ["a.jpg", "b.jpg"])
    (tmp_path / "cut.jpg").write_bytes(jpeg(7)[:700])
    tests = [tmp_path / "cut.jpg", tmp_path / "in" / "a.jpg"]
    collector = Collector(FolderSource(tmp_path / "in", []), tmp_path / "out", test_photos=tests)
    assert [photo.name for photo in collector.collect(["x"], 2).photos] == ["b.jpg"]
    assert "cut.jpg" in caplog.text


def test_a_missing_or_empty_folder_is_an_error(tmp_path):
    with pytest.raises(PartloopError, match="does not exist"):
        FolderSource(tmp_path / "absent", [])
    with pytest.raises(PartloopError, match="no photos"):
        FolderSource(tmp_path, [])

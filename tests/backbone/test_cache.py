import ast
import hashlib
import os
import shutil
import tempfile

import numpy as np
import pytest
from PIL import Image

from partloop import PartloopError, photos
from partloop.backbone import FeatureCache, Features, open_backbone
from tiny_backbone import write_tiny_backbone


@pytest.fixture
def cache(tmp_path):
    return FeatureCache(
        open_backbone(write_tiny_backbone(tmp_path / "a.onnx"), threads=2), tmp_path / "cache"
    )


@pytest.fixture
def photo(tmp_path, picture):
    Image.fromarray(picture).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def entries(cache):
    return [path for path in cache.folder.rglob("*") if path.is_file()]


def test_a_hit_equals_a_miss_and_needs_no_network(cache, photo, picture, tmp_path):
    miss = cache.get(photo)
    np.testing.assert_allclose(miss.grid, cache.backbone.features(picture).grid, rtol=1e-3, atol=1e-6)
    unloadable = FeatureCache(open_backbone(tmp_path / "a.onnx"), cache.folder)
    (tmp_path / "a.onnx").unlink()
    hit = unloadable.get(shutil.copy(photo, tmp_path / "renamed.png"))
    assert np.array_equal(hit.grid, miss.grid)
    assert np.array_equal(hit.summary, miss.summary)


def test_content_backbone_and_resolution_each_change_the_key(cache, photo, picture, tmp_path):
    cache.get(photo)
    cache.get(photo, 64)
    FeatureCache(open_backbone(write_tiny_backbone(tmp_path / "b.onnx", seed=1)), cache.folder).get(photo)
    Image.fromarray(picture[::-1]).save(photo)
    cache.get(photo)
    assert len(entries(cache)) == 4


def test_the_device_changes_the_key(cache, photo):
    cache.get(photo)
    cache.backbone.device = "cuda"  # The session that is already open stays on the CPU.
    cache.backbone.features_of_file = lambda *_, **__: Features(np.ones((1, 1, 2)), np.ones(2))
    assert cache.get(photo).grid.shape == (1, 1, 2)
    assert len(entries(cache)) == 2


DAMAGE = {
    "emptied": lambda whole: b"",
    "cut in the header": lambda whole: whole[:10],
    "cut at the end": lambda whole: whole[:-2],
    "zeroed": lambda whole: bytes(len(whole)),
    "values zeroed": lambda whole: whole[:200].ljust(len(whole), b"\0"),
    "lengthened": lambda whole: whole + bytes(2),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_made_again(cache, photo, damage):
    expected = cache.get(photo)
    (entry,) = entries(cache)
    whole = entry.read_bytes()
    entry.write_bytes(DAMAGE[damage](whole))
    assert np.array_equal(cache.get(photo).grid, expected.grid)
    assert entry.read_bytes() == whole


def test_many_photos_come_in_order(cache, picture, tmp_path):
    paths = [tmp_path / f"{index}.png" for index in range(9)]
    for index, path in enumerate(paths):
        Image.fromarray(np.roll(picture, 20 * index, axis=1)).save(path)
    for path, found in zip(paths, cache.stream(paths), strict=True):
        assert np.array_equal(found.grid, cache.get(path).grid)


def test_an_unwritable_folder_warns_once(cache, photo, caplog):
    blocked = FeatureCache(cache.backbone, photo / "under-a-file")
    for _ in range(2):
        assert np.array_equal(blocked.get(photo).grid, cache.get(photo).grid)
    assert caplog.text.count("cannot be kept") == 1


def test_no_writable_home(cache, photo, tmp_path, monkeypatch):
    monkeypatch.delenv("PARTLOOP_CACHE", raising=False)
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(photo))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    homeless = FeatureCache(cache.backbone)
    homeless.get(photo)
    assert homeless.folder.is_relative_to(tmp_path)
    assert len(entries(homeless)) == 1


def test_a_hit_does_not_parse_python_which_is_unsafe_in_threads(cache, photo, monkeypatch):
    expected = cache.get(photo)
    with monkeypatch.context() as patch:
        patch.delattr(ast, "parse")
        found = cache.get(photo)
    assert np.array_equal(found.grid, expected.grid)


def test_the_least_recently_used_entries_go_at_the_limit(cache, photo, picture, tmp_path):
    cache.get(photo)
    (favourite,) = entries(cache)
    limit = int(3.5 * favourite.stat().st_size)
    bounded = FeatureCache(cache.backbone, cache.folder, max_bytes=limit)
    (cache.folder / "notes.txt").touch()
    for index in range(1, 8):
        for entry in entries(cache):
            os.utime(entry, (0, entry.stat().st_mtime - 10))
        bounded.get(photo)
        Image.fromarray(np.roll(picture, index, axis=1)).save(tmp_path / "other.png")
        bounded.get(tmp_path / "other.png")
        assert sum(entry.stat().st_size for entry in entries(cache)) <= limit
        assert favourite.exists()
    assert len(entries(cache)) == 4
    assert (cache.folder / "notes.txt").exists()


def test_the_limit_comes_from_the_environment(cache, photo, monkeypatch):
    monkeypatch.setenv("PARTLOOP_CACHE_BYTES", "0")
    assert FeatureCache(cache.backbone, cache.folder).get(photo).grid.any()
    assert not entries(cache)
    monkeypatch.setenv("PARTLOOP_CACHE_BYTES", "lots")
    with pytest.raises(PartloopError, match="PARTLOOP_CACHE_BYTES"):
        FeatureCache(cache.backbone, cache.folder)


def test_an_unchanged_photo_is_hashed_once(cache, photo, monkeypatch):
    hashed, file_digest = [], hashlib.file_digest
    monkeypatch.setattr(photos, "_COARSEST_TICK_SECONDS", -1)
    monkeypatch.setattr(hashlib, "file_digest", lambda *given: hashed.append(1) or file_digest(*given))
    for patches in (64, 64, 256):
        cache.get(photo, patches)
    assert len(hashed) == 1
    photo.write_bytes(b"changed")
    assert photos.content_hash(photo) == hashlib.sha256(b"changed").hexdigest()

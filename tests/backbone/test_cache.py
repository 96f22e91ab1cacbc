import shutil
import tempfile

import numpy as np
import pytest
from PIL import Image

from partloop.backbone import FeatureCache, open_backbone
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


@pytest.mark.parametrize("length", [0, 20, 1000, -1])
def test_a_damaged_entry_is_made_again(cache, photo, length):
    expected = cache.get(photo)
    (entry,) = entries(cache)
    whole = entry.read_bytes()
    entry.write_bytes(whole[:length])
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

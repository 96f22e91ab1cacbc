import pytest

import partloop
from partloop.backbone import FeatureCache, open_backbone
from partloop.demo.photos import write_photos
from partloop.photos import find_photos, read_photo
from tiny_backbone import write_tiny_backbone


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    write_photos(folder, results=10, tests=4)
    return folder


@pytest.fixture(scope="session")
def photos(drawn):
    return [read_photo(path) for path in find_photos([drawn / "test"])]


@pytest.fixture(scope="session")
def backbone(drawn):
    return open_backbone(write_tiny_backbone(drawn / "tiny.onnx", with_maps=True), threads=1)


@pytest.fixture(scope="session")
def fast(drawn, backbone):
    """With a low threshold, since the tiny backbone finds little."""
    model = partloop.train(drawn / "search.json", "fast", backbone=backbone, threads=1)
    return model.with_thresholds(threshold=-0.9)


@pytest.fixture(scope="session")
def deep(drawn, backbone):
    return partloop.train(
        drawn / "search.json", "deep", cache=FeatureCache(backbone, drawn / "cache"), threads=1
    )


@pytest.fixture(scope="session")
def exported_file(fast, drawn):
    fast.export(drawn / "fast.onnx")
    return drawn / "fast.onnx"

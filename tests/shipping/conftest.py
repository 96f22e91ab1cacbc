import pytest
from click.testing import CliRunner

import partloop
from partloop.cli import main
from partloop.demo.photos import write_photos
from tiny_backbone import write_tiny_backbone


@pytest.fixture(scope="session")
def own_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def _use_own_cache(own_cache, monkeypatch):
    monkeypatch.setenv("PARTLOOP_CACHE", str(own_cache))


@pytest.fixture(scope="session")
def studio(tmp_path_factory):
    """Drawn photos with their labels, a tiny backbone, and hog.partloop, deep.partloop and fast.partloop."""
    from partloop.backbone import FeatureCache, open_backbone

    folder = tmp_path_factory.mktemp("studio")
    write_photos(folder, results=10, tests=4)
    cache = FeatureCache(open_backbone(write_tiny_backbone(folder / "tiny.onnx")), folder / "features")
    with_maps = write_tiny_backbone(folder / "tiny-fast.onnx", with_maps=True)
    for features in ("hog", "deep", "fast"):
        model = partloop.train(folder / "search.json", features, backbone=with_maps, cache=cache, threads=1)
        model.save(folder / f"{features}.partloop")
    return folder


@pytest.fixture
def cli():
    def run(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run

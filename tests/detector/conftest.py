import pytest

import partloop
from partloop.backbone import FeatureCache, open_backbone
from partloop.demo.photos import write_photos
from partloop.detector import Trainer
from partloop.photos import read_photo
from tiny_backbone import write_tiny_backbone


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """A folder with search.json and test.json: cartoon pizzas and burgers among look-alikes."""
    folder = tmp_path_factory.mktemp("drawn")
    write_photos(folder, results=20, tests=20)
    return folder


@pytest.fixture(scope="session")
def labels(drawn):
    return partloop.read_labels(drawn / "search.json")


@pytest.fixture(scope="session")
def unseen(drawn):
    return partloop.read_labels(drawn / "test.json")


@pytest.fixture(scope="session")
def pizza(unseen):
    """The pixels of an unseen photo with a pizza."""
    return read_photo(next(photo.path for photo in unseen.photos if photo.objects("pizza")))


@pytest.fixture(scope="session")
def cache(drawn):
    return FeatureCache(open_backbone(write_tiny_backbone(drawn / "tiny.onnx"), threads=1), drawn / "cache")


@pytest.fixture(scope="session", params=["hog", "deep", "fast"])
def features(request):
    return request.param


@pytest.fixture(scope="session")
def fast_backbone(drawn):
    return open_backbone(write_tiny_backbone(drawn / "tiny-fast.onnx", with_maps=True), threads=1)


@pytest.fixture(scope="session")
def trainer(cache, fast_backbone):
    def make(features, threads=1, **options):
        if features == "fast":
            options.setdefault("backbone", fast_backbone)
        return Trainer(features, cache=cache if features == "deep" else None, threads=threads, **options)

    return make


@pytest.fixture(scope="session")
def trainings(trainer, labels):
    """Both dishes, trained once for each kind of feature."""

    class Trainings(dict):
        def __missing__(self, features):
            return self.setdefault(features, trainer(features).fit(labels))

    return Trainings()


@pytest.fixture
def model(trainings, features):
    return trainings[features].model


@pytest.fixture
def hog_model(trainings):
    return trainings["hog"].model


@pytest.fixture
def hog_file(hog_model, tmp_path):
    hog_model.save(tmp_path / "dishes.partloop")
    return tmp_path / "dishes.partloop"

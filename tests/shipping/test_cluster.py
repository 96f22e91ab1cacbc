import json
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count, islice

import numpy as np
import pytest

import partloop
from dask_cluster import DaskCluster
from partloop.backbone import FeatureCache, open_backbone
from partloop.backbone.embeddings import embed_photos
from partloop.demo.drawing import DISHES
from partloop.photos import find_photos
from partloop.runtime.memory import spare_memory
from partloop.runtime.parallel import spread


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, own_cache):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PARTLOOP_CACHE", str(own_cache))
        with DaskCluster(tmp_path_factory.mktemp("dask"), workers=2) as cluster:
            yield cluster


@pytest.fixture(autouse=True)
def _in_studio(studio, monkeypatch):
    monkeypatch.chdir(studio)


@contextmanager
def working(cluster, tasks):
    before = cluster.tasks_done()
    yield
    assert cluster.tasks_done() - before >= tasks


def new_project(cli, folder, categories):
    crowd = ["--source", "folder:search", "--crowd", "simulated:search.json", "--test", "test.json"]
    sizes = ["--first", 6, "--candidates", 4]
    cli("init", folder, "--categories", categories, *crowd, *sizes, "--backbone", "tiny.onnx")
    return folder


def test_items_come_back_in_order_from_every_worker(cluster):
    def slow(item):
        time.sleep(0.02 * (item % 3))
        return item, os.getpid(), spare_memory()

    with partloop.use_cluster(cluster.address):
        items, pids, memory = zip(*islice(spread(slow, count(), 1, batch=2), 100), strict=True)
        assert list(spread(slow, [], 1)) == []
    assert items == tuple(range(100))
    assert set(pids) == {worker.pid for worker in cluster.workers}
    assert max(memory) <= 4 * 2**30
    assert next(spread(slow, [0], 1))[1] == os.getpid()


def test_a_workers_error_reaches_the_caller(cluster):
    with partloop.use_cluster(cluster.address), pytest.raises(partloop.PartloopError, match=r"absent\.jpg"):
        list(partloop.load("hog.partloop").detect_many(["absent.jpg"]))


def test_embeddings_equal_local_ones(cluster, studio, tmp_path):
    photos, backbone = find_photos(["test"]), open_backbone("tiny.onnx")
    with partloop.use_cluster(cluster.address), working(cluster, 1):
        remote = embed_photos(backbone, photos, studio, tmp_path / "remote")
    local = embed_photos(backbone, photos, studio, tmp_path / "local")
    assert len(remote.rows) == len(photos) and np.array_equal(remote.vectors, local.vectors)


def test_features_equal_local_ones(cluster, tmp_path):
    photos, backbone = find_photos(["test"]), open_backbone("tiny.onnx")
    with partloop.use_cluster(cluster.address), working(cluster, 2):
        remote = list(FeatureCache(backbone, tmp_path / "remote").stream(photos))
    for theirs, ours in zip(remote, FeatureCache(backbone, tmp_path / "local").stream(photos), strict=True):
        np.testing.assert_array_equal(theirs.grid, ours.grid)


@pytest.mark.parametrize("features", ["hog", "deep", "fast"])
def test_detect_equals_a_local_run(cluster, cli, features, tmp_path):
    (tmp_path / "broken.jpg").write_text("no photo")
    command = ["detect", f"{features}.partloop", tmp_path / "broken.jpg", "search", "--json", "--top", 2]
    with working(cluster, 3):
        remote = cli(*command, "--draw", tmp_path / "drawn", "--scheduler", cluster.address, status=1)
    assert remote.stdout == cli(*command, status=1).stdout
    assert "broken.jpg" in remote.stderr
    assert len(remote.stdout.splitlines()) == len(list((tmp_path / "drawn").iterdir())) == 10 * len(DISHES)


def test_detect_survives_a_killed_worker(cluster, cli):
    command = ["detect", "hog.partloop", "search", "--json"]
    with cluster.losing_a_worker(photos=3):
        remote = cli(*command, "--scheduler", cluster.address)
    assert remote.stdout == cli(*command).stdout


def test_training_survives_a_killed_worker(cluster, cli, studio, tmp_path):
    with cluster.losing_a_worker(photos=10):
        cli("train", "search.json", "-o", tmp_path / "m", "--features", "hog", "--scheduler", cluster.address)
    assert (tmp_path / "m").read_bytes() == (studio / "hog.partloop").read_bytes()


def test_a_run_equals_a_local_one(cluster, cli, tmp_path):
    local, remote = (new_project(cli, tmp_path / name, "pizza,burger") for name in "ab")
    with working(cluster, 8):
        cli("run", remote, "--rounds", 2, "--scheduler", cluster.address)
    cli("run", local, "--rounds", 2)
    assert (remote / "model.partloop").read_bytes() == (local / "model.partloop").read_bytes()
    ours, theirs = (json.loads(cli("status", folder, "--json").stdout) for folder in (local, remote))
    assert [(done["answers"], done["f"]) for done in ours["rounds"]] == [
        (done["answers"], done["f"]) for done in theirs["rounds"]
    ]


def test_compare_survives_a_killed_worker(cluster, cli, tmp_path):
    project = new_project(cli, tmp_path / "project", "pizza")
    command = ["compare", project, "--strategies", "random,far", "--seeds", 1, "--rounds", 2, "-o"]
    with cluster.losing_a_worker(photos=40):
        remote = cli(*command, tmp_path / "remote", "--scheduler", cluster.address).stdout.splitlines()
    assert remote[:-1] == cli(*command, tmp_path / "local").stdout.splitlines()[:-1]
    assert len(remote) == 3


def test_work_waits_for_workers_and_a_lost_scheduler_is_an_error(tmp_path):
    with DaskCluster(tmp_path, workers=0) as cluster, ThreadPoolExecutor(1) as pool:
        joined = pool.submit(cluster.add_workers, 1)
        with partloop.use_cluster(cluster.address):
            results = spread(abs, count(), 1)
            assert next(results) == 0
            joined.result()
            cluster.scheduler.kill()
            with pytest.raises(partloop.PartloopError, match="gone away"):
                list(islice(results, 1000))


def test_a_wrong_address_is_a_clear_error(cli, monkeypatch):
    monkeypatch.setattr("partloop.runtime.cluster._CONNECT_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{deaf.getsockname()[1]}", "pigeon://127.0.0.1:1", ""):
            result = cli("detect", "hog.partloop", "test", "--scheduler", address, status=1)
            assert "as a Dask scheduler" in result.stderr


def test_fast_training_equals_a_local_run(cluster, cli, studio, tmp_path):
    options = ["--features", "fast", "--backbone", "tiny-fast.onnx", "--scheduler", cluster.address]
    cli("train", "search.json", "-o", tmp_path / "m", *options)
    assert (tmp_path / "m").read_bytes() == (studio / "fast.partloop").read_bytes()

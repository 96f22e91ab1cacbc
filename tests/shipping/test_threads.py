import json
import os
import subprocess
import sys

import pytest

import partloop
from partloop.runtime import memory, threads
from partloop.runtime.threads import thread_count

_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE")


@pytest.fixture(autouse=True)
def _no_limits(monkeypatch):
    for name in _LIMITS:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def node(monkeypatch, tmp_path):
    """64 cores, and a function that puts this process in a control group."""

    def join(line, files):
        (tmp_path / "cgroup").write_text(line)
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    threads._cpu_quota.cache_clear()
    yield join
    threads._cpu_quota.cache_clear()


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, 64),
        ({"SLURM_CPUS_PER_TASK": "4", "SLURM_CPUS_ON_NODE": "32"}, 4),
        ({"SLURM_CPUS_ON_NODE": "32"}, 32),
        ({"SLURM_CPUS_PER_TASK": "4", "OMP_NUM_THREADS": "128"}, 4),
        ({"OMP_NUM_THREADS": " 6,2"}, 6),
        ({"OMP_NUM_THREADS": "", "SLURM_CPUS_PER_TASK": "0", "SLURM_CPUS_ON_NODE": "many"}, 64),
    ],
)
def test_the_tightest_variable_counts(node, monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert thread_count() == expected
    assert thread_count(7) == 7


@pytest.mark.parametrize(
    ("line", "files", "expected"),
    [
        ("0::/job/step", {"job/step/cpu.max": "max 100000", "job/cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "5000 100000"}, 1),
        ("3:cpu,cpuacct:/", {"cpu,cpuacct/cpu.cfs_quota_us": 800, "cpu,cpuacct/cpu.cfs_period_us": 100}, 8),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 64),
    ],
)
def test_quotas(node, line, files, expected):
    node(line, files)
    assert thread_count() == expected


# Runs a command, noting every thread that it starts in any library, and the cores that it is left with.
_WATCHED = """
import json, os, sys, threading
from partloop.cli import main
from tqdm import tqdm
tqdm.monitor_interval = 0
if cores := os.environ.get("CORES"):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:int(cores)])
seen, done = set(), threading.Event()
def watch():
    while not done.wait(0.001):
        seen.update(os.listdir("/proc/self/task"))
threading.Thread(target=watch, daemon=True).start()
main(sys.argv[1:], standalone_mode=False)
done.set()
print(json.dumps({"started": len(seen) - 2, "cores": len(os.sched_getaffinity(0))}))
"""


def watched(studio, arguments, variables):
    command = [sys.executable, "-c", _WATCHED, *arguments]
    done = subprocess.run(command, cwd=studio, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize(
    ("options", "variables"),
    [
        (["--threads", "1"], {"OMP_NUM_THREADS": "8", "OPENBLAS_NUM_THREADS": "8"}),
        ([], {"SLURM_CPUS_PER_TASK": "1"}),
        ([], {"CORES": "1"}),
    ],
)
@pytest.mark.parametrize("features", ["hog", "deep"])
def test_one_core_means_one_thread_in_every_library(studio, features, options, variables):
    assert watched(studio, ["detect", f"{features}.partloop", "test", *options], variables)["started"] == 0


def test_bound_openmp_does_not_pin_the_command_to_one_core(studio):
    seen = watched(studio, ["detect", "hog.partloop", "test", "--threads", "2"], {"OMP_PROC_BIND": "true"})
    assert seen["started"] > 0
    assert seen["cores"] == len(os.sched_getaffinity(0))


def test_blas_is_limited_and_restored():
    import numpy  # noqa: F401
    from threadpoolctl import threadpool_info, threadpool_limits

    def widths():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2):
        with threads.limit_blas(1), threads.limit_blas(2):
            assert widths() == {1}
        assert widths() == {2}


def test_no_home_and_no_display_are_needed(studio, tmp_path):
    (tmp_path / "home").write_text("a file, so that not even root can write below it")
    bare = {"PATH": os.environ["PATH"], "HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    init = "--categories pizza --source folder:search --crowd simulated:search.json --backbone tiny.onnx"
    for arguments in (["init", *init.split()], ["run", "--rounds", "1", "--threads", "1"]):
        command = [sys.executable, "-m", "partloop", *arguments, tmp_path / "project"]
        subprocess.run(command, cwd=studio, env=bare, check=True)
    assert "<svg" in (tmp_path / "project" / "report.html").read_text()


@pytest.mark.parametrize("count", [1.5, 0, "2", True, float("nan")])
def test_threads_must_be_a_positive_whole_number(studio, count):
    model, photo = partloop.load(studio / "hog.partloop"), studio / "test/pizza/000.jpg"
    for call in (
        lambda: model.detect(photo, threads=count),
        lambda: model.detect_many([photo], threads=count),
        lambda: partloop.train(studio / "search.json", "hog", threads=count),
    ):
        with pytest.raises(partloop.PartloopError, match="whole number"):
            call()

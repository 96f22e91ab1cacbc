"""A real Dask scheduler and worker processes, on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from itertools import count

from distributed import Client

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)


class DaskCluster:
    """The processes run in `folder`, so they cannot follow the caller's relative paths."""

    def __init__(self, folder, workers):
        self._folder, self._wanted = folder, workers
        self._processes, self.workers = [], []

    def __enter__(self):
        try:
            file = self._folder / "scheduler.json"
            self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
            wait_until(lambda: file.exists() and file.read_text().endswith("}"))
            self.address = json.loads(file.read_text())["address"]
            self._client = Client(self.address, set_as_default=False)
            self.add_workers(self._wanted)
        except BaseException:
            self._stop()
            raise
        return self

    def __exit__(self, *_):
        self._client.close()
        self._stop()

    def add_workers(self, count):
        for _ in range(count):
            options = ["--nthreads", "1", "--no-nanny", "--memory-limit", "4GiB", "--local-directory", "."]
            self.workers.append(self._start("worker", self.address, *options))
        wanted = {worker.pid for worker in self.workers}
        wait_until(lambda: wanted <= set(self._client.run(os.getpid, on_error="ignore").values()))

    @contextmanager
    def losing_a_worker(self, photos):
        """The first worker to open so many photos gets SIGKILL, in mid-task. Another joins afterwards."""
        victim = self._folder / f"victim-{len(self._processes)}"

        def arm():
            opened = count(1)

            def watch(event, arguments):
                if event == "open" and str(arguments[0]).endswith(".jpg") and next(opened) == photos:
                    with suppress(FileExistsError):
                        victim.symlink_to(str(os.getpid()))
                        os.kill(os.getpid(), signal.SIGKILL)

            sys.addaudithook(watch)

        self._client.run(arm)
        yield
        [dead] = [worker for worker in self.workers if str(worker.pid) == str(victim.readlink())]
        assert dead.wait() == -signal.SIGKILL
        self.workers.remove(dead)
        self.add_workers(1)

    def tasks_done(self):
        return sum(self._client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    def _start(self, role, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *arguments, *_LOOPBACK]
        with (self._folder / f"{role}-{len(self._processes)}.log").open("w") as log:
            process = subprocess.Popen(
                command, cwd=self._folder, stdout=log, stderr=log, env=os.environ | {"OMP_NUM_THREADS": "1"}
            )
        self._processes.append(process)
        return process

    def _stop(self):
        for process in self._processes:
            process.kill()
            process.wait()

"""A crowd in a process of its own, for tests to kill."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

from crowd.bench import Bench
from partloop.data.tasks import Batch, Kind, Request, Task


class Run:
    """Asks for the photos numbered in `photos`, and stays up until it gets a signal."""

    def __init__(self, bench, kind, **settings):
        self._bench, self._arguments, self.process = bench, (kind, settings), None

    def start(self, photos, review=0):
        plan = json.dumps([str(self._bench.folder), *self._arguments, list(photos), review])
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
        self.process = subprocess.Popen(
            [sys.executable, "-m", "web.serve", plan], stdout=subprocess.PIPE, text=True, env=environment
        )
        self.link = self.process.stdout.readline().strip()
        assert self.link
        return self

    def stop(self, how=signal.SIGKILL):
        if self.process.poll() is None:
            self.process.send_signal(how)
        self.process.communicate(timeout=60)


def main(folder, kind, settings, photos, review):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    bench = Bench(Path(folder))
    crowd = bench.open(kind, **settings)
    reviews = [Request(Task(Kind.REVIEW, (bench.question(name),), review)) for name in photos]
    crowd.offer(Batch(reviews if review else [bench.request(name) for name in photos]))
    try:
        print(crowd.link, flush=True)
        threading.Event().wait()
    except KeyboardInterrupt:
        crowd.close(finished=False)


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))

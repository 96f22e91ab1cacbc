"""Work that is done in other processes, so that the page stays quick: exports, the report and merges."""

import shutil
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from pathlib import Path

from partloop.errors import PartloopError
from partloop.runtime.project_files import MODEL_FILE
from partloop.runtime.threads import lower_priority

LABEL_FORMATS = ("coco", "yolo", "voc", "csv", "cvat", "label-studio")
_SINGLE_FILES = {"onnx": "model.onnx", "csv": "labels.csv"}
_REPORT_REST = 5
"""The report waits this many times as long as it took before it is written again."""


class Commands:
    """Any thread may call any method."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.scratch = Path(tempfile.mkdtemp(prefix="partloop-page-"))
        """Removed on closing."""
        self._processes: set[subprocess.Popen[bytes]] = set()
        self._is_closed = False
        self._exporting, self._reporting = threading.Lock(), threading.Lock()
        self._reported: object = None
        self._rested = 0.0
        self.report_error = ""

    def close(self) -> None:
        self._is_closed = True
        for process in list(self._processes):
            process.kill()
            process.wait()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def run(self, module: str, *words: str | Path) -> tuple[bytes, str]:
        """Run a Python module. Returns its output, and its error or "" if it succeeded."""
        arguments, pipe = [sys.executable, "-P", "-m", module, *words], subprocess.PIPE
        with subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe) as process:
            self._processes.add(process)
            lower_priority(process.pid)
            if self._is_closed:
                process.kill()
            output, said = process.communicate()
            self._processes.discard(process)
        fault = said.decode(errors="replace").rpartition("Error: ")[2].strip() or "it was stopped"
        return output, fault if process.returncode else ""

    def export(self, format: str) -> tuple[Path, str]:
        """The model as "onnx", the labels as "csv", or else a ZIP with photos. Returns it and any warning.

        Raises PartloopError if there is nothing to export, or another export is being made.
        """
        if not self._exporting.acquire(blocking=False):
            raise PartloopError("Another download is being prepared.")
        try:
            out = self.scratch / _SINGLE_FILES.get(format, f"labels-{format}")
            out.unlink(missing_ok=True)
            source = self._folder / MODEL_FILE if format == "onnx" else self._folder
            _, fault = self.run("partloop", "export", source, out, "--format", format)
            if not out.exists():
                raise PartloopError(fault)
            return (out if out.is_file() else _zipped(out)), fault
        finally:
            self._exporting.release()

    def refresh_report(self, inputs: object) -> None:
        """Start writing report.html, unless it was last written for these `inputs`, or only just now."""
        if inputs != self._reported and time.monotonic() >= self._rested and self._reporting.acquire(False):
            threading.Thread(target=self._report, args=(inputs,), daemon=True).start()

    def _report(self, inputs: object) -> None:
        start = time.monotonic()
        try:
            self.report_error, self._reported = self.run("partloop", "report", self._folder)[1], inputs
        finally:
            self._rested = time.monotonic() + _REPORT_REST * (time.monotonic() - start)
            self._reporting.release()


def _zipped(folder: Path) -> Path:
    """Replaces the folder. Photos do not compress, so nothing is."""
    path = folder.with_suffix(".zip")
    try:
        path.unlink(missing_ok=True)  # An earlier one may still be on its way to the browser.
        with zipfile.ZipFile(path, "w") as archive:
            for file in sorted(folder.rglob("*")):
                archive.write(file, file.relative_to(folder))
    finally:
        shutil.rmtree(folder)
    return path

"""The exported file in the guide's Python, in the C++ example and in the example page."""

import json
import re
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from benchmarks.onnx_export import agreement
from PIL import Image

ROOT = Path(__file__).parents[2]
WEB = ROOT / "examples" / "web"
PATIENCE = 120_000  # Milliseconds, for a busy machine.


@pytest.fixture(scope="module")
def dish(fast, photos):
    return max(photos, key=lambda pixels: fast.detect(pixels).scores.max(initial=-9))


def assert_same(found, rows):
    """Each row is a box, a probability and a class id."""
    rows = np.array(rows, float).reshape(-1, 6)
    matched, total = agreement(found, (rows[:, :4], rows[:, 4], rows[:, 5]))
    assert matched == total > 0


def test_the_guides_python_prints_what_partloop_finds(fast, dish, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fast.export("dishes.onnx")
    Image.fromarray(dish).save("photo.jpg", quality=95)
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs" / "onnx.md").read_text(), re.DOTALL)[1], {})
    printed = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert sorted(printed) == sorted(fast.detect("photo.jpg").labels) != []


def test_the_cpp_example_finds_what_partloop_finds(examples, fast, exported_file, dish, tmp_path):
    Image.fromarray(dish).save(tmp_path / "photo.ppm")
    command = [examples / "detect_onnx", exported_file, tmp_path / "photo.ppm"]
    names, *lines = subprocess.check_output(command, text=True).splitlines()
    assert json.loads(names) == fast.categories
    assert_same(fast.detect(dish), [line.split() for line in lines])


@pytest.fixture(scope="module")
def site():
    if not (WEB / "node_modules" / "onnxruntime-web").is_dir():
        pytest.skip("run `npm install` in examples/web, as .ci/run does")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=WEB)) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_the_page_detects_in_a_photo_and_from_the_camera(
    site, launch_chromium, fast, exported_file, dish, tmp_path
):
    Image.fromarray(dish).save(tmp_path / "photo.png")
    Image.fromarray(dish).save(tmp_path / "camera.mjpeg", "JPEG", quality=98)
    fake_camera = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={tmp_path / 'camera.mjpeg'}",
    ]
    with launch_chromium(args=fake_camera) as browser:
        page = browser.new_page()
        page.set_default_timeout(PATIENCE)
        page.goto(site)

        def listed():
            for line in page.locator("#found li").all_text_contents():
                label, probability, box = re.fullmatch(r"(.+) (\S+) at (.+)", line).groups()
                yield [*box.split(", "), probability, fast.categories.index(label)]

        page.set_input_files("#model", tmp_path / "photo.png")
        page.get_by_text("This file is not from partloop").wait_for()
        page.set_input_files("#model", exported_file)
        page.get_by_text(f"Ready to find: {', '.join(fast.categories)}.").wait_for()
        page.set_input_files("#photo", tmp_path / "photo.png")
        page.wait_for_selector("#found li")
        found = fast.detect(dish)
        assert_same(found, list(listed()))

        page.get_by_text("Start the camera").click()
        for _ in range(2):  # It goes on to further frames.
            page.evaluate("document.getElementById('found').replaceChildren()")
            page.wait_for_selector("#found li")
        page.get_by_text("Stop the camera").click()
        seen = np.array(list(listed()), float)
        best = found[[found.probabilities.argmax()]]
        assert agreement(best, (seen[:, :4], seen[:, 4], seen[:, 5]), min_iou=0.7, tolerance=1)[0] == 1

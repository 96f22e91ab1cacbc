"""Ctrl-C, fork and memory limits, on real processes."""

import json
import signal
import subprocess
import sys
import textwrap
import time

import pytest
from PIL import Image

from partloop import write_labels
from partloop.data.labels import Annotation, LabelledPhoto, Labels


def python(script, *arguments):
    return [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_training_inside_the_core(threads):
    # The loader is a built-in, so once training starts only the core can notice the signal.
    script = """
        import signal, sys
        import numpy as np
        from partloop import _core
        signal.signal(signal.SIGINT, signal.default_int_handler)
        pixels = np.random.default_rng(0).integers(256, size=(240, 320, 3), dtype=np.uint8)
        boxes = [((20, 9, 200, 170), 1, False)]
        photos = [_core.TrainingPhoto(key, 320, 240, boxes, 1) for key in range(900)]
        load = dict.fromkeys(range(900), pixels).get
        print("ready", flush=True)
        _core.Trainer("hog", 2**31).train(photos, load, abs, 0, None, 0, int(sys.argv[1]), "noise", None)
    """
    with subprocess.Popen(
        python(script, threads), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as child:
        try:
            assert child.stdout.readline() == "ready\n"
            time.sleep(1)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=10)[1].endswith("KeyboardInterrupt\n")
        finally:
            child.kill()


def test_a_forked_child_detects_after_its_parent(model, unseen, tmp_path):
    script = """
        import multiprocessing, sys
        import partloop
        model = partloop.load(sys.argv[1])
        def best(path):
            return model.detect(path, top=1, threads=2).scores.tolist()
        expected = best(sys.argv[2])
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map_async(best, [sys.argv[2]] * 2).get(60) == [expected] * 2
        assert best(sys.argv[2]) == expected
    """
    model.save(tmp_path / "model")
    subprocess.run(python(script, tmp_path / "model", unseen.photos[0].path), check=True, timeout=120)


def test_twenty_categories_share_a_pyramid_and_memory_stays_flat(hog_file):
    script = """
        import sys
        import numpy as np
        import partloop
        from partloop import _core
        def peak_megabytes():
            return next(int(line.split()[1]) for line in open("/proc/self/status") if "VmHWM" in line) / 1024
        root = partloop.load(sys.argv[1]).root_filters("pizza")[0]
        categories = [_core.Category(str(n), [_core.Component(root, [])], 9) for n in range(20)]
        models = [partloop.Model(_core.Detector([category])) for category in categories]
        menu = partloop.combine(models)
        pixels = np.random.default_rng(0).integers(256, size=(480, 640, 3), dtype=np.uint8)
        peaks = [peak_megabytes()]
        for model, count in ((models[0], 1), (menu, 3), (menu, 12)):
            for crop in range(count):
                model.detect(pixels[7 * crop :, 5 * crop :], threads=1)
            peaks.append(peak_megabytes())
        print(peaks)
    """
    start, one, twenty, later = json.loads(subprocess.check_output(python(script, hog_file)))
    # Twenty pyramids would take twenty times as much as one.
    assert twenty - start < 3 * (one - start)
    assert later - twenty < (one - start) / 2


def test_large_photos_train_within_a_gigabyte(labels, tmp_path):
    source = next(photo for photo in labels.photos if photo.objects("pizza"))
    Image.open(source.path).resize((4000, 3000), Image.Resampling.NEAREST).save(
        tmp_path / "large.jpg", quality=30
    )
    content, photos = (tmp_path / "large.jpg").read_bytes(), []
    annotation = Annotation("pizza", tuple(20 * edge for edge in source.objects("pizza")[0].box))
    for index in range(200):
        path = tmp_path / f"{index}.jpg"
        path.write_bytes(content + bytes([index]))
        photos.append(LabelledPhoto(path.name, path, 4000, 3000, [annotation]))
    write_labels(Labels(["pizza"], photos), tmp_path / "labels.json", "coco")
    script = """
        import resource
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        from partloop.cli import main
        main()
    """
    arguments = (
        "train",
        tmp_path / "labels.json",
        "-o",
        tmp_path / "model",
        "--features",
        "hog",
        "--threads",
        2,
    )
    done = subprocess.run(python(script, *arguments), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "model").exists()

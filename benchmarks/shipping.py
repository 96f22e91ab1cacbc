"""Detection as it is deployed: video, and the command line, Python and C++ on one photo and on thousands.

Every figure but the first two rows of the video's table is of a new process, from its start to its exit.
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
from benchmarks.detector_tools import data, table, timed
from PIL import Image, ImageOps

import partloop
from partloop.photos import find_photos, read_photo
from partloop.video import Video, video_writer

SIZE, FPS, PAN = (640, 480), 30, 60
DETECT = [sys.executable, "-m", "partloop", "detect", "m.partloop"]
PHOTOS_SCRIPT = """import sys, partloop
for found in partloop.load("m.partloop").detect_many(sys.argv[1:]): print(found.to_records())"""
VIDEO_SCRIPT = """import sys, partloop
for _, found in partloop.load("m.partloop").detect_video(sys.argv[1]): print(found.to_records())"""
# A child's own peak memory starts from its parent's, so a small process in between does the launching.
LAUNCHER = """import os, resource, subprocess, sys, time
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])
start = time.perf_counter()
subprocess.run(sys.argv[2:], check=True, stdout=subprocess.DEVNULL)
seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)"""


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def launch(command, cores=1):
    """The process is confined to so many cores, its decoding thread included."""
    words = [sys.executable, "-c", LAUNCHER, str(cores), *map(str, command)]
    done = subprocess.run(
        words, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": str(cores)}
    )
    if done.returncode:
        sys.exit(done.stderr)
    return Run(*map(float, done.stdout.split()))


def fitted(path, size):
    return ImageOps.fit(Image.fromarray(read_photo(path)), size)


def write_clip(path, photos, frames):
    """A pan across each photo in turn, a second each."""
    width, height = SIZE
    with video_writer(path, FPS) as write:
        for number in range(frames):
            if number % FPS == 0:
                wide = np.asarray(fitted(photos[number // FPS % len(photos)], (width + PAN, height)))
            left = number % FPS * PAN // FPS
            write(np.ascontiguousarray(wide[:, left : left + width]), number / FPS)


def video_rows(model, photos, frames):
    clip, longer = Path("clip.mp4"), Path("longer.mp4")
    write_clip(clip, photos, frames)
    write_clip(longer, photos, 4 * frames)
    with Video(clip) as video:
        seconds, _ = timed(lambda: sum(1 for _ in video.frames()))
    yield "Decoding alone", 1, frames, f"{frames / seconds:.0f}", "", ""
    with Video(clip) as video:
        sample = [frame.pixels for frame in video.frames(every=10)]
    model.detect(sample[0], threads=1)
    start = time.process_time()
    seconds, _ = timed(lambda: [model.detect(pixels, threads=1) for pixels in sample])
    rates = (f"{len(sample) / taken:.1f}" for taken in (seconds, time.process_time() - start))
    yield "Detecting alone", 1, len(sample), *rates, ""
    for name, cores, count, command in (
        ("`detect --json`", 1, frames, [*DETECT, clip, "--json"]),
        ("`detect --json`", 1, 4 * frames, [*DETECT, longer, "--json"]),
        ("`detect --json`", 2, 4 * frames, [*DETECT, longer, "--json"]),
        ("`detect --draw`", 1, frames, [*DETECT, clip, "--draw", "drawn.mp4"]),
        ("`detect_video`", 1, frames, [sys.executable, "-c", VIDEO_SCRIPT, clip]),
    ):
        run = launch(command, cores)
        rates = (f"{count / taken:.1f}" for taken in (run.seconds, run.cpu_seconds))
        yield name, cores, count, *rates, f"{run.megabytes:.0f}"


def write_photos(photos, count, suffix):
    """`count` names for up to 100 different photos. Detection caches nothing, so repeats cost the same."""
    originals = [Path(f"original{index}{suffix}") for index in range(min(100, count, len(photos)))]
    for path, photo in zip(originals, photos, strict=False):
        fitted(photo, SIZE).save(path, quality=90)
    names = [Path(f"{index}{suffix}") for index in range(count)]
    for name, original in zip(names, islice(cycle(originals), count), strict=True):
        name.hardlink_to(original)
    return names


def interface_rows(model, photos, count, examples):
    jpegs = write_photos(photos, count, ".jpg")
    interfaces = [
        ("Command line", [*DETECT, "--json"], jpegs),
        ("Python", [sys.executable, "-c", PHOTOS_SCRIPT], jpegs),
    ]
    if examples:
        program = [examples / "detect_hog", "m.partloop"]
        if model.features != "hog":
            Path("backbone.onnx").write_bytes(model.backbone.export())
            program = [examples / "detect_deep", "m.partloop", "backbone.onnx"]
        interfaces.append(("C++, from PPM", program, write_photos(photos, count, ".ppm")))
    for name, command, files in interfaces:
        once = [launch([*command, files[0]]) for _ in range(7)]
        one, one_cpu, _ = map(median, zip(*once, strict=True))
        many = launch([*command, *files])
        each = (f"{1000 * taken / count:.1f}" for taken in (many.seconds, many.cpu_seconds))
        yield name, f"{one:.3f}", f"{one_cpu:.3f}", f"{many.seconds:.1f}", *each, f"{many.megabytes:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", help="as for `partloop train`; by default, its default")
    parser.add_argument("--model", type=Path, help="time this model instead of training one on the dishes")
    parser.add_argument("--examples", type=Path, help="the folder where examples/cpp is built")
    parser.add_argument("--photos", type=int, default=2000, help="0 leaves out the interfaces")
    parser.add_argument("--frames", type=int, default=300, help="0 leaves out video")
    options = parser.parse_args()
    compileall.compile_dir(Path(partloop.__file__).parent, quiet=1)  # As pip does when it installs.
    kind = {"features": options.features} if options.features else {}
    model = partloop.load(options.model) if options.model else partloop.train(data("dishes/few.json"), **kind)
    photos = [path.resolve() for path in find_photos(data("dishes/test"))]
    np.random.default_rng(0).shuffle(photos)
    examples = options.examples and options.examples.resolve()
    about = f"{len(model.categories)} categories on {model.features} features, at {SIZE[0]}x{SIZE[1]}"
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        model.save("m.partloop")
        if options.frames:
            header = ["", "Cores", "Frames", "Frames a second", "Frames a CPU second", "Peak MB"]
            table(f"Video: {about}.", header, video_rows(model, photos, options.frames))
        if count := options.photos:
            header = ["", "One photo, s", "CPU s", f"{count:,} photos, s", "ms a photo", "CPU ms", "Peak MB"]
            table(f"One core: {about}.", header, interface_rows(model, photos, count, examples))


if __name__ == "__main__":
    main()

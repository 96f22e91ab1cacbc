"""How quickly the owner's page answers in Chromium, with 10,000 photos, at rest and while a run works.

The run is in the server's process, as in `partloop open`. It trains a detector, merges every answer and
stores the labels, over and over. An action is timed from its event to the frame that shows its result.
"""

import argparse
import multiprocessing
import os
import random
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from partloop import Project, Trainer
from partloop.data.labels import Answer
from partloop.data.predictions import Prediction
from partloop.data.tasks import Response
from partloop.demo.photos import write_photos
from partloop.formats import read_labels
from partloop.labelling.fusion import fuse
from partloop.loop.background import BackgroundRun
from partloop.project.store import PredictionSource
from partloop.sources import Photo
from partloop.web.owner.site import OwnerSite

ACTIONS = """async ({ repeats, photo }) => {
  const times = {};
  const pause = (ms) => new Promise((done) => setTimeout(done, ms));
  const until = async (isDone) => { while (!isDone()) await pause(1); };
  const time = async (name, action) => {
    await pause(150 + 100 * Math.random());
    const start = performance.now();
    await action();
    await new Promise(requestAnimationFrame);
    (times[name] ??= []).push(performance.now() - start);
  };
  const go = async (part) => { location.hash = part; await until(() => currentPart === part); };
  const isFilled = () => [...grid.cells.values()].every((cell) => cell.epoch === grid.epoch);
  const shows = ["doubt", "disputed", "labelled", "all"];
  const file = new Blob([new Uint8Array(photo)]);
  for (let i = 0; i < repeats; i++) {
    await time("Change part", () => go("photos"));
    await time("Filter the photos", async () => {
      $("filters").elements.show.value = shows[i % shows.length];
      await parts.photos.list(true);
      await until(isFilled);
    });
    await time("Jump in the grid", async () => {
      grid.moveTo(Math.floor(Math.random() * grid.numbers.length));
      await until(isFilled);
    });
    await time("Open a photo", () => viewer.open(grid.cursor));
    viewer.editor.addInView();
    await time("Save an edit", () => viewer.save(false));
    viewer.close();
    await go("label");
    const frame = $("tasks").contentWindow;
    while ($("tasks").hidden || !frame.document.querySelector("#task:not([hidden]) #none:enabled")) {
      if (!state.tasks.review) await act("review");
      await pause(20);
    }
    await time("Answer, until it is on disk", async () => {
      (frame.document.querySelector("#submit:enabled") ?? frame.document.querySelector("#none")).click();
      await until(() => !Object.keys(localStorage).some((key) => key.includes("outbox")));
    });
    await time("Show People", async () => { await go("people"); await parts.people.update(); });
    await time("Ask for the run's state", () => call("state"));
    await go("try");
    await time("Try a photo (with detection)", () => parts.try.send(file, "photo.jpg"));
    await time("Move the confidence slider", () => $("confidence").oninput({ target: $("confidence") }));
  }
  await go("photos");
  await parts.photos.list(true);
  let last = await new Promise(requestAnimationFrame);
  for (let i = 0; i < 10 * repeats; i++) {
    $("grid").scrollTop += 40;
    const now = await new Promise(requestAnimationFrame);
    (times["A frame, scrolling 40 pixels"] ??= []).push(now - last);
    last = now;
  }
  return times;
}"""


def act(link, repeats, photo):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(link)
        page.wait_for_selector("#figures .card", timeout=0)
        return page.evaluate(ACTIONS, {"repeats": repeats, "photo": list(photo.read_bytes())})


def fill(project, labels, count):
    """Two simulated answers and a held-out prediction for each photo. Its file links to a drawn one."""
    rng, responses, predictions = random.Random(0), [], {}
    project.photo_folder.mkdir()
    with project.store.transaction():
        for number in range(count):
            drawn, category = rng.choice(labels.photos), rng.choice(labels.categories)
            name, size = f"{number}.jpg", (drawn.width, drawn.height)
            os.link(drawn.path, project.photo_folder / name)
            project.store.add_photo(Photo(name, name, *size, ""))
            boxes = tuple(found.box for found in drawn.objects(category))
            for worker in rng.sample(range(40), 2):
                answer = Answer(name, category, f"worker {worker}", boxes if rng.random() < 0.9 else (), size)
                responses.append(Response.of(answer))
            belief = rng.random()
            predictions[name, category] = [Prediction(box, belief - 0.5, belief) for box in boxes]
        project.store.add_responses(responses)
        project.store.save_predictions(PredictionSource.HELD_OUT, predictions)
    merge(project)


def merge(project):
    project.store.save_labels(fuse(project.store.responses(), project.fusion_options(), {}, {}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=15, help="of each action")
    parser.add_argument("--features", default="fast")
    options = parser.parse_args()
    results = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_photos(folder / "drawn", 12, 0)
        labels = read_labels(folder / "drawn" / "search.json")
        source = f"folder:{folder / 'drawn' / 'search'}"
        project = Project.create(
            folder / "project", categories=labels.categories, source=source, features="hog"
        )
        fill(project, labels, options.photos)

        def train():
            return Trainer(options.features).fit(labels, labels.categories[:1])

        def work_while(goes_on):
            with site.hosting():
                while goes_on():
                    train()
                    merge(project)

        train().model.save(project.model_path)
        spawn = multiprocessing.get_context("spawn")
        with project, OwnerSite(project.folder) as site, ProcessPoolExecutor(1, spawn) as pool:
            site.runner = BackgroundRun(project.folder)
            site.listen()
            for running in (False, True):
                acting = pool.submit(act, site.link, options.repeats, labels.photos[0].path)
                with ThreadPoolExecutor(1) as run:
                    run.submit(work_while, lambda: running and not acting.done()).result()  # noqa: B023
                results.append(acting.result())
    print("| Action, in ms | At rest, p50 / p95 / max | While a run works, p50 / p95 / max |")
    print("|---|---|---|")
    for action in results[0]:
        cells = (" / ".join(f"{v:.0f}" for v in np.percentile(one[action], [50, 95, 100])) for one in results)
        print(f"| {action} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()

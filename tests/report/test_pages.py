import io
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from partloop.data.labels import Annotation, Answer, Credit, LabelledPhoto
from partloop.report import (
    DoubtfulLabel,
    Report,
    RoundRow,
    Run,
    Scores,
    Trial,
    WorkerRow,
    write_comparison,
    write_report,
)
from partloop.report.pictures import filter_picture, mistake_pictures

MARKUP = '<b id="injected">$\\frac{</b> & 寿司'
BOX, ELSEWHERE = (100, 50, 300, 250), (500, 300, 700, 390)


def rounds(count, f=0.5):
    scores = [Scores(f + 0.1 * index, 0.6, 0.4, 0.3) for index in range(count)]
    return [RoundRow(i + 1, 50 * (i + 1), 1.5 * i, 9 * i, s, {MARKUP: s}, 0.9) for i, s in enumerate(scores)]


@pytest.fixture
def photo(tmp_path):
    Image.new("RGB", (800, 400), "tan").save(tmp_path / "photo.jpg")
    credit = Credit(MARKUP, "CC BY 4.0", "https://example.org/licence", "javascript:void(0)")
    return LabelledPhoto(MARKUP, tmp_path / "photo.jpg", 800, 400, [Annotation(MARKUP, BOX)], credit=credit)


@pytest.fixture
def report(photo):
    answers = [Answer(MARKUP, MARKUP, MARKUP, (ELSEWHERE,)), Answer(MARKUP, MARKUP, "second")]
    return Report(
        title=MARKUP,
        facts={"Crowd": MARKUP},
        rounds=rounds(3),
        workers=[WorkerRow(MARKUP, 40, 0.1, careless=True), WorkerRow("second", 1, 1.0)],
        doubtful=[DoubtfulLabel(photo, MARKUP, 0.4, answers)],
        trials=[Trial(photo, MARKUP, ELSEWHERE, 1.25, astray=True)],
        filters={MARKUP: [np.ones((3, 4, 32), np.float32)]},
        notes=[MARKUP],
    )


@pytest.mark.parametrize("width", [1280, 390])
def test_the_page_stands_alone_and_text_stays_text(browser, report, tmp_path, width):
    write_report(report, tmp_path / "report.html")
    page, requests = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.locator("#injected").count() == 0
    assert page.inner_text("h1") == MARKUP
    assert page.inner_text(".lead b") == "0.70"
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6
    assert page.evaluate("[...new Set([...document.links].map(a => a.href))]") == [
        "https://example.org/licence"
    ]
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    frame, drawn = page.evaluate(
        "['image', 'rect.drawn'].map(name => document.querySelector(name).getBoundingClientRect().toJSON())"
    )
    assert (drawn["x"] - frame["x"]) / frame["width"] == pytest.approx(500 / 800, abs=0.02)
    assert (drawn["y"] - frame["y"]) / frame["height"] == pytest.approx(300 / 400, abs=0.03)
    page.close()


def test_a_report_is_repeatable_and_escaped(report, tmp_path):
    for name in ("first.html", "second.html"):
        write_report(replace(report, cross_validated=True), tmp_path / name)
    text = (tmp_path / "first.html").read_text()
    assert text == (tmp_path / "second.html").read_text()
    assert "<b id=" not in text and "javascript:" not in text
    assert "F by cross-validation" in text and "F on the test set" not in text
    assert "harmonic mean" in text


@pytest.mark.parametrize("width", [1280, 660, 390])
def test_no_table_is_cut_off_and_every_score_is_named(browser, report, tmp_path, width):
    write_report(report, tmp_path / "report.html")
    runs = [Run(MARKUP, rounds(3), facts={MARKUP: MARKUP}), Run("other", rounds(3))]
    page = browser.new_page(viewport={"width": width, "height": 800})
    for path in (tmp_path / "report.html", write_comparison(runs, tmp_path, [MARKUP])):
        page.goto(path.as_uri())
        assert page.locator("#injected").count() == 0
        assert page.locator("html, .card, .scroll, td").evaluate_all(
            "all => all.every(one => one.scrollWidth <= one.clientWidth)"
        )
        label = page.locator(".stacked td").last.evaluate("td => getComputedStyle(td, '::before').content")
        assert page.locator(".stacked th").last.is_visible() == (label == "none")
    page.close()


@pytest.mark.parametrize(
    ("done", "words"), [([], "No round has finished"), ([RoundRow(1, 5, 0, 0)], "no detector yet")]
)
def test_a_young_project_has_a_report(tmp_path, done, words):
    write_report(Report("lunch", rounds=done), tmp_path / "report.html")
    assert words in (tmp_path / "report.html").read_text()


def test_a_lost_photo_is_named_and_left_out(report, photo, tmp_path, caplog):
    photo.path.unlink()
    write_report(report, tmp_path / "report.html")
    assert "photo.jpg" in caplog.text
    assert "<image" not in (tmp_path / "report.html").read_text()


def test_only_mistakes_are_shown_and_every_kind_gets_its_turn(photo):
    empty = replace(photo, annotations=[])
    ignored = replace(photo, annotations=[Annotation(MARKUP, BOX, ignore=True)])
    right = [(photo, 9, False), (empty, -9, True), (ignored, 9, False), (ignored, -9, False)]
    wrong = [(empty, 4, True), (empty, 5, True), (photo, -2, False), (photo, 1, True)]
    pictures = mistake_pictures(Trial(where, MARKUP, BOX, *outcome) for where, *outcome in right + wrong)
    assert [picture.headline for picture in pictures] == ["false alarm", "missed", "misplaced", "false alarm"]
    assert pictures[0].remarks[0][0] == "5.00 above the threshold"


def test_a_horizontal_gradient_is_drawn_as_an_upright_edge():
    weights = np.zeros((1, 2, 31))
    weights[0, 1, 18], weights[0, 0, 4] = 1, -1
    rows, columns = np.nonzero(np.asarray(Image.open(io.BytesIO(filter_picture(weights)))) > 128)
    assert set(columns) == {31}
    assert len(rows) > 15


def test_a_comparison_has_each_of_the_papers_plots(tmp_path):
    workers = [WorkerRow("a", 1, 1.0), WorkerRow("b", 120, 0.5)]
    runs = [
        Run(MARKUP, rounds(3), workers),
        Run(MARKUP, rounds(1, f=0.3)),
        Run(MARKUP, rounds(3), experts=True),
    ]
    text = write_comparison(runs, tmp_path / "out").read_text()
    plots = {path.stem: ElementTree.parse(path) for path in (tmp_path / "out").glob("*.svg")}
    assert set(plots) == {"f", "f-by-answers", "positives", "tasks", "experts", "label-accuracy"}
    assert {MARKUP, f"{MARKUP}, experts only"} <= set(plots["experts"].getroot().itertext())
    assert "0.30 to 0.70" in text and "<b id=" not in text


def test_a_comparison_explains_itself(tmp_path):
    runs = [
        Run(name, rounds(3), facts={"Features": "deep", "Strategy": name}, categories=2)
        for name in ("near", "far")
    ]
    header, body = write_comparison(runs, tmp_path).read_text().split("<main>")
    assert "<dd>deep" in header and "<dd>on the test set" in header and "Strategy" not in header
    assert "Strategy: far" in body and '"Answers a category">75<' in body
    assert all(f"<dt>{term}</dt>" in body for term in ("F", "Strategy", "Positives", "Labels right"))


@pytest.mark.parametrize(
    ("scores", "low", "high"), [([0.58, 0.74], 0.55, 0.75), ([0], 0, 0.05), ([1], 0.95, 1), ([0, 1], 0, 1)]
)
def test_a_comparisons_axis_fits_its_scores(tmp_path, scores, low, high):
    write_comparison([Run("only", rounds(1, f)) for f in scores], tmp_path)
    groups = ElementTree.parse(tmp_path / "f.svg").iterfind(".//{*}g[@id]")
    ticks = [float("".join(group.itertext())) for group in groups if group.get("id").startswith("ytick")]
    assert (ticks[0], ticks[-1]) == pytest.approx((low, high), abs=0.02)
    assert ticks[0] >= 0 and ticks[-1] <= 1

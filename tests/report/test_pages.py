import io
import re
from dataclasses import replace
from itertools import product
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from partloop.data.labels import Annotation, Answer, Credit, LabelledPhoto
from partloop.data.scores import (
    NO_BOXES,
    NO_DETECTOR,
    Analysis,
    CategoryAnalysis,
    Mistake,
    PaperScores,
    ProbabilityBin,
    Scores,
)
from partloop.report import (
    CategoryRow,
    DoubtfulLabel,
    Report,
    Result,
    RoundRow,
    Run,
    Totals,
    WorkerRow,
    outlook,
    rank_set_ups,
    write_comparison,
    write_report,
)
from partloop.report import page as report_page
from partloop.report.charts import Chart
from partloop.report.pictures import filter_picture

MARKUP = '<b id="injected">$\\frac{</b> & 寿司'
BOX, ELSEWHERE = (100, 50, 300, 250), (500, 300, 700, 390)


def rounds(count, f=0.5):
    scores = [Result(f + 0.1 * index, 0.6, 0.4, 0.3, 0.2, 0.1, 0.9) for index in range(count)]
    return [
        RoundRow(i + 1, 50 * (i + 1), 1.5 * i, 9 * i, s, {MARKUP: CategoryRow(s)}, 0.9)
        for i, s in enumerate(scores)
    ]


@pytest.fixture
def photo(tmp_path):
    Image.new("RGB", (800, 400), "tan").save(tmp_path / "photo.jpg")
    credit = Credit(MARKUP, "CC BY 4.0", "https://example.org/licence", "javascript:void(0)")
    return LabelledPhoto(MARKUP, tmp_path / "photo.jpg", 800, 400, [Annotation(MARKUP, BOX)], credit=credit)


@pytest.fixture
def report(photo):
    answers = [Answer(MARKUP, MARKUP, MARKUP, (ELSEWHERE,)), Answer(MARKUP, MARKUP, "second")]
    scores = Scores(0.4, 0.5, 0.3, 0.5, 1, 0.67, PaperScores(1, 1, 1))
    return Report(
        title=MARKUP,
        facts={"Crowd": MARKUP},
        rounds=rounds(3),
        workers=[WorkerRow(MARKUP, 40, 0.1, careless=True), WorkerRow("second", 1, 1.0)],
        doubtful=[DoubtfulLabel(photo, MARKUP, 0.4, answers)],
        totals=Totals(160, 3.2, 5, rehearsed=True, stopped=MARKUP),
        analysis=Analysis(
            1,
            {MARKUP: CategoryAnalysis(scores, 1, [0.5] * 101, {"large": (0.4, 1)})},
            [(MARKUP, MARKUP, 1), (None, MARKUP, 1)],
            [ProbabilityBin(0.9, 0.5, 2)],
            [Mistake("wrong name", photo, MARKUP, ELSEWHERE, 0.9, MARKUP)],
        ),
        filters={MARKUP: [np.ones((3, 4, 32), np.float32)]},
        notes=[MARKUP],
    )


def test_the_page_stands_alone_and_text_stays_text(browser, report, tmp_path):
    write_report(report, tmp_path / "report.html")
    page, requests = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.locator("#injected").count() == 0
    assert page.inner_text("h1") == MARKUP
    assert page.inner_text(".lead b") == "0.70"
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 9
    assert page.inner_text(".gallery .name") == MARKUP
    assert "$3.20 of $5.00 rehearsed" in page.inner_text(".answers")
    assert page.evaluate("[...new Set([...document.links].map(a => a.href))]") == [
        "https://example.org/licence"
    ]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    frame, drawn = page.evaluate(
        "['svg:has(.drawn) image', '.drawn'].map(one => document.querySelector(one).getBoundingClientRect())"
    )
    assert (drawn["x"] - frame["x"]) / frame["width"] == pytest.approx(500 / 800, abs=0.02)
    assert (drawn["y"] - frame["y"]) / frame["height"] == pytest.approx(300 / 400, abs=0.03)
    page.close()


def test_a_report_is_repeatable_and_escaped(report, tmp_path):
    estimated = [replace(row, cross_validated=True) for row in report.rounds]
    for name in ("first.html", "second.html"):
        write_report(replace(report, rounds=estimated), tmp_path / name)
    text = (tmp_path / "first.html").read_text()
    assert text == (tmp_path / "second.html").read_text()
    assert "<b id=" not in text and "javascript:" not in text
    assert "F by cross-validation" in text and "F on the test set" not in text
    assert "harmonic mean" in text


def test_no_table_is_cut_off_and_every_score_is_named(browser, report, tmp_path):
    write_report(report, tmp_path / "report.html")
    runs = [Run(MARKUP, rounds(3), facts={MARKUP: MARKUP}), Run("other", rounds(3))]
    page, paths = browser.new_page(), (tmp_path / "report.html", write_comparison(runs, tmp_path, [MARKUP]))
    for path, width in product(paths, (1280, 1010, 810, 390)):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        assert page.locator("#injected").count() == 0
        cut_off = page.locator("html, .card:not(.confusion), .scroll, td").evaluate_all(
            "all => all.filter(one => one.scrollWidth > one.clientWidth).map(one => one.className)"
        )
        assert not cut_off, (path.name, width)
        label = page.locator(".stacked td[data-label]").last.evaluate(
            "td => getComputedStyle(td, '::before').content"
        )
        assert page.locator(".stacked th").last.is_visible() == (label == "none")
    page.close()


@pytest.mark.parametrize(
    ("done", "words"), [([], "No round has finished"), ([RoundRow(1, 5, 0, 0)], "no scores yet")]
)
def test_a_young_project_has_a_report(tmp_path, done, words):
    write_report(Report("lunch", rounds=done), tmp_path / "report.html")
    assert words in (tmp_path / "report.html").read_text()


def test_a_lost_photo_is_named_and_left_out(report, photo, tmp_path, caplog):
    photo.path.unlink()
    write_report(report, tmp_path / "report.html")
    assert "photo.jpg" in caplog.text
    assert "<image" not in (tmp_path / "report.html").read_text()


def opened(browser, path, **options):
    page = browser.new_page(**options)
    page.goto(path.as_uri())
    return page


def test_a_category_without_scores_says_why(browser, tmp_path):
    result = Result(0.8, 0.8, 0.8, 0.9)
    rows = {
        "rice": CategoryRow(result),
        "soup": CategoryRow(None, NO_DETECTOR),
        "egg": CategoryRow(None, NO_BOXES),
    }
    write_report(Report("lunch", rounds=[RoundRow(1, 9, 0, 5, result, rows)]), tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html") as page:
        table = page.inner_text(".categories")
        assert NO_DETECTOR in table and NO_BOXES in table and "0.00" not in table
        assert "needed for soup" in page.inner_text(".outlook")


@pytest.mark.parametrize("change", [{"paper": True}, {"cross_validated": True}, {"basis": "other photos"}])
def test_scores_of_different_kinds_are_not_joined(change, tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr(
        report_page, "line_chart", lambda title, lines, *_, **__: drawn.extend(lines) or Chart(title, b"")
    )
    done = rounds(4)
    write_report(Report("lunch", rounds=[replace(done[0], **change), *done[1:]]), tmp_path / "report.html")
    assert [line.x for line in drawn if line.name == MARKUP] == [[1], [2, 3, 4]]
    assert [line.x for line in drawn if line.name == "F"][:2] == [[1], [2, 3, 4]]
    text = (tmp_path / "report.html").read_text()
    assert "+0.20 since round 2" in text and "break before round 2" in text


def test_a_large_project_shows_the_weakest_first_and_prints_whole(browser, report, tmp_path):
    names = [f"dish {index}" for index in range(30)]
    rows = {name: CategoryRow(Result(0.9 - index / 50, 0.5, 0.5, 0.5)) for index, name in enumerate(names)}
    analysis = replace(
        report.analysis,
        categories=dict.fromkeys(names, report.analysis.categories[MARKUP]),
        confusion=[*((name, name, 3) for name in names), (names[0], names[1], 7)],
    )
    workers = [WorkerRow(f"worker {index}", 100 - index, 0.5, careless=index == 70) for index in range(77)]
    large = replace(
        report, rounds=[replace(rounds(1)[0], categories=rows)], analysis=analysis, workers=workers
    )
    write_report(large, tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html", viewport={"width": 700, "height": 900}) as page:
        assert page.inner_text(".categories td") == "dish 29"
        assert page.inner_text(".workers td").startswith("worker 70")
        keys = page.locator(".key i.solid").evaluate_all(
            "all => all.map(i => [i.style.color, i.parentNode.innerText])"
        )
        assert len(dict(keys)) == len({name for _, name in keys}) > 8
        counts = page.locator(".confusion td").all_inner_texts()
        assert sum(int(count or 0) for count in counts) == 97 and len(counts) < 200
        page.emulate_media(media="print")
        for side in ("Width", "Height"):
            fits = f"all => all.every(one => one.scroll{side} <= one.client{side})"
            assert page.locator("main, .card, .scroll").evaluate_all(fits)


def test_the_dark_theme_reaches_the_charts(browser, report, tmp_path):
    write_report(report, tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html", color_scheme="dark") as page:
        chart = np.asarray(Image.open(io.BytesIO(page.locator("figure").first.screenshot())).convert("L"))
        assert np.median(chart) < 60 and chart.max() > 200


@pytest.mark.parametrize(
    ("rice", "soup", "words"),
    [
        ([(60, 0.5), (120, 0.51)], [(60, 0.6), (120, 0.7)], "likely to help, most of all for soup"),
        ([(60, 0.5), (120, 0.51)], [(60, 0.7), (120, 0.7)], "unlikely to help much.*labels of rice"),
        ([(20, 0.7)], [(20, 0.4)], "likely to help, most of all for soup.*only 20"),
        ([(90, 0.7)], [(90, 0.4)], "too early"),
        ([(20, 0.99)], [(20, 0.97)], "unlikely"),
    ],
)
def test_the_outlook_follows_the_learning_curves(rice, soup, words):
    def row(positives, ap50):
        return CategoryRow(Result(0.5, 0.5, 0.5, ap50), positives=positives)

    done = [
        RoundRow(1, 0, 0, 0, None, {"rice": row(*a), "soup": row(*b)})
        for a, b in zip(rice, soup, strict=True)
    ]
    assert re.search(words, outlook(done))


def test_a_comparison_is_sorted_and_marks_chance_differences(tmp_path):
    ends = {"poor": (0.3, 0.32), "close": (0.66, 0.7), "best": (0.67, 0.73)}
    runs = [Run(name, rounds(1, f)) for name, seeds in ends.items() for f in seeds]
    runs.insert(0, Run("broke", [], stopped="the budget is used"))
    ranked = [(row.name, row.within_spread) for row in rank_set_ups(runs)]
    assert ranked == [("best", False), ("close", True), ("poor", False), ("broke", False)]
    text = write_comparison(runs, tmp_path).read_text()
    assert text.count("<mark>") == 1 and "no round could run (the budget is used)" in text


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

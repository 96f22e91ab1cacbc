"""`partloop merge` and `partloop.merge`."""

import csv
import io
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import partloop
from partloop.cli import main
from partloop.cli.merge import command
from partloop.consensus import METHODS

TABLE = """image,worker,x1,y1,x2,y2
7,ann,10,20,110,140
7,=bob,110,140,10,20
7,cy,10,20,110,140
8,ann,,,,
8,=bob,,,,
8,cy,5,5,5,90
"""


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def corners(row):
    return [row[name] for name in ("x1", "y1", "x2", "y2")]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "answers.csv").write_text(TABLE)
    return lambda *options: CliRunner().invoke(main, ["merge", "answers.csv", *options])


@pytest.mark.parametrize("method", METHODS)
def test_the_command_writes_boxes_negatives_and_scores(run, tmp_path, method):
    result = run("-o", "labels.csv", "--method", method, "--workers", "workers.csv")
    assert result.exit_code == 0, result.output
    labels = rows_of((tmp_path / "labels.csv").read_text("utf-8-sig"))
    assert [(row["image"], corners(row)) for row in labels] == [
        ("7", ["10", "20", "110", "140"]),
        ("8", [""] * 4),
    ]
    assert all(float(row["probability"]) > 0.8 for row in labels)
    workers = rows_of((tmp_path / "workers.csv").read_text("utf-8-sig"))
    assert [(row["worker"], row["tasks"]) for row in workers] == [("ann", "2"), ("'=bob", "2"), ("cy", "1")]


def test_the_command_offers_every_method():
    assert next(option for option in command.params if option.name == "method").type.choices == METHODS


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "answers.csv"], "is an input"),
        (["-o", "out.csv", "--workers", "out.csv"], "different files"),
        (["-o", "out.json"], "a .csv file"),
        (["-o", "out.csv", "--trust", "dee"], "dee, who gave no answer"),
        (["-o", "out.csv", "--min-tasks", "10"], "no worker has 10 answers"),
    ],
)
def test_the_command_refuses_and_loses_nothing(run, tmp_path, options, message):
    result = run(*options)
    assert result.exit_code == 1
    assert message in result.output
    assert [path.read_text() for path in tmp_path.iterdir()] == [TABLE]


@pytest.mark.parametrize(
    "shape",
    [
        lambda frame: frame,
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.to_dict("list"),
        lambda frame: {name: column.to_numpy() for name, column in frame.items()},
        lambda _: ({**row, "image": int(row["image"])} for row in rows_of(TABLE)),
    ],
)
def test_every_shape_of_table_merges_alike(shape):
    merged = partloop.merge(shape(pd.read_csv(io.StringIO(TABLE))))
    assert [(row["image"], corners(row)) for row in merged.labels] == [
        (7, [10, 20, 110, 140]),
        (8, [None] * 4),
    ]
    assert {name: worker.tasks for name, worker in merged.workers.items()} == {"ann": 2, "=bob": 2, "cy": 1}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("answers.csv", "takes a file"),
        ({"image": ["a"]}, "lacks worker, x1"),
        ([("a", "w", 1, 2, 3, 4)], "must be a dict"),
        (rows_of(TABLE + "9,ann,1,2,,4\n"), "row 6"),
        (rows_of(TABLE + "9,ann,1,2,wide,4\n"), "row 6"),
        (rows_of(TABLE + "9,,1,2,3,4\n"), "no worker"),
    ],
)
def test_a_bad_table_is_explained(table, message):
    with pytest.raises(partloop.PartloopError, match=message):
        partloop.merge(table)


def test_an_unknown_method_is_explained():
    with pytest.raises(partloop.PartloopError, match="mean-shift"):
        partloop.merge([], "median")


def test_the_documented_example_runs():
    page = (Path(__file__).parents[2] / "docs" / "consensus.md").read_text("utf-8")
    names = {}
    exec(page.split("```python")[1].split("```")[0], names)
    assert [row["x1"] for row in names["merged"].labels] == [pytest.approx(11, abs=1), None]


def test_no_object_without_a_category_answers_for_all_of_them(run, tmp_path):
    text = "image,worker,category,x1,y1,x2,y2\n7,ann,cat,1,1,90,90\n7,bob,,,,,\n7,cy,,,,,\n7,dee,,,,,\n"
    merged = partloop.merge(rows_of(text))
    assert [(row["category"], row["x1"]) for row in merged.labels] == [("cat", None)]
    (tmp_path / "answers.csv").write_text(text)
    run("-o", "labels.csv")
    written = rows_of((tmp_path / "labels.csv").read_text("utf-8-sig"))
    assert [(row["category"], row["x1"]) for row in written] == [("cat", "")]


@pytest.mark.parametrize("shape", [list, pd.DataFrame])
def test_columns_are_found_in_any_letter_case(shape):
    rows = rows_of("Image,WORKER, Category,X1,Y1,X2,Y2\n7,ann,cat,1,1,9,9\n7,ann,dog,1,1,9,9\n")
    assert [row["category"] for row in partloop.merge(shape(rows)).labels] == ["cat", "dog"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"trusted": ["dee"]}, "dee, who gave no"), ({"min_tasks": 9}, "no worker has 9")],
)
def test_a_choice_that_matches_no_worker_is_refused(options, message):
    with pytest.raises(partloop.PartloopError, match=message):
        partloop.merge(rows_of(TABLE), **options)

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from partloop import PartloopError, Project
from partloop.project.settings import checked_settings
from partloop.project.settings_file import read_settings, write_settings


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "partloop.toml").write_bytes(text.encode(encoding))
    return read_settings(tmp_path / "partloop.toml")


def test_the_paper_preset_is_the_paper_and_yields_to_other_settings():
    paper = checked_settings({"categories": "ramen", "preset": "paper"})
    assert (paper.features, paper.strategy, paper.consensus) == ("hog", "far", "paper")
    assert (paper.first, paper.candidates, paper.answers_per_photo, paper.negatives) == (100, 100, 5, "all")
    changed = checked_settings({"categories": "ramen", "preset": "paper", "features": "deep"})
    assert changed == paper.model_copy(update={"features": "deep"})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("max_answer = 5", "did you mean max_answers?"),
        ("strategy = 'neer'", "did you mean near?"),
        ("source = 'comons'", "did you mean commons?"),
        ("crowd = 'replay'", "replay:PATH"),
        ("crowd = 'mturk'", "needs a budget"),
        ("budget = -1", "budget"),
        ("budget = 0.001", "budget"),
        ("budget = nan", "budget"),
        ("budget = '1,50'", "budget"),
        ("first = true", "first: it must be a number"),
        ("first = 0", "first"),
        ("version = 3", "version"),
        ("background = ['Ramen']", "both a category and a background"),
        ("[people]\nprot = 1", "did you mean port?"),
        ("[simulation]\nbudget = 5", "budget belongs above the first [table]"),
        ("port = 80", "port belongs under [people]"),
        ("[about.raman]", "did you mean ramen?"),
        ('test = "C:\\Users\\me"', "backslashes"),
        ("seed = 1\nSeed = 2", "twice"),
        ("seed = 1\nseed = 2", "`seed = 2`. That setting is there twice"),
        ("[people]\n[people]", "`[people]`. That table is there twice"),
        ("seed =\u00a01", "no-break"),
        ("features = hog", "straight quotes"),
        ("features: 'hog'", "name = value"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, line, message):
    with pytest.raises(PartloopError, match=re.escape(message)):
        read(tmp_path, f"categories = ['ramen']\n{line}\n")


def test_settings_as_people_type_them_on_windows(tmp_path):
    text = 'Categories = "ramen, 牛丼"\r\nMax-Answers = "50"\r\nfeatures = "HOG"\r\nbudget = "$4.10"\r\n'
    settings = read(tmp_path, text, "utf-8-sig")
    assert settings.categories == ["ramen", "牛丼"]
    assert (settings.max_answers, settings.features, settings.budget_cents) == (50, "hog", 410)


@given(name=st.text(st.characters(min_codepoint=33, codec="utf-8"), min_size=1).filter(str.strip))
def test_any_name_survives_the_file(tmp_path_factory, name):
    name = name.strip()
    chosen = {"categories": [name], "about": {name: {"description": f'{name}\n"'}}, "budget": 0.29}
    path = tmp_path_factory.mktemp("settings") / "partloop.toml"
    write_settings(path, chosen)
    assert read_settings(path) == checked_settings(chosen)
    assert read_settings(path).budget_cents == 29


def test_every_commented_default_can_be_switched_on(tmp_path):
    write_settings(tmp_path / "partloop.toml", {"categories": ["ramen"]})
    text = re.sub(r"^# (\w+ = |\[about)", r"\1", (tmp_path / "partloop.toml").read_text(), flags=re.M)
    full = read(tmp_path, text).model_dump(exclude={"budget", "max_answers", "about"})
    assert full == checked_settings({"categories": "ramen"}).model_dump(include=set(full))


@pytest.mark.parametrize(
    "changes",
    [
        {"source": "folder:nowhere"},
        {"crowd": "replay:none.csv"},
        {"test": "none.json"},
        {"categories": "soup"},
    ],
)
def test_a_missing_input_leaves_no_project(new_project, tmp_path, changes):
    with pytest.raises((PartloopError, OSError)):
        new_project(**changes)
    assert not (tmp_path / "p").exists()


def test_a_project_is_never_started_over(new_project):
    project = new_project()
    with pytest.raises(PartloopError, match="already"):
        Project.create(project.folder, categories="soup")


@pytest.mark.parametrize(
    ("chosen", "features"),
    [
        ({}, "fast"),
        ({"version": 1}, "deep"),
        ({"backbone": "vgg16"}, "deep"),
        ({"version": 1, "preset": "paper"}, "hog"),
    ],
)
def test_only_new_projects_default_to_fast_features(chosen, features, tmp_path):
    write_settings(tmp_path / "partloop.toml", {"categories": ["rice"], **chosen})
    assert read_settings(tmp_path / "partloop.toml").features == features

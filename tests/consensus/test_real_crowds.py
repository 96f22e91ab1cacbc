"""The margins over `majority` that the default must keep, on real workers."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from partloop.consensus import merge_answers

bench = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "consensus.py"))


def scores(answers, truth, method):
    return bench.f1(bench.boxes_of(merge_answers(answers, method)), truth)


@pytest.mark.parametrize(("name", "gains"), [("braylan", (0.05, 0.02)), ("pedestrians", (0.005, 0.01))])
def test_the_worker_model_beats_majority(shared_data, name, gains):
    answers, truth = bench.real_crowd(name, shared_data)
    for auto, vote, gain in zip(
        scores(answers, truth, "auto"), scores(answers, truth, "majority"), gains, strict=True
    ):
        assert auto >= vote + gain


@pytest.mark.parametrize("name", ["braylan", "pedestrians"])
def test_half_the_answers_come_close_to_majority_with_all(shared_data, name):
    answers, truth = bench.real_crowd(name, shared_data)
    consensus, bought = bench.buy_until_settled(answers, len(answers) // 2)
    assert bought <= len(answers) / 2
    assert bench.f1(bench.boxes_of(consensus), truth)[0] >= scores(answers, truth, "majority")[0] - 0.01


def test_three_answers_on_the_dishes_beat_the_papers_nine(shared_data):
    answers, truth = bench.dishes(shared_data)
    three = [answer for queue in bench.by_question(answers).values() for answer in queue[:3]]
    assert scores(three, truth, "auto")[0] > scores(answers, truth, "paper")[0] + 0.05

import re
import sys

import pytest
import tqdm.std

from partloop.runtime.progress import bars_hidden, progress, stages


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(tqdm.std, "time", lambda: now[0])
    return now


def predictions(log):
    """Each line's seconds so far, plus the seconds that it says are left."""
    times = re.findall(r"\[(\d+):(\d+)<(\d+):(\d+)", log)
    return [60 * (int(a) + int(c)) + int(b) + int(d) for a, b, c, d in times]


@pytest.mark.parametrize("start", [[20.0], [0.001] * 900], ids=["a slow start", "cached photos"])
def test_the_time_left_ignores_an_unusual_start(clock, capsys, start):
    costs = start + [1.0] * 200
    for cost in progress(costs, title="Features"):
        clock[0] += cost
    predicted = predictions(capsys.readouterr().err)
    assert len(predicted) > 30
    assert predicted[5:] == pytest.approx([sum(costs)] * len(predicted[5:]), rel=0.02)


def test_stages_are_named_share_one_prediction_and_end_full(clock, capsys):
    with stages({"Training apple": 100, "Training pear": 300}) as report:
        for title, seconds, last in (("Training apple", 50, 50), ("Training pear", 150, 70)):
            for second in range(1, last + 1):
                clock[0] += 1
                report(title, second / seconds)
    log = capsys.readouterr().err
    lines = log.strip().split("\n")
    assert lines[0].startswith("Training apple:") and lines[-1].startswith("Training pear: 100%")
    assert predictions(log)[:-1] == pytest.approx([200] * (len(lines) - 1), abs=1)
    assert "\r" not in log


def test_quick_work_prints_nothing(clock, capsys):
    assert list(progress(range(3), title="Reading")) == [0, 1, 2]
    assert not capsys.readouterr().err


def test_lines_and_bars_do_not_mix_on_a_terminal(clock, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    for number in progress(range(6), title="Detecting"):
        clock[0] += 0.5
        with bars_hidden():
            print(f"photo {number}", file=sys.stderr)
    output = capsys.readouterr().err
    assert "Detecting" in output and output.startswith("photo 0\nphoto 1\n")
    assert [line.rpartition("\r")[2] for line in output.split("\n")] == [
        *(f"photo {n}" for n in range(6)),
        "",
    ]

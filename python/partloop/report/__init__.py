"""Pages that show a project, or several ways of running one, and need no other file."""

from partloop.report.comparison import write_comparison
from partloop.report.data import DoubtfulLabel, Report, RoundRow, Run, Scores, Trial, WorkerRow
from partloop.report.page import write_report

__all__ = [
    "DoubtfulLabel",
    "Report",
    "RoundRow",
    "Run",
    "Scores",
    "Trial",
    "WorkerRow",
    "write_comparison",
    "write_report",
]

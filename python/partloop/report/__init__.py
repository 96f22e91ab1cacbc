"""Pages that show a model's scores, a project, or several ways of running one, and need no other file."""

from partloop.report.comparison import rank_set_ups, write_comparison
from partloop.report.data import CategoryRow, DoubtfulLabel, Report, Result, RoundRow, Run, Totals, WorkerRow
from partloop.report.evaluation import evaluation_page
from partloop.report.outlook import outlook
from partloop.report.page import write_report

__all__ = [
    "CategoryRow",
    "DoubtfulLabel",
    "Report",
    "Result",
    "RoundRow",
    "Run",
    "Totals",
    "WorkerRow",
    "evaluation_page",
    "outlook",
    "rank_set_ups",
    "write_comparison",
    "write_report",
]

"""Append each result to a CSV file."""

import csv
from dataclasses import dataclass
from pathlib import Path

import healthkit

COLUMNS = ("started_at", "check", "state", "reason", "message")


@dataclass
class Options:
    path: Path
    """The file. It gets a header when it is new."""


@healthkit.hookimpl
def healthkit_report_result(options: Options, result: healthkit.Result) -> None:
    fields = result.as_dict()
    with options.path.open("a", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        if file.tell() == 0:
            writer.writerow(COLUMNS)
        writer.writerow(as_text(fields[column]) for column in COLUMNS)


def as_text(cell: str) -> str:
    """A message quotes a tool, and a spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell

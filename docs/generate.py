"""Fills the tables in the docs from the source: `make docs`, or `generate.py PAGE...`.

A page asks for one with `<!-- options: MODULE:CLASS -->` or `<!-- reasons -->`, and ends it with
`<!-- end -->`.
"""

import pkgutil
import re
import sys
from pathlib import Path

from healthkit._plugins.reference import options_of
from healthkit._reasons import REASONS

DOCS = Path(__file__).parent
BLOCK = re.compile(r"(<!-- (?:options: (\S+)|reasons) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(
        "| " + " | ".join(c.replace("|", r"\|") for c in line) + " |\n" for line in lines
    )


def options_table(name: str) -> str:
    rows = [
        [f"`{key}`", kind, default if default in ("", "required") else f"`{default}`", meaning]
        for key, kind, default, meaning in options_of(pkgutil.resolve_name(name))
    ]
    return table(["Key", "Type", "Default", "Meaning"], rows)


def filled(text: str) -> str:
    reasons = table(["Reason", "What was seen"], [[f"`{k}`", v] for k, v in REASONS.items()])
    return BLOCK.sub(lambda m: m[1] + (options_table(m[2]) if m[2] else reasons) + m[3], text)


if __name__ == "__main__":
    for page in map(Path, sys.argv[1:] or DOCS.rglob("*.md")):
        page.write_text(filled(page.read_text(encoding="utf-8")), encoding="utf-8")

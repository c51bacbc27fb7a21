"""Fills the generated parts of the docs from the source: `make docs`, or `generate.py PAGE...`.

A page asks for one with `<!-- options: MODULE:CLASS -->`, `<!-- api: MODULE NAME... -->`,
`<!-- command: NAME -->`, `<!-- commands -->` or `<!-- reasons -->`, and ends it with
`<!-- end -->`. Keys after `MODULE:CLASS` are left out of its table.
"""

import inspect
import pkgutil
import re
import sys
from pathlib import Path
from typing import Any

import click

from healthkit._cli import SECTIONS, cli
from healthkit._config.reference import field_meanings, options_of
from healthkit._model.reasons import REASONS

DOCS = Path(__file__).parent
GIVEN_BY_CALLS = ("Response", "Stream", "Certificate", "Conversation")
SHARED_FLAGS = ("--output", "--allow-degraded", "--label", "--config", "--state-dir")
BLOCK = re.compile(r"(<!-- (?!end)(\w+):?([^>]*)-->\n).*?(<!-- end -->)", re.DOTALL)


def table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(map(cell, line))} |\n" for line in lines)


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")


def options(name: str, *left_out: str) -> str:
    rows = [
        [f"`{key}`", kind, default if default in ("", "required") else f"`{default}`", meaning]
        for key, kind, default, meaning in options_of(pkgutil.resolve_name(name))
        if key not in left_out
    ]
    return table(["Key", "Type", "Default", "Meaning"], rows)


def reasons() -> str:
    return table(["Reason", "What was seen"], [[f"`{k}`", v] for k, v in REASONS.items()])


def commands() -> str:
    rows = [
        [title, ", ".join(f"[`{name}`](#{name})" for name in names)]
        for title, names in SECTIONS.items()
    ]
    return table(["To do", "Commands"], rows)


def command(name: str) -> str:
    found = cli.get_command(click.Context(cli), name)
    assert found and found.help and found.epilog, name
    context = click.Context(found)
    flags = [each for each in found.params if isinstance(each, click.Option)]
    shared = [f"`{flag.opts[0]}`" for flag in flags if flag.opts[0] in SHARED_FLAGS]
    own = [flag.get_help_record(context) for flag in flags if flag.opts[0] not in SHARED_FLAGS]
    rows = [[f"`{usage}`", meaning] for usage, meaning in filter(None, own)]
    example = found.epilog.rpartition("Example:")[2].strip()
    parts = [
        f"## `{name}`\n",
        f"`healthkit {name} {' '.join(found.collect_usage_pieces(context))}`\n",
        f"{inspect.cleandoc(found.help)}\n",
        table(["Flag", "Meaning"], rows) if rows else "",
        f"Shared flags: {', '.join(shared)}.\n" if shared else "",
        f"Example: `{example}`\n",
    ]
    return "\n".join(filter(None, parts))


def api(module: str, *names: str) -> str:
    return "\n".join(entry(name, pkgutil.resolve_name(f"{module}:{name}")) for name in names)


def entry(name: str, thing: Any) -> str:
    is_class = inspect.isclass(thing)
    made_by_plugins = name not in (
        "State",
        "Check",
        "Context",
        "ProcessInfo",
        "Monitor",
        "Message",
        "ConfigError",
        *GIVEN_BY_CALLS,
    )
    heading = call(name, thing) if not is_class or made_by_plugins else name
    parts = [f"### `{name}`\n"]
    parts += [f"`{heading}`\n"] if heading != name else []
    parts += [f"{inspect.cleandoc(thing.__doc__)}\n"]
    if is_class and (rows := members(thing)):
        parts.append(table(["Member", "Meaning"], rows))
    return "\n".join(parts)


def call(name: str, function: Any) -> str:
    """A signature without types: the source has those."""
    signature = inspect.signature(function)
    plain = [
        each.replace(annotation=each.empty)
        for each in signature.parameters.values()
        if each.name != "self"
    ]
    text = str(signature.replace(parameters=plain, return_annotation=signature.empty))
    prefix = "await " if inspect.iscoroutinefunction(function) else ""
    return prefix + name + text.replace("<factory>", "{}")


def members(owner: type) -> list[list[str]]:
    rows = [[f"`{name}`", meaning] for name, meaning in field_meanings(owner).items()]
    for name, member in vars(owner).items():
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        if inspect.isfunction(function) and not name.startswith("_"):
            shown = name if isinstance(member, property) else call(name, function)
            rows.append([f"`{shown}`", inspect.getdoc(function) or ""])
    return rows


def filled(text: str) -> str:
    makers: dict[str, Any] = {
        maker.__name__: maker for maker in (options, api, reasons, commands, command)
    }
    return BLOCK.sub(lambda match: match[1] + makers[match[2]](*match[3].split()) + match[4], text)


if __name__ == "__main__":
    for page in map(Path, sys.argv[1:] or DOCS.rglob("*.md")):
        page.write_text(filled(page.read_text(encoding="utf-8")), encoding="utf-8")

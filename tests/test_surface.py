"""Everything that other people's programs may rely on. A released line of surface.txt stays.

After an addition, run this file as a script to write the list anew.
"""

import dataclasses
import inspect
import re
import tempfile
from pathlib import Path

import healthkit
from healthkit import _metrics, hookspecs, testing
from healthkit._check import SharedKeys
from healthkit._cli import cli
from healthkit._config.loading import Settings
from healthkit._config.notifiers import DeadManKeys, NotifierKeys
from healthkit._matchers import MATCHERS
from healthkit._model import EVENTS, EXIT_CODES
from healthkit._plugins.catalog import Catalog
from healthkit._plugins.plugin import HOOKS
from healthkit._plugins.reference import field_meanings, options_of
from healthkit._reasons import REASONS
from healthkit._server import app
from healthkit._server.daemon import Daemon

PINNED = Path(__file__).with_name("surface.txt")


def arguments(function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    marks = {inspect.Parameter.KEYWORD_ONLY: "*"}
    return ", ".join(
        f"{marks.get(p.kind, '')}{p.name}{'' if p.default is p.empty else '='}" for p in parameters
    )


def python_names():
    yield from (f"hook {name}({arguments(getattr(hookspecs, name))})" for name in HOOKS)
    for module in (healthkit, testing):
        for name in module.__all__:
            thing, path = getattr(module, name), f"python {module.__name__}.{name}"
            handed_out = name in ("Check", "Context", "State", "ConfigError", "hookimpl")
            yield path if handed_out else f"{path}({arguments(thing)})"
            if inspect.isclass(thing) and name != "State":
                yield from (f"{path}.{member}" for member in members(thing))


def members(owner):
    yield from field_meanings(owner)
    for name, member in vars(owner).items():
        function = getattr(member, "__func__", member)
        if not name.startswith("_") and inspect.isfunction(function):
            yield f"{name}({arguments(function)})"
        elif not name.startswith("_") and isinstance(member, property):
            yield name


def command_line():
    context = cli.make_context("healthkit", ["run"])
    for name in cli.list_commands(context):
        yield f"command {name}"
        for parameter in cli.get_command(context, name).params:
            for flag in (each for each in parameter.opts if each.startswith("-")):
                choices = "|".join(getattr(parameter.type, "choices", ()))
                yield f"command {name} {flag} {choices}".rstrip()


def configuration():
    tables = {"checks": SharedKeys, "settings": Settings, "notify": NotifierKeys}
    tables["notify (dead-man)"] = DeadManKeys
    for group, plugin in Catalog().load_all()[0]:
        if plugin.origin == "healthkit-core":
            yield f"{group.noun} {plugin.name}"
            tables[f"{group.noun} {plugin.name}"] = plugin.options_type
    for table, owner in tables.items():
        yield from (f"key {table}: {option.name}" for option in options_of(owner))
    yield from (f"matcher {name}" for name in MATCHERS)


def results():
    yield from (f"state {state} exits {code}" for state, code in EXIT_CODES.items())
    yield from (f"reason {name}" for name in REASONS)
    yield from (f"event {name}" for name in EVENTS)
    yield from (f"json {field.name}" for field in dataclasses.fields(healthkit.Result))


def over_http():
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(Path(folder), Path(folder), on_loopback=True)
        for route in (each for module in app.ROUTE_MODULES for each in module.routes(daemon)):
            yield f"route {route.method} {re.sub(r':[^}]*', '', route.path)}"
        daemon.close()
    yield from (f"metric {f.name} {f.label or ''}".rstrip() for f in _metrics.FAMILIES)
    for family in _metrics.daemon_families(True, 0, {"any": 0}):
        yield from (" ".join(["metric", s.name, *s.labels]) for s in family.samples)


def surface():
    parts = (python_names, command_line, configuration, results, over_http)
    return sorted({line for part in parts for line in part()})


def test_the_public_surface_is_what_was_promised():
    pinned, now = set(PINNED.read_text().splitlines()), set(surface())
    assert pinned - now == set(), "these were released, and must keep working"
    assert now - pinned == set(), "these would be promised for good; if so, pin them"


if __name__ == "__main__":
    PINNED.write_text("\n".join(surface()) + "\n")

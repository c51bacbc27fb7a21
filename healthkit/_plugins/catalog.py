"""Finding plugins by name. Only one that is asked for is imported."""

import contextlib
import functools
import importlib.metadata
import importlib.util
import sys
from collections.abc import Collection, Mapping
from enum import Enum
from pathlib import Path
from typing import Any

from healthkit._model.text import did_you_mean
from healthkit._plugins.plugin import Plugin, PluginError, summary
from healthkit._plugins.presets import ENTRY_POINTS, Presets

BUNDLED = "healthkit-core"
_Source = Path | importlib.metadata.EntryPoint


class Group(Enum):
    """A place where a configuration names a plugin: its entry-point group, and the hooks for it."""

    CHECKS = ("healthkit.checks", "kind", ("healthkit_run_check",))
    NOTIFIERS = ("healthkit.notifiers", "notifier", ("healthkit_send_message",))
    PLUGINS = (
        "healthkit.plugins",
        "plugin",
        ("healthkit_validate_output", "healthkit_report_result"),
    )

    def __init__(self, entry_points: str, noun: str, hooks: tuple[str, ...]):
        self.entry_points = entry_points
        self.noun = noun
        self.hooks = hooks


class _WrongGroup(PluginError):
    pass


class Catalog:
    """The installed plugins, the single-file ones in `plugin_dir`, and modules given outright."""

    has_loaded_user_code = False
    """Whether any catalog of this process has loaded a plugin that runs code other than ours."""

    def __init__(self, plugin_dir: Path | None = None, given: Mapping[str, Any] | None = None):
        files = sorted(plugin_dir.glob("[!_.]*.py")) if plugin_dir else []
        self._files = {path.stem: path for path in files}
        self._plugin_dir = plugin_dir
        self._given = dict(given or {})
        self._loaded: dict[tuple[Group, str], Plugin | PluginError] = {}

    @functools.cached_property
    def _entry_points(self) -> importlib.metadata.EntryPoints:
        """Parsing those of every package would take a tenth of a one-shot run."""
        packages: dict[str, importlib.metadata.EntryPoints] = {}
        for package in importlib.metadata.distributions():
            if "[healthkit." in (package.read_text("entry_points.txt") or ""):
                entries = package.entry_points
                for entry in tuple(entries)[:1]:  # of two installs, the first on the path counts
                    packages.setdefault(_origin(entry), entries)
        return importlib.metadata.EntryPoints(e for each in packages.values() for e in each)

    @functools.cached_property
    def presets(self) -> Presets:
        return Presets(self._plugin_dir, self._entry_points.select(group=ENTRY_POINTS))

    @functools.cached_property
    def _installed(self) -> dict[str, dict[str, list[importlib.metadata.EntryPoint]]]:
        found: dict[str, dict[str, list[importlib.metadata.EntryPoint]]] = {}
        for group in Group:
            named = found[group.entry_points] = {}
            for entry in self._entry_points.select(group=group.entry_points):
                named.setdefault(entry.name, []).append(entry)
        return found

    def names(self, group: Group) -> list[str]:
        """What may be in a group. A single file shows which group it is in only once loaded."""
        return sorted({*self._installed[group.entry_points], *self._files, *self._given})

    def load(self, group: Group, name: str) -> Plugin:
        if (group, name) not in self._loaded:
            try:
                self._loaded[group, name] = self._load(group, name)
            except PluginError as error:
                self._loaded[group, name] = error
        found = self._loaded[group, name]
        if isinstance(found, PluginError):
            raise found.with_traceback(None)
        return found

    def load_all(self, only: str | None = None) -> tuple[list[tuple[Group, Plugin]], list[str]]:
        """Every plugin that loads, or those of one name, and what is wrong with the rest."""
        found = []
        problems: dict[str, None] = {}
        for group in Group:
            for name in [name for name in self.names(group) if only in (None, name)]:
                try:
                    found.append((group, self.load(group, name)))
                except PluginError as error:
                    if name in self._installed[group.entry_points] or not isinstance(
                        error, _WrongGroup
                    ):
                        problems[str(error)] = None
        unused = self._files.keys() - {plugin.name for _, plugin in found}
        for name in sorted(unused if only is None else unused & {only}):
            if not any(str(self._files[name]) in problem for problem in problems):
                problems[f"{self._files[name]} has no hook marked @healthkit.hookimpl"] = None
        return found, list(problems)

    def has(self, group: Group, name: str) -> bool:
        try:
            return bool(self.load(group, name))
        except PluginError:
            return False

    def options(self, group: Group, name: object) -> Collection[str]:
        """The names of a plugin's options; none if it does not load."""
        loads = isinstance(name, str) and self.has(group, name)
        return self.load(group, str(name)).options if loads else ()

    def _load(self, group: Group, name: str) -> Plugin:
        """A user's own plugin wins over a bundled one, so that a new release breaks none."""
        if name in self._given:
            return _in_group(group, Plugin(name, self._given[name], "under test"))
        sources: list[_Source] = [*self._installed[group.entry_points].get(name, ())]
        sources += [self._files[name]] if name in self._files else []
        if not sources:
            raise self._not_found(group, name)
        own = [each for each in sources if len(sources) == 1 or _origin(each) != BUNDLED]
        if len(own) > 1:
            both = " and ".join(map(_origin, own))
            raise PluginError(f"{both} both provide {name!r}; rename or remove one")
        try:
            return _in_group(group, _import(name, own[0]))
        except _WrongGroup:  # a file of that name, but for another job
            if len(sources) == 1:
                raise
        return _import(name, next(each for each in sources if each is not own[0]))

    def _not_found(self, group: Group, name: str) -> PluginError:
        if elsewhere := [other for other, named in self._installed.items() if name in named]:
            where = f"its entry point is in {elsewhere[0]}, not in {group.entry_points}"
            return PluginError(f"{name!r} is not a {group.noun}: {where}")
        return PluginError(f"unknown {group.noun} {name!r}{did_you_mean(name, self.names(group))}")


def _in_group(group: Group, plugin: Plugin) -> Plugin:
    if not any(map(plugin.has, group.hooks)):
        hooks = " or ".join(group.hooks)
        raise _WrongGroup(f"{plugin} is not a {group.noun}: it needs the hook {hooks}")
    if group is Group.PLUGINS and plugin.has("healthkit_run_check"):
        raise _WrongGroup(f'{plugin} is a kind; name it in a check, as kind = "{plugin.name}"')
    return plugin


def _origin(source: _Source) -> str:
    if isinstance(source, Path):
        return str(source)
    if source.value.startswith(("healthkit.", "healthkit_plugins.")):  # spares reading our README
        return BUNDLED
    return source.dist.name if source.dist else source.value


def _import(name: str, source: _Source) -> Plugin:
    Catalog.has_loaded_user_code |= _origin(source) != BUNDLED
    try:
        with contextlib.redirect_stdout(sys.stderr):  # stdout may be JSON
            module = _run_file(source) if isinstance(source, Path) else source.load()
    except (Exception, SystemExit) as error:
        missing = isinstance(error, ModuleNotFoundError)
        fix = "install what it needs beside healthkit" if missing else "fix or upgrade it"
        sibling = f"{getattr(error, 'name', '')}.py"
        if missing and isinstance(source, Path) and (source.parent / sibling).exists():
            fix = "files in plugin_dir cannot import each other, so make them a package"
        cause = f"cannot be imported: {summary(error)}; {fix}"
        raise PluginError(f"plugin {name} ({_origin(source)}) {cause}") from error
    Catalog.has_loaded_user_code |= hasattr(module, "IMPORTS_USER_CODE")
    stamp = str(source.stat().st_mtime_ns) if isinstance(source, Path) else ""
    return Plugin(name, module, _origin(source), stamp)


def _run_file(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location(f"healthkit_local_{path.stem}", path)
    assert spec
    # Dataclasses look their module up by name. Compiling here keeps a reload from using a cached
    # version, and writes nothing into the user's folder.
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module

"""A whole configuration: its sections, and the references between them."""

import graphlib
from collections.abc import Container, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from healthkit._config.expansion import (
    Entry,
    Expansion,
    Section,
    expand,
    filled,
    read_variables,
    tables,
)
from healthkit._config.files import read_files, source_of
from healthkit._config.notifiers import Notifier, read_notifier
from healthkit._config.options import read_values
from healthkit._config.plans import Bound, Plan, Planner, bind
from healthkit._config.problems import ConfigError, Location
from healthkit._config.selector import Labelled, Selector
from healthkit._config.server import PageKeys, ServerKeys
from healthkit._config.shared import validate_notices, validate_treat, validate_values
from healthkit._config.targets import MARK, TargetCheck, keys_with_target, read_target_check
from healthkit._model.check import SharedKeys
from healthkit._model.values import Count, Duration, Positive
from healthkit._plugins.catalog import Catalog, Group

if TYPE_CHECKING:
    from healthkit._config.maintenance import Window

T = TypeVar("T")

_SECTIONS = [
    "checks",
    "vars",
    "templates",
    "defaults",
    "settings",
    "notices",
    "notify",
    "maintenance",
    "plugins",
    "server",
    "page",
]
_NOT_FOR_DEFAULTS = ("depends_on", "probe_targets")


class Settings(msgspec.Struct):
    """The keys of `[settings]`."""

    retention: Positive = Duration("40d")
    """How long history is kept. The default covers all of last month, for `report`."""
    max_concurrent: Count | None = None
    """The most checks that run at once. By default, as many as the open-file limit allows."""
    plugin_dir: Path | None = None
    """A folder of single-file plugins, and of presets in its subfolder `presets`."""


class Config(msgspec.Struct, frozen=True):
    plans: dict[str, Plan]
    """The checks that run on a schedule, in the order of the files."""
    target_checks: dict[str, TargetCheck] = {}
    """The checks that need a target."""
    notifiers: dict[str, Notifier] = {}
    reporters: tuple[Bound, ...] = ()
    settings: Settings = msgspec.field(default_factory=Settings)
    server: ServerKeys = msgspec.field(default_factory=ServerKeys)
    page: PageKeys = msgspec.field(default_factory=PageKeys)
    labelled: Labelled = {}
    """What a selector in a file may choose from: the scheduled checks, and the disabled ones."""
    warnings: list[str] = []
    """What is probably a mistake. `validate` and `serve` say it."""
    maintenance: "tuple[Window, ...]" = ()
    source: str = ""
    """Its path, which tells it from other configurations that use the same store."""


def load_config(source: Path | Mapping[str, Any]) -> Config:
    """Read a file, a folder of them or a dict. Raises ConfigError with everything that is wrong."""
    root = Location()
    sections = _read_sections(source, root)
    if not sections["checks"] and not root.problems:
        what = source if isinstance(source, Path) else "the configuration"
        root.report(f"{what} has no check; add a [checks.NAME] table")
    variables = _fill_variables(sections, root)
    settings = _read_settings(sections["settings"])
    planner = _planner(Catalog(settings.plugin_dir), sections)
    expansion = _expand(sections, variables, planner.catalog, root)
    sections["checks"], disabled = expansion.checks, expansion.disabled
    plans, target_checks = _read_checks(planner, sections["checks"])
    notifiers = {
        name: notifier
        for name, (table, location, folder) in tables(sections["notify"])
        if (notifier := read_notifier(planner.catalog, name, table, location, folder))
    }
    labelled = _labelled(plans, (sections["checks"], disabled))
    _validate_dependencies(sections["checks"], disabled)
    _validate_notifiers(notifiers, sections["notify"], labelled)
    added = {reason for plan in plans.values() for reason in plan.kind.new_reasons}
    if treat := planner.defaults.get("treat"):
        validate_treat(treat, added, sections["defaults"]["treat"].location)
    for reason, patterns in planner.defaults.get("notices", {}).items():
        file = sections["notices"][reason].location.file
        validate_notices({reason: patterns}, added, Location(file, ("notices",), root.problems))
    for warning in planner.catalog.presets.warnings:
        root.warn(warning)
    server = _read_section(ServerKeys, sections["server"])
    page = _read_page(sections, labelled)
    maintenance = _read_maintenance(sections["maintenance"], labelled)
    root.raise_problems()
    reporters = [each for each in planner.everywhere if each.plugin.has("healthkit_report_result")]
    return Config(
        plans,
        target_checks,
        notifiers,
        tuple(reporters),
        settings,
        server=server,
        page=page,
        labelled=labelled,
        maintenance=maintenance,
        source=source_of(source) if isinstance(source, Path) else "",
        warnings=list(dict.fromkeys(root.warnings)),
    )


def _read_maintenance(section: Section, labelled: Labelled) -> "tuple[Window, ...]":
    if not section:  # a one-shot run is spared the import
        return ()
    from healthkit._config.maintenance import read_windows

    return read_windows(section, labelled)


def _fill_variables(sections: dict[str, Section], root: Location) -> dict[str, str]:
    """Checks are left for later, since `for_each` adds to their variables."""
    before = len(root.problems)
    variables = read_variables(sections["vars"])
    if len(root.problems) > before:  # every use of the variable would be a further error
        root.raise_problems()
    for name in sections.keys() - {"vars", "checks", "templates"} if variables else ():
        for key, entry in sections[name].items():
            sections[name][key] = entry._replace(value=filled(entry.value, variables, key))
    return variables


def _expand(
    sections: Mapping[str, Section], variables: Mapping[str, str], catalog: Catalog, root: Location
) -> Expansion:
    def options_of(table: Mapping[str, Any]) -> Container[str]:
        return catalog.options(Group.CHECKS, table.get("kind"))

    try:
        expansion = expand(sections["checks"], sections["templates"], variables, options_of)
    except RecursionError:
        raise ConfigError("templates, tables or lists are nested too deeply") from None
    if not expansion.checks and not root.problems:
        root.report("every check has enabled = false")
    return expansion


def _labelled(plans: Mapping[str, Plan], sections: Iterable[Section]) -> Labelled:
    """A check that is disabled or wrong is known by its name, and by its labels as written."""
    labelled: dict[str, Mapping[str, str]] = {}
    for name, (table, _, _) in (item for section in sections for item in section.items()):
        if name in plans:
            labelled[name] = plans[name].check.labels
        elif "probe_targets" not in table:
            labelled[name] = table["labels"] if isinstance(table.get("labels"), dict) else {}
    return labelled


def load_settings(path: Path) -> Settings:
    """Only `[settings]`, whatever else is wrong."""
    return _read_settings(_read_sections(path, Location())["settings"])


def names_in(path: Path, section: str) -> list[str]:
    """The names of a section's tables, whatever else is wrong."""
    sections = _read_sections(path, Location())
    if section == "checks":
        variables = read_variables(sections["vars"])
        return list(
            expand(sections[section], sections["templates"], variables, lambda _: ()).checks
        )
    return list(sections[section])


def _read_sections(source: Path | Mapping[str, Any], root: Location) -> dict[str, Section]:
    sections: dict[str, Section] = {name: {} for name in _SECTIONS}
    documents = (
        read_files(source, root) if isinstance(source, Path) else [(root, Path.cwd(), source)]
    )
    for location, folder, document in documents:
        for name, table in document.items():
            if name not in sections:
                (location / name).report_unknown("section", name, _SECTIONS)
            elif not isinstance(table, dict):
                (location / name).report("must be a table, with single square brackets")
            else:
                _merge(sections[name], table, location / name, folder)
    return sections


def _merge(section: Section, table: Mapping[str, Any], location: Location, folder: Path) -> None:
    for key, value in table.items():
        if key in section:
            (location / key).report(f"is already set in {section[key].location.file}")
        else:
            section[key] = Entry(value, location / key, folder)


def _read_keys(owner: type, section: Section) -> dict[str, Any]:
    """The keys of a section that several files may add to."""
    values: dict[str, Any] = {}
    for key, (value, location, folder) in section.items():
        parent = location.parent()
        read = read_values(owner, {key: value}, parent, folder)
        if owner is SharedKeys:
            validate_values(read, parent)
        values |= read
    return values


def _read_section(owner: type[T], section: Section) -> T:
    values = _read_keys(owner, section)
    try:
        return owner(**values)
    except ValueError as error:
        next(iter(section.values())).location.parent().report(str(error))
        return owner()


def _read_page(sections: Mapping[str, Section], labelled: Labelled) -> PageKeys:
    page = _read_section(PageKeys, sections["page"])
    if page.public:
        location = sections["page"]["public"].location
        Selector.from_keys(page.public).validate(labelled, location.parent(), "public")
        if "password" not in sections["server"]:
            location.report(
                "whoever reaches /status reaches / too, so set [server] password: to a secret, or "
                "to false to show everyone every check"
            )
    if page.group_by and not any(page.group_by in labels for labels in labelled.values()):
        sections["page"]["group_by"].location.warn(f"no check has the label {page.group_by!r}")
    return page


def _read_settings(section: Section) -> Settings:
    values = _read_keys(Settings, section)
    if "plugin_dir" in values and not values["plugin_dir"].is_dir():
        section["plugin_dir"].location.report(f"{values.pop('plugin_dir')} is not a folder")
    return Settings(**values)


def _planner(catalog: Catalog, sections: Mapping[str, Section]) -> Planner:
    defaults = _read_keys(SharedKeys, sections["defaults"])
    for key in defaults.keys() & _NOT_FOR_DEFAULTS:
        sections["defaults"][key].location.report("cannot be a default; set it on each check")
        del defaults[key]
    if defaults.pop("notices", None):
        sections["defaults"]["notices"].location.report("write these under [notices]")
    for reason, (patterns, location, folder) in sections["notices"].items():
        file = Location(location.file, (), location.problems)
        read = read_values(SharedKeys, {"notices": {reason: patterns}}, file, folder)
        defaults["notices"] = defaults.get("notices", {}) | read.get("notices", {})
    bound = (
        bind(catalog, name, table, location, folder, inherited={})
        for name, (table, location, folder) in tables(sections["plugins"])
    )
    everywhere = tuple(each for each in bound if each)
    judges = [e.plugin.name for e in everywhere if e.plugin.has("healthkit_validate_output")]
    stamp = [(name, sections["plugins"][name].value) for name in judges]
    return Planner(catalog, defaults, everywhere, repr(stamp))


def _read_checks(
    planner: Planner, section: Section
) -> tuple[dict[str, Plan], dict[str, TargetCheck]]:
    plans, target_checks = {}, {}
    wrong = None
    for name, (table, location, folder) in tables(section):
        if location is wrong:  # another copy from the same for_each would say it again
            continue
        before = len(location.problems)
        try:
            if "probe_targets" in table:
                if target_check := read_target_check(planner, name, table, location, folder):
                    target_checks[name] = target_check
            elif keys := keys_with_target(table):
                (location / keys[0]).report(f"{MARK} needs probe_targets, the targets to allow")
            elif plan := planner.plan(name, table, location, folder):
                plans[name] = plan
        except RecursionError:
            location.report("tables or lists are nested too deeply")
        wrong = location if len(location.problems) > before else None
    return plans, target_checks


def _validate_dependencies(checks: Section, disabled: Section) -> None:
    """Works on the tables, so that a check with other errors has these reported too."""
    graph, wrong = {}, None
    for name, (table, location, _) in checks.items():
        # Another copy from the same for_each would say it again.
        if location is not wrong and isinstance(parents := table.get("depends_on"), list):
            graph[name] = [parent for parent in parents if isinstance(parent, str)]
            before = len(location.problems)
            for parent in graph[name]:
                _validate_parent(parent, checks, disabled, location / "depends_on")
            wrong = location if len(location.problems) > before else None
    _validate_cycles(graph, checks, "depends_on")


def _validate_parent(name: str, checks: Section, disabled: Section, location: Location) -> None:
    if name in disabled:
        location.report(f"{name!r} has enabled = false, so it never has a result")
    elif name not in checks:
        location.report_unknown(f"check {name!r}", name, list(checks)[:1000])
    elif "probe_targets" in checks[name].value:
        location.report(f"{name!r} has probe_targets, so it has no state of its own")


def _validate_notifiers(
    notifiers: Mapping[str, Notifier], entries: Section, labelled: Labelled
) -> None:
    for name, notifier in notifiers.items():
        location, fallback = entries[name].location, notifier.fallback
        notifier.selector.validate(labelled, location)
        if fallback is not None and fallback not in entries:
            (location / "fallback").report_unknown(
                f"notifier {fallback!r}", fallback, list(entries)
            )
        elif fallback and fallback in notifiers and notifiers[fallback].every:
            (location / "fallback").report(
                f"{fallback!r} is a dead-man ping, which carries no message"
            )
    graph = {name: [each.fallback] for name, each in notifiers.items() if each.fallback}
    _validate_cycles(graph, entries, "fallback")


def _validate_cycles(graph: Mapping[str, list[str]], section: Section, key: str) -> None:
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        (section[cycle[0]].location / key).report(f"forms a cycle: {' -> '.join(cycle)}")

"""The docs are held to the product: their tables, snippets, links and examples."""

import json
import re
import runpy
import shlex
import subprocess
import sys
import tomllib

import pytest

import healthkit
from harness.basics import need
from harness.pages import PAGES, ROOT, blocks, fenced, name_of
from healthkit import hookspecs, net, testing
from healthkit._cli import cli
from healthkit._config.loading import load_config
from healthkit._config.reference import options_of
from healthkit._plugins import presets
from healthkit._plugins.catalog import Catalog, Group

GENERATE = runpy.run_path(str(ROOT / "docs/generate.py"))
each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


@each_page
def test_generated_parts_are_current(page):
    assert GENERATE["filled"](page.read_text()) == page.read_text(), "run make docs"


def test_the_reference_has_every_hook_and_export():
    hooks = [name for name in vars(hookspecs) if name.startswith("healthkit_")]
    reference = (ROOT / "docs/api.md").read_text()
    for name in {*hooks, *healthkit.__all__, *net.__all__, *testing.__all__} - {"hookimpl"}:
        assert f"### `{name}`" in reference


def test_every_bundled_option_has_a_meaning_and_a_table():
    found, problems = Catalog().load_all()
    everything = "".join(page.read_text() for page in PAGES)
    assert problems == [] and {group for group, _ in found} == set(Group)
    for _, plugin in found:
        for option in options_of(plugin.options_type):
            assert option.meaning, f"{plugin.name}.{option.name}"
            assert GENERATE["cell"](option.meaning) in everything, f"{plugin.name}.{option.name}"


def test_the_reference_has_every_command():
    documented = re.findall(r"<!-- command: (\S+) -->", (ROOT / "docs/commands.md").read_text())
    assert documented == cli.list_commands(None)


def test_the_readme_leads_to_every_page():
    linked = {ROOT / link for link in re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text())}
    assert set(ROOT.glob("docs/**/*.md")) <= linked


def test_every_snippet_is_of_a_sort_that_is_tested():
    """The shell snippets are run in test_doc_commands.py, and `text` is output or a diagram."""
    anywhere = {"toml", "json", "promql", "sh", "console", "crontab", "text"}
    on_pages = {
        "python": {"api", "library", "plugins", "python"},
        "yaml": {"testing-checks"},
    }
    for page in PAGES:
        for language, _ in fenced(page):
            assert language in anywhere or page.stem in on_pages[language], page


@pytest.mark.parametrize(
    "snippet",
    [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, block in enumerate(blocks(page, "toml"))
        if page.stem not in ("plugins", "presets")  # the tests of their guides use those
    ],
)
def test_a_configuration_in_the_docs_is_valid(box, snippet):
    a_check = '[checks.any]\nkind = "system"' if "[checks." not in snippet else ""
    config = load_config(box.config(snippet, a_check))
    assert config.plans or config.target_checks


def test_json_in_the_docs_parses():
    for block in (block for page in PAGES for block in blocks(page, "json")):
        assert json.loads(block if block.startswith("{") else f"{{{block}}}")


def test_promql_in_the_docs_parses(box):
    page = ROOT / "docs/prometheus.md"
    queries = re.findall(r"^\| .*\? \| `(.*)` \|$", page.read_text(), re.M) + blocks(page, "promql")
    rules = [{"alert": "Query", "expr": query.replace(r"\|", "|")} for query in queries]
    path = box.write("rules.json", json.dumps({"groups": [{"name": "docs", "rules": rules}]}))
    command = [need("promtool"), "check", "rules", "--lint=none", path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert len(rules) > 4 and done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("examples/*/healthkit.toml")), ids=lambda path: path.parent.name
)
def test_an_example_is_valid(path):
    config = load_config(path)
    assert config.plans or config.target_checks


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@each_page
def test_commands_in_the_docs_use_real_flags(page):
    context = cli.make_context("healthkit", ["run"])
    for name, rest in re.findall(
        r"\bhealthkit ([a-z-]+)( [^\n`|;&]*--[^\n`|;&]*)", page.read_text()
    ):
        if command := cli.get_command(context, name):
            known = {flag for parameter in command.params for flag in parameter.opts} | {"--help"}
            words = re.sub(r"'[^']*'|\"[^\"]*\"", "", rest).partition(" -- ")[0].split()
            assert {w.partition("=")[0] for w in words if re.match(r"--\w", w)} <= known, rest


def test_each_example_in_the_help_is_a_valid_call():
    parent = cli.make_context("healthkit", ["run"])
    for name in cli.list_commands(parent):
        command = cli.get_command(parent, name)
        call = re.search(rf"healthkit {name}([^>)\n]*)", command.epilog)[1]
        command.make_context(name, shlex.split(call), parent)


def test_the_preset_guide_works_as_written(box):
    preset, offer = blocks(ROOT / "docs/presets.md", "toml")
    box.write("plugins/presets/ferry.toml", preset)
    box.config('settings.plugin_dir = "plugins"\nchecks.it = { kind = "cli-auth", tool = "ferry" }')
    for said, verdict in [
        ('{"user": "ann"}', "ok/passed"),
        ("ticket withdrawn", "failed/logged_out"),
        ("no ferry profile", "could_not_run/local_error"),
    ]:
        box.tool("ferry", f"echo '{said}'")
        assert box.verdicts() == {"it": verdict}
    assert list(tomllib.loads(offer)["project"]["entry-points"]) == [presets.ENTRY_POINTS]


def test_the_python_kind_works_as_written(box):
    page = ROOT / "docs/kinds/python.md"
    box.write("probes.py", blocks(page, "python")[0].replace("/var/spool/jobs", str(box.folder)))
    box.config(blocks(page, "toml")[0])
    assert box.verdicts() == {"queue": "ok/passed"}


@pytest.mark.parametrize(
    ("unit", "container", "verdict"),
    [
        ("loaded active", "running ", "ok/passed"),
        ("loaded active", "running healthy", "ok/passed"),
        ("loaded inactive", "exited ", "failed/rule_matched"),
        ("loaded failed", "running unhealthy", "failed/rule_matched"),
        ("loaded activating", "created ", "could_not_run/unexpected_output"),
        ("loaded reloading", "past its deadline", "could_not_run/unexpected_output"),
        ("not-found inactive", "running starting", "could_not_run/unexpected_output"),
    ],
)
def test_the_checks_of_a_unit_and_a_container_work_as_written(box, unit, container, verdict):
    box.tool("systemctl", f"printf 'LoadState=%s\\nActiveState=%s\\n' {unit}")
    box.tool("docker", f"""case $3 in '{{{{.State.Status}}}} '*) echo '{container}';; esac""")
    box.config(blocks(ROOT / "docs/kinds/command.md", "toml")[-1])
    assert box.verdicts() == {"nginx": verdict, "web": verdict}


def test_the_plugin_guide_works_as_written(box):
    guide = ROOT / "docs/plugins.md"
    space, unit, queue, reporter, notifier, *tests = blocks(guide, "python")
    box.write("plugins/space.py", space)
    box.config(blocks(guide, "toml")[0])
    assert box.verdicts() == {"root": "ok/passed"}
    box.write("plugins/desktop.py", f"import healthkit\n{notifier}")
    syslog = "import healthkit, types\nsyslog = types.SimpleNamespace(syslog=print)\n"
    box.write("plugins/logged.py", syslog + reporter)
    box.tool("notify-send", 'echo "$2" >shown')
    full = blocks(guide, "toml")[0].replace("1000", str(10**18))
    box.config(full, '[plugins.logged]\n[notify.me]\nkind = "desktop"')
    assert "root failed" in box.cli("run", "--act").stderr and "FAILED" in box.lines("shown")[0]
    box.write("unit.py", unit)
    box.write("queue_api.py", queue)
    box.write("desktop.py", f"import healthkit\n{notifier}")
    box.write("test_plugins.py", "".join(tests))
    assert len(queue.splitlines()) < 30
    command = [sys.executable, "-m", "pytest", "-q"]
    done = subprocess.run(command, cwd=box.folder, env=box.env, capture_output=True, text=True)
    assert "4 passed" in done.stdout, done.stdout
    package = tomllib.loads(blocks(guide, "toml")[1])
    assert package["project"]["entry-points"] == {"healthkit.checks": {"unit": "unit"}}


def test_the_library_example_works(here):
    [example] = blocks(ROOT / "docs/api.md", "python")
    names = {}
    exec(example, names)
    assert names["result"].state == "ok"


def test_the_guide_to_applications_works(here):
    [example], names = blocks(ROOT / "docs/library.md", "python"), {}
    exec(example, names)
    assert names["result"].state == names["current"].state == "ok"


def test_the_tour_shows_all_four_states_as_the_readme_does(box):
    command = [sys.executable, ROOT / "examples/tour/show.py"]
    done = subprocess.run(command, env=box.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    rows = re.findall(r"^(\S+) +(ok|degraded|failed|could_not_run) +(\w+)", done.stdout, re.M)
    assert {state for _, state, _ in rows} == set(healthkit.State)
    readme = " ".join((ROOT / "README.md").read_text().split())
    for row in rows:
        assert " ".join(row) in readme

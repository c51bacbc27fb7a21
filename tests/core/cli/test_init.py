import re
import tomllib

import pytest

from harness.basics import need

TOOLS = ("claude", "codex", "gemini", "llm", "gh", "glab", "aws", "npm", "vault", "ssh")


@pytest.fixture
def bare(box):
    """A machine with nothing on PATH but what the test puts there."""
    box.env["PATH"] = str(box.folder / "bin")
    return box


def checks_in(box):
    return set(tomllib.loads((box.folder / "healthkit.toml").read_text())["checks"])


def test_without_any_tool_the_file_still_gives_a_true_result(bare):
    assert "then try: healthkit run\n" in bare.cli("init").stdout
    assert bare.verdicts()["disk"] in ("ok/passed", "degraded/rule_matched")


@pytest.mark.parametrize(
    ("use", "state"), [(5, "ok"), (89, "ok"), (90, "degraded"), (100, "failed")]
)
def test_the_disk_check_follows_what_df_says(bare, use, state):
    bare.tool("df", f"echo Filesystem Used Capacity Mounted on; echo '/dev/a 1 {use}% /'")
    bare.cli("init")
    assert bare.run()["disk"]["state"] == state


def test_installed_tools_get_checks_but_paid_ones_are_off_and_nothing_is_run(bare):
    for tool in TOOLS:
        bare.tool(tool, f"{need('touch')} ran")
    assert bare.cli("init").returncode == 0
    free = {"disk", "gh-login", "glab-login", "aws-login", "npm-login", "vault-login"}
    assert checks_in(bare) == free
    text = (bare.folder / "healthkit.toml").read_text()
    bare.config(re.sub(r"(?m)^# ", "", text))
    paid = {"claude-login", "codex-login", "gemini-login", "llm-reply"}
    assert checks_in(bare) == free | paid | {"site", "box", "backup"}
    assert bare.cli("validate").returncode == 0
    assert not (bare.folder / "ran").exists()


def test_it_writes_where_it_is_told(bare):
    assert "healthkit run --config" in bare.cli("init", "--config", "new/place/a.toml").stdout
    assert bare.cli("validate", "--config", "new/place").returncode == 0


@pytest.mark.parametrize("target", ["healthkit.toml", "link.toml", ".", "healthkit.toml/a.toml"])
def test_it_replaces_nothing(bare, target):
    bare.config("# mine")
    (bare.folder / "link.toml").symlink_to("nowhere.toml")
    done = bare.cli("init", "--config", target)
    assert (done.returncode, str(bare.folder) in done.stderr) == (3, True)
    assert bare.lines("healthkit.toml") == ["# mine"]
    assert not (bare.folder / "nowhere.toml").exists()

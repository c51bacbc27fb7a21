import asyncio
import subprocess
import sys
import types

import pytest

import healthkit
from healthkit import testing

UP = {"kind": "command", "command": "echo up", "ok_if": {"line": "up"}}


def test_only_an_ok_result_is_truthy_and_nothing_is_written(here):
    assert healthkit.run_check(UP).state is healthkit.State.OK
    assert not healthkit.run_check(UP | {"degraded_if": {"line": "up"}})
    assert list(here.iterdir()) == []


def test_hookspecs_is_there_after_a_plain_import():
    script = "import healthkit; healthkit.hookspecs.healthkit_run_check"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_async_twin_runs_side_by_side(here):
    def meeting(mine, theirs):
        script = f"touch {mine}; until [ -e {theirs} ]; do sleep 0.02; done; echo up"
        return healthkit.run_check_async(UP | {"command": script, "timeout": 60}, name=mine)

    async def both():
        with pytest.raises(RuntimeError, match="run_check_async"):
            healthkit.run_check(UP)
        return await asyncio.gather(meeting("a", "b"), meeting("b", "a"))

    assert [(result.check, bool(result)) for result in asyncio.run(both())] == [
        ("a", True),
        ("b", True),
    ]


@pytest.mark.parametrize("key", [{"timout": 1}, {"max_runs_per_day": 1}, {"depends_on": ["x"]}])
def test_a_wrong_table_is_a_config_error(key):
    with pytest.raises(healthkit.ConfigError, match=next(iter(key))):
        healthkit.run_check(UP | key)


def test_a_command_check_loads_neither_a_heavy_library_nor_the_alerts(box):
    box.config('[checks.it]\nkind = "command"\ncommand = "echo up"\nok_if.line = "up"')
    command = [sys.executable, "-X", "importtime", "-m", "healthkit", "run"]
    done = subprocess.run(command, cwd=box.folder, env=box.env, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pluggy" in loaded and done.returncode == 0
    assert not loaded & {"aiohttp", "psutil", "prometheus_client", "rich", "tenacity", "jmespath"}
    alerts = {"alerter", "events", "messages", "routing", "ledger", "routes", "alert_states"}
    assert not alerts & {
        name.rpartition(".")[2] for name in loaded if name.startswith("healthkit.")
    }


def test_the_contract_catches_a_kind_that_trusts_the_exit_code():
    naive = types.ModuleType("naive")

    async def healthkit_run_check(context):
        return await context.run(["ferry", "status"])

    def healthkit_validate_output(output):
        return healthkit.Verdict("rule_matched" if output.exit_code else "passed")

    naive.healthkit_run_check = healthkit.hookimpl(healthkit_run_check)
    naive.healthkit_validate_output = healthkit.hookimpl(healthkit_validate_output)
    with pytest.raises(AssertionError, match="when its command prints silence, it gives ok"):
        testing.assert_contract(naive, {})
    testing.assert_contract(naive, {"ok_if": {"line": "running"}})

"""A login ping that goes wrong only when another call to the same CLI starts with it."""

import shutil
from pathlib import Path

import pytest

from harness.basics import eventually
from harness.sandbox import brief

EXAMPLE = Path(__file__).parents[2] / "examples/racing-calls"


@pytest.fixture
def example(box):
    shutil.copytree(EXAMPLE, box.folder, dirs_exist_ok=True)
    box.env["TMPDIR"] = str(box.folder)
    return box


def test_stress_finds_the_race(example):
    done = example.cli("stress", "ping", "--times", "3", "--beside", "./agent chat")
    assert done.returncode == 2, done.stdout
    assert "What shall I work on?" in done.stdout
    assert "healthkit lock NAME -- COMMAND" in done.stdout


def test_a_lock_on_both_sides_ends_the_race(example):
    rival = "healthkit lock agent -- ./agent chat"
    done = example.cli("stress", "locked-ping", "--times", "2", "--beside", rival)
    assert done.returncode == 0, done.stdout


def test_the_result_and_the_record_name_the_rival_but_not_its_words(box):
    box.tool(
        "chatterbox",
        """
        if [ "$1" != ok ]; then touch "$HOME/busy"; while sleep 0.1; do :; done; fi
        [ -e "$HOME/busy" ] && echo "What shall I work on?" || echo ok
        """,
    )
    box.config('[checks.ping]\nkind = "llm"\ncommand = ["chatterbox", "ok"]')
    assert box.verdicts() == {"ping": "ok/passed"}
    rival = box.start("chatterbox", "private words")
    eventually((box.folder / "busy").exists)
    result = box.run()["ping"]
    assert brief(result) == "failed/unexpected_output"
    assert result["overlapped"] == [f"process {rival.pid} (chatterbox)"]
    assert f"process {rival.pid}" in box.cli("explain", "ping").stdout
    assert b"private words" not in box.stored_bytes()

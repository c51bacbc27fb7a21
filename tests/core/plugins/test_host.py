"""Finding, refusing and isolating other people's plugins."""

import shelve
import textwrap

import pytest

from harness.basics import eventually
from harness.sandbox import brief
from healthkit import ConfigError
from healthkit._config.loading import load_config

LOCAL = '[settings]\nplugin_dir = "mine"\n'
SOUND = '[checks.sound]\nkind = "command"\ncommand = "echo up"\nok_if.line = "up"\n'
HEAD = "import asyncio, sys, time\nfrom dataclasses import dataclass\nfrom healthkit import *\n"


def hook(signature, body):
    return f"@hookimpl\n{signature}:\n{textwrap.indent(body, '    ')}\n"


def run_hook(body, how="def"):
    return hook(f"{how} healthkit_run_check()", body)


def judging(verdict):
    return run_hook("return Output()") + hook("def healthkit_validate_output()", verdict)


def install(box, **sources):
    for name, source in sources.items():
        box.write(f"mine/{name}.py", HEAD + source)


def test_a_faulty_kind_spoils_only_its_own_check(box):
    swallow = "while True:\n  try: await asyncio.sleep(9)\n  except BaseException: pass"
    kinds = {
        "raises": run_hook("1 / 0"),
        "exits": run_hook("sys.exit(0)"),
        "exits_async": run_hook("sys.exit(0)", "async def"),
        "sub_task": run_hook(
            "async def go(): sys.exit(0)\nawait asyncio.gather(go())", "async def"
        ),
        "waits_badly": run_hook("raise Fault('timeout', retry_after='5')"),
        "stops": run_hook("next(iter(()))"),
        "cancels": run_hook("raise asyncio.CancelledError", "async def"),
        "forgets": run_hook("import os\nprint('noise')\nos.system('echo noise')"),
        "bytes": run_hook("return Output(b'up')"),
        "words": run_hook("return Output(measurements={'n': 'many'})"),
        "fault_passes": run_hook("raise Fault('passed')"),
        "invents": judging("return Verdict('made_up')"),
        "grants": judging("return Verdict('timeout', state=State.OK)"),
        "says_true": judging("return True"),
        "ponders": judging("time.sleep(600)"),
    }
    hung = {
        "pools": run_hook(
            "import concurrent.futures as f\nf.ThreadPoolExecutor().submit(time.sleep, 600)\n"
            "time.sleep(600)"
        ),
        "sleeps": run_hook("time.sleep(600)"),
        "swallows": run_hook(
            swallow.replace("BaseException", "asyncio.CancelledError"), "async def"
        ),
    }
    install(box, **kinds, **hung)
    checks = (f'[checks.{name}]\nkind = "{name}"\ntimeout = 3' for name in {**kinds, **hung})
    box.config(LOCAL, SOUND, *checks)
    assert box.verdicts() == {
        "sound": "ok/passed",
        **dict.fromkeys(kinds, "could_not_run/plugin_error"),
        **dict.fromkeys(hung, "could_not_run/timeout"),
    }


def test_a_pass_that_comes_late_by_blocking_the_loop_does_not_count(box):
    late = run_hook("time.sleep(1)\nreturn Output('up')", "async def")
    install(box, late=late)
    box.config(LOCAL, '[checks.it]\nkind = "late"\ntimeout = 0.2\nok_if.line = "up"')
    assert box.run()["it"]["state"] == "could_not_run"


def test_a_hung_thread_keeps_its_lock_and_is_not_started_again(box):
    install(box, stuck=run_hook("open('starts', 'a', 1).write('x\\n')\ntime.sleep(600)"))
    stuck = '[checks.it]\nkind = "stuck"\ninterval = 0.1\ntimeout = 0.2\nlock = "tool"'
    box.config(LOCAL, stuck)
    served = box.serve()
    eventually(lambda: "not started again" in served.get("/api/v1/checks").text)
    box.write("other.toml", SOUND + 'lock = "tool"\nlock_wait = 0.1')
    other = box.verdicts("--config", "other.toml", "--state-dir", "other")
    assert (other, box.lines("starts")) == ({"sound": "could_not_run/lock_busy"}, ["x"])
    assert served.stop() == 0


@pytest.mark.parametrize(
    ("source", "fix"),
    [
        ("def healthkit_run_check(): pass", "put @healthkit.hookimpl above it"),
        (hook("def healthkit_run_chek()", "pass"), "did you mean 'healthkit_run_check'?"),
        (hook("def healthkit_run_check(config)", "pass"), "it can take check, options, context"),
        (hook("def healthkit_run_check(*, options)", "pass"), "not keyword-only"),
        (hook("def healthkit_run_check(options=None)", "pass"), "has no default"),
        (run_hook("yield").replace("@hookimpl", "@hookimpl(wrapper=True)"), "uses wrapper"),
        (run_hook("pass").replace("@hookimpl", "@hookimpl(tryfirst=True)"), "uses tryfirst"),
        (hook("def healthkit_send_message()", "pass"), "needs the hook healthkit_run_check"),
        ("class Options: pass\n" + run_hook("pass"), "put @dataclass above it"),
        ("@dataclass\nclass Options:\n  a: 'Nope'\n" + run_hook("pass"), "does not import"),
        ("import not_installed", "install what it needs"),
        ("sys.exit(0)", "cannot be imported: SystemExit"),
        ("def (", "SyntaxError"),
        (
            run_hook("pass") + hook("def healthkit_describe_check()", "return Kind(failed={'x'})"),
            "declare the reason 'x'",
        ),
    ],
)
def test_a_wrong_plugin_is_refused_with_the_fix(box, source, fix):
    install(box, odd=source)
    with pytest.raises(ConfigError) as refusal:
        load_config(box.config(LOCAL, '[checks.it]\nkind = "odd"'))
    assert fix in str(refusal.value)


def test_only_what_is_named_is_imported(box):
    install(box, unused="open('imported', 'w')")
    box.config(LOCAL, SOUND)
    assert box.verdicts() == {"sound": "ok/passed"} and not (box.folder / "imported").exists()


def test_a_users_plugin_wins_over_a_bundled_one_of_its_name_and_job(box):
    mine = judging("return Verdict('passed', 'mine')")
    install(box, tcp=mine, command=hook("def healthkit_report_result()", "pass"))
    box.config(LOCAL, SOUND, '[checks.it]\nkind = "tcp"')
    assert [each["message"][:5] for each in box.run().values()] == ["ok_if", "mine"]


def test_two_of_a_users_own_with_one_name_are_an_error(box):
    install(box, twin=run_hook("pass"))
    box.write("site/twin-1.dist-info/METADATA", "Name: twin\nVersion: 1\n")
    box.write("site/twin-1.dist-info/entry_points.txt", "[healthkit.checks]\ntwin = twin\n")
    box.env["PYTHONPATH"] = str(box.folder / "site")
    box.config(LOCAL, '[checks.it]\nkind = "twin"')
    assert "both provide 'twin'" in box.cli("run").stderr


def test_a_plugins_option_or_sub_table_wins_over_the_cores_key(box):
    options = "@dataclass\nclass Options:\n    enabled: bool\n    extends: str\n    for_each: int\n"
    passes = hook(
        "def healthkit_validate_output(options)", "return Verdict('passed', str(options))"
    )
    veto = hook("def healthkit_validate_output(options)", "return Verdict('slow', options.word)")
    install(
        box,
        odd=options + run_hook("return Output()") + passes,
        treat="@dataclass\nclass Options:\n    word: str\n" + veto,
    )
    odd = '[checks.it]\nkind = "odd"\nenabled = false\nextends = "x"\nfor_each = 2'
    box.config(LOCAL, SOUND + 'treat.word = "mine"', odd, 'treat.timeout = "failed"')
    assert [each["message"] for each in box.run().values()] == [
        "treat: mine",
        "Options(enabled=False, extends='x', for_each=2)",
    ]


@pytest.mark.parametrize(
    ("hint", "value", "problem"),
    [
        ("Annotated[int, Meta(ge=1)]", "0", "must be at least 1"),
        ("Annotated[Duration, Meta(le=60)] | None", '"2m"', "must be at most 60"),
        ("Annotated[list[Secret], Meta(min_length=1)]", "[]", "must not be empty"),
        ("list[Annotated[str, Meta(pattern='^a')]]", '["b"]', "must match '^a'"),
    ],
)
def test_an_options_limits_are_kept(box, hint, value, problem):
    head = "from typing import Annotated\nfrom msgspec import Meta\n"
    install(box, odd=f"{head}@dataclass\nclass Options:\n    n: {hint}\n" + run_hook("pass"))
    with pytest.raises(ConfigError) as refusal:
        load_config(box.config(LOCAL, f'[checks.it]\nkind = "odd"\nn = {value}'))
    assert str(refusal.value).endswith(problem)


def test_a_broken_package_is_named_and_spoils_no_other(box):
    box.write("site/odd_pack-1.dist-info/METADATA", "Name: odd-pack\nVersion: 1\n")
    box.write("site/odd_pack-1.dist-info/entry_points.txt", "[healthkit.checks]\nodd = odd_pack\n")
    box.write("site/odd_pack.py", "import not_installed")
    box.env["PYTHONPATH"] = str(box.folder / "site")
    box.config(SOUND)
    listing = box.cli("plugins")
    assert (listing.returncode, box.cli("run").returncode) == (3, 0)
    assert "odd-pack" in listing.stderr and "not_installed" in listing.stderr
    assert "heartbeat" in listing.stdout


def test_a_kinds_option_wins_over_a_shared_key_and_is_documented(box):
    options = '@dataclass\nclass Options:\n  retries: str = "few"\n  """How patient it is."""\n'
    install(
        box,
        own=options + hook("def healthkit_run_check(options)", "return Output(options.retries)"),
    )
    box.config(LOCAL, '[checks.it]\nkind = "own"\nretries = "many"\nok_if.equals = "many"')
    assert box.verdicts() == {"it": "ok/passed"}
    assert (
        'retries (text; default "few")\n    How patient it is.' in box.cli("plugins", "own").stdout
    )


def test_reporters_are_isolated_and_sub_tables_run_in_their_order(box):
    def noting(name):
        note = f"open('notes', 'a', 1).write(f'{name} {{previous is None}} {{event}}\\n')"
        return hook("def healthkit_report_result(previous, event)", note)

    install(
        box,
        broken=hook("def healthkit_report_result()", "raise RuntimeError('out of ink')"),
        first="ORDER = 2\n" + noting("first"),
        second="ORDER = 1\n" + noting("second"),
    )
    failing = SOUND + 'failed_if.line = "up"\nfirst = {}\nsecond = {}'
    box.config(LOCAL, "[plugins.broken]", failing)
    assert "out of ink" in box.cli("run").stderr
    assert brief(box.run("--act")["sound"]) == "failed/rule_matched"
    box.run("--act")
    assert box.lines("notes") == [
        "second True None",
        "first True None",
        "second True failed",  # a run by hand is not the previous result of one that acts
        "first True failed",
        "second False None",
        "first False None",
    ]


LEFT_TO_THE_EXIT = """
import atexit, dbm.dumb, pathlib, shelve

LOG = open("log", "a")
SHELF = shelve.Shelf(dbm.dumb.open("shelf"))  # it has no descriptor, and writes as it is freed

@dataclass
class Options: ...

def write():
    LOG.write("kept")
    SHELF["it"] = "a"
    SHELF["it"] = "kept"
    atexit.register(pathlib.Path("notes").write_text, "kept")
    return True
"""


@pytest.mark.parametrize("command", ["run", "serve"])
@pytest.mark.parametrize("check", ['kind = "lazy"', 'kind = "python"\nfunction = "lazy:write"'])
def test_what_users_code_leaves_to_the_exit_is_written(box, command, check):
    kind = run_hook("write()\nreturn Output()", "async def")
    kind += hook("def healthkit_validate_output()", "return Verdict('passed')")
    install(box, lazy=LEFT_TO_THE_EXIT + kind)
    box.write("lazy.py", HEAD + LEFT_TO_THE_EXIT)
    box.config(LOCAL, "[checks.it]", check)
    if command == "run":
        assert box.cli("run").returncode == 0
    else:
        served = box.serve()
        served.wait_for("it", "ok/passed")
        assert served.stop() == 0
    assert box.lines("notes") == ["kept"]
    assert box.lines("log") == ["kept"]
    with shelve.open(str(box.folder / "shelf"), "r") as shelf:
        assert shelf["it"] == "kept"


def test_a_hung_reporter_delays_no_check_and_errors_are_counted(box):
    install(
        box,
        hung=hook("def healthkit_report_result()", "time.sleep(600)"),
        broken=hook("def healthkit_report_result()", "sys.exit(1)"),
    )
    box.config(LOCAL, "[plugins.hung]\n[plugins.broken]", SOUND + "interval = 0.1")
    served = box.serve()
    eventually(lambda: served.value("healthkit_reporter_errors_total", reporter="broken") >= 5)
    assert served.stop() == 0


def test_a_kind_cannot_be_turned_on_as_a_validator(box):
    install(box, gauge=judging("return Verdict('rule_matched')"))
    box.config(LOCAL, SOUND, "[plugins.gauge]")
    assert "is a kind" in box.cli("run").stderr
    assert box.cli("plugins").stdout.count("gauge.py") == 1


def test_a_default_written_as_text_is_converted_and_a_missing_await_is_named(box):
    options = "@dataclass\nclass Options:\n  age: Duration = '1h'\n"
    install(
        box,
        aged=options
        + hook("def healthkit_run_check(options)", "return Output(f'{options.age + 1}')"),
        hasty=hook("def healthkit_run_check(context)", "return Output(context.run('true').stdout)"),
    )
    box.config(
        LOCAL, '[checks.a]\nkind = "aged"\nok_if.equals = "3601.0"\n[checks.b]\nkind = "hasty"'
    )
    results = box.run()
    assert results["a"]["state"] == "ok" and "`async def`" in results["b"]["message"]


def test_an_async_hook_works_under_a_plain_decorator(box):
    decorator = "import functools\ndef logged(f):\n  return functools.wraps(f)(lambda *a: f(*a))\n"
    hidden = "@logged\nasync def healthkit_run_check(check)"
    install(box, named=decorator + hook(hidden, "return Output(check.name)"))
    box.config(LOCAL, '[checks.it]\nkind = "named"\nok_if.equals = "it"')
    assert box.verdicts() == {"it": "ok/passed"}

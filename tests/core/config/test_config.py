import pytest

from healthkit import ConfigError
from healthkit._config.loading import load_config
from healthkit._config.paths import state_folder

CHECK = '[checks.it]\nkind = "command"\ncommand = "echo up"\n'
SOUND = CHECK + 'ok_if.line = "up"\n'


@pytest.fixture
def load(tmp_path):
    def load(text):
        path = tmp_path / "healthkit.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(path)

    return load


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (SOUND + "timout = 1", "checks.it.timout: unknown key; did you mean 'timeout'?"),
        (SOUND + "cdw = 'x'", "checks.it.cdw: unknown key; did you mean 'cwd'?"),
        (SOUND + "timeout = 0", "checks.it.timeout: must be positive"),
        (SOUND + "timeout = 'soon'", "checks.it.timeout: 'soon' is not a duration"),
        (SOUND + "retries = -1", "checks.it.retries: must be at least 0"),
        (SOUND + "retries = true", "checks.it.retries: must be a whole number"),
        (SOUND + "max_output = 'big'", "checks.it.max_output: must be a number of bytes"),
        (SOUND + "treat.timeout = 'ok'", "checks.it.treat.timeout: unknown value 'ok'"),
        (SOUND + "treat.stale = 'failed'", "checks.it.treat.stale: the state of this reason"),
        (SOUND + "treat.timeot = 'failed'", "unknown reason; did you mean 'timeout'?"),
        (SOUND + "labels.job = 'x'", "checks.it.labels.job: healthkit or Prometheus sets"),
        (SOUND + "labels.a-b = 'x'", "checks.it.labels.a-b: a label's name is"),
        (SOUND + "depends_on = ['itt']", "unknown check 'itt'; did you mean 'it'?"),
        (SOUND + "depends_on = ['it']", "checks.it.depends_on: forms a cycle: it -> it"),
        (SOUND + "depends_on = 'it'", "checks.it.depends_on: must be a list"),
        (SOUND + "env.A = { envv = 'A' }", 'checks.it.env.A: must be a string, { env = "NAME" }'),
        (SOUND + "failed_if.line = ['a', 'b']", 'failed_if = [{ line = "a" }, { line = "b" }]'),
        (SOUND + "failed_if = {}", "checks.it.failed_if: must be a table of matchers"),
        (SOUND + "ok_if.regex = '(a'", "checks.it.ok_if.regex: is not a valid RE2 pattern"),
        (SOUND + "ok_if.json = 'n < 3'", "checks.it.ok_if.json: is not a JMESPath expression"),
        (SOUND + "ok_if.json = 'up == true'", "would be read as a field's name; write `true`"),
        (SOUND + "ok_if.json = 'is == \"up\"'", "would be read as a field's name; write 'up'"),
        (SOUND + "ok_if.json = 'lenght(a)'", "JMESPath has no function lenght()"),
        (SOUND + "ok_if.json_schema = '~nobody-here/a'", "ok_if.json_schema: cannot read"),
        (SOUND + "ok_if.json_schema = 'no.json'", "checks.it.ok_if.json_schema: cannot read"),
        (SOUND + "ok_if.json_schema = { type = 3 }", "json_schema: is not a JSON Schema"),
        (SOUND + "ok_if.contains = ''", "checks.it.ok_if.contains: is blank"),
        (SOUND + "ok_if.contains = 2026-01-01", "checks.it.ok_if.contains: must be text"),
        (CHECK + "ok_if = [{ lin = 'a' }]", "ok_if[0].lin: unknown matcher; did you mean 'line'?"),
        (CHECK, "checks.it.ok_if: must require some output"),
        (CHECK + "ok_if.not_contains = 'error'", "checks.it.ok_if: must require some output"),
        (CHECK + "ok_if.regex = '.*'", "checks.it.ok_if: must require some output"),
        (CHECK + "ok_if = [{ line = 'a' }, { exit_code = 0 }]", "ok_if: must require some output"),
        ("[checks.it]\nkind = 'command'", "checks.it.command: is required"),
        ("[checks.'a b']\nkind = 'comand'", "checks.\"a b\".kind: unknown kind 'comand'; did you"),
        ("[checks]\nit = 3", "checks.it: must be a table"),
        ("[[checks]]\nkind = 'command'", "checks: must be a table"),
        (SOUND + "[check.other]", "check: unknown section; did you mean 'checks'?"),
        (SOUND + "[defaults]\nintervall = 3", "defaults.intervall: unknown key"),
        (SOUND + "[settings]\nplugin_dir = 'none'", "settings.plugin_dir:"),
        (SOUND + "[plugins.nope]", "plugins.nope: unknown plugin 'nope'"),
        ("# nothing", "has no check"),
        (
            "```toml\n" + SOUND + "```",
            "line 1, column 1: Invalid statement; the line is a Markdown",
        ),
        (SOUND + "retries\u00a0= 1", "no-break space"),
        (SOUND + "description = \u201chi\u201d", "curly quotes"),
        (SOUND + "timeout = 10s", 'text and durations go in quotes, as in "10s"'),
        (SOUND + 'ok_if.regex = "\\d"', "'single quotes'"),
        (SOUND.encode("utf-16"), "save the file as UTF-8"),
        (SOUND + "a = " + "[" * 5000 + "]" * 5000, "nested too deeply"),
        (SOUND + "#" * (16 << 20), "larger than the limit of 16 MiB"),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_a_mistake_is_named_with_its_file_and_key(load, text, problem):
    with pytest.raises(ConfigError) as refusal:
        load(text)
    assert problem in str(refusal.value)
    assert all("healthkit.toml" in line for line in refusal.value.problems)


def test_all_errors_come_at_once_with_exit_3(box):
    box.config(CHECK + "timeout = 'x'\ncwd = 3\n", SOUND.replace(".it", ".other") + "retrys = 1")
    done = box.cli("run")
    assert (done.returncode, done.stdout) == (3, "")
    for key in ("it.timeout", "it.cwd", "other.retrys"):
        assert f"healthkit.toml: checks.{key}: " in done.stderr


def test_a_file_saved_on_windows_with_numbers_in_quotes_means_the_same(load):
    plain = load(SOUND + "retries = 2\ntimeout = 2.5\n").plans["it"].check
    text = "\ufeff" + (SOUND + 'retries = "2"\ntimeout = "2.5"\n').replace("\n", "\r\n")
    saved = load(text).plans["it"].check
    assert (saved.retries, saved.timeout) == (plain.retries, plain.timeout) == (2, 2.5)


def test_defaults_fill_in_but_never_hurry_a_model(load):
    asks = '[checks.{}]\nkind = "llm"\ncommand = ["agent"]\n'
    plans = load(
        "[defaults]\ninterval = '5s'\ntimeout = '2m'\nlabels = { team = 'a', tier = '1' }\n"
        + (SOUND + "labels.tier = '2'\n")
        + asks.format("model")
        + (asks.format("eager") + "interval = '5s'")
    ).plans
    assert [plan.check.interval for plan in plans.values()] == [5, 600, 5]
    assert plans["model"].check.timeout == 120
    assert plans["it"].check.labels == {"team": "a", "tier": "2"}


def test_a_folder_of_files_with_spaces_in_its_name(box):
    box.write("my checks/a.toml", CHECK.replace('"echo up"', '"cat answer"') + "ok_if.line = 'up'")
    box.write("my checks/b.toml", "[defaults]\nslow_after = '1h'")
    box.write("my checks/answer", "up\n")
    assert box.verdicts("--config", "my checks") == {"it": "ok/passed"}
    box.write("my checks/c.toml", SOUND)
    assert "c.toml: checks.it: is already set in" in box.cli("run", "--config", "my checks").stderr


def test_the_configuration_is_looked_for_in_order(box):
    assert "healthkit init" in box.cli("validate").stderr
    for name in (".config/healthkit/healthkit.toml", "healthkit.toml", "named.toml"):
        box.write(name, SOUND.replace("it]", f'"{name}"]'))
        box.env |= {"HEALTHKIT_CONFIG": name} if name == "named.toml" else {}
        assert list(box.run()) == [name]


def test_each_configuration_has_a_state_folder_of_its_own(here):
    def folder(name):
        return state_folder(None, lambda: here / name)

    assert folder("a/healthkit.toml") == folder("a") != folder("b/healthkit.toml")


def test_too_many_checks_are_refused(load):
    with pytest.raises(ConfigError, match="limit of 50,000"):
        load("".join(f"[checks.c{n}]\n" for n in range(50_001)))


def test_a_check_counts_as_changed_only_if_what_it_uses_has_changed(load, tmp_path):
    def fingerprint(defaults, schema):
        (tmp_path / "schema.json").write_text(schema)
        text = f"[defaults]\n{defaults}\n{CHECK}interval = 5\nok_if.json_schema = 'schema.json'"
        return load(text).plans["it"].fingerprint

    first = fingerprint("interval = 1\ntimeout = 1", "{}")
    assert fingerprint("interval = 2\ntimeout = 1", "{}") == first
    assert fingerprint("interval = 1\ntimeout = 2", "{}") != first
    assert fingerprint("interval = 1\ntimeout = 1", '{"type": "array"}') != first

"""Variables, templates and `for_each`."""

import pytest

import healthkit
from healthkit import ConfigError, Output
from healthkit._config.loading import load_config

BASE = '[templates.base]\nkind = "command"\ncommand = "echo up"\nok_if.line = "up"\n'


@pytest.fixture
def load(box):
    return lambda *parts: load_config(box.config(*parts))


@pytest.fixture
def problems(box, load):
    def problems(*parts):
        with pytest.raises(ConfigError) as refusal:
            load(*parts)
        return [
            each.removeprefix(f"{box.folder}/healthkit.toml: ") for each in refusal.value.problems
        ]

    return problems


def test_fill_leaves_other_braces_and_does_not_search_what_it_filled_in():
    values = {"a": "{b}", "b": "no"}
    assert healthkit.fill({"k": ["{a} ${a} {c} {a", 1]}, values) == {"k": ["{b} ${a} {c} {a", 1]}


def test_each_combination_becomes_a_check(load, monkeypatch):
    monkeypatch.setenv("STAGE", "prod")
    plans = load(
        'vars.stage = { env = "STAGE" }',
        BASE + 'labels = { stage = "{stage}", team = "none" }',
        '[checks."{team}-{n}"]\nextends = "base"\nlabels.team = "{team}"\nretries = "{n}"',
        'for_each = { team = ["pay", "{stage}"], n = [1, 2] }',
    ).plans
    assert list(plans) == ["pay-1", "pay-2", "prod-1", "prod-2"]
    check = plans["pay-2"].check
    assert (check.labels, check.retries) == ({"stage": "prod", "team": "pay"}, 2)


def test_a_row_can_turn_its_copy_off_and_a_notifier_may_still_name_it(load):
    config = load(
        BASE,
        '[checks."q-{q}"]\nextends = "base"\nenabled = "{on}"',
        'for_each = [{ q = "a", on = true }, { q = "b", on = false }]',
        '[notify.x]\nkind = "command"\ncommand = "cat"\nchecks = ["q-b"]',
    )
    assert (list(config.plans), config.warnings) == (["q-a"], [])


def test_a_header_replaces_its_templates_in_any_letter_case(load):
    [plan] = load(
        '[templates.api]\nkind = "http"\nurl = "http://localhost/"',
        'headers = { x-a = "1", x-b = "1" }',
        '[checks.it]\nextends = "api"\nheaders.X-A = "2"',
    ).plans.values()
    sent = {name: value.reveal() for name, value in plan.owner.options.headers.items()}
    assert sent == {"x-b": "1", "X-A": "2"}


def test_a_variable_is_plain_text_in_a_pattern_unless_it_is_the_whole_pattern(load):
    [plan] = load(
        "vars = { host = 'a.b', digits = '^\\d+$' }",
        BASE,
        "[checks.it]\nextends = 'base'\nok_if.regex = '^{host}$'\nfailed_if.regex = '{digits}'",
    ).plans.values()
    assert [plan.check.ok_if.holds(Output(text)) for text in ("a.b", "axb")] == [True, False]
    assert plan.check.failed_if.holds(Output("12"))


def test_an_error_names_the_key_that_was_written_once(problems):
    found = problems(
        BASE + 'timeout = "soon"\nlabels.job = "x"',
        '[checks.plain]\nextends = "base"\nlabels.team = "a"',
        '[checks."it-{n}"]\nextends = "base"\nfor_each.n = [1, 2, 3]\nslow_after = "{n}x"',
    )
    keys = ["templates.base.timeout", "templates.base.labels.job", 'checks."it-{n}".slow_after']
    assert [each.partition(": ")[0] for each in found] == keys


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('extends = "bse"', "checks.it.extends: unknown template 'bse'; did you mean 'base'?"),
        ('extends = "a"\n[templates]\na.extends = "b"\nb.extends = "a"', "cycle: a -> b -> a"),
        ('extends = "base"\nfor_each.n = [1, 2]', "a second check would be called 'it'"),
        ('extends = "base"\nfor_each.n = []', "checks.it.for_each: must be a table of lists"),
        ('extends = "base"\nfor_each.target = [1]', "healthkit fills in {target} itself"),
        ('extends = "base"\n[vars]\na = "{b}"\nb = "{a}"', "vars.a: forms a cycle: a -> b -> a"),
        (
            'extends = "base"\n[vars]\na0 = "x"\n'
            + "".join(f'a{n + 1} = "{{a{n}}}{{a{n}}}"\n' for n in range(64)),
            "vars.a20: would have over 1,000,000 characters",
        ),
        ('extends = "base"\nenabled = "no"', "checks.it.enabled: must be true or false"),
        ('extends = "base"\nenabled = false', "every check has enabled = false"),
        ('extends = "base"\n[vars]\na.env = "NOT_SET"', "vars.a: the environment variable NOT_SET"),
        (
            'extends = "base"\n' + "".join(f"for_each.{n} = {[*range(99)]}\n" for n in "abcdef"),
            "over the limit of 50,000",
        ),
    ],
)
def test_a_mistake_is_refused_with_one_message(problems, text, problem):
    [only] = problems(BASE, f"[checks.it]\n{text}")
    assert problem in only


def test_an_edit_that_cannot_change_a_verdict_keeps_the_fingerprint(load):
    def fingerprint(more):
        return load(BASE, f'[checks.it]\nextends = "base"\n{more}').plans["it"].fingerprint

    same = 'timeout = 60\ninterval = "1h"\ndescription = "x"\nlabels.a = "b"\nalert_after = 3'
    assert fingerprint('timeout = "1m"') == fingerprint(same)
    edits = ("", "timeout = 1", 'command = "echo"', 'ok_if.line = "on"', "env.A = 'b'")
    assert len(set(map(fingerprint, edits))) == len(edits)


def test_a_file_in_a_subfolder_is_warned_of(box):
    box.write("conf/a.toml", BASE + '[checks.it]\nextends = "base"')
    box.write("conf/teams/b.toml", "")
    done = box.cli("validate", "--config", "conf")
    assert done.returncode == 0 and "teams/b.toml is not read" in done.stderr


def test_a_variable_can_use_another(load, monkeypatch):
    monkeypatch.setenv("SITE", "{url}.test")
    variables = '[vars]\nurl = "https://{host}/"\nhost = "api.{site}"\nsite.env = "SITE"'
    config = load(BASE, variables, '[checks.it]\nextends = "base"\ndescription = "{url}"')
    assert config.plans["it"].check.description == "https://api.{url}.test/"


def test_a_wrong_dependency_is_reported_for_one_copy(problems):
    copies = '[checks."a{n}"]\nextends = "base"\nfor_each.n = [1, 2]\ndepends_on = ["b{n}"]'
    [only] = problems(BASE, copies)
    assert "unknown check 'b1'" in only

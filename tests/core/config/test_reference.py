from dataclasses import dataclass, field

import healthkit
from healthkit._config.reference import options_of


@dataclass
class Login:
    user: str


@dataclass
class Options:
    url: healthkit.Secret = field(default_factory=lambda: healthkit.Secret("https://a.test/"))
    login: Login | None = None
    logins: list[Login] = field(default_factory=list)


def test_a_secret_is_not_shown_as_a_default():
    assert options_of(Options)[0].default == ""


def test_a_nested_dataclass_is_called_a_table():
    assert [option.type for option in options_of(Options)[1:]] == ["table", "list of table"]

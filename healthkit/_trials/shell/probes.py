"""Telling a probe from an action, and from a command whose exit code is its whole answer.

Nothing is known about most tools. In a short script a call is a probe unless its words show
otherwise. A long one is mostly installing or starting things, so there it needs a sign as well.
"""

import re
from itertools import pairwise

from healthkit._trials.shell import words
from healthkit._trials.shell.flow import Call
from healthkit._trials.shell.syntax import Script

_BY_CODE = words.BUILT_IN | words.LOCAL | words.ANSWER_BY_CODE
_LOCAL_FAMILIES = re.compile(
    r"u?dpkg|deb-|debconf|db_(?:f?get|go|input|metaget)$|apt-|pkg-?config|sha\d+sum|md5sum"
    r"|ip6?tables|mkfs|fsck|grub|systemd-|xdg-|.*pidfile"
)
_PREDICATE = re.compile(
    r"(?:^|[-_])(?:is|in|has|have|exists?|binary|installed)(?:[-_]|$)|enabled|feature|getarg"
)
_INTERPRETER = re.compile(r"python[\d.]*|perl|ruby|node")
_CHANGES = re.compile(
    rf"(?i)(?<![a-z])(?:alter|grant|{'|'.join(sorted(words.ACTS - {'up'}))})(?![a-z])"
)
_REMOTE_TEST = re.compile(r"(?:\[\[?|test|grep|pgrep|which|command -v|kill -0)(?: |$)")
_DOES_NOTHING = re.compile(r"(?:^| )(?:(?:/bin/)?true|exit(?: 0)?|echo(?: \S+)?)$")
_SENDS = re.compile(
    r"-[a-zA-Z]*[dFT]|--(?:data|form|upload|post|json).*|(?:-X)?(?:POST|PUT|DELETE)"
)
_ONLY_SAYS_PROGRAM = re.compile(r"^cmd_|_?(?:bin|binary|cmd|command|path|prog)$")
_ASKS_OF_HEALTH = re.compile(r"(?i)^[\w-]*(?:status|ping|health\w*|whoami|alive|ready|monitor)$")
_SPEAKS_OF_HEALTH = re.compile(
    r"(?i)(?<![a-z])(?:alive|dead|(?:un)?healthy?|(?:un)?reachable|is (?:up|down)|outage|watchdog"
    r"|probe|alert|restart|reconnect|not (?:running|responding)|logged (?:in|out))(?![a-z])"
)
_NEAR = 100
_FLAGS_WITH_A_VALUE = ("-u", "-g", "-k", "-s", "--user", "--signal")


def is_probe(call: Call, script: Script) -> bool:
    """Whether a call asks how something is, and its output is thrown away."""
    written, *arguments = _without_prefixes(call.words) or [""]
    program, *arguments = _without_prefixes([*script.expand(written), *arguments]) or [""]
    name = _name(program)
    if not name or not (call.discarded or _discards_by_flag(name, arguments)):
        return False
    if _answers_by_code(program, name, arguments):
        return False
    if name in words.MODELS:
        return True
    if name in words.CLIENTS:
        return not _client_acts(name, arguments, call.feed)
    parts = re.findall(r"[a-z]+", program.rpartition("/")[2].lower())
    if not _about_health(call, script, [*parts, *arguments]):
        return False
    if words.ASKS.intersection([*parts, *map(_verb, arguments)]):
        return not _acts(arguments)
    # A function or a variable from a library is as likely to be `grep` under another name.
    from_a_library = script.uses_a_library and re.fullmatch(r"\$[^/]*|\w*_\w*", program)
    local = _PREDICATE.search(name) or any(each.startswith("/dev/") for each in arguments)
    return not (from_a_library or local or words.ACTS.intersection(parts) or _acts(arguments))


def _about_health(call: Call, script: Script, said: list[str]) -> bool:
    """Whether the script is short, or the call or the lines around it speak of health."""
    if script.is_short or any(_ASKS_OF_HEALTH.search(word) for word in said):
        return True
    if _DOES_NOTHING.search(
        " ".join(said)
    ):  # as in `ssh box true`, which only tests the connection
        return True
    start = call.node.start_byte
    return bool(_SPEAKS_OF_HEALTH.search(script.between(max(start - _NEAR, 0), start + 2 * _NEAR)))


def program_of(call: Call) -> str:
    """The program's name alone. Its arguments could hold a secret."""
    return _without_prefixes(call.words)[0]


def _without_prefixes(line: list[str]) -> list[str]:
    """`sudo -u web timeout 5 tool status` is a call of `tool`."""
    start = 0
    while start < len(line) and _is_prefix(line[start], line[start + 1 :]):
        operand = _name(line[start]) in ("timeout", "chroot")
        start += 1
        while start < len(line) and re.match(r"-|\d|\w+=", line[start]):
            operand = operand and not line[start][0].isdigit()
            start += 2 if line[start] in _FLAGS_WITH_A_VALUE else 1
        start += operand  # a folder, or a duration in a variable
    return line[start:]


def _is_prefix(word: str, rest: list[str]) -> bool:
    if word == "command":
        return bool(rest) and not rest[0].startswith("-")
    return _name(word) in words.PREFIXES


def _name(program: str) -> str:
    """What a program is called. `$CURL_BIN` is probably curl, but `./test` is not test."""
    folder, _, name = program.lower().rpartition("/")
    if name.startswith("$"):
        return _ONLY_SAYS_PROGRAM.sub("", name.strip("${}")).rpartition("_")[2] or name
    return name if not folder or re.search(r"bin(?:dir)?\}?$", folder) else f"/{name}"


def _discards_by_flag(name: str, arguments: list[str]) -> bool:
    if name not in ("curl", "wget"):
        return False
    line = " ".join(["", *arguments, ""])
    if re.search(r" (?:-[a-zA-Z]*w|--write-out) ", line):  # it prints something else to read
        return False
    return bool(re.search(r" (?:-[a-zA-Z]*[oO] ?|--output\S*[ =])/dev/null | --spider ", line))


def _answers_by_code(program: str, name: str, arguments: list[str]) -> bool:
    return bool(
        name in _BY_CODE
        or _LOCAL_FAMILIES.match(name)
        or "/init.d/" in program
        or program in ("$0", "status")  # as init scripts use them
        or (_INTERPRETER.fullmatch(name) and re.match(r"-[ceM]", "".join(arguments)))
        or (name == "git" and "ls-remote" not in arguments)
        or (name == "openssl" and "s_client" not in arguments)
        or (name == "ssh" and any(map(_REMOTE_TEST.match, arguments)))
        or re.search(r"\b(?:ping -c|pg_isready)", " ".join(arguments))  # through a wrapper
        or (words.ABOUT_ITSELF | words.ASKS_FOR_THE_CODE).intersection(arguments)
        or arguments in (["-h"], ["-V"])
    )


def _client_acts(name: str, arguments: list[str], feed: str) -> bool:
    if name in ("curl", "wget"):
        saves = any(
            re.fullmatch(r"-[a-zA-Z]*[oO]|--output", flag) and value not in ("/dev/null", "-")
            for flag, value in pairwise([*arguments, ""])
        )
        return saves or (name == "curl" and any(map(_SENDS.fullmatch, arguments)))
    if feed and not re.match(r"(?:! +)?(?:echo|printf)|<<", feed):
        return True  # a file or a stream is there to be stored or run
    scripts = [feed, *(each for each in arguments if " " in each)]  # SQL, or a remote command
    return any(map(_CHANGES.search, scripts)) or _acts(arguments)


def _acts(arguments: list[str]) -> bool:
    """The first verb decides: `login status` asks, and so does `status restart-queue`."""
    if _DOES_NOTHING.search(" ".join(arguments)):  # `run box -- echo ok`
        return False
    verbs = [_verb(argument) for argument in arguments]
    first = next((n for n, verb in enumerate(verbs) if verb in words.ACTS | words.ASKS), None)
    return first is not None and words.ASKS.isdisjoint(verbs[first : first + 2])


def _verb(argument: str) -> str:
    """`get` in `get-caller-identity`, `restart` in `--restart`, `drop` in `DROP TABLE t`."""
    return re.split(r"[-_ ]", argument.lstrip("-").lower(), maxsplit=1)[0]

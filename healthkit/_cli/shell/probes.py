"""Telling a probe from an action, and from a command whose exit code is its whole answer.

Most commands that scripts silence and test are one of the latter two, so a probe needs evidence:
a client of something remote, a word that asks, or code around it that speaks of health.
"""

import re
from itertools import pairwise, takewhile

from healthkit._cli.shell.flow import Call


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Tools of the local system. They answer by exit code or change something, and need no login.
_LOCAL = _set("""
    . : [ alias awk basename blkid btrfs cat cd chgrp chmod chown cmp command cp cryptsetup date dd
    declare df diff dirname echo egrep eval exit expr false fgrep file find findmnt flock fuser
    getent gpg grep gzip hash head id ifconfig ip iptables jq kill killall ln logger ls lsblk lsmod
    lsof lvs mdadm mkdir modinfo modprobe mount mountpoint mv nft perl pgrep pidof pkill popd printf
    ps pushd read readlink realpath return rg rm rmdir rpm sed set shift sleep sort source stat
    sysctl tail tar tee test touch tput true tty type typeset ulimit umount unset vgs wait which
    xargs yq zfs zgrep zpool
""")
# Their exit codes are specified, and what they print adds nothing.
_ANSWER_BY_CODE = _set("""
    arping checkproc fping invoke-rc.d launchctl nc ncat netcat pg_ctl pg_isready pidofproc ping
    ping6 rc-service rc_status service start-stop-daemon status status_of_proc systemctl 0
""")
_LOCAL_FAMILIES = re.compile(r"dpkg|deb-|db_|apt-|update-|pkg-?config|sha\d+sum|md5sum|.*pidfile")
_REMOTE = _set("""
    claude codex curl dig gemini http ldapsearch llm mariadb mongo mongosh mysql nslookup psql
    redis-cli smbclient snmpget snmpwalk sqlplus ssh wget
""")
_ASKS = _set("""
    alive health healthcheck healthy healthz ping probe ready state stats status whoami
""")
# As a subcommand these ask too. As a flag or in a program's name, they often do not.
_SUBCOMMANDS_THAT_ASK = _set("auth check ssh")
# Any tool can look something up. It is a probe only if a server has to answer.
_LOOK_UPS = _set("api cluster get info list lookup ls ps")
_HAS_A_SERVER = re.compile(
    r"aws|az|consul|docker|gcloud|gh|glab|gsutil|helm|nomad|oc|openstack|podman|vault"
    r"|.*(?:ctl|cli|client|admin)"
)
_ACTS = _set("""
    add apply build clean cleanup clone commit copy cp create delete deploy destroy disable down
    drop enable flush import init insert install kill load login logout mkdir mount mv pull push put
    reload remove reset restart rm run send set shutdown start stop sync touch unlock up update
    upgrade upload write
""")
_CHANGES = re.compile(rf"(?i)(?<![a-z])(?:alter|grant|{'|'.join(sorted(_ACTS - {'up'}))})(?![a-z])")
_REMOTE_TEST = re.compile(r"(?:\[\[?|test|grep|pgrep|which|command -v|kill -0)(?: |$)")
_ABOUT_ITSELF = _set("--help --version -help -version help")
_ASKS_FOR_THE_CODE = _set("--exit-code --exit-status --exists is-active is-enabled is-failed")
_SENDS = re.compile(
    r"-[a-zA-Z]*[dFT]|--(?:data|form|upload|post|json).*|(?:-X)?(?:POST|PUT|DELETE)"
)
_ABOUT_HEALTH = re.compile(
    r"(?i)(?<![a-z])(?:alive|dead|(?:un)?healthy?|health_?check|(?:un)?reachable|is (?:up|down)"
    r"|not responding|logged[ _](?:in|out))(?![a-z])"
)
_RESCUE = re.compile(r"(?i)(?<![a-z])(?:restart|alert)(?![a-z])")
_PREFIXES = _set(
    "builtin chronic chroot doas env exec ionice nice nohup setsid stdbuf sudo time timeout"
)
_FLAGS_WITH_A_VALUE = _set("-u -g -k -s --user --signal")


def is_probe(call: Call) -> bool:
    """Whether a call asks how something is, and its output is thrown away."""
    program, *arguments = _without_prefixes(call.words) or [""]
    names = _names(program)
    if not program or not (call.discarded or _discards_by_flag(names, arguments)):
        return False
    if _answers_by_code(program, names, arguments) or _acts(names, arguments):
        return False
    if _asks(program, names, arguments):
        return True
    if names & _REMOTE:
        return not call.fed  # what is piped into a client is usually there to be stored or run
    if program.startswith("$") and all(each.startswith("$") for each in arguments):
        return False  # it could be anything
    branch = (call.use.branch or "")[:120]
    # A restart after a success is a deployment, not a rescue.
    rescue = branch.partition("else")[2] if call.use.on_success else branch
    return bool(_ABOUT_HEALTH.search(f"{call.function} {branch}") or _RESCUE.search(rescue))


def program_of(call: Call) -> str:
    """The program's name alone. Its arguments could hold a secret."""
    return _without_prefixes(call.words)[0]


def _without_prefixes(words: list[str]) -> list[str]:
    """`sudo -u web timeout 5 tool status` is a call of `tool`."""
    start = 0
    while start < len(words) and _is_prefix(words[start], words[start + 1 :]):
        operand = words[start].endswith(("timeout", "chroot"))
        start += 1
        while start < len(words) and re.match(r"-|\d|\w+=", words[start]):
            operand = operand and not words[start][0].isdigit()
            start += 2 if words[start] in _FLAGS_WITH_A_VALUE else 1
        start += operand  # a folder, or a duration in a variable
    return words[start:]


def _is_prefix(word: str, rest: list[str]) -> bool:
    if word == "command":
        return bool(rest) and not rest[0].startswith("-")
    return word.rpartition("/")[2] in _PREFIXES


def _names(program: str) -> set[str]:
    """What a program may be called. `$CURL_BIN` is probably curl."""
    name = program.rpartition("/")[2].lower()
    return set(re.findall(r"[a-z0-9]+", name)) if name.startswith("$") else {name}


def _discards_by_flag(names: set[str], arguments: list[str]) -> bool:
    if not names & {"curl", "wget"}:
        return False
    line = " ".join(["", *arguments, ""])
    if re.search(r" (?:-[a-zA-Z]*w|--write-out) ", line):  # it prints something else to read
        return False
    return bool(re.search(r" (?:-[a-zA-Z]*[oO] ?|--output\S*[ =])/dev/null | --spider ", line))


def _answers_by_code(program: str, names: set[str], arguments: list[str]) -> bool:
    return bool(
        names & (_LOCAL | _ANSWER_BY_CODE)
        or any(map(_LOCAL_FAMILIES.match, names))
        or "/init.d/" in program
        or (program.startswith("python") and "-c" in arguments)
        or ("git" in names and "ls-remote" not in arguments)
        or ("ssh" in names and any(map(_REMOTE_TEST.match, arguments)))
        or re.search(r"\b(?:ping -c|pg_isready)", " ".join(arguments))  # through a wrapper
        or _ABOUT_ITSELF.intersection(arguments)
        or _ASKS_FOR_THE_CODE.intersection(arguments)
    )


def _acts(names: set[str], arguments: list[str]) -> bool:
    if names & {"curl", "wget"}:
        saves = any(
            re.fullmatch(r"-[a-zA-Z]*[oO]|--output", flag) and value not in ("/dev/null", "-")
            for flag, value in pairwise([*arguments, ""])
        )
        return saves or ("curl" in names and any(map(_SENDS.fullmatch, arguments)))
    scripts = " ".join(each for each in arguments if " " in each) if names & _REMOTE else ""
    if _CHANGES.search(scripts):  # in SQL, or in a remote command
        return True
    # The first verb decides: `login status` asks, and so does `status restart-queue`.
    verbs = [_verb(argument) for argument in arguments]
    first = next((n for n, verb in enumerate(verbs) if verb in _ACTS | _ASKS), None)
    return first is not None and not _ASKS.intersection(verbs[first : first + 2])


def _verb(argument: str) -> str:
    """`get` in `get-caller-identity`, `restart` in `--restart`, `drop` in `DROP TABLE t`."""
    return re.split(r"[-_ ]", argument.removeprefix("--").lower(), maxsplit=1)[0]


def _asks(program: str, names: set[str], arguments: list[str]) -> bool:
    subcommands = [word for word in arguments if re.fullmatch(r"[A-Za-z][\w-]*", word)][:3]
    verbs = set(map(_verb, subcommands))
    flags = [word for word in arguments if word.startswith("--") and "=" not in word]
    named = re.findall(r"[a-z]+", " ".join([program.rpartition("/")[2], *flags]).lower())
    return bool(
        _ASKS.intersection([*named, *re.split(r"[-_ ]", " ".join(subcommands).lower())])
        or verbs & _SUBCOMMANDS_THAT_ASK
        or (any(map(_HAS_A_SERVER.fullmatch, names)) and _looks_around(arguments))
    )


def _looks_around(arguments: list[str]) -> bool:
    """`get pods` asks whether the server answers. `get pod NAME` asks whether that exists."""
    for number, word in enumerate(arguments):
        if _verb(word) in _LOOK_UPS and not word.startswith("-"):
            rest = list(takewhile(lambda each: not each.startswith("-"), arguments[number + 1 :]))
            return len(rest) <= 1 and not re.search(r"[$/]", "".join(rest))
    return False

"""Recognising a help dump, or a complaint about the command line.

It takes real evidence: a synopsis, a list of flags or subcommands, or a parser's own error line.
`Usage: 41%` and bare headings are not help.
"""

import functools

from healthkit._model import Output
from healthkit._values import Pattern

# Help comes first. Text that only gets to it later is a log, a manual or a script.
_HEAD_LINES = 60
_HEAD_CHARACTERS = 16384
_COMPLAINT_LINES = 6

_PROGRAM = r"[A-Za-z_./~$][\w./+~$-]*"
_ARGUMENT = (
    r"(?:\[ ?(?:-|<|\[|\.\.\.|[a-z]|[A-Z]{3})|<[\w-]|\{ ?[\w-]+ ?[|,]|--?[A-Za-z]|[a-z]\|[a-z]"
    r"|(?:OPTIONS?|COMMAND|SUBCOMMAND|ARGS?|FILES?|NAME|PATH|DIR|HOST|URL)\d?\b)"
)
_SYNOPSIS = (
    rf"^[ \t]*(?:[\w./-]+: +)?(?i:usage|synopsis)(?: of \S+)?(?::\s*|[ \t]*\n\s*)(?:\$ )?"
    rf"{_PROGRAM}(?:[ \t]+[A-Za-z][\w./-]*)*[ \t]*(?:[ \t]{_ARGUMENT}|\[[A-Z-])"
)
_FLAG_LINE = (
    r"[ \t]*--?[A-Za-z?][\w-]*(?:[ ,=\[|][^\n]{0,60}?)?(?:  |\t|\n[ \t]{4})\s*[A-Za-z][^\n]*"
)
_FLAG_LIST = rf"(?:^{_FLAG_LINE}\n(?:(?:[ \t][^\n]*)?\n){{0,4}}){{2}}^{_FLAG_LINE}"
_HELP_WORD = r"(?i)\b(?:usage|options?|flags|help|arguments)\b"
_COMMAND_LINE = r"[ \t]+[a-z][\w:, -]*?(?:  |\t)[ \t]*[A-Za-z][a-z]* [A-Za-z][^\n]*"
_COMMAND_LIST = (
    r"^[ \t]*(?i:(?:[a-z]+ ){0,2}(?:sub)?commands(?: are| for [^\n]*| \([^\n]*\))?):?[ \t]*\n\s*?"
    rf"(?:^{_COMMAND_LINE}\n(?:[ \t][^\n]*\n){{0,3}})^{_COMMAND_LINE}"
)
_WHO = r"^[ \t]*(?:[\w./\[\]-]+(?: [a-z-]+){0,2}: +){0,3}(?:\([\w.-]+\) )?"
_COMPLAINT = "(?i)" + "|".join(
    (
        _WHO + r"(?:unknown|unrecogni[sz]ed|invalid|illegal|unsupported|bad|no such)"
        r" (?:long |short |shorthand |global |command[- ]line )?"
        r"(?:options?|flags?|switch|sub-?command|command|choice)\b",
        _WHO + r"(?:unknown|unrecogni[sz]ed|unexpected) arguments?\b",
        _WHO + r"flag provided but not defined",
        _WHO + r"the following arguments are required",
        _WHO + r"(?:option|flag) (?:\S+ )?(?:requires|needs) an argument",
        _WHO + r"\S+ is not an? \S+ command",
        _WHO + r"(?:try|see|run|use|type) \S[^\n]{0,80}(?:--help|-help| -h| help)\b[^\n]{0,8}"
        r" (?:for|to see|to get) (?:more|help|usage|further|details|a list|an overview)",
    )
)
_ONLY_A_WARNING = r"(?i)\b(?:warn(?:ing)?|ignor(?:ed|ing)|deprecated)\b"
# Without one of these no pattern above can match, and most output is spared all of them.
_WORDS = ("usage", "synopsis", "option", "flag", "switch", "command", "choice", "argument", "help")

_pattern = functools.cache(Pattern)


def find_usage(output: Output) -> str | None:
    """What shows that a command did not understand its command line, as a phrase; or None."""
    for text in (output.stderr, output.stdout):
        if text and (found := _find_in(text)):
            return found
    return None


def _find_in(text: str) -> str | None:
    head = text[:_HEAD_CHARACTERS]
    lowered = head.lower()
    if not any(word in lowered for word in _WORDS):
        return None
    lines = [line for line in head.split("\n") if line.strip()]
    if complaint := _complaint(lines[:_COMPLAINT_LINES]):
        return f"refused its command line: {complaint.strip()}"
    if _is_help("\n".join(lines[:_HEAD_LINES]) + "\n"):
        return "printed its help text"
    return None


def _complaint(lines: list[str]) -> str | None:
    complaints = filter(_pattern(_COMPLAINT).found_in, lines)
    return next((line for line in complaints if not _pattern(_ONLY_A_WARNING).found_in(line)), None)


def _is_help(text: str) -> bool:
    return (
        _pattern(_SYNOPSIS).found_in(text)
        or _pattern(_COMMAND_LIST).found_in(text)
        or (_pattern(_HELP_WORD).found_in(text) and _pattern(_FLAG_LIST).found_in(text))
    )


def is_only_usage(text: str) -> bool:
    """Whether the text is a help dump and nothing else, not a report that quotes one."""
    if not _find_in(text) or "```" in text:
        return False
    lines = [line for line in text[:_HEAD_CHARACTERS].split("\n") if line.strip()]
    prose = [line for line in lines if not _belongs_in_help(line)]
    opens_as_help = _belongs_in_help(lines[0])
    return len(prose) <= len(lines) * (0.5 if opens_as_help else 0.25)


def _belongs_in_help(line: str) -> bool:
    heading = line.rstrip().endswith(":") or line.isupper()
    return (
        line[0] in " \t-"
        or (heading and len(line) < 40)
        or _pattern(_SYNOPSIS).found_in(line)
        or _pattern(_COMPLAINT).found_in(line)
    )

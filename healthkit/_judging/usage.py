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
_PLACEHOLDER = r"(?:OPTIONS?|FLAGS|(?:SUB)?COMMAND|ARGS?|FILES?|NAME|PATH|DIR|HOST|URL)\d?\b"
_ARGUMENT = (
    r"(?:\[ ?(?:-|<|\[|\+|\.\.\.|[a-z]|[A-Z]{3})|<[A-Za-z-]|\{ ?[A-Za-z-][\w-]* ?[|,]|--?[A-Za-z]"
    rf"|[a-z-]+\|[a-z]|{_PLACEHOLDER})"
)
_SYNOPSIS = (
    rf"^[ \t]*(?:[\w./-]+: +)?(?i:usage|synopsis)(?: of \S+)?(?::\s*|[ \t]*\n\s*)(?:\$ )?"
    rf"{_PROGRAM}(?:[ \t]+[A-Za-z][\w./-]*)*[ \t]*(?:[ \t]{_ARGUMENT}|\[[A-Z-])"
    # Some leave out the word "usage", and open with the synopsis itself.
    rf"|\A\s*{_PROGRAM}(?: [a-z][\w-]*)* [\[<](?i:(?:global )?options?|flags|(?:sub)?command)[.\]>]"
)
_FLAG_LINE = (
    r"[ \t]*--?[A-Za-z?][\w-]*(?:[ ,=\[|][^\n]{0,60}?)?(?:  |\t|\n[ \t]{4})\s*[A-Za-z][^\n]*"
)
_FLAG_LIST = rf"(?:^{_FLAG_LINE}\n(?:[ \t][^\n]*\n){{0,4}}){{2}}^{_FLAG_LINE}"
_HELP_WORD = r"(?i)\b(?:usage|options?|flags|help|arguments)\b"
_COMMAND_LINE = r"[ \t]+[a-z][\w:, -]*?(?:  |\t)[ \t]*[A-Za-z][a-z]* [A-Za-z][^\n]*"
_COMMAND_LIST = (
    r"^[ \t]*(?i:(?:[a-z]+ ){0,2}(?:sub)?commands(?: are| for [^\n]*| \([^\n]*\))?):?[ \t]*\n"
    rf"^{_COMMAND_LINE}\n(?:[ \t][^\n]*\n){{0,3}}^{_COMMAND_LINE}"
)
_NOT_A_LIST_OF_CHOICES = r"(?i)\b(?:recent|last|running|queued|pending|failed|executed) commands"

_WHO = r"^[ \t]*(?:[\w./\[\]-]+(?: [a-z-]+){0,2}: +){0,3}(?:\([\w.-]+\) )?"
_UNKNOWN = r"(?:unknown|unrecogni[sz]ed|invalid|illegal|unsupported|bad|no such|not an?)"
_COMPLAINTS = (
    rf"{_UNKNOWN} (?:long |short |shorthand |global |command[- ]line )?"
    r"(?:options?|flags?|switch|sub-?command|command|choice)\b",
    r"(?:unknown|unrecogni[sz]ed|unexpected) arguments?\b",
    rf"{_UNKNOWN} [a-z]+:? [`'\"\x{{2018}}]?--?[a-z]",
    r"(?:command[- ]line )?(?:option|flag|argument) \S+ is (?:unknown|not (?:understood|recogni))",
    r"flag provided but not defined",
    r"the following arguments are required",
    r"(?:option|flag) (?:\S+ )?(?:requires|needs) an argument",
    r"\S+ is not an? \S+ command",
)
_COMPLAINT = f"(?i){_WHO}(?:{'|'.join(_COMPLAINTS)})"
# "Invalid options: 0" is a count, and what a tool warns of or ignores did not stop it.
_NO_REFUSAL = r"(?i)\b(?:warn(?:ing)?|ignor(?:ed|ing)|deprecated)\b|[:=] *(?:\d+|none) *$"
_POINTER = (
    rf"(?i){_WHO}(?:try|see|run|use|type) [^\n]{{1,80}}(?:-help| -h| help)\b[^\n]{{0,30}}"
    r" (?:for|to see|to get) (?:more|help|usage|further|details|a list|an overview)"
)
# Without one of these no pattern above can match, and most output is spared all of them.
_WORDS = ("usage", "synopsis", "option", "flag", "switch", "command", "choice", "argument", "help")
_FLAG_SIGNS = (" -", "`-", "'-", '"-', "\u2018-")

_pattern = functools.cache(Pattern)


def find_usage(output: Output) -> str | None:
    """What shows that a command did not understand its command line, as a phrase; or None."""
    gave_up = bool(output.exit_code)
    if found := _find_in(output.stderr, _COMPLAINT_LINES, gave_up and not output.stdout):
        return found
    # In the answer of a command that succeeded, a complaint further down is only quoted.
    return _find_in(output.stdout, _COMPLAINT_LINES if gave_up else 1)


def _find_in(text: str, complaint_lines: int, pointer_counts: bool = False) -> str | None:
    head = text[:_HEAD_CHARACTERS]
    lowered = head.lower()
    if not text or not any(sign in lowered for sign in _WORDS + _FLAG_SIGNS):
        return None
    lines = [line for line in head.split("\n") if line.strip()]
    if complaint := next(filter(_is_complaint, lines[:complaint_lines]), None):
        return f"refused its command line: {complaint.strip()}"
    if _is_help("\n".join(lines[:_HEAD_LINES]) + "\n"):
        return "printed its help text"
    if pointer_counts and len(lines) <= 3 and _pattern(_POINTER).found_in(lines[-1]):
        return f"refused its command line: {lines[0].strip()}"
    return None


def _is_complaint(line: str) -> bool:
    return _pattern(_COMPLAINT).found_in(line) and not _pattern(_NO_REFUSAL).found_in(line)


def _is_help(text: str) -> bool:
    if _pattern(_SYNOPSIS).found_in(text):
        return True
    if _pattern(_COMMAND_LIST).found_in(text):
        return not _pattern(_NOT_A_LIST_OF_CHOICES).found_in(text)
    return _pattern(_HELP_WORD).found_in(text) and _pattern(_FLAG_LIST).found_in(text)


def is_only_usage(text: str) -> bool:
    """Whether the text is a help dump and nothing else, not a report that quotes one."""
    if not _find_in(text, _COMPLAINT_LINES) or "```" in text:
        return False
    lines = [line for line in text[:_HEAD_CHARACTERS].split("\n") if line.strip()]
    prose = [line for line in lines[1:] if not _belongs_in_help(line)]
    if _belongs_in_help(lines[0]):
        examples = [line for line in prose if line.split()[0] == lines[0].split()[0]]
        return len(prose) - len(examples) <= len(lines) / 2
    # A dump may open with a line that describes the tool. One that ends in a colon is a report's.
    return len(lines) >= 5 and len(prose) <= len(lines) / 8 and not lines[0].rstrip().endswith(":")


def _belongs_in_help(line: str) -> bool:
    heading = line.rstrip().endswith(":") or line.isupper()
    return (
        line[0] in " \t"
        or line.lower().startswith("usage:")
        or (line[0] == "-" and not line.startswith("- "))
        or (heading and len(line) < 40 and len(line.split()) <= 3)
        or any(_pattern(each).found_in(line) for each in (_SYNOPSIS, _COMPLAINT, _POINTER))
    )

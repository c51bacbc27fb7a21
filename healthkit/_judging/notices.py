"""Recognising what tools print in place of an answer: no login, no credit, no network."""

import functools

from healthkit._model import Output, Verdict
from healthkit._values import Pattern

_END_CHARACTERS = 8192
_STATUS = r"(?:HTTP(?:/[\d.]+)?|status(?: code)?|error(?: code)?|code|\bE)[\s:=\"]*"

# The first that matches names the reason. Tools advise logging in after any failure at all, so
# that wording comes last.
_NOTICES = {
    "local_error": (
        r"temporary failure in name resolution|network is unreachable",
        r"\bEAI_AGAIN\b|\bENETUNREACH\b",
        r"too many open files|no space left on device",
    ),
    "unreachable": (
        r"connection (?:was )?(?:refused|reset|timed out)|connection to [^\n]{1,80} was refused",
        r"(?:could not|couldn't|cannot|unable to|failed to) (?:connect|resolve host)",
        r"error connecting to|connection error|no route to host|no such host",
        r"name or service not known|nodename nor servname|i/o timeout",
        r"\bE(?:CONNREFUSED|CONNRESET|NOTFOUND|HOSTUNREACH|TIMEDOUT)\b",
    ),
    "out_of_credit": (
        r"credit balance is too low|insufficient[_ ](?:quota|credits?|funds)|out of credits?",
        r"exceeded your (?:current )?quota[^\n]*(?:billing|plan)|payment required",
        _STATUS + r"402\b",
    ),
    "rate_limited": (
        r"rate[_ -]?limit(?:ed|_error|[_ ](?:exceeded|reached))",
        r"too ?many ?requests|\bthrottl(?:ed|ing)",
        r"(?:usage|session|weekly) limit reached|hit (?:your|the) (?:\w+ )?limit|rate exceeded",
        _STATUS + r"429\b",
    ),
    "server_error": (
        r"internal server error|service unavailable|bad gateway|gateway time-?out|overloaded_error",
        _STATUS + r"5\d\d\b",
    ),
    "logged_out": (
        r"not (?:currently )?(?:logged|signed) in|not authenticated|you must be logged in",
        r"please (?:run /login|log ?in|sign in|re-?authenticate)|(?:login|authentication) required",
        r"invalid (?:api[_ -]?key|token|credentials)|incorrect api key|bad credentials",
        r"(?:token|session|login|credentials?) (?:has |have |is |was |been )*(?:expired|revoked)",
        r"failed to authenticate|authentication (?:failed|error)|\bunauthori[sz]ed\b",
        _STATUS + r"401\b",
    ),
}
# What may stand before a notice on its line: "Error: ", "gh: ", "You are ", "Your OAuth ".
_LEAD_IN = (
    r"^\W*(?:[\w.-]+: *)?(?:(?:api |fatal )?error:? *)?"
    r"(?:(?:you(?:'re|'ve| are| have)?|your|the|oauth|access|api|claude|ai) ){0,3}"
)
_ADVICE = r"(?i)^\W*(?:please|run|try|use|see|visit|to |hint|alternatively|\$ )"
_MOST_LINES, _LONGEST_LINE = 5, 400


@functools.cache
def _patterns(lead_in: str = "") -> list[tuple[str, Pattern]]:
    return [
        (reason, Pattern(f"(?i){lead_in}(?:{'|'.join(phrases)})"))
        for reason, phrases in _NOTICES.items()
    ]


def find_notice(output: Output) -> Verdict | None:
    """The known notice in an output, with the line that holds it as the message."""
    text = f"{_ends(output.stderr)}\n{_ends(output.stdout)}"
    for reason, pattern in _patterns():
        if pattern.found_in(text):
            line = next(filter(pattern.found_in, text.split("\n")), text)
            return Verdict(reason, line.strip())
    return None


def _ends(text: str) -> str:
    """Whole lines from the start and the end: a notice is not in the middle of a long output."""
    if len(text) <= 2 * _END_CHARACTERS:
        return text
    head, tail = text[:_END_CHARACTERS], text[-_END_CHARACTERS:]
    return head.rpartition("\n")[0] + "\n" + tail.partition("\n")[2]


def is_only_notice(text: str) -> bool:
    """Whether the text is a notice and nothing else, not a reply that mentions one."""
    lines = [line for line in text.strip().split("\n", 4 * _MOST_LINES) if line.strip()]
    if not lines or len(lines) > _MOST_LINES or max(map(len, lines)) > _LONGEST_LINE:
        return False
    return _opens_with_notice(lines[0]) and all(
        _opens_with_notice(line) or Pattern(_ADVICE).found_in(line) for line in lines[1:]
    )


def _opens_with_notice(line: str) -> bool:
    return any(pattern.found_in(line) for _, pattern in _patterns(_LEAD_IN))

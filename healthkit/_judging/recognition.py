"""What an output is if it is no answer: one of the user's own notices, a help dump, a notice."""

from healthkit._judging.quoting import line_with
from healthkit._judging.usage import find_only_usage, find_usage
from healthkit._model.check import Check
from healthkit._model.results import Output, Verdict


def recognise(check: Check, output: Output, *, only: bool = False) -> Verdict | None:
    """The help text or notice in an output, with the line that shows it as the message.

    The check's own `notices` come first, and its `allow_usage` counts. With `only`, the output
    must be nothing else: a reply that speaks of a notice is none. This is a pure function.
    """
    if output.private:
        return None
    if notice := own_notice(check, output):
        return notice
    if not only:
        return help_dump(check, output) or known_notice(check, output)
    if dump := find_only_usage(output):
        return help_dump(check, dump)
    return known_notice(check, output, only=True)


def known_notice(
    check: Check, output: Output, *, only: bool = False, steps: list[str] | None = None
) -> Verdict | None:
    """`steps` is told why it is one."""
    if output.private or not (output.stdout or output.stderr):
        return None
    # A run whose rule holds never gets here, and is spared the time that this import takes.
    from healthkit._judging.notices import find_notice

    if (notice := find_notice(output, check.wording, only=only)) is None:
        return None
    if steps is not None:
        steps.append(f"it reads as a notice, by: {', '.join(dict.fromkeys(notice.signs))}")
    return Verdict(notice.reason, notice.line)


def own_notice(check: Check, output: Output) -> Verdict | None:
    for reason, patterns in check.notices.items():
        for pattern in patterns:
            for text in filter(pattern.found_in, (output.stdout, output.stderr)):
                line = "" if output.private else line_with(pattern.pattern, text)
                return Verdict(reason, line)
    return None


def help_dump(check: Check, output: Output) -> Verdict | None:
    if check.allow_usage or not (found := find_usage(output, output.program)):
        return None
    code = "" if output.exit_code is None else f" (exit {output.exit_code})"
    message = f"{output.program or 'the command'} {found}{code}; was it upgraded?"
    return Verdict("usage_error", message, final=True)

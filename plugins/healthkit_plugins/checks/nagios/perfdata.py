"""Reading Nagios perfdata, `'label'=value[unit];warn;crit;min;max`, as plugins really write it."""

import math
import re
from collections import Counter

MOST_CHARACTERS = 64 << 10

# A word without a value matches too, so that thresholds and junk are passed over in one step.
_ITEM = re.compile(
    r"""
    (?: '(?P<quoted> (?:[^'\n]|''){1,256}+ )' | "(?P<double> [^"\n]{1,256}+ )"
      | (?P<bare> [^\s=,;|]++ ) )
    (?: [ \t]*+ = [ \t]*+
        (?P<number> [-+]?+ (?: [0-9]++ (?: \.[0-9]*+ | ,[0-9]++ )? | \.[0-9]++ )
                    (?: [eE][-+]?+[0-9]++ )?+ )
        (?P<unit> (?: [^\W\d] | [%/°] )*+ )
        # A comma ends the value, unless more digits follow that are not the next label.
        (?= [\s;|] | $ | ,(?! [0-9] [^\s=]*+ (?! [ \t]*+ = ) ) )
    )?
    """,
    re.VERBOSE,
)
_PER_SECOND = {"ms": 10**3, "us": 10**6, "\u00b5s": 10**6, "\u03bcs": 10**6, "ns": 10**9}
# The plugins that write KB and MB count in 1024s.
_BYTES = {
    f"{prefix}{infix}B": 1024**power
    for power, prefixes in enumerate(("kK", "M", "G", "T", "P"), 1)
    for prefix in prefixes
    for infix in ("", "i")
}


def read_perfdata(stdout: str) -> dict[str, float]:
    """The values by label, in seconds and bytes. What is no number is left out."""
    measured: dict[str, float] = {}
    seen: Counter[str] = Counter()
    for item in _ITEM.finditer(_perfdata_in(stdout)):
        if not item["number"]:
            continue
        label = item["bare"] or item["double"] or item["quoted"].replace("''", "'")
        value = float(item["number"].replace(",", "."))
        value = value * _BYTES.get(item["unit"], 1) / _PER_SECOND.get(item["unit"], 1)
        if math.isfinite(value):
            seen[label] += 1
            measured.setdefault(label if seen[label] == 1 else f"{label}_{seen[label]}", value)
    return measured


def _perfdata_in(stdout: str) -> str:
    """What follows the `|` of the first line, and all that follows the next `|`."""
    first, _, rest = stdout.lstrip().partition("\n")
    text = f"{first.partition('|')[2]}\n{rest.partition('|')[2]}"
    if len(text) > MOST_CHARACTERS:
        # Half a number would be a wrong one.
        text = text[: max(text.rfind(gap, 0, MOST_CHARACTERS) for gap in " \n") + 1]
    return text

"""wording.toml is data, so its mistakes are looked for by reading all of it."""

import random
import re._parser as parser

import pytest

from healthkit._judging import wording
from healthkit._model.reasons import FAULTS

FILE = wording._file()


def sample(tree, chance):
    """Some text that a parsed pattern matches."""
    parts = []
    for code, value in tree:
        if code is parser.LITERAL:
            parts.append(chr(value))
        elif code is parser.BRANCH:
            parts.append(sample(chance.choice(value[1]), chance))
        elif code is parser.SUBPATTERN:
            parts.append(sample(value[3], chance))
        elif code in (parser.MAX_REPEAT, parser.MIN_REPEAT):
            count = chance.randint(value[0], min(value[1], value[0] + 1))
            parts += (sample(value[2], chance) for _ in range(count))
        elif code is parser.IN:
            sort, member = chance.choice(value)
            is_digit = member is parser.CATEGORY_DIGIT
            literal = {parser.LITERAL: member, parser.RANGE: sort is parser.RANGE and member[0]}
            parts.append("0" if is_digit else chr(literal.get(sort) or ord("~")))
    return "".join(parts)


@pytest.mark.parametrize("reason", FILE["reasons"])
def test_whatever_a_pattern_matches_shares_a_stem_with_it(reason):
    table, chance, missed = FILE["reasons"][reason], random.Random(1), set()
    for level in table.keys() - {"stems", "abroad"}:
        for written in table[level]:
            pattern = wording._any_of([written], "listing")
            stems = [stem for stem in table["stems"].split() if stem in pattern]
            tree = parser.parse(pattern)
            texts = (sample(tree, chance) for _ in range(1000))
            missed |= {text for text in texts if not any(stem in text for stem in stems)}
    assert not sorted(missed)


def test_every_pattern_compiles_and_needs_some_text():
    reasons = {*FILE["reasons"], *FILE["vendors"]}
    assert reasons <= FAULTS
    patterns = [p for r in reasons for level in wording.LEVELS for p in wording._patterns(r, level)]
    assert not any(wording._compiled(pattern).search(b"") for pattern in patterns)
    assert not any(wording.has_sign(name, "") for name in FILE["signs"])

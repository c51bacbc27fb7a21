"""From what a model said to what the rules see."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import healthkit
from healthkit_plugins import clis

_QUOTED_CHARACTERS = 200
# A block that is never closed runs to the end, so the search is linear.
_THINKING = re.compile(r"<(think|thinking|thought)>.*?(?:</\1>|\Z)", re.DOTALL | re.IGNORECASE)


@dataclass(frozen=True)
class Answer:
    """A reply, with what only an API tells about it."""

    reply: clis.Reply
    capped: bool = False
    """The token cap cut it off."""
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)


def visible(text: str) -> str:
    """The text without inline thinking. Some chat templates write the opening tag themselves."""
    return _THINKING.sub("", text).rpartition("</think>")[2].strip()


def quoted(text: str) -> str:
    """The start of a text, for a message. It is masked first, so no half of a secret is left."""
    text = " ".join(healthkit.Context.mask(text).split(None, _QUOTED_CHARACTERS))
    return f'"{text[:_QUOTED_CHARACTERS]}{"…" * (len(text) > _QUOTED_CHARACTERS)}"'

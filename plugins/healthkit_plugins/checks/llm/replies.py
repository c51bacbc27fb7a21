"""From what a model said to what the rules and messages see."""

import re

import healthkit
from healthkit import Output

# A block that is never closed runs to the end, so the search is linear.
_THINKING = re.compile(
    r"<(think|thinking|thought|reasoning)>.*?(?:</\1>|\Z)", re.DOTALL | re.IGNORECASE
)


def visible(text: str) -> str:
    """The text without inline thinking. Some chat templates write the opening tag themselves."""
    return _THINKING.sub("", text).rpartition("</think>")[2].strip()


def quoted(text: str) -> str:
    return f'"{healthkit.quote(Output(text))}"'

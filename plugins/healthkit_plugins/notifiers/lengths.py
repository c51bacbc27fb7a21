"""Keeping a message within a service's limit."""

from collections.abc import Callable


def fitted(text: str, fits: Callable[[str], bool]) -> str:
    """Shorten the longest line, which is a tool's, so that the time and the id stay."""
    lines = text.split("\n")
    while not fits("\n".join(lines)) and len(longest := max(lines, key=len)) > 16:
        lines[lines.index(longest)] = longest[: len(longest) * 7 // 8] + "…"
    return "\n".join(lines)

"""The wire formats. Each module builds a request, and reads the answer into a `Completion`."""

import importlib
from dataclasses import dataclass, field
from typing import Any, Protocol, cast

from healthkit_plugins.events import EventParser

Json = dict[str, Any]

# Why a model stopped, in lower case. Servers that speak one API borrow the words of the others.
_FINISHED = ("stop", "end_turn", "stop_sequence", "eos", "eos_token", "end", "complete", "load")
_CAPPED = ("length", "model_length", "max_tokens", "model_context_window_exceeded", "continuation")
_FILTERED = ("content_filter", "refusal", "safety", "sensitive", "schema_enforcement_failed")
_CALLED = ("tool_calls", "function_call", "tool_use", "pause_turn")
_BROKEN_OFF = ("abort", "aborted", "cancelled", "insufficient_system_resource", "network_error")


@dataclass(frozen=True, kw_only=True)
class Question:
    model: str
    prompt: str
    system: str | None
    stream: bool
    max_tokens: int

    @property
    def messages(self) -> list[Json]:
        """The two prompts as a chat."""
        turns = {"system": self.system, "user": self.prompt}
        return [{"role": role, "content": text} for role, text in turns.items() if text]


@dataclass
class Completion:
    """What has been read of a reply so far."""

    pieces: list[str] = field(default_factory=list)
    thought: bool = False
    """Some thinking came, which is not kept."""
    in_commentary: bool = False
    """The stream is in a message that is not the answer."""
    tools: list[str] = field(default_factory=list)
    """The names of the tools that the model called."""
    refusal: str = ""
    """What the model said in refusing, or the name of the filter that stopped it."""
    capped: bool = False
    """It stopped at the token cap."""
    broken_off: str = ""
    """The reason with which the server gave up."""
    unknown_end: str = ""
    """A reason for stopping that we do not know."""
    error: Json | None = None
    """What the server sent in place of the reply."""
    model: str | None = None
    stopped: bool = False
    """The model has said why it stopped."""
    ended: bool = False
    """The stream's last event has come."""
    measurements: dict[str, float] = field(default_factory=dict)

    def add(self, text: str | None) -> None:
        if text:
            self.pieces.append(text)

    def name_model(self, name: Any) -> None:
        if isinstance(name, str) and name.strip():
            self.model = name.strip()

    def finish(self, reason: str | None) -> None:
        """Note why the model stopped."""
        if not reason:
            return
        self.stopped, word = True, reason.lower()
        self.capped |= word in _CAPPED
        if word in _FILTERED:
            self.refusal = self.refusal or reason
        elif word in _CALLED:
            self.tools.append("")
        elif word in _BROKEN_OFF:
            self.broken_off = reason
        elif word not in (*_FINISHED, *_CAPPED):
            self.unknown_end = reason

    def measure(self, name: str, usage: Any, *keys: str) -> None:
        """Add up those of the keys that are counts. Odd usage figures spoil no good reply."""
        values: list[Any] = [usage.get(key) for key in keys] if isinstance(usage, dict) else []
        if counts := [n for n in values if type(n) in (int, float) and 0 <= n < 2**53]:
            self.measurements[name] = sum(counts)


class Api(Protocol):
    """What each module has."""

    URL: str
    """The provider's own base URL."""
    KEY_VARIABLE: str | None
    """Where its SDK finds the key for that URL."""
    MODEL: str | None
    """A small model at that URL."""
    PARSER: type[EventParser]

    def headers(self, key: str | None) -> dict[str, str]: ...

    def request(self, question: Question) -> tuple[str, Json]:
        """The path below the base URL, and the body."""

    def read_body(self, document: Any, completion: Completion) -> None:
        """Raises ValueError for JSON of another shape, as `read_event` does."""

    def read_event(self, document: Any, completion: Completion) -> None: ...


def load(name: str) -> Api:
    return cast(Api, importlib.import_module(f"{__name__}.{name.replace('-', '_')}"))


def bearer(key: str | None) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}

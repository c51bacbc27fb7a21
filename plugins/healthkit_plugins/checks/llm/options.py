"""The keys of an `llm` check, and which of them go together."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec

import healthkit
from healthkit import Secret
from healthkit_plugins.checks.llm import apis
from healthkit_plugins.clis.asking import PING
from healthkit_plugins.clis.preset import Preset
from healthkit_plugins.options import raise_problems, url_problems

NONCE = "{nonce}"

_API_KEYS = ("url", "api_key", "headers", "stream", "max_tokens", "extra_body", "ca_file", "proxy")
_GOES_WITH = {
    "executable": ("tool",),
    "args": ("tool",),
    "env": ("tool", "command"),
    **dict.fromkeys(_API_KEYS, ("api",)),
    "expect_model": ("api",),
}


@dataclass
class Options:
    tool: str | None = None
    """Ask through this CLI: `claude`, `codex`, `gemini`, `llm`, or a preset of your own."""
    command: healthkit.Command | None = None
    """Ask through a command of your own. Its stdout is the reply."""
    api: Literal["openai", "openai-responses", "anthropic", "ollama", "gemini"] | None = None
    """Ask through this HTTP API."""
    model: str | None = None
    """The model to ask. Required with `url`, and for Ollama."""
    prompt: str = PING
    """What to ask. `{nonce}` is a fresh value in each attempt, here and in the rules."""
    system: str | None = None
    """The system prompt."""
    must_not_change: list[Path] = field(default_factory=list)
    """Files and folders. A change to one during the run is a `side_effect`."""
    executable: str | None = None
    """With `tool`: the program, if it is not on `PATH` under the tool's name."""
    args: list[str] = field(default_factory=list)
    """With `tool`: arguments to append."""
    env: dict[str, Secret] = field(default_factory=dict)
    """With `tool` or `command`: extra environment variables."""
    url: Secret | None = None
    """With `api`: the base URL that the provider's SDK takes. By default, the provider's own."""
    api_key: Secret | None = None
    """With `api`: the key. Without `url`, it defaults to the provider's usual variable."""
    headers: dict[str, Secret] = field(default_factory=dict)
    """With `api`: headers to add or replace."""
    stream: bool = False
    """With `api`: ask for a stream, require its end and measure `first_token_seconds`."""
    max_tokens: int = 1024
    """With `api`: the most tokens that the model may produce, thinking included."""
    extra_body: dict[str, Any] = field(default_factory=dict)
    """With `api`: fields to merge into the request's JSON."""
    expect_model: healthkit.Pattern | None = None
    """With `api`: a pattern for the whole name of the model that answers."""
    ca_file: Path | None = None
    """With `api`: PEM certificates to trust instead of the system's."""
    proxy: Secret | None = None
    """With `api`: an HTTP proxy's URL. `HTTP_PROXY` and the like are ignored."""
    preset: Preset | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        raise_problems([*self._misplaced_keys(), *self._bad_values(), *self._bad_api_values()])

    def _misplaced_keys(self) -> Iterator[str]:
        ways = [key for key in ("tool", "command", "api") if getattr(self, key) is not None]
        if len(ways) != 1:
            found = f", not {' and '.join(ways)}" if ways else ""
            yield f"needs one of tool, command or api{found}"
            return
        for each in dataclasses.fields(self):
            owners, value = _GOES_WITH.get(each.name, ways), getattr(self, each.name)
            if value and value != each.default and ways[0] not in owners:
                yield f"{each.name} goes with {' or '.join(owners)}, not with {ways[0]}"

    def _bad_values(self) -> Iterator[str]:
        for key in ("model", "prompt", "executable"):
            if (text := getattr(self, key)) is not None and not text.strip():
                yield f"{key} is empty"
        for key in ("model", "prompt", "system", "executable", "args"):
            if "\0" in "".join(getattr(self, key) or ""):
                yield f"{key} holds a NUL character"

    def _bad_api_values(self) -> Iterator[str]:
        if not self.api:
            return
        if self.model is None and (self.url or not apis.load(self.api).MODEL):
            yield "model is required: name one that this server has"
        yield from url_problems(url=self.url, proxy=self.proxy)
        if self.max_tokens < 1:
            yield "max_tokens must be at least 1"
        if "stream" in self.extra_body:
            yield "extra_body.stream: use the check's own key, stream"
        try:
            msgspec.json.encode(self.extra_body)
        except (TypeError, ValueError) as error:
            yield f"extra_body cannot be sent as JSON: {error}"

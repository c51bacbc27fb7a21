"""For `healthkit init`: a check for each server in ./.mcp.json, without any of its secrets.

Only what is plainly harmless is copied. All else becomes a blank to fill in.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from healthkit_plugins.documents import dig
from healthkit_plugins.starters import commented_out

_BLANK = "FILL_IN"
_FLAG = re.compile(r"-[A-Za-z]|--[a-z]+(?:-[a-z]+)*|--")
_FLAGS_WITH_HARMLESS_VALUES = re.compile(
    r"-[ymiq]|--(?:yes|rm|init|stdio|from|with|directory|project|package|python|transport|root)?"
)
_WORD = re.compile(r"[a-z]{1,10}|v\d\d?|\.")
_PATH_OR_PACKAGE = re.compile(
    r"[@~.]*[\w.-]*/[\w./@ -]*|[\w.-]*(?:mcp|server)[\w.@-]*|[\w-]+\.(?:py|[cm]?js|ts|sh|jar)"
)
_RANDOM = re.compile(r"\d{6}|(?=[A-Za-z]*\d)[A-Za-z\d]{12}|[A-Za-z]{24}")


def starter() -> str:
    path = Path(".mcp.json")
    if not path.is_file():
        return ""
    try:
        servers = dig(json.loads(path.read_bytes()), "mcpServers")
    except (OSError, ValueError) as error:
        return f"## No check is offered for the servers in .mcp.json: {_cause(error)}\n"
    return "\n".join(
        commented_out(
            "Does this MCP server from .mcp.json answer?", "\n".join(_table(name, server))
        )
        for name, server in (servers.items() if isinstance(servers, dict) else ())
        if isinstance(dig(server, "command") or dig(server, "url"), str)
    )


def _cause(error: OSError | ValueError) -> str:
    """Without any of the file's text."""
    if isinstance(error, json.JSONDecodeError):
        return f"it is not JSON from line {error.lineno}, column {error.colno}"
    return str(error.strerror) if isinstance(error, OSError) else "it is not UTF-8"


def _table(name: str, server: dict[str, Any]) -> Iterator[str]:
    yield f"[checks.{_key(f'mcp-{name}')}]"
    yield 'kind = "mcp"'
    if server.get("command"):
        arguments = server.get("args") if isinstance(server.get("args"), list) else []
        program = server["command"] if re.fullmatch(r"[\w./~-]+", server["command"]) else _BLANK
        yield f"command = {_quoted([program, *_harmless(list(map(str, arguments or [])))])}"
        yield f"cwd = {_quoted(os.getcwd())}"
        yield from (f"env.{_key(key)}.env = {_quoted(key)}" for key in _names(server, "env"))
        yield 'timeout = "30s"'
    else:
        yield f"url = {_quoted(_harmless_url(server['url']))}"
        for header in _names(server, "headers"):
            variable = re.sub(r"\W", "_", f"{name}_{header}", flags=re.ASCII).upper()
            yield f"headers.{_key(header)}.env = {_quoted(variable)}"
    yield 'interval = "10m"'


def _names(server: dict[str, Any], key: str) -> list[str]:
    return list(filter(None, server[key])) if isinstance(server.get(key), dict) else []


def _harmless(arguments: list[str]) -> Iterator[str]:
    for before, word in zip(["", *arguments], arguments, strict=False):
        name, equals, _ = word.partition("=")
        is_a_value = _FLAG.fullmatch(before) and not _FLAGS_WITH_HARMLESS_VALUES.fullmatch(before)
        if _FLAG.fullmatch(word) or (before == "-e" and re.fullmatch(r"[A-Z]+(?:_[A-Z]+)*", word)):
            yield word
        elif equals and re.fullmatch(r"--[a-z-]+|[A-Z_]+", name):
            yield f"{name}={_BLANK}"
        elif word.startswith(("http://", "https://")) and not is_a_value:
            yield _harmless_url(word)
        elif is_a_value or _RANDOM.search(word):
            yield _BLANK
        else:
            yield word if _WORD.fullmatch(word) or _PATH_OR_PACKAGE.fullmatch(word) else _BLANK


def _harmless_url(text: str) -> str:
    try:
        url = urlsplit(text)
    except ValueError:
        url = urlsplit("")
    host = url.netloc.rpartition("@")[2]
    if url.scheme not in ("http", "https") or not re.fullmatch(r"[\w.\[\]:-]+", host):
        return f"https://{_BLANK}/"
    path = "/".join(
        each if not each or _WORD.fullmatch(each) else _BLANK for each in url.path.split("/")
    )
    return f"{url.scheme}://{host}{path}{f'?{_BLANK}' if url.query else ''}"


def _key(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z0-9_-]+", text) else _quoted(text)


def _quoted(value: Any) -> str:
    """JSON's strings and lists are TOML's too. What could end a line is escaped."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(each if each.isprintable() else "?" for each in text)

"""`wrap --url`: reporting a run to a daemon's `/ping`."""

import asyncio
import json
from pathlib import Path
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from healthkit._config.plans import Plan
from healthkit._jobs.pings import EXTRAS_HEADER, LARGEST_BODY, Extras, Ping
from healthkit._model.check import Check
from healthkit._model.results import State, Verdict
from healthkit._model.text import one_line
from healthkit._run.context import Context, Runtime, Trace
from healthkit._store.database import Store
from healthkit._system.threads import run_loop

PATIENCE_SECONDS = 10


class Refused(Exception):
    """The daemon did not take a ping."""


class Answer(msgspec.Struct, omit_defaults=True):
    """What `/ping` says of a run that has ended."""

    state: State
    reason: str
    message: str
    cause: str | None = None
    """The reason of the notice that the job printed."""

    def verdict(self) -> Verdict:
        return Verdict(self.reason, self.message, self.state)


class Remote(msgspec.Struct, frozen=True):
    url: str
    name: str
    plan: Plan | None

    def start(self, rid: str) -> None:
        self._post("start", rid, b"", Extras())

    def end(self, ping: Ping) -> Answer:
        if len(ping.stdout) + len(ping.stderr) > LARGEST_BODY:
            ping = replace(ping, cut=True).within(LARGEST_BODY // 2)
        extras = replace(
            msgspec.convert(msgspec.structs.asdict(ping), Extras),
            stderr_bytes=len(ping.stderr),
            program=one_line(ping.program, 100),
            command=one_line(ping.command, 500),
            trouble=one_line(ping.trouble),
        )
        answer = self._post(str(ping.exit_code), ping.rid or "", ping.stdout + ping.stderr, extras)
        try:
            return msgspec.json.decode(answer, type=Answer)
        except ValueError:
            raise Refused("what answers at --url is not `healthkit serve`") from None

    def _post(self, ending: str, rid: str, body: bytes, extras: Extras) -> str:
        try:
            return run_loop(
                asyncio.wait_for(self._ask(ending, rid, body, extras), PATIENCE_SECONDS)
            )
        except TimeoutError:
            raise Refused(f"no answer at --url in {PATIENCE_SECONDS}s") from None

    async def _ask(self, ending: str, rid: str, body: bytes, extras: Extras) -> str:
        from healthkit._net.client import request
        from healthkit._net.urls import read_url

        headers = {EXTRAS_HEADER: json.dumps(msgspec.to_builtins(extras))}
        if self.plan and (token := self.plan.kind.ping_token):
            headers["Authorization"] = f"Bearer {token.reveal()}"
        base = read_url(self.url if "://" in self.url else f"http://{self.url}", "--url")
        path = f"{base.raw_path.rstrip('/')}/ping/{quote(self.name, safe='', errors='replace')}"
        url = base.with_path(f"{path}/{ending}", encoded=True, keep_query=True).extend_query(
            rid=rid
        )
        check = Check(name=self.name, kind="", folder=Path())
        context = Context(Runtime(Store(None), {}), check, PATIENCE_SECONDS, Trace())
        # No redirect is followed: the token and the output go to this address alone.
        async with request(context, "POST", url, headers=headers, body=body) as response:
            text = await response.text()
        if response.status != 200:
            raise Refused(f"--url answered HTTP {response.status}: {one_line(text, 200)}")
        return text

"""Open a WebSocket, and optionally send a message and judge those that come."""

import dataclasses
import re
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from yarl import URL

import healthkit
from healthkit import Check, Context, Fault, Kind, Output, Secret, Verdict, net
from healthkit_plugins.network.drivers import require_driver
from healthkit_plugins.network.expiry import Chain
from healthkit_plugins.network.headers import CONTROL, has_credential, header_problems
from healthkit_plugins.network.listening import has_rules, listen
from healthkit_plugins.network.login import redirects_to_login
from healthkit_plugins.options import raise_problems, revealed

if TYPE_CHECKING:
    from websockets.http11 import Response

_SCHEMES = ("ws", "wss")
_MOST_JUDGED_ALONE = 100
_LONGEST_REFUSAL = 64 << 10


@dataclass
class Options:
    url: Secret
    """`ws://` or `wss://`. A user and password in it are sent as Basic auth."""
    headers: dict[str, Secret] = field(default_factory=dict)
    """Headers to send, such as `Authorization`, `Origin` or `Sec-WebSocket-Protocol`."""
    send: Secret | None = None
    """A text message to send once connected."""
    ca_file: Path | None = None
    """PEM certificates to trust instead of the system's."""

    def __post_init__(self) -> None:
        require_driver("websockets.client", "websocket")
        if self.url.literal is not None:
            net.read_url(self.url, schemes=_SCHEMES)
        raise_problems(header_problems(self.headers))


@healthkit.hookimpl
def healthkit_describe_check() -> Kind:
    return Kind(failed=net.SERVICE_FAILED, descriptors=1)


@healthkit.hookimpl
async def healthkit_run_check(check: Check, options: Options, context: Context) -> Output:
    url = net.read_url(options.url, schemes=_SCHEMES)
    headers = revealed(options.headers)
    if not (text := "".join(headers.values())).isascii() or CONTROL.search(text):
        raise Fault("local_error", "a WebSocket's headers can contain only printable ASCII")
    context.note(f"connect to {options.url.reveal()}")
    tls = net.Tls(options.ca_file) if url.scheme == "wss" else None
    async with net.connect(context, url.raw_host or "", url.port or 0, tls=tls) as stream:
        socket = _WebSocket(stream, url, headers, check)
        await socket.upgrade(credential=has_credential(url, options.headers))
        if options.send:
            await socket.send(options.send.reveal())
        output = Output(measurements=Chain(stream.certificates).measurements())
        if has_rules(check):
            messages = socket.messages()
            output = await listen(messages, output, stream.peer, check, context, socket.for_rules)
        await socket.close()
    return dataclasses.replace(output, details=stream.peer)


class _WebSocket:
    """The protocol of the `websockets` library, on a stream of healthkit's."""

    def __init__(self, stream: net.Stream, url: URL, headers: dict[str, str], check: Check):
        from websockets.client import ClientProtocol
        from websockets.uri import parse_uri

        self._stream, self._url, self._check = stream, url, check
        self._headers = {"User-Agent": f"healthkit/{healthkit.__version__}", **headers}
        offered = (
            text for name, text in headers.items() if name.lower() == "sec-websocket-protocol"
        )
        names: list[Any] = [each.strip() for text in offered for each in text.split(",")]
        uri = parse_uri(str(url.with_user(None).with_fragment(None)))
        uri.username, uri.password = url.user, url.user and (url.password or "")
        self._protocol = ClientProtocol(uri, subprotocols=names or None, max_size=None)
        self._events: deque[Any] = deque()
        self._messages: list[str] = []
        self._first_bytes = b""
        self._login: Secret | None = None

    async def upgrade(self, *, credential: bool) -> None:
        request, peer = self._protocol.connect(), self._stream.peer
        for name, text in self._headers.items():
            if name in request.headers:
                del request.headers[name]
            request.headers[name] = text
        self._login = Secret(request.headers.get("Authorization", ""))  # masks it
        self._protocol.send_request(request)
        is_open = True
        while is_open and not (self._events or self._protocol.handshake_exc):
            is_open = await self._exchange()
        if not self._first_bytes:
            raise Fault("unreachable", f"{peer} hung up without an answer")
        response = self._events.popleft() if self._events else None
        if self._protocol.handshake_exc or response is None:
            raise self._refusal(self._answer_in(response), credential)

    def _answer_in(self, response: "Response | None") -> Output:
        if response is None:  # the library reads neither HTTP/1.0 nor a sloppy header
            return _read_leniently(self._first_bytes.decode(errors="replace"))
        headers = {name.lower(): text for name, text in response.headers.raw_items()}
        text = bytes(response.body or b"").decode(errors="replace")
        return Output(text, status=response.status_code, headers=headers)

    def _refusal(self, answer: Output, credential: bool) -> Fault:
        peer = self._stream.peer
        if answer.status in (None, 101):
            problem = f"the answer from {peer} is no valid upgrade: {self._protocol.handshake_exc}"
            return Fault("unexpected_output", problem)
        if redirects_to_login(self._url, self._url, answer.headers.get("location", "")):
            return Fault("logged_out", f"{peer} redirects to a login page")
        if verdict := net.judge_status(answer, peer=peer, credential=credential):
            return Fault(verdict.reason, verdict.message, retry_after=verdict.retry_after)
        return Fault("bad_status", f"HTTP {answer.status} from {peer}, and no upgrade")

    async def send(self, text: str) -> None:
        if self._is_open():
            self._protocol.send_text(text.encode(errors="replace"))
            await self._flush()

    async def messages(self) -> AsyncIterator[bytes]:
        """Each message, with a line end, until the server closes."""
        from websockets.frames import DATA_OPCODES

        parts, has_ended = [], False
        while self._events or (self._is_open() and not has_ended):
            if not self._events:
                has_ended = not await self._exchange()
            elif (frame := self._events.popleft()).opcode in DATA_OPCODES:
                parts.append(frame.data)
                if frame.fin:
                    message, parts = b"".join(parts), []
                    if len(self._messages) < _MOST_JUDGED_ALONE:
                        self._messages.append(message.decode(errors="replace"))
                    yield message + b"\n"
        if not self._messages and (close := self._protocol.close_rcvd):
            # 1008 is a broken policy, and 4001, 4003, 4401 and 4403 are what applications use.
            refused = close.code in (1008, 3000, 3003, 4001, 4003, 4401, 4403)
            reason = "logged_out" if refused else "unexpected_output"
            raise Fault(reason, f"{self._stream.peer} closed with {close}")

    def for_rules(self, whole: Output) -> Output:
        """The message that decides, for rules such as `json` and `equals`. Others read them all."""
        check = self._check
        alone = [dataclasses.replace(whole, stdout=text) for text in self._messages]
        for rules in (check.failed_if, check.degraded_if, check.ok_if):
            if rules.asks_for_output and rules.holds(whole):
                return whole
            if found := next((each for each in alone if _holds_only_alone(rules, each)), None):
                return found
        return whole

    async def close(self) -> None:
        if self._is_open():
            self._protocol.send_close(1000)
            await self._flush()

    def _is_open(self) -> bool:
        return self._protocol.state.name == "OPEN"

    async def _exchange(self) -> bool:
        """Send what is due, such as a pong, and read. False at the end of the stream."""
        await self._flush()
        data = await self._stream.read()
        self._first_bytes += data[: _LONGEST_REFUSAL - len(self._first_bytes)]
        self._protocol.receive_data(data) if data else self._protocol.receive_eof()
        self._events += self._protocol.events_received()
        return bool(data)

    async def _flush(self) -> None:
        if data := b"".join(self._protocol.data_to_send()):
            await self._stream.send(data)


def _holds_only_alone(rules: healthkit.Rules, message: Output) -> bool:
    """A rule that takes no further text is about one message. Any other may forbid a word."""
    twice = dataclasses.replace(message, stdout=f"{message.stdout}\n{message.stdout}")
    return rules.holds(message) and not rules.holds(twice)


def _read_leniently(answer: str) -> Output:
    head, _, body = answer.replace("\r\n", "\n").partition("\n\n")
    found = re.match(r"HTTP/1\.\d +(\d{3})", head)
    headers = {name.lower(): text for name, text in re.findall(r"\n([\w-]+) *: *(.*)", head)}
    return Output(body, status=int(found[1]) if found else None, headers=headers)


@healthkit.hookimpl
async def healthkit_validate_output(check: Check, output: Output) -> Verdict | None:
    if check.ok_if or not output.details:
        return None
    return Verdict("passed", f"{output.details} upgraded to a WebSocket")

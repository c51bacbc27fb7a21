"""The requests of `before`, and the values that they save for later ones."""

import dataclasses
import json
import re
from dataclasses import dataclass, field

import healthkit
from healthkit import Check, Context, Fault, Output, Secret, net
from healthkit_plugins.checks.http.requests import (
    PreparedRequest,
    faults_named,
    prepare,
    private_output,
    request_problems,
)
from healthkit_plugins.checks.http.verdicts import details_of, raise_unless_passed
from healthkit_plugins.options import raise_problems, revealed

_ANY_2XX = healthkit.Rules({})
_ANY_2XX_OR_3XX = healthkit.Rules({"status": "200-399"})
_SHORTEST_SECRET = 4


@dataclass
class Save:
    json: str | None = None
    """A JMESPath expression on the body."""
    regex: healthkit.Pattern | None = None
    """A pattern for the body. Its first group is saved, or else the whole match."""
    header: str | None = None
    """The name of a header."""

    def __post_init__(self) -> None:
        if sum(way is not None for way in (self.json, self.regex, self.header)) != 1:
            raise ValueError("needs one of json, regex or header")
        if self.json is not None:
            healthkit.Rules({"json": self.json})  # refuses an expression as any rule would

    def find(self, output: Output) -> str:
        """The value, or nothing."""
        if self.regex:
            groups = self.regex.search(output.stdout) or {0: ""}
            return groups.get(1, groups[0])
        if self.json is None:
            return output.headers.get((self.header or "").lower(), "")
        import jmespath

        try:
            found = jmespath.search(self.json, json.loads(output.stdout))
        except (ValueError, TypeError, RecursionError):
            return ""
        return str(found) if type(found) in (str, int, float) else ""


@dataclass
class Step:
    url: Secret
    """Where the request goes."""
    method: str = "GET"
    """The HTTP method."""
    headers: dict[str, Secret] = field(default_factory=dict)
    """Headers to send. It gets none of the check's."""
    body: Secret | None = None
    """Text to send, as UTF-8."""
    follow_redirects: bool = True
    """With `false`, `ok_if` and `save` read the redirect itself."""
    ok_if: healthkit.Rules | None = None
    """What its answer must look like. By default any 2xx will do, and a redirect that is not
    followed."""
    save: dict[str, Save] = field(default_factory=dict)
    """Values for `{name}` in later requests: `{ json = "…" }`, `{ regex = '…' }` or
    `{ header = "…" }`."""

    def __post_init__(self) -> None:
        self.method = self.method.upper()
        problems = [*request_problems(self)]
        for name in self.save:
            if name in ("target", "nonce") or not re.fullmatch(r"[\w-]+", name):
                problems.append(f"save: {name!r} cannot be the name of a value")
        raise_problems(problems)


async def run_steps(
    steps: list[Step], main: PreparedRequest, check: Check, context: Context
) -> dict[str, Secret]:
    """What the steps have saved. Raises a `Fault` that names the first one to go wrong."""
    saved: dict[str, Secret] = {}
    for number, step in enumerate(steps, 1):
        async with faults_named(f"step {number} of before", context):
            request = prepare(step, revealed(saved)).routed_like(main)
            request = request._replace(follow_redirects=step.follow_redirects)
            context.note(f"{step.method} {step.url.reveal()}")
            saved |= await _run_step(step, request, saved, check, context)
    return saved


async def _run_step(
    step: Step, request: PreparedRequest, saved: dict[str, Secret], check: Check, context: Context
) -> dict[str, Secret]:
    async with request.send(context) as response:
        output = await private_output(response)
    details = details_of(request, response, output, context)._replace(has_credential=True)
    # Before anything is quoted, so that the values are masked in this answer too.
    found = {name: save.find(output) for name, save in step.save.items()}
    secrets = {name: _secret(name, step.save[name], text) for name, text in found.items() if text}
    # A login form is where a step that saves its hidden field means to go.
    details = details._replace(at_login=details.at_login and not (found and all(found.values())))
    output = dataclasses.replace(output, details=details, placeholders=revealed(saved))
    raise_unless_passed(
        output, step.ok_if or (_ANY_2XX if step.follow_redirects else _ANY_2XX_OR_3XX), check
    )
    if missing := [name for name in found if name not in secrets]:
        problem = f"the answer from {response.peer} has nothing for save.{missing[0]}"
        raise Fault("unexpected_output", problem)
    return secrets


def _secret(name: str, save: Save, value: str) -> Secret:
    """To mask an id such as 1 would hide that digit in the messages of every check."""
    is_credential = net.is_credential(f"{name} {save.json} {save.header}")
    return Secret(value, public=len(value) < _SHORTEST_SECRET and not is_credential)

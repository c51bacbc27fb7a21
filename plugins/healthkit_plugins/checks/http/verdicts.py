"""What an answer says beyond the rules: its status, a login page, a certificate's end."""

import dataclasses
from typing import NamedTuple

import healthkit
from healthkit import Check, Context, Fault, Output, Verdict, net
from healthkit_plugins.checks.http.requests import PreparedRequest
from healthkit_plugins.network.expiry import Chain
from healthkit_plugins.network.login import leads_to_login

_NO_RULES = healthkit.Rules()


class Details(NamedTuple):
    """What a run saw besides the answer. The defaults are for an output that comes without it."""

    peer: str = ""
    chain: Chain = Chain()
    has_credential: bool = False
    at_login: bool = False
    is_plain: bool = False
    secrets: object = None
    """The tokens that the run was given, which stay masked while they are held here."""


def details_of(
    request: PreparedRequest, response: net.Response, output: Output, context: Context
) -> Details:
    return Details(
        response.peer,
        Chain(response.certificates, context.now),
        request.has_credential,
        leads_to_login(request.url, response, output.stdout),
        response.url.scheme == "http",
    )


def verdict_on(
    output: Output,
    ok_if: healthkit.Rules,
    degraded_if: healthkit.Rules = _NO_RULES,
    expiry_warning: healthkit.Duration | None = healthkit.Duration(0),
) -> Verdict | None:
    details: Details = output.details or Details()
    by_status = net.judge_status(output, peer=details.peer, credential=details.has_credential)
    if by_status and by_status.final:
        return by_status
    if details.at_login and not _holds_by_the_body(ok_if, output):
        fix = "send a valid credential, or say in ok_if what the body must contain"
        message = f"the request was redirected to a login page; {fix}"
        # A 2xx, or a rule that reads only the status, must not pass such a page.
        yields = bool(by_status) or _holds_by_the_body(degraded_if, output)
        return Verdict("logged_out", message, fallback=yields)
    warning = details.chain.warning(expiry_warning)
    if not by_status or (warning and _holds_by_the_status(ok_if, output)):
        return warning
    return by_status


def raise_unless_passed(output: Output, ok_if: healthkit.Rules, check: Check) -> None:
    """Judge a step's answer as the check's own would be, by the step's rule."""
    own = verdict_on(output, ok_if)
    ruled = healthkit.judge(dataclasses.replace(check, ok_if=ok_if), output)
    verdict = own if own and not (own.fallback and ruled.reason == "passed") else ruled
    if verdict.reason != "passed":
        raise Fault(verdict.reason, verdict.message, retry_after=verdict.retry_after)


def _holds_by_the_body(rules: healthkit.Rules, output: Output) -> bool:
    return rules.holds(output) and not rules.holds(dataclasses.replace(output, stdout=""))


def _holds_by_the_status(rules: healthkit.Rules, output: Output) -> bool:
    return rules.holds(output) and not rules.holds(dataclasses.replace(output, status=None))

"""Ask a URL, and judge the status, the headers and the body."""

import dataclasses

import healthkit
from healthkit import Check, Context, Kind, Output, Secret, Verdict, net
from healthkit_plugins.checks.http.options import Options
from healthkit_plugins.checks.http.requests import PreparedRequest
from healthkit_plugins.checks.http.steps import run_steps
from healthkit_plugins.checks.http.verdicts import details_of, verdict_on
from healthkit_plugins.network import series
from healthkit_plugins.network.addresses import DESCRIPTORS, Gathered, ask_each_address
from healthkit_plugins.network.listening import listen
from healthkit_plugins.options import bearer, revealed
from healthkit_plugins.starters import commented_out

__all__ = ["Options"]

# The empty rule asks only for what every `ok_if` implies: a 2xx status.
_KIND = Kind(failed=net.SERVICE_FAILED, ok_if={}, descriptors=1, series=series.http)


@healthkit.hookimpl
def healthkit_describe_check(options: Options) -> Kind:
    return dataclasses.replace(_KIND, descriptors=DESCRIPTORS) if options.all_addresses else _KIND


@healthkit.hookimpl
async def healthkit_run_check(check: Check, options: Options, context: Context) -> Gathered:
    request, saved = options.prepared({}), {}
    if options.before:
        saved = await run_steps(options.before, request, check, context)
        request = options.prepared(revealed(saved))
    context.note(f"{options.method} {options.url.reveal()}")

    async def ask(token: Secret | None) -> Gathered:
        sent = request._replace(headers=request.headers | bearer(token)) if token else request
        if not options.all_addresses:
            return await _ask(sent, saved, check, context)
        return await ask_each_address(
            lambda address: _ask(sent._replace(address=address), saved, check, context),
            sent.url.raw_host or "",
            options.ip_version,
            context,
        )

    if not options.oauth2:
        return await ask(None)
    if (cached := options.oauth2.cached()) and not _was_refused(gathered := await ask(cached)):
        return gathered
    return await ask(await options.oauth2.fetch(request, context))


def _was_refused(gathered: Gathered) -> bool:
    """A token can be revoked before its time."""
    outputs = gathered.values() if isinstance(gathered, dict) else [gathered]
    return any(getattr(each, "status", None) in (401, 403) for each in outputs)


async def _ask(
    request: PreparedRequest, saved: dict[str, Secret], check: Check, context: Context
) -> Output:
    async with request.send(context) as response:
        is_stream = "text/event-stream" in response.headers.get("content-type", "").lower()
        if is_stream and response.status == 200 and request.method != "HEAD":
            output = await _read_event_stream(response, check, context)
        else:
            output = await response.output()
    details = details_of(request, response, output, context)
    return Output(
        output.stdout,
        measurements={"status_code": response.status, **details.chain.measurements()},
        status=response.status,
        headers=response.headers,
        placeholders=revealed(saved),
        details=details._replace(secrets=saved) if saved else details,
        unreadable=output.unreadable,
    )


async def _read_event_stream(response: net.Response, check: Check, context: Context) -> Output:
    """It may stay open for good, so it is read only as far as the rules need."""
    head = Output(status=response.status, headers=response.headers)
    rules = (check.ok_if, check.degraded_if, check.failed_if)
    if not (check.measure or any(each.reads_text for each in rules)):
        return head
    return await listen(response.chunks(), head, response.peer, check, context)


@healthkit.hookimpl
async def healthkit_validate_output(
    check: Check, options: Options, output: Output
) -> Verdict | None:
    verdict = verdict_on(output, check.ok_if, check.degraded_if, options.expiry_warning)
    is_plain = options.require_tls and output.details and output.details.is_plain
    if is_plain and not (verdict and verdict.final):
        problem = f"{output.details.peer} answered without TLS (HTTP {output.status})"
        return Verdict("unexpected_output", f"{problem}, but require_tls is set")
    return verdict


def starter() -> str:
    table = '[checks.site]\nkind = "http"\nurl = "https://example.net/"\nok_if.contains = "Welcome"'
    return commented_out("Does a site serve the right page?", table)

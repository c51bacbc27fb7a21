"""What an HTTP status says about a service."""

import functools
import math
from collections.abc import Mapping
from http import HTTPStatus

from healthkit._judging.quoting import quote
from healthkit._model.results import Output, Verdict
from healthkit._model.values import Pattern
from healthkit._system import clock

_PHRASES = {status.value: f" {status.phrase}" for status in HTTPStatus}
_BY_STATUS = {402: "out_of_credit", 407: "local_error", 429: "rate_limited"}
_ADVICE = {
    "logged_out": "; the check's credential was not accepted",
    "no_evidence": "; let this machine or its User-Agent past the bot protection",
}
_CHALLENGE_HEADERS = frozenset(
    {"cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated", "sg-captcha"}
)
_CHALLENGE_PAGE = (
    r"(?i)<title>\s*(?:just a moment|checking your browser|client challenge|human verification"
    r"|attention required! \| cloudflare|vercel security checkpoint|ddos-guard|are you a robot"
    r"|making sure you.{1,6}re not a bot|pardon our interruption|verif\w+ (?:that )?you are human"
    r")[\s.!?…]*</title>"
    r'|<script id="anubis_challenge"|<div id="(?:px-captcha|sec-if-cpt-container)"'
    r"|<(?:script|iframe)[^>]*\.captcha-delivery\.com/|<iframe[^>]*/_Incapsula_Resource\?"
    r"|<script[^>]*>[^<]*(?:window\._cf_chl_opt|sucuri_cloudproxy_js)"
)
# A 403 of Cloudflare, Akamai, DataDome, Imperva or Sucuri that turns away what is not a browser.
_BLOCK_PAGE = (
    r"(?i)\A\s*error code: 10[12]0\b|errors(?:\.|&#46;)edgesuite|\.captcha-delivery\.com"
    r"|incapsula incident id|sucuri website firewall - access denied"
)
_SEARCHED = 64 << 10
_ALLOWANCE = r"(?:quota|budget|credits|(?:usage|spend(?:ing)?|daily|monthly|key)[ _]?limit)s?"
_SPENT = "exceeded|exhausted|reached"
# Some APIs answer 400 or 403 in place of 429 or 402. The first that fits counts.
_LIMITS = (
    ("rate_limited", r"rate[ _-]?limit|too[ _]?many[ _]?requests|throttl|request[ _]?limit"),
    ("out_of_credit", rf"{_ALLOWANCE}(?:[\W_]+\w+){{0,3}}?[\W_]*(?:{_SPENT}|used up)"),
    ("out_of_credit", rf"(?:{_SPENT}|out of|\bover|used all)(?:\W+\w+){{0,4}}[\W_]*{_ALLOWANCE}"),
    ("out_of_credit", r"insufficient[ _]?(?:balance|credits?|funds|quota)|credit balance is too"),
    ("rate_limited", r"^\W*(?:\w+\W+)?limit[ _]?exceeded|\bover (?:qps|rate)\b"),
)
_LONGEST_ERROR = 4096

_pattern = functools.cache(Pattern)


def judge_status(output: Output, *, peer: str = "", credential: bool = True) -> Verdict | None:
    """The verdict on an HTTP response's status, or None for a 2xx, which the kind must judge.

    The check's rules take precedence, except over a bot challenge or a captive portal. `peer` is
    named in the message. A 401 or 403 is `logged_out` if the request had a `credential`, and else
    `bad_status`.
    """
    if (status := output.status) is None:
        return None
    challenged = _is_challenge(output)
    if 200 <= status < 300 and not challenged:
        return None
    head = f"HTTP {status}{_PHRASES.get(status, '')}{f' from {peer}' if peer else ''}"
    if challenged:
        message = f"{head} is a challenge for browsers{_ADVICE['no_evidence']}"
        return Verdict("no_evidence", message, final=True)
    if status == 511:
        return Verdict("local_error", f"{head}; this network wants a login", final=True)
    reason = _reason(status, output, credential)
    said = f': "{text}"' if not 300 <= status < 400 and (text := quote(output)) else ""
    advice, wait = _ADVICE.get(reason, ""), retry_after(output.headers)
    return Verdict(reason, head + said + advice, fallback=True, retry_after=wait)


def _reason(status: int, output: Output, credential: bool) -> str:
    if status == 403 and _pattern(_BLOCK_PAGE).found_in(output.stdout[:_SEARCHED]):
        return "no_evidence"
    if status in (400, 403) and (limit := _limit(status, output)):
        return limit
    if status in (401, 403) and credential:
        return "logged_out"
    return _BY_STATUS.get(status) or ("server_error" if 500 <= status < 600 else "bad_status")


def _limit(status: int, output: Output) -> str | None:
    headers, text = output.headers, output.stdout
    said = text if len(text) <= _LONGEST_ERROR else quote(output)
    for reason, pattern in _LIMITS:
        if _pattern(f"(?i){pattern}").found_in(said):
            return reason
    left = (headers.get(name) for name in ("x-ratelimit-remaining", "ratelimit-remaining"))
    return "rate_limited" if status == 403 and ("0" in left or "retry-after" in headers) else None


def _is_challenge(output: Output) -> bool:
    if not _CHALLENGE_HEADERS.isdisjoint(output.headers):
        return True
    content_type = output.headers.get("content-type")
    is_page = "html" in content_type.lower() if content_type else "<" in output.stdout[:16]
    return is_page and _pattern(_CHALLENGE_PAGE).found_in(output.stdout[:_SEARCHED])


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a `Retry-After` header asks for, as a number or as a date."""
    if not (value := headers.get("retry-after")):
        return None
    try:
        seconds = float(value)
    except ValueError:
        import email.utils

        try:
            seconds = email.utils.parsedate_to_datetime(value).timestamp() - clock.now()
        except (ValueError, OverflowError):
            return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None

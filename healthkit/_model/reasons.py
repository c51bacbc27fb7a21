"""The closed set of reasons. They are metric labels, so a plugin declares any that it adds."""

REASONS = {
    "passed": "the state is `ok`",
    "rule_matched": "`failed_if` or `degraded_if` matched, or a Nagios plugin said so",
    "slow": "it passed, but took longer than `slow_after`",
    "expiring": "it passed, but a certificate or token expires within `expiry_warning`",
    "unexpected_output": "output that no rule recognises",
    "usage_error": "help text, an unknown flag, subcommand or model, or a malformed request",
    "tool_missing": "the program was not found or is not executable",
    "crashed": "the program was ended by a signal, or a server exited before it answered",
    "timeout": "no answer within `timeout`",
    "output_too_large": "more output than `max_output`",
    "unreachable": "connection refused, reset or unanswered, or no such host",
    "local_error": "a fault on this machine: a file, a secret, the resolver, a permission, a stall",
    "logged_out": "no credential, or one that was rejected",
    "wrong_account": "logged in as someone else",
    "rate_limited": "throttled",
    "out_of_credit": "no money or quota left",
    "server_error": "a 5xx status or an error object",
    "bad_status": "another unwanted status",
    "host_key": "an unknown or changed SSH host key",
    "certificate": "a TLS chain that does not verify",
    "incomplete_reply": "a reply was cut off",
    "token_limit": "the token cap was used up before any visible text",
    "side_effect": "a tool call, a second turn or a changed file",
    "dead_marker": "the newest marker in the log says dead",
    "process_gone": "the process is not running",
    "no_evidence": "nothing shows whether it works",
    "duplicate": "a message went out twice",
    "overdue": "a job missed its deadline",
    "job_failed": "a job ran and failed",
    "not_yet_run": "there is no result yet",
    "stale": "the last result is too old to count",
    "lock_busy": "the lock was not free within `lock_wait`",
    "dependency": "a check in `depends_on` is `failed` or `could_not_run`",
    "budget_spent": "`max_runs_per_day` is used up",
    "plugin_error": "a fault in a plugin",
}

# These say nothing about the subject, so neither `treat` nor a kind can give them another state.
FROM_THE_CORE = frozenset(
    {"not_yet_run", "stale", "lock_busy", "dependency", "budget_spent", "plugin_error"}
)
WAITING = frozenset({"not_yet_run", "dependency"})
DEGRADING = frozenset({"slow", "expiring"})
FAULTS = frozenset(REASONS.keys() - FROM_THE_CORE - DEGRADING - {"passed"})
WORTH_A_RETRY = frozenset(
    {"timeout", "unreachable", "server_error", "rate_limited", "incomplete_reply"}
)

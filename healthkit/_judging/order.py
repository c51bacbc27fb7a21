"""The order of judging: help dump, vetoes, rules with the kind's verdict, known notices."""

import dataclasses
from collections.abc import Sequence

import msgspec

from healthkit._judging.quoting import found_value, matched_line, quote, quote_end
from healthkit._judging.recognition import help_dump, known_notice, own_notice
from healthkit._model.check import Check
from healthkit._model.kind import Kind
from healthkit._model.reasons import DEGRADING, FROM_THE_CORE, REASONS
from healthkit._model.results import SEVERITY, WORKING, Output, State, Verdict
from healthkit._model.rules import (
    ON_MEASUREMENTS,
    Outcome,
    Rules,
    asks_for_output,
    evaluate,
    tables_of,
)

# What these find in the start of a text is also in the whole of it.
FIND_TEXT = frozenset({"contains", "line", "regex", "source"})

_LONGEST_NOTICE = 2048
# A kind that says one of these vouches for the output, which a missed `ok_if` contradicts.
_PASSES = DEGRADING | {"passed"}
# A kind that says one of these does not know the cause, which the user's own notices may name.
_NO_CAUSE = frozenset({"unexpected_output", "no_evidence"})


def state_for(verdict: Verdict, kind: Kind) -> State:
    """The verdict's own state, or the one that the kind's subject gives its reason."""
    if verdict.reason in FROM_THE_CORE:
        return State.COULD_NOT_RUN
    if verdict.state is not None:
        return State(verdict.state)
    if verdict.reason == "passed":
        return State.OK
    if verdict.reason in DEGRADING:
        return State.DEGRADED
    failed = verdict.reason == "rule_matched" or verdict.reason in kind.failed
    return State.FAILED if failed else State.COULD_NOT_RUN


def error_in(verdict: object, kind: Kind) -> str | None:
    """Why a plugin's verdict cannot be used, if it cannot."""
    if not isinstance(verdict, Verdict):
        return f"returned {type(verdict).__name__}, not a healthkit.Verdict"
    reason, state = verdict.reason, verdict.state
    if not isinstance(reason, str) or not (reason in REASONS or reason in kind.new_reasons):
        return f"gave the unknown reason {reason!r}; declare it in Kind(new_reasons=...)"
    if not isinstance(verdict.message, str):
        return "gave a message that is not a string"
    if not isinstance(verdict.retry_after, int | float | None):
        return "gave a retry_after that is not a number"
    if state is not None and state not in list(State):
        return f"gave the unknown state {state!r}"
    if state is not None and (state == State.OK) != (reason == "passed"):
        return f"gave {state}/{reason}, but ok goes with the reason passed and no other"
    if verdict.fallback and reason in _PASSES:
        return f"gave {reason} as a fallback, which would pass an output that no rule knows"
    return None


def judge(check: Check, output: Output) -> Verdict:
    """Judge an output by the check's `ok_if` alone, as a `command` check would.

    The verdict has its state. For help text it is `final`. This is a pure function.
    """
    kept = {
        key: getattr(check, key)
        for key in ("ok_if", "allow_usage", "notices", "wording", "measure")
    }
    alone = Judge(Check(name=check.name, kind="", folder=check.folder, **kept), Kind(), output, [])
    verdict = alone.usage() or alone.decide()
    return dataclasses.replace(verdict, state=state_for(verdict, alone.kind))


class Judge(msgspec.Struct):
    """Judges one output, and notes each step for `healthkit explain`."""

    check: Check
    kind: Kind
    output: Output
    steps: list[str]

    def usage(self) -> Verdict | None:
        """Comes before any plugin has its say: help text can hold whatever a rule looks for."""
        if self.output.exit_code is None or self.kind.allow_usage:
            return None
        verdict = help_dump(self.check, self.output)
        if verdict:
            self.steps.append("the output is help text or a usage error, so no rule was tried")
        return verdict

    def decide(self, own: Verdict | None = None, vetoes: Sequence[Verdict] = ()) -> Verdict:
        """`own` is the kind's verdict; `vetoes` are the validators', ordered by plugin name."""
        if own and own.reason == "side_effect":
            vetoes = [own, *vetoes]
        veto = self._worst(*vetoes)
        # A `treat` of the veto's reason must not lower a `failed_if` that holds beside it.
        if veto and self._state(veto) not in WORKING and veto.reason not in self.check.treat:
            return veto
        verdict = self._by_rules(own)
        return self._worst(verdict, veto) or verdict

    def timed_out(self, timeout: Verdict) -> Verdict:
        """For an output that was cut off by the deadline. It can show a fault, but never pass."""
        output = self.output
        whole_lines = dataclasses.replace(
            output,
            stdout=output.stdout.rpartition("\n")[0],
            stderr=output.stderr.rpartition("\n")[0],
        )
        tables = [table for table in tables_of(self.check.failed_if) if table.keys() <= FIND_TEXT]
        failed = evaluate(Rules(tables), whole_lines)
        if failed.held:
            self.steps.append(f"failed_if matched before the timeout: {failed.why}")
        seen = self._failed(failed) or own_notice(self.check, output) or self._notice()
        if seen:
            return dataclasses.replace(seen, message=f"{seen.message}; then {timeout.message}")
        last_words = [quote_end(text) for text in (output.stdout, output.stderr) if text.strip()]
        said = " and ".join(f'"{each}"' for each in last_words)
        return Verdict("timeout", f"{timeout.message}; it had printed {said}") if said else timeout

    def _state(self, verdict: Verdict) -> State:
        treated = self.check.treat.get(verdict.reason)
        return State(treated) if treated else state_for(verdict, self.kind)

    def _worst(self, *verdicts: Verdict | None) -> Verdict | None:
        """Of two that are as bad, the first."""
        given = [verdict for verdict in verdicts if verdict]
        return max(given, key=lambda verdict: SEVERITY[self._state(verdict)], default=None)

    def _by_rules(self, own: Verdict | None) -> Verdict:
        """The worse of the rules' verdict and the kind's, or else the reason why none holds."""
        fallback, own = (own, None) if own and own.fallback else (None, own)
        failed = self._try("failed_if", self.check.failed_if)
        if ruled := self._failed(failed):
            return self._worst(own, ruled) or ruled
        degraded = self._try("degraded_if", self.check.degraded_if)
        ok = self._try("ok_if", self.check.ok_if)
        if own and own.reason in _PASSES and ok and ok.held is False:
            own = None
        ruled = self._degraded(degraded, own) or self._passed(ok)
        verdict = self._worst(own, ruled)
        if verdict is None:
            return self._without_a_rule(ok, fallback)
        if state_for(verdict, self.kind) in WORKING and verdict.reason != "rule_matched":
            return self._undecided(ok, failed, degraded) or verdict
        if verdict.reason in _NO_CAUSE and not ruled:
            return own_notice(self.check, self.output) or verdict
        return verdict

    def _try(self, key: str, rules: Rules) -> Outcome | None:
        if not rules:
            return None
        outcome = evaluate(rules, self.output, implied=key == "ok_if", strict=key == "failed_if")
        word = {True: "matched", False: "did not match", None: "could not be decided"}[outcome.held]
        self.steps.append(f"{key} {word}: {outcome.why}" if outcome.why else f"{key} {word}")
        return outcome

    def _failed(self, outcome: Outcome | None) -> Verdict | None:
        if not outcome or not outcome.held:
            return None
        return Verdict(self.kind.failed_if_reason, self._held("failed_if", outcome), State.FAILED)

    def _degraded(self, outcome: Outcome | None, own: Verdict | None) -> Verdict | None:
        if not outcome or not outcome.held:
            return None
        names = {matcher.name for matcher in outcome.matchers}
        # A number alone does not show that the subject works: a slow wrong answer is still wrong.
        if names <= ON_MEASUREMENTS and self.check.ok_if:
            rest = evaluate(self.check.ok_if, self.output, implied=True, measurements=False)
            if not rest.held:
                return None
        # Nor does a missing word, in silence or in a notice.
        if names == {"not_contains"} and not own and self._is_no_answer():
            return None
        message = self._held("degraded_if", outcome, own.message if own else "")
        return Verdict("rule_matched", message, State.DEGRADED)

    def _passed(self, outcome: Outcome | None) -> Verdict | None:
        if not outcome or not outcome.held:
            return None
        if outcome.why:
            return Verdict("passed", f"ok_if matched: {outcome.why}")
        return Verdict("passed", self._ending() or "ok_if matched")

    def _undecided(self, ok: Outcome | None, *others: Outcome | None) -> Verdict | None:
        """A pass needs every rule decided. Only an `ok_if` on a text vouches for one unread."""
        for outcome in (*others, ok):
            if outcome and outcome.held is None and not self._vouches_for(ok, outcome):
                return Verdict("no_evidence", f"cannot decide {outcome.why}")
        return None

    def _vouches_for(self, ok: Outcome | None, undecided: Outcome) -> bool:
        if not (ok and ok.held and undecided.unreadable):
            return False
        stream = undecided.matchers[0].source or "stdout"
        on_that_text = [matcher for matcher in ok.matchers if matcher.source in (None, stream)]
        return asks_for_output(on_that_text, self.check.measure)

    def _without_a_rule(self, ok: Outcome | None, fallback: Verdict | None) -> Verdict:
        if notice := own_notice(self.check, self.output):
            return notice
        if ok and ok.held is None:
            # A number that is missing from a notice is explained by that notice.
            undecided = Verdict("no_evidence", f"cannot decide {ok.why}")
            return (self._notice() if self.check.measure else None) or undecided
        return fallback or self._notice() or self._unexpected(ok)

    def _notice(self) -> Verdict | None:
        # A whole page that mentions logging in is still the wrong page, and in a server's answer
        # "no space left" is about its own disk.
        from_a_server = self.output.exit_code is None and "unexpected_output" in self.kind.failed
        if from_a_server and len(self.output.stdout) > _LONGEST_NOTICE:
            return None
        notice = known_notice(self.check, self.output, steps=self.steps)
        return None if from_a_server and notice and notice.reason == "local_error" else notice

    def _is_no_answer(self) -> bool:
        is_silent = not self.output.stdout.strip() and not self.output.stderr.strip()
        return is_silent or bool(own_notice(self.check, self.output) or self._notice())

    def _held(self, key: str, outcome: Outcome, said: str = "") -> str:
        if line := matched_line(outcome.matchers, self.output):
            said = f'"{line}"'
        found = found_value(outcome.matchers, self.output)
        return f"{said or self._said()} ({key} {outcome.why}{found})"

    def _unexpected(self, ok: Outcome | None) -> Verdict:
        ending = f" ({self._ending()})" if self._ending() else ""
        wanted = "the check has no ok_if to pass it"
        if ok and ok.why:
            wanted = f"ok_if wants {ok.why}{found_value(ok.matchers, self.output)}"
        return Verdict("unexpected_output", f"got {self._said()}{ending}; {wanted}")

    def _ending(self) -> str:
        if self.output.status is not None:
            return f"HTTP {self.output.status}"
        return "" if self.output.exit_code is None else f"exit {self.output.exit_code}"

    def _said(self) -> str:
        if self.output.private:
            return "content that is not shown"
        said = quote(self.output)
        return f'"{said}"' if said else "no output"

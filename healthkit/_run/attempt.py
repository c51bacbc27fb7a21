"""One attempt: run, then validate, under one deadline that no plugin can talk its way past."""

import asyncio
import dataclasses
import math
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from healthkit._config.plans import Bound, Plan
from healthkit._judging.order import Judge, error_in, state_for
from healthkit._model.measures import take_measures
from healthkit._model.results import SEVERITY, Fault, Output, State, Undelivered, Verdict
from healthkit._model.text import clean
from healthkit._model.values import Duration
from healthkit._plugins.plugin import summary
from healthkit._run.context import Context, Runtime, Trace
from healthkit._run.stalls import StallDetector
from healthkit._store.database import Store
from healthkit._system.threads import cancel, in_thread, wait_for_end

T = TypeVar("T")

_TOO_LARGE_FOR_THE_LOOP = 256 << 10
_WELL_AFTER_SECONDS = 1.0
_CLEAN_UP_SECONDS = 0.4
_SHORTEST_WAIT = 0.05


class Attempt:
    """Once `run` returns, `verdict` has its state, and the rest says how it came about."""

    verdict: Verdict

    def __init__(self, plan: Plan, runtime: Runtime, trace: Trace):
        self.plan, self.trace = plan, trace
        self.output: Output | None = None
        self.steps: list[str] = []
        self.seconds = 0.0
        self._runtime = runtime
        self._task: asyncio.Task[Verdict] | None = None
        self._validating: Bound | None = None

    async def run(self, stalls: StallDetector, timeout: float, output_wait: float = 0.0) -> None:
        """Up to `output_wait` seconds of waiting for a turn to print are added to `timeout`."""
        started, mark, limit = time.monotonic(), stalls.start(), timeout
        task = self._task = asyncio.create_task(self._guarded(timeout))
        try:
            await wait_for_end(task, timeout)
            while (later := timeout + min(self.trace.output_wait.seconds, output_wait)) > limit:
                limit = later
                if task.done():
                    break
                await wait_for_end(task, max(started + limit - time.monotonic(), _SHORTEST_WAIT))
        finally:
            self.seconds, lost = time.monotonic() - started, stalls.stop(mark)
            waited = self.trace.output_wait.seconds
            in_time = task.done() and not task.cancelled() and self.seconds <= limit
            if not task.done():
                await cancel({task}, _CLEAN_UP_SECONDS)
        verdict = task.result() if in_time else self._timed_out(timeout)
        # A stall can also surface as a plugin's own deadline, or as a peer that gave up on us.
        stalled = lost > max(timeout / 4, 0.3) or self.seconds > limit + _WELL_AFTER_SECONDS
        if stalled and verdict.reason in ("timeout", "unreachable"):
            cause = "a suspend, an overloaded machine, or a plugin that blocks"
            verdict = Verdict(
                "local_error", f"healthkit was not running for part of the run: {cause}"
            )
        if verdict.reason == "timeout":
            verdict = await self._with_what_was_printed(verdict)
        if verdict.reason == "timeout" and (cause := self._time_taken_by(timeout, waited)):
            verdict = Verdict("local_error", f"too much of {Duration(timeout)} went on {cause}")
        local = self.trace.network.local_seconds if self.trace.network else 0.0
        self.verdict = self._settle(verdict, self.seconds - max(local, lost, waited))

    def _time_taken_by(self, timeout: float, waited: float) -> str:
        """What kept the subject from having its whole time, if anything on our side did."""
        if self.trace.network and self.trace.network.left_too_little(timeout):
            return "looking up the name, or reading the files for TLS"
        if waited and self.seconds - waited < timeout * 0.99:
            return "waiting while other commands' output filled the memory for it"
        return ""

    def leftovers(self) -> list[Any]:
        """Futures of whatever could not be stopped: a thread, or a task that will not cancel."""
        return [each for each in (self._task, *self.trace.threads) if each and not each.done()]

    def _timed_out(self, timeout: float) -> Verdict:
        if self._task and self._task.cancelled() and self.seconds < timeout * 0.99:
            return Verdict("plugin_error", f"{self.plan.owner.plugin} cancelled its own run")
        limit = Duration(timeout)
        if self._validating:
            return Verdict("plugin_error", f"{self._validating.plugin} gave no verdict in {limit}")
        if self.output:
            return Verdict("local_error", f"the rules took longer than the rest of {limit}")
        program = self.trace.program
        return Verdict("timeout", f"no answer {f'from {program} ' if program else ''}in {limit}")

    async def _with_what_was_printed(self, timeout: Verdict) -> Verdict:
        printed = self.trace.printed or (self.trace.network.partial if self.trace.network else None)
        if self.output or printed is None or printed.exit_code is not None:
            return timeout  # it was not a command that was cut off
        output = _for_rules(printed, self.plan.target, self.trace.program)
        judge = Judge(self.plan.check, self.plan.kind, output, self.steps)
        return await _reading(output, lambda: judge.timed_out(timeout))

    def _settle(self, verdict: Verdict, seconds: float) -> Verdict:
        """`seconds` is the part of the attempt that the subject took."""
        check = self.plan.check
        if verdict.reason == "passed" and check.slow_after and seconds > check.slow_after:
            took = f"it passed, but took {seconds:.2f}s; slow_after is {check.slow_after}"
            verdict = Verdict("slow", took)
        state = state_for(verdict, self.plan.kind)
        if treated := check.treat.get(verdict.reason):
            self.steps.append(f"treat.{verdict.reason} makes it {treated}")
            state = State(treated)
        return Verdict(verdict.reason, verdict.message, state, retry_after=verdict.retry_after)

    async def _guarded(self, timeout: float) -> Verdict:
        try:
            gathered = await self._gather(timeout)
            if isinstance(gathered, dict) and gathered:
                return await self._judge_each(gathered)
            return await self._judge(await self._measure(self._accept(gathered)))
        except Fault as fault:
            return self._verdict_of(fault)
        except Undelivered as error:
            return Verdict("plugin_error", f"only a notifier may raise Undelivered: {error}")
        except Exception as error:  # a fault of ours must not pass for anything else
            return Verdict("plugin_error", f"the output could not be judged: {summary(error)}")

    def _verdict_of(self, fault: Fault) -> Verdict:
        plugin = (self._validating or self.plan.owner).plugin
        verdict = Verdict(fault.reason, str(fault.message), retry_after=fault.retry_after)
        if problem := error_in(verdict, self.plan.kind):
            return Verdict("plugin_error", f"{plugin} {problem}")
        if state_for(verdict, self.plan.kind) in (State.OK, State.DEGRADED):
            return Verdict("plugin_error", f"{plugin} raised {fault.reason}, which is not a fault")
        return verdict

    async def _gather(self, timeout: float) -> Any:
        check, (plugin, options) = self.plan.check, self.plan.owner
        context = Context(self._runtime, check, timeout, self.trace)
        return await plugin.call(
            "healthkit_run_check", self.trace.threads, check=check, options=options, context=context
        )

    async def _judge_each(self, gathered: dict[str, Any]) -> Verdict:
        """For a kind that asked several servers: the worst verdict, with the name of its server."""
        judged = []
        for name, each in gathered.items():
            self.output = None
            self.steps.append(f"{name}:")
            if isinstance(each, Fault):
                verdict = self._verdict_of(each)
            else:
                verdict = await self._judge(await self._measure(self._accept(each)))
            state = self.plan.check.treat.get(verdict.reason) or state_for(verdict, self.plan.kind)
            judged.append((SEVERITY[State(state)], name, verdict, self.output))
        _, name, verdict, self.output = max(judged, key=lambda each: each[0])
        who = ", ".join(gathered) if verdict.reason == "passed" else name
        return dataclasses.replace(verdict, message=f"{who}: {verdict.message or verdict.reason}")

    def _accept(self, output: Any) -> Output:
        check, plugin = self.plan.check, self.plan.owner.plugin
        if problem := _error_in_output(output):
            raise Fault("plugin_error", f"{plugin}: healthkit_run_check {problem}")
        if max(len(output.stdout), len(output.stderr)) > check.max_output:
            raise Fault("output_too_large", f"more than max_output ({check.max_output:,} bytes)")
        self.output = _for_rules(output, self.plan.target, self.trace.program)
        return self.output

    async def _measure(self, output: Output) -> Output:
        if not (measures := self.plan.check.measure):
            return output
        taken = await _reading(output, lambda: take_measures(measures, output))
        if self.plan.takes_pings:  # its kind has the numbers that were taken from the whole text
            measured = {**taken, **output.measurements}
        else:
            measured = {k: v for k, v in output.measurements.items() if k not in measures} | taken
        self.output = dataclasses.replace(output, measurements=measured)
        return self.output

    async def _judge(self, output: Output) -> Verdict:
        plan = self.plan
        judge = Judge(plan.check, plan.kind, output, self.steps)
        if usage := judge.usage():
            return usage
        own = await self._ask(plan.owner, output)
        if own and own.final:
            return own
        vetoes = []
        for validator in plan.validators:
            try:
                verdict = await self._ask(validator, output)
            except Fault as fault:  # it must not hide another validator's worse veto
                verdict, self._validating = self._verdict_of(fault), None
            if verdict and verdict.reason != "passed":
                message = f"{validator.plugin.name}: {verdict.message or verdict.reason}"
                vetoes.append(Verdict(verdict.reason, message, verdict.state))
        return await _reading(output, lambda: judge.decide(own, vetoes))

    async def _ask(self, bound: Bound, output: Output) -> Verdict | None:
        plugin, hook = bound.plugin, "healthkit_validate_output"
        if not plugin.has(hook):
            return None
        self._validating = bound
        verdict: Verdict | None = await plugin.call(
            hook, self.trace.threads, check=self.plan.check, options=bound.options, output=output
        )
        self._validating = None
        if verdict is None:
            return None
        if problem := error_in(verdict, self.plan.kind):
            raise Fault("plugin_error", f"{plugin} {problem}")
        when = ", unless a rule matches" if verdict.fallback else ""
        self.steps.append(f"{plugin.name} said {verdict.reason}{when}")
        return verdict


class Replay(Attempt):
    """An attempt whose output is already there."""

    def __init__(self, plan: Plan, output: Output):
        super().__init__(plan, Runtime(Store(None), {}), Trace())
        self._delivered = self.output = output

    async def _gather(self, timeout: float) -> Output:
        return self._delivered

    def _accept(self, output: Any) -> Output:
        return self._delivered


async def _reading(output: Output, work: Callable[[], T]) -> T:
    """Work that reads an output's text. On a large one it must not hold up other checks."""
    if len(output.stdout) + len(output.stderr) > _TOO_LARGE_FOR_THE_LOOP:
        return await in_thread(work)
    return work()


def _error_in_output(output: object) -> str | None:
    if not isinstance(output, Output):
        return f"returned {type(output).__name__}, not a healthkit.Output"
    if not isinstance(output.stdout, str) or not isinstance(output.stderr, str):
        return "returned a stdout or stderr that is not a str"
    if not all(isinstance(code, int | None) for code in (output.exit_code, output.status)):
        return "returned an exit_code or status that is not an int"
    if not isinstance(output.measurements, Mapping) or not all(
        isinstance(name, str) and isinstance(value, int | float)
        for name, value in output.measurements.items()
    ):
        return "returned measurements that are not names with numbers"
    return None


def _for_rules(output: Output, target: str | None, program: str) -> Output:
    """Without escapes and carriage returns, and without measurements that are no numbers."""
    changes: dict[str, Any] = {}
    for stream in ("stdout", "stderr"):
        text = getattr(output, stream)
        if len(cleaned := clean(text)) != len(text):
            changes[stream] = cleaned
    if not all(map(math.isfinite, output.measurements.values())):
        measured = output.measurements.items()
        changes["measurements"] = {name: value for name, value in measured if math.isfinite(value)}
    if program and not output.program:
        changes["program"] = program
    if target is not None:
        changes["placeholders"] = {**output.placeholders, "target": target}
    return dataclasses.replace(output, **changes) if changes else output

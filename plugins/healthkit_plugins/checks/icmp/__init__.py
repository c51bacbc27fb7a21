"""Ping a host."""

import errno
import statistics
from dataclasses import dataclass

import healthkit
from healthkit import Context, Kind, Output, Secret, Verdict, net
from healthkit_plugins.checks.icmp.echo import ping
from healthkit_plugins.network import series
from healthkit_plugins.network.deadlines import cutoff, share
from healthkit_plugins.network.hosts import IpVersion, reveal_endpoint, validate_endpoint

_NO_ROUTE = (errno.ENETUNREACH, errno.ENETDOWN, errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)
_MOST_PINGS = 100


@dataclass
class Options:
    host: Secret
    """A host name or IP address. A `:port` is ignored."""
    count: int = 3
    """How many pings to send, from 1 to 100."""
    ip_version: IpVersion | None = None
    """Use only IPv4, or only IPv6."""

    def __post_init__(self) -> None:
        validate_endpoint(self.host, None, 0, self.ip_version)
        if not 1 <= self.count <= _MOST_PINGS:
            raise ValueError(f"count must be from 1 to {_MOST_PINGS}")


@healthkit.hookimpl
def healthkit_describe_check() -> Kind:
    return Kind(failed=net.SERVICE_FAILED, descriptors=1, series=series.icmp)


@healthkit.hookimpl
async def healthkit_run_check(options: Options, context: Context) -> Output:
    endpoint = reveal_endpoint(options.host, None, 0)._replace(port=0)
    context.note(f"ping {endpoint}")
    until = cutoff(context)
    addresses = await net.lookup(context, endpoint.host, options.ip_version)
    try:
        times = await _first_to_reply(addresses, options.count, until)
    except OSError as error:
        raise net.fault_for(error, endpoint.host) from None
    measurements = {"loss_ratio": (options.count - len(times)) / options.count}
    if times:
        measurements["round_trip_seconds"] = round(statistics.fmean(times), 6)
    summary = f"{endpoint} answered {len(times)} of {options.count} pings"
    return Output(summary, measurements=measurements)


async def _first_to_reply(addresses: list[str], count: int, until: float) -> list[float]:
    errors = []
    for tried, address in enumerate(addresses):
        try:
            if times := await ping(address, count, share(until, len(addresses) - tried)):
                return times
        except OSError as error:
            errors.append(error)
    if len(errors) == len(addresses):
        # No route to one address says nothing if another was tried.
        raise max(errors, key=lambda error: error.errno not in _NO_ROUTE)
    return []


@healthkit.hookimpl
async def healthkit_validate_output(output: Output) -> Verdict:
    if (lost := output.measurements.get("loss_ratio")) is None:
        return Verdict("no_evidence", "no ping was sent")
    return Verdict("passed" if lost < 1 else "unreachable", output.stdout)

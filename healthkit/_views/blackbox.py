"""A probe's result under blackbox_exporter's names, with its meanings."""

from collections.abc import Iterator, Mapping

from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric

from healthkit._model.kind import Kind
from healthkit._model.results import WORKING, Result
from healthkit._net.session import Session

_Sample = tuple[str, str, Mapping[str, str], float]


def probe_families(
    kind: Kind, result: Result, network: Session | None, seconds: float
) -> list[Metric]:
    """Those of every probe, those of any that used the network, and the kind's own."""
    works = int(result.state in WORKING)
    samples: list[_Sample] = [
        ("probe_success", "1 for ok and degraded, 0 for failed and could_not_run.", {}, works),
        ("probe_duration_seconds", "How long the probe took.", {}, seconds),
        *(_about_the_connection(network) if network else ()),
        *(kind.series(result, _seen(network) if network else {}) if kind.series else ()),
    ]
    families: dict[str, Metric] = {}
    for name, meaning, labels, value in samples:
        family = families.setdefault(name, GaugeMetricFamily(name, meaning))
        family.add_sample(name, dict(labels), value)
    return list(families.values())


def refused_probes(count: int) -> Metric:
    meaning = "Requests to /probe that got a 400, as for a target that is not listed."
    return CounterMetricFamily("healthkit_probe_refused_total", meaning, count)


def _seen(network: Session) -> dict[str, float]:
    response = network.response._asdict() if network.response else {}
    return {**network.phases, "ip_version": network.ip_version, **response}


def _about_the_connection(network: Session) -> Iterator[_Sample]:
    lookup = network.phases.get("resolve", 0.0)
    yield "probe_dns_lookup_time_seconds", "How long names took to look up.", {}, lookup
    yield "probe_ip_protocol", "4 or 6, or 0 without an address.", {}, network.ip_version
    if not (handshake := network.handshake):
        return
    version = {"version": handshake.version.replace("TLSv", "TLS ")}
    yield "probe_tls_version_info", "The version of TLS.", version, 1
    chains = {
        "earliest_cert_expiry": ("that the server sent", handshake.sent),
        "last_chain_expiry_timestamp_seconds": ("of the verified chain", handshake.verified),
    }
    for name, (which, chain) in chains.items():
        if chain:
            meaning = f"When the first certificate {which} expires."
            yield f"probe_ssl_{name}", meaning, {}, min(each.not_after for each in chain)

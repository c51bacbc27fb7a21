"""Pings, lost packets, routes and name lookups, between two networks that the test makes."""

import sys

import pytest

from harness.basics import need
from harness.network import isolated, refusal
from harness.sandbox import brief

# The far side answers on .2, drops every second ping on .3, and drops everything on .4.
NETWORK = f"""
ip netns add far
ip link add name near type veth peer name far netns far
ip address add 10.9.0.1/24 dev near
ip link set near up
for last in 2 3 4; do ip -n far address add 10.9.0.$last/24 dev far; done
ip -n far link set far up
ip netns exec far nft -f - <<EOF
table ip loss {{
    chain incoming {{
        type filter hook input priority 0
        ip daddr 10.9.0.3 icmp sequence {{ 1, 3 }} drop
        ip daddr 10.9.0.4 drop
    }}
}}
EOF
cat > hosts <<EOF
10.9.0.4 mixed.test
10.9.0.2 mixed.test
2001:db8::1 half-routed.test
10.9.0.2 half-routed.test
2001:db8::1 unrouted.test
192.0.2.1 unrouted.test
EOF
ip netns exec far dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts \\
    --local=/test/ --host-record=far.test,10.9.0.2 2> dnsmasq.log &
ip netns exec far {sys.executable} -m http.server --bind 10.9.0.2 80 > web.log 2>&1 &
until [ $(ip netns exec far ss -Hltn4 | wc -l) -ge 2 ]; do sleep 0.05; done
set +e
run() {{  # NAME RESOLV_CONF [WRAPPER]
    printf "$2" > $1.conf
    unshare --mount sh -c "mount --bind $1.conf /etc/resolv.conf &&
        $3 healthkit run --config $1.toml --format json" > $1.json
}}
powerless='setpriv --bounding-set=-all --inh-caps=-all'
run no-resolver '' "$powerless"
run sound 'nameserver 10.9.0.2\\n' & sound=$!
run silent-resolver 'nameserver 10.9.0.4\\n'
wait $sound
echo 0 0 > /proc/sys/net/ipv4/ping_group_range
run unprivileged 'nameserver 10.9.0.1\\nnameserver 10.9.0.2\\n' "$powerless"
cat *.json
"""
OK, DOWN, OURS = "ok/passed", "failed/unreachable", "could_not_run/local_error"
CASES = {
    "sound": {
        "a ping is answered": ("icmp", 'host = "far.test"', OK),
        "a ping over IPv6 is answered": ("icmp", 'host = "::1"', OK),
        "some pings are lost": ("icmp", 'host = "10.9.0.3"\ncount = 4', OK),
        "a rule reads the loss": (
            "icmp",
            'host = "10.9.0.3"\ndegraded_if.above.loss_ratio = 0.2',
            "degraded/rule_matched",
        ),
        "all pings are lost": ("icmp", 'host = "10.9.0.4"\ndegraded_if.above.loss_ratio = 0', DOWN),
        "nobody has the pinged address": ("icmp", 'host = "10.9.0.99"', DOWN),
        "icmp tries every address": ("icmp", 'host = "mixed.test"', OK),
        "icmp has no route": ("icmp", 'host = "unrouted.test"', OURS),
        "icmp finds no such name": ("icmp", 'host = "gone.test"', DOWN),
        "tcp tries every address": ("tcp", 'host = "mixed.test:80"', OK),
        "tcp gets no answer": ("tcp", 'host = "10.9.0.4:80"', DOWN),
        "tcp is refused on the one route": ("tcp", 'host = "half-routed.test:81"', DOWN),
        "tcp has no route": ("tcp", 'host = "unrouted.test:80"', OURS),
        "tcp keeps to ip_version": ("tcp", 'host = "half-routed.test:80"\nip_version = 6', OURS),
        "tls gets no answer": ("tls", 'host = "10.9.0.4"', DOWN),
        "http looks a name up": ("http", 'url = "far.test"', OK),
        "http tries every address": ("http", 'url = "mixed.test"', OK),
        "http gets no answer": ("http", 'url = "10.9.0.4"', DOWN),
        "http finds no such name": ("http", 'url = "gone.test"', DOWN),
        "http finds no address of that version": ("http", 'url = "far.test"\nip_version = 6', DOWN),
        "http finds no name in bad punycode": ("http", 'url = "xn--a.test"', DOWN),
        "http has no route": ("http", 'url = "192.0.2.1"', OURS),
        "dns asks the system's resolver": ("dns", 'query = "far.test"', OK),
        "dns finds no such name": ("dns", 'query = "gone.test"', DOWN),
        "dns tries every address": ("dns", 'query = "far.test"\nserver = "mixed.test"', OK),
        "dns is refused by its server": ("dns", 'query = "far.test"\nserver = "10.9.0.1"', DOWN),
    },
    "silent-resolver": {
        "dns has a silent resolver": ("dns", 'query = "far.test"', OURS),
        "http has a silent resolver": ("http", 'url = "far.test"', OURS),
    },
    "no-resolver": {
        "dns has no resolver": ("dns", 'query = "far.test"', OURS),
        "tcp has no resolver": ("tcp", 'host = "far.test:80"', OURS),
        "icmp has no permission": ("icmp", 'host = "10.9.0.2"', OURS),
    },
    "unprivileged": {
        "icmp needs no privilege in the ping group": ("icmp", 'host = "10.9.0.2"', OK),
        "icmp over IPv6 needs none either": ("icmp", 'host = "::1"', OK),
        "dns goes on to the second resolver": ("dns", 'query = "far.test"', OK),
    },
}
WANTED = {name: case[2] for cases in CASES.values() for name, case in cases.items()}


def test_faults_of_the_network_are_told_from_our_own(box):
    for program in ("dnsmasq", "nft", "setpriv", "ss"):
        need(program)
    for file, cases in CASES.items():
        tables = (
            f'[checks."{name}"]\nkind = "{kind}"\n{keys}' for name, (kind, keys, _) in cases.items()
        )
        box.write(f"{file}.toml", "\n".join(['[defaults]\ntimeout = "5s"', *tables]))
    results = isolated(box, NETWORK)
    assert {name: brief(result) for name, result in results.items()} == WANTED
    assert results["some pings are lost"]["measurements"]["loss_ratio"] == 0.5
    assert results["all pings are lost"]["measurements"] == {"loss_ratio": 1}
    assert results["a ping is answered"]["measurements"]["round_trip_seconds"] > 0
    assert "ping_group_range" in results["icmp has no permission"]["message"]


def test_running_out_of_descriptors_is_no_outage(box):
    script = """
        import asyncio, json, resource, healthkit

        TABLES = {
            "http": {"url": "127.0.0.1:1"},
            "tcp": {"host": "here.test:1"},
            "tls": {"host": "127.0.0.1:1"},
            "dns": {"query": "here.test", "server": "127.0.0.1"},
            "icmp": {"host": "127.0.0.1"},
        }

        async def main():
            limits, results = resource.getrlimit(resource.RLIMIT_NOFILE), []

            def exhaust(context, action):
                resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))

            healthkit.Context.mask("")  # imports what the core needs for a message
            healthkit.Context.note = exhaust  # each kind notes its action just before it acts
            for kind, table in TABLES.items():
                results.append(await healthkit.run_check_async({"kind": kind, **table}, name=kind))
                resource.setrlimit(resource.RLIMIT_NOFILE, limits)
            print(json.dumps({"results": [result.as_dict() for result in results]}))

        asyncio.run(main())
    """
    box.write("exhaust.py", script)
    results = isolated(box, f"echo 127.0.0.1 here.test > hosts; {sys.executable} exhaust.py")
    assert [brief(result) for result in results.values()] == [OURS] * 5
    assert all("too many open files" in result["message"] for result in results.values())


@pytest.mark.parametrize("count", [0, 101])
def test_the_count_of_pings_has_limits(count):
    assert "count must be from 1 to 100" in refusal("icmp", host="127.0.0.1", count=count)

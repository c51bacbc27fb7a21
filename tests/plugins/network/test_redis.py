import pytest

from harness.basics import eventually, unused_port
from harness.databases import PASSWORD, Redis
from harness.network import check, refusal, verdict, wait_for_hang_up

EXPIRING = ", 'EX', 999"


@pytest.fixture(scope="module")
def redis(authority):
    with Redis().running(authority) as server:
        server.ask("RPUSH", "mail", "a", "b")
        server.ask("-n", "2", "SET", "mode", "prêt")
        server.ask("ACL", "SETUSER", "reader", "on", ">made-up-reader", "~*", "+llen")
        yield server


def ask(redis, *command, **keys):
    table = {"url": redis.url, "password": PASSWORD, "command": list(command or ["PING"])}
    return check("redis", **table | keys)


def test_rules_read_the_reply(redis):
    assert ask(redis)
    assert ask(redis, "GET", "mode", url=f"{redis.url}/2", ok_if={"equals": "prêt"})
    assert ask(redis, "GET", "mode", ok_if={"equals": "null"})
    assert ask(redis, "LRANGE", "mail", 0, -1, ok_if={"json": "@ == ['a', 'b']"})
    assert ask(redis, "INFO", "replication", ok_if={"line": "role:master"})
    long_queue = ask(redis, "LLEN", "mail", degraded_if={"above": {"value": 1}})
    assert verdict(long_queue) == "degraded/rule_matched"
    assert verdict(ask(redis, "GET", "mode", ok_if={"equals": "on"})) == "failed/unexpected_output"


def test_a_mistake_of_the_check_is_no_outage(redis):
    reader = redis.url.replace("//", "//reader:made-up-reader@")
    assert check("redis", url=reader, command=["LLEN", "mail"])
    assert verdict(check("redis", url=reader)) == "could_not_run/logged_out"
    assert verdict(check("redis", url=redis.url)) == "could_not_run/logged_out"
    assert verdict(ask(redis, password="made-up-wrong")) == "could_not_run/logged_out"
    assert verdict(ask(redis, "XPENDING", "a", "b")) == "could_not_run/usage_error"
    assert verdict(ask(redis, "PNIG")) == "could_not_run/usage_error"
    assert verdict(ask(redis, "GET", "mail")) == "could_not_run/usage_error"
    assert verdict(ask(redis, url=f"{redis.url}/999")) == "could_not_run/usage_error"


@pytest.mark.parametrize(
    ("policy", "expiry", "wanted"),
    [
        ("noeviction", EXPIRING, "failed/server_error"),
        ("volatile-lru", "", "failed/server_error"),
        ("volatile-lru", EXPIRING, "ok/passed"),
        ("allkeys-lru", "", "ok/passed"),
    ],
)
def test_a_full_server_has_failed_unless_it_can_evict(authority, policy, expiry, wanted):
    with Redis().running(authority) as server:
        server.ask("CONFIG", "SET", "maxmemory", "4mb", "maxmemory-policy", policy)
        assert ask(server)
        write = f"redis.call('SET', n, string.rep('x', 9999){expiry})"
        server.ask("EVAL", f"for n = 1, 999 do {write} end", "0")
        assert verdict(ask(server)) == verdict(ask(server, "SET", "one", "more")) == wanted
        assert verdict(ask(server, ok_if={"equals": "PONG"})) == wanted


def test_a_pong_does_not_hide_that_writes_are_refused(authority, tmp_path):
    with Redis().running(authority) as server:
        server.ask("CONFIG", "SET", "min-replicas-to-write", "1")
        assert verdict(ask(server)) == "failed/server_error"
    with Redis().running(authority, "--dir", tmp_path, "--save", "3600 1") as server:
        tmp_path.rmdir()
        server.ask("BGSAVE")
        eventually(lambda: "bgsave_status:err" in server.ask("INFO"))
        assert verdict(ask(server)) == "failed/server_error"
        server.ask("CONFIG", "SET", "stop-writes-on-bgsave-error", "no")
        assert ask(server)


def test_a_cache_that_is_full_without_a_key_has_failed(authority):
    with Redis().running(authority, "--maxmemory", "1", "--maxmemory-policy", "allkeys-lru") as it:
        assert verdict(ask(it)) == verdict(ask(it, "SET", "a", "b")) == "failed/server_error"


def test_a_master_needs_as_many_replicas_as_it_wants_for_a_write(authority):
    with Redis().running(authority, "--repl-diskless-sync-delay", "0") as master:
        master.ask("CONFIG", "SET", "min-replicas-to-write", "1")
        following = ("--replicaof", "127.0.0.1", str(master.port), "--masterauth", PASSWORD)
        with Redis().running(authority, *following):
            eventually(lambda: ask(master))
            master.ask("CONFIG", "SET", "min-replicas-to-write", "2")
            assert verdict(ask(master)) == "failed/server_error"
            assert "NOREPLICAS" in master.ask("SET", "a", "b")
            master.ask("ACL", "SETUSER", "default", "-config")
            assert "CONFIG GET was not" in ask(master).message


def test_a_replica_without_its_master_is_degraded(authority, closed_port):
    with Redis().running(authority, "--replicaof", "127.0.0.1", str(closed_port)) as server:
        assert verdict(ask(server)) == "degraded/server_error"


def test_a_cluster_that_is_down_has_failed(authority, tmp_path):
    cluster = ("--cluster-enabled", "yes", "--cluster-port", str(unused_port()), "--dir", tmp_path)
    with Redis().running(authority, *cluster) as server:
        assert verdict(ask(server)) == "failed/server_error"
        server.ask("CLUSTER", "ADDSLOTSRANGE", "0", "16383")
        eventually(lambda: ask(server))
        assert ask(server).message == "PING was answered"
        server.ask("ACL", "SETUSER", "default", "-cluster")
        assert "CLUSTER INFO was not" in ask(server).message


def test_a_pong_passes_where_info_is_not_answered(redis, raw):
    redis.ask("ACL", "SETUSER", "pinger", "on", ">made-up-pinger", "+ping")
    result = check("redis", url=redis.url.replace("//", "//pinger:made-up-pinger@"))
    assert result and "INFO was not" in result.message
    proxy = raw(lambda connection: (connection.sendall(b"+PONG\r\n"), wait_for_hang_up(connection)))
    assert check("redis", url=f"redis://{proxy.address}", timeout=4)


def test_tls_is_verified(redis, authority):
    url = f"rediss://127.0.0.1:{redis.tls_port}"
    assert ask(redis, url=url, ca_file=authority.root)
    assert verdict(ask(redis, url=url)) == "failed/certificate"


@pytest.mark.parametrize(
    ("said", "wanted"),
    [
        (b"-LOADING Redis is loading the dataset in memory\r\n", "failed/server_error"),
        (b"-ERR max number of clients reached\r\n", "failed/server_error"),
        (b"+OK POP3 ready\r\n", "failed/unexpected_output"),
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "failed/unexpected_output"),
    ],
)
def test_only_a_pong_passes(raw, said, wanted):
    server = raw(lambda connection: (connection.sendall(said), wait_for_hang_up(connection)))
    assert verdict(check("redis", url=f"redis://{server.address}")) == wanted


def test_a_wrong_table_is_refused_at_load():
    assert "redis:// or rediss://" in refusal("redis", url="cache:6379")
    assert "number of a database" in refusal("redis", url="redis://cache/first")
    assert "command is empty" in refusal("redis", url="redis://cache", command=[])

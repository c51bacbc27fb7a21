import contextlib
import sqlite3
import sys

import pytest

from harness.basics import eventually
from harness.databases import PASSWORD, MariaDb, Postgres
from harness.network import check, refusal, verdict, wait_for_hang_up
from healthkit_plugins.checks import sql


@pytest.fixture(scope="module")
def postgres(authority):
    with Postgres().running(authority) as server:
        yield server


@pytest.fixture(scope="module")
def mariadb(authority):
    with MariaDb().running(authority) as server:
        yield server


def ask(server, query="SELECT 1", **keys):
    return check("sql", **{"url": server.url, "password": PASSWORD, "query": query, **keys})


def reads_rows(ask):
    wanted = '@ == `[{"id": 2, "queue": "orders"}, {"id": 1, "queue": "mail"}]`'
    result = ask("SELECT id, queue FROM jobs ORDER BY id DESC", ok_if={"json": wanted})
    assert result and result.measurements == {"id": 2}
    assert ask("/*Monitor: 2 * 0 rows */ SELECT id FROM jobs WHERE id > 2;", ok_if={"equals": "[]"})
    backlog = ask("SELECT sum(id) AS waiting FROM jobs", degraded_if={"above": {"waiting": 2}})
    assert verdict(backlog) == "degraded/rule_matched"
    missed = ask("SELECT queue FROM jobs", ok_if={"contains": "invoices"})
    assert verdict(missed) == "failed/unexpected_output"
    for mistake in ("SELECT * FROM jbos", "SELECT FROM WHERE", "SELEKT 1", "SELECT 1; SELECT 2"):
        assert verdict(ask(mistake)) == "could_not_run/usage_error", mistake


def never_writes(ask, *more):
    writes = (
        "DELETE FROM jobs",
        "COMMIT; DELETE FROM jobs",
        "SELECT 1; COMMIT; DELETE FROM jobs",
        "CREATE TABLE made (id int)",
        "DROP TABLE jobs",
        "WITH x AS (SELECT 1) DELETE FROM jobs",
    )
    for query in (*writes, *more):
        assert verdict(ask(query)) == "could_not_run/usage_error", query
    assert ask("SELECT count(*) AS n FROM jobs").measurements == {"n": 2}
    assert ask("SELECT * FROM made").reason == "usage_error"


def tells_logins_from_outages(server, private):
    assert verdict(ask(server, password="made-up-wrong")) == "could_not_run/logged_out"
    assert check("sql", url=server.url).reason == "logged_out"
    assert ask(server, f"SELECT * FROM {private}").reason == "logged_out"
    assert ask(server, url=f"{server.url}_missing").state == "could_not_run"
    assert verdict(ask(server, url=server.url.replace("app@", "limited@"))) == "failed/server_error"


def keeps_the_password_from_a_public_address(server, says):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sql, "_is_public", lambda address: True)
        result = ask(server)
        assert verdict(result) == "could_not_run/no_evidence" and says in result.message
        assert ask(server, url=f"{server.url}?sslmode=prefer")
        assert ask(server, url=f"{server.url}?sslmode=disable")
        assert check("sql", url=server.url).reason == "logged_out"  # there is none to lose


def verifies_if_asked_or_public(server, authority):
    keeps_the_password_from_a_public_address(server, "set ca_file")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sql, "_is_public", lambda address: True)
        patch.setenv("SSL_CERT_FILE", authority.root)
        assert ask(server)
    assert ask(server)
    assert ask(server, ca_file=authority.root)
    assert ask(server, url=f"{server.url}?sslmode=require")
    assert ask(server, url=f"{server.url}?sslmode=disable")
    assert verdict(ask(server, url=f"{server.url}?sslmode=verify-full")) == "failed/certificate"
    by_another_name = server.url.replace("127.0.0.1", "localhost")
    assert ask(server, url=by_another_name, ca_file=authority.root).reason == "certificate"


# One test for each server, since each process that runs one of them starts a server of its own.
def test_postgres(postgres, authority):
    reads_rows(lambda *query, **keys: ask(postgres, *query, **keys))
    never_writes(
        lambda query: ask(postgres, query),
        "WITH gone AS (DELETE FROM jobs RETURNING id) SELECT * FROM gone",
        "EXPLAIN ANALYZE DELETE FROM jobs",
        "SELECT 1 AS id INTO made",
        "COPY jobs TO '/dev/null'",
    )
    tells_logins_from_outages(postgres, "private")
    odd = "SELECT 1, 2.5, 'NaN'::float AS n, '90s'::interval AS lag, '{\"a\": 1}'::jsonb AS j, true"
    result = ask(postgres, odd, ok_if={"json": "[0].j.a == `1` && [0].n == `null`"})
    assert result and result.measurements == {"?column?": 1, "?column?_2": 2.5, "lag": 90}
    assert ask(postgres, "SELECT * FROM generate_series(1, 600)", ok_if={"json": "[599]"})
    assert ask(postgres, "SELECT '10000-01-01'::date").reason == "usage_error"
    endless = "SELECT generate_series(1, 1000000000000)"
    assert ask(postgres, endless, max_output=9999).reason == "output_too_large"
    assert ask(postgres, unix_socket=f"{postgres.folder}/.s.PGSQL.{postgres.port}")

    assert verdict(ask(postgres, "SELECT pg_sleep(500)", timeout=3)) == "failed/timeout"
    active = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'app'"
    eventually(lambda: postgres.ask(active) == "0")

    upgrade = {"host": f"127.0.0.1:{postgres.port}", "starttls": "postgres"}
    assert verdict(check("tls", **upgrade)) == "failed/unexpected_output"
    assert ask(postgres, url=f"{postgres.url}?sslmode=require").reason == "unexpected_output"
    keeps_the_password_from_a_public_address(postgres, "offers no TLS")
    postgres.configure("ssl", "on")
    assert check("tls", ca_file=authority.root, **upgrade)
    secured = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
    assert ask(postgres, secured, ok_if={"json": "[0].ssl"})
    verifies_if_asked_or_public(postgres, authority)


def test_mariadb(mariadb, authority, tmp_path):
    reads_rows(lambda *query, **keys: ask(mariadb, *query, **keys))
    never_writes(
        lambda query: ask(mariadb, query),
        "SET STATEMENT tx_read_only = 0 FOR DELETE FROM jobs",
        "/*! SET STATEMENT tx_read_only = 0 FOR DELETE FROM jobs WHERE id IN */ (SELECT 1)",
        f"SELECT 1 INTO OUTFILE '{tmp_path}/made'",
        f"SELECT 1.0INTO/**/DUMPFILE -- why\n'{tmp_path}/made'",
    )
    assert ask(mariadb, "# why\nSELECT 1", url=mariadb.url.replace("://", "+pymysql://"))
    assert not (tmp_path / "made").exists()
    assert ask(mariadb, "SELECT @@tx_read_only AS r").measurements == {"r": 1}
    tells_logins_from_outages(mariadb, "other.private")
    verifies_if_asked_or_public(mariadb, authority)
    assert ask(mariadb, unix_socket=f"{mariadb.folder}/socket")
    assert ask(mariadb, "SHOW STATUS LIKE 'Ssl_version'", ok_if={"contains": "TLS"})
    endless = "SELECT * FROM seq_1_to_1000000000000"
    assert ask(mariadb, endless, max_output=9999).reason == "output_too_large"

    slow = "SELECT count(*) FROM seq_1_to_1000000000000 WHERE seq + rand() < 0"
    assert verdict(ask(mariadb, slow, timeout=3)) == "failed/timeout"
    cut_short = ask(mariadb, "SELECT sleep(500)", timeout=3)
    assert verdict(cut_short) == "failed/timeout"
    active = "SELECT count(*) FROM information_schema.processlist WHERE user = 'app'"
    eventually(lambda: mariadb.ask(active) == "0")


def test_only_an_address_on_the_internet_is_public():
    near = ("127.0.0.1", "::1", "10.0.0.5", "172.18.0.2", "100.64.0.9", "fd00::5", "fe80::1%2")
    assert not any(map(sql._is_public, near))
    assert all(map(sql._is_public, ("11.0.0.1", "2a00::1")))


def test_sqlite(here):
    with contextlib.closing(sqlite3.connect("app.db")) as database:
        database.executescript(
            "CREATE TABLE jobs (id, queue); INSERT INTO jobs VALUES (1, 'mail'), (2, 'orders')"
        )

    def ask(query="SELECT 1", url="sqlite:///app.db", **keys):
        return check("sql", url=url, query=query, **keys)

    reads_rows(ask)
    never_writes(
        ask, "VACUUM INTO 'copy.db'", "ATTACH 'copy.db' AS copy", "PRAGMA user_version = 7"
    )
    assert ask(url=f"sqlite:///{here}/app.db")
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT"
    assert ask(f"{endless} i FROM n", max_output=9999).reason == "output_too_large"
    assert verdict(ask(f"{endless} count(*) FROM n", timeout=1)) == "failed/timeout"
    assert verdict(ask(url="sqlite:///missing.db")) == "could_not_run/local_error"
    assert [path.name for path in here.iterdir()] == ["app.db"]
    (here / "app.db").write_text("not a database\n" * 99)
    assert verdict(ask()) == "failed/server_error"


@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
def test_a_port_without_a_database_has_failed(raw, closed_port, scheme):
    def greet(connection):
        connection.sendall(b"SSH-2.0-OpenSSH_9.2\r\n")
        connection.recv(4096)

    def ask(address, **keys):
        return check("sql", url=f"{scheme}://app@{address}/shop", **keys)

    assert verdict(ask(f"127.0.0.1:{closed_port}")) == "failed/unreachable"
    assert verdict(ask(raw(lambda connection: None).address)) == "failed/unreachable"
    assert verdict(ask(raw(wait_for_hang_up).address, timeout=2)) == "failed/timeout"
    assert ask(raw(greet).address).state == "failed"


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ({"url": "oracle://db/shop"}, "url must be postgresql://"),
        ({"url": "mysql://db/shop?init_command=x"}, "'init_command'"),
        ({"url": "postgres://db/shop?sslmode=sure"}, "sslmode in url must be"),
        ({"url": "postgres://db/shop?sslmode=disable", "ca_file": "ca.pem"}, "ca_file needs TLS"),
        ({"url": "sqlite:///a.db", "query": " "}, "query is empty"),
    ],
)
def test_a_wrong_table_is_refused_at_load(keys, says):
    assert says in refusal("sql", **keys)


def test_a_target_cannot_go_into_the_query(box):
    keys = 'kind = "sql"\nurl = "sqlite:///a.db"\nprobe_targets = ["a"]'
    box.config(f'[checks.it]\n{keys}\nquery = "SELECT {{target}}"')
    assert "query: {target} is not allowed" in box.cli("validate").stderr


@pytest.mark.parametrize(
    ("kind", "keys", "library"),
    [
        ("sql", {"url": "postgres://db/shop"}, "asyncpg"),
        ("sql", {"url": "mysql://db/shop"}, "pymysql"),
        ("redis", {"url": "redis://cache"}, "hiredis"),
        ("grpc", {"host": "orders:1"}, "h2.connection"),
        ("websocket", {"url": "ws://feed"}, "websockets.client"),
    ],
)
def test_a_missing_driver_is_refused_with_its_install_command(monkeypatch, kind, keys, library):
    monkeypatch.setitem(sys.modules, library, None)
    for installer in ("pip", "pipx runpip healthkit-core"):
        assert f"{installer} install 'healthkit-core[{kind}]'" in refusal(kind, **keys)


def test_a_password_that_breaks_the_url_gets_a_hint_and_is_not_shown():
    error = refusal("sql", url="postgresql://app:made/up#word@db.test/shop")
    assert "# as %23" in error and "made" not in error

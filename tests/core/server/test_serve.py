import fcntl
import signal
import socket

from harness.basics import eventually, is_alive


def check(name, command, *more):
    lines = [f"[checks.{name}]", 'kind = "command"', f"command = '''{command}'''", *more]
    return "\n".join([*lines, 'ok_if.line = "up"', 'failed_if.line = "down"'])


def counted(name, *more):
    return check(name, f"echo >>{name}.runs; echo up", *more)


def reload(served):
    before = served.stderr.count("reloaded")
    served.process.send_signal(signal.SIGHUP)
    eventually(lambda: served.stderr.count("reloaded") > before)


def test_no_result_yet_is_not_ok_and_a_stop_ends_the_run(box):
    box.config(check("it", "echo $$ >pid; exec sleep 300", "timeout = 200"))
    served = box.serve()
    [pid] = eventually(lambda: box.lines("pid"))
    assert served.verdict("it") == "could_not_run/not_yet_run"
    assert served.value("healthkit_check_last_run_timestamp_seconds") is None
    assert served.get("/-/healthy").status == 200
    assert served.stop() == 0
    eventually(lambda: not is_alive(pid))


def test_a_reload_or_restart_runs_only_what_changed(box):
    box.config("[defaults]\ninterval = '1h'", counted("same"), counted("edited"), counted("gone"))
    served = box.serve()
    for name in ("same", "edited", "gone"):
        served.wait_for(name, "ok")
    box.config("[defaults]\ninterval = '1h'", counted("same"), counted("edited", "retries = 1"))
    reload(served)
    eventually(
        lambda: served.value("healthkit_check_attempts_total", check="edited", state="ok") == 2
    )
    assert served.verdict("gone") is None
    served.stop()
    box.write("healthkit.toml", (box.folder / "healthkit.toml").read_text() + "\n" + counted("new"))
    served = box.serve()
    served.wait_for("new", "ok")
    assert (served.verdict("same"), served.verdict("edited")) == ("ok/passed", "ok/passed")
    assert (len(box.lines("same.runs")), len(box.lines("edited.runs"))) == (1, 2)


def test_a_bad_file_leaves_the_old_configuration_running(box):
    box.config(counted("it", "interval = 0.1"))
    served = box.serve()
    box.config(counted("it", "intervall = 1"))
    reload(served)
    assert served.value("healthkit_config_reload_success") == 0 and "intervall" in served.stderr
    runs = len(box.lines("it.runs"))
    eventually(lambda: len(box.lines("it.runs")) > runs + 2)
    box.config(counted("it"))
    reload(served)
    assert served.value("healthkit_config_reload_success") == 1


def test_hung_checks_delay_no_other_and_none_overlaps_itself(box):
    hung = (
        check(f"hung{n}", f"echo {n} >>starts; exec sleep 300", "timeout = 200", "interval = 0.1")
        for n in range(30)
    )
    box.config(*hung, counted("it", "interval = 0.1"))
    box.serve()
    eventually(lambda: len(box.lines("it.runs")) >= 10 and len(box.lines("starts")) >= 30)
    assert len(box.lines("starts")) == 30


def test_a_result_stands_while_the_lock_is_busy_but_only_until_it_is_stale(box):
    box.config(counted("it", "interval = 0.2", "timeout = 2", "lock = './a.lock'", "lock_wait = 0"))
    served = box.serve()
    served.wait_for("it", "ok")
    with open(box.folder / "a.lock") as held:
        fcntl.flock(held, fcntl.LOCK_SH)
        served.wait_for("it", "could_not_run/lock_busy")
        busy_at = served.value("healthkit_check_last_run_timestamp_seconds")
        assert busy_at - served.value("healthkit_check_last_ok_timestamp_seconds") > 2
    served.wait_for("it", "ok")


def test_a_dependent_follows_its_parent_whatever_its_own_interval(box):
    box.write("vpn", "down")
    child = counted("app", "interval = '1h'", "depends_on = ['vpn']")
    box.config(child, check("vpn", "cat vpn", "interval = 0.1"))
    served = box.serve()
    for answer, verdict in [("down", "dependency"), ("up", "passed"), ("?", "dependency")]:
        box.write("vpn", answer)
        eventually(lambda verdict=verdict: served.verdict("app").endswith(verdict))
    assert len(box.lines("app.runs")) == 1


def test_a_second_daemon_a_busy_port_and_a_bad_address_are_refused(box):
    box.config(counted("it"))
    box.serve()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = f"127.0.0.1:{taken.getsockname()[1]}"
        for arguments, says in [
            (["--listen", "127.0.0.1:0"], "another `healthkit serve`"),
            (["--listen", busy, "--state-dir", "other"], "cannot listen"),
            (["--listen", "nonsense"], "HOST:PORT"),
        ]:
            done = box.cli("serve", *arguments)
            assert done.returncode == 3 and says in done.stderr

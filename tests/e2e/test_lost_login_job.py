"""A scheduled job whose CLI has lost its login, run from the shipped example's cron lines."""

from pathlib import Path

from harness.basics import LOGIN_NOTICE
from harness.pings import age
from harness.web import Answer

EXAMPLE = Path(__file__).parents[2] / "examples/scheduled-job"


def test_lost_login_reaches_the_phone_and_never_the_chat(box, web):
    phone = web(Answer())
    box.write(".config/healthkit/ntfy-url", f"{phone.url}/alerts")
    box.write(".config/healthkit/healthkit.toml", (EXAMPLE / "healthkit.toml").read_text())
    box.tool("claude", f"[ -e login ] && echo 'Two new mails' || echo '{LOGIN_NOTICE}'")
    box.tool("post-to-chat", 'echo "$1" >>chat')
    lines = (EXAMPLE / "crontab").read_text().splitlines()
    job, watch = (line.split(None, 5)[5] for line in lines if line[:1] in ("3", "*"))

    def morning():
        box.start("sh", "-c", job).wait(60)
        return box.start("sh", "-c", watch).wait(60)

    login = box.write("login", "")
    assert (morning(), len(phone.asked)) == (0, 0)
    login.unlink()
    assert (morning(), len(phone.asked)) == (2, 1)
    assert b"Not logged in" in phone.asked[0].body
    login.touch()
    assert (morning(), len(phone.asked)) == (0, 2)
    assert box.lines("chat") == ["Two new mails"] * 2

    age(box, "morning-summary", 2 * 86400)
    assert box.verdicts("--act") == {"morning-summary": "failed/overdue"}
    assert len(phone.asked) == 3

"""Real Prometheus, Alertmanager and node_exporter on loopback, set up from the shipped examples."""

import json
import re
import subprocess
from pathlib import Path
from urllib.parse import urlencode

from harness.basics import accepts, eventually, need, request, unused_port

EXAMPLES = Path(__file__).parents[2] / "examples"


def hurried(name, replacements):
    """An example with the test's addresses, and with seconds for its minutes."""
    text = (EXAMPLES / "prometheus" / name).read_text()
    for old, new in replacements.items():
        assert old in text, f"{name} no longer has {old}"
        text = text.replace(old, new)
    return re.sub(r"\b(for|group_wait|\w+_interval|scrape_timeout): \d+[ms]", r"\1: 2s", text)


def promtool(*arguments, stdin=None):
    command = [need("promtool"), *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def _start(box, program, *flags):
    """Returns its address."""
    port, log = unused_port(), f"{program}.log"
    process = box.start(need(program), f"--web.listen-address=127.0.0.1:{port}", *flags, log=log)
    eventually(lambda: accepts(port) or process.poll() is not None, 90)
    assert process.poll() is None, box.lines(log)
    return f"127.0.0.1:{port}"


def start_alertmanager(box, config):
    file = box.write("alertmanager.yml", config)
    flags = (f"--config.file={file}", "--storage.path=alerts", "--cluster.listen-address=")
    return _start(box, "prometheus-alertmanager", *flags)


def start_node_exporter(box, folder):
    only = ("--collector.disable-defaults", "--collector.textfile")
    return _start(
        box, "prometheus-node-exporter", *only, f"--collector.textfile.directory={folder}"
    )


class Prometheus:
    def __init__(self, box, config):
        file = box.write("prometheus.yml", config)
        address = _start(box, "prometheus", f"--config.file={file}", "--storage.tsdb.path=tsdb")
        self._url = f"http://{address}"
        eventually(lambda: request(f"{self._url}/-/ready").status == 200, 90)

    def query(self, expression):
        """The labels of each series, with its value as `value`."""
        reply = request(f"{self._url}/api/v1/query?{urlencode({'query': expression})}")
        assert reply.status == 200, reply.text
        rows = json.loads(reply.body)["data"]["result"]
        return [{**row["metric"], "value": float(row["value"][1])} for row in rows]

    def by(self, label, expression, field="value"):
        return {row[label]: row[field] for row in self.query(expression)}

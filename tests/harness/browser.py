"""Headless Chromium, driven over WebDriver. It can reach loopback and nothing else."""

import base64
import json
import os
import subprocess

from harness.basics import accepts, eventually, need, request, unused_port

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


class Browser:
    def __init__(self, folder):
        binary, driver, port = need("chromium"), need("chromedriver"), unused_port()
        self._driver = subprocess.Popen(
            [driver, f"--port={port}", "--silent"],
            env={"HOME": str(folder), "PATH": os.environ["PATH"]},
        )
        self._url = f"http://127.0.0.1:{port}/session"
        options = {"binary": binary, "args": [*_FLAGS, f"--user-data-dir={folder}/profile"]}
        wanted = {"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "SEVERE"}}
        try:
            eventually(lambda: accepts(port))
            self._url += "/" + self._post("", capabilities={"alwaysMatch": wanted})["sessionId"]
        except BaseException:
            self._stop_driver()
            raise

    def _post(self, path, /, **body):
        reply = request(self._url + path, "POST", json.dumps(body))
        assert reply.status == 200, reply.text
        return json.loads(reply.body)["value"]

    def _element(self, selector):
        [found] = self._post("/element", using="css selector", value=selector).values()
        return f"/element/{found}"

    def _devtools(self, command, **parameters):
        return self._post("/goog/cdp/execute", cmd=command, params=parameters)

    def open(self, url, width=1200, height=800, scheme="light", scale=1):
        size = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self._devtools("Emulation.setDeviceMetricsOverride", **size)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self._devtools("Emulation.setEmulatedMedia", features=features)
        self._post("/url", url=url)

    def value(self, expression):
        return self._post("/execute/sync", script=f"return {expression}", args=[])

    def texts(self, selector):
        """The text of each visible element."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.value(f"{found}.filter(e => e.checkVisibility()).map(e => e.innerText)")

    def click(self, selector):
        self._post(f"{self._element(selector)}/click")

    def type(self, selector, text):
        self._post(f"{self._element(selector)}/value", text=text)

    def errors(self):
        """What the console has shown since the last call: exceptions, and breaches of policy."""
        return [entry["message"] for entry in self._post("/se/log", type="browser")]

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self._devtools("Page.captureScreenshot")["data"]))

    def close(self):
        try:
            request(self._url, "DELETE")
        finally:
            self._stop_driver()

    def _stop_driver(self):
        self._driver.terminate()
        self._driver.wait()

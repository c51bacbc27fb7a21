import pytest

import healthkit
from harness.model_apis import base_url


@pytest.fixture
def ask(web):
    """Runs an API check against a server with these answers, which is then `ask.server`."""

    def run(api, *answers, **keys):
        run.server = web(*answers)
        check = {"kind": "llm", "api": api, "model": "small", "url": base_url(api, run.server.url)}
        return healthkit.run_check(check | keys)

    return run

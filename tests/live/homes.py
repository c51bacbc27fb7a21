"""A scratch home for each real CLI, with a made-up credential, that points it at a mock."""

import json
import sqlite3
from pathlib import Path

import pytest

LIVE = Path(__file__).parents[2] / ".live"
TOKEN = "made-up-token"
NEEDS_TLS = ("gh", "glab", "kubectl")
_PACKAGES = {
    "aws": "awscli",
    "gcloud": "google-cloud-sdk",
    "hf": "huggingface_hub",
    "kubectl": "kubernetes-client",
    "npm": "nodejs",
}
_CREDENTIALS = {
    "aws": ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
    "claude": ["ANTHROPIC_API_KEY"],
    "codex": ["CODEX_API_KEY"],
    "gemini": ["GEMINI_API_KEY"],
    "gh": ["GH_ENTERPRISE_TOKEN"],
    "hf": ["HF_TOKEN"],
    "llm": ["OPENAI_API_KEY"],
    "vault": ["VAULT_TOKEN"],
}


def move_in(box, tool, url, certificate, *, logged_in=True):
    package = _PACKAGES.get(tool, tool)
    if not (LIVE / f"{package}.installed").exists():
        pytest.skip(f"{tool} could not be installed")
    box.env["PATH"] = f"{LIVE / package}/bin:{LIVE}/nodejs/bin:/usr/bin:/bin"
    box.env |= {"SSL_CERT_FILE": str(certificate), "DO_NOT_TRACK": "1"} | _variables(tool, url)
    box.env |= dict.fromkeys(_CREDENTIALS.get(tool, []) if logged_in else [], TOKEN)
    for name, text in _files(tool, url, certificate, logged_in).items():
        box.write(name, text).chmod(0o600)
    if tool == "gcloud" and logged_in:
        _store_gcloud_login(box, url)


def _variables(tool, url):
    host = url.partition("//")[2]
    return {
        "aws": {
            "AWS_ENDPOINT_URL": url,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        },
        "claude": {"ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
        "gcloud": {
            "CLOUDSDK_AUTH_TOKEN_HOST": f"{url}/token",
            "CLOUDSDK_CORE_CHECK_GCE_METADATA": "false",
            "CLOUDSDK_CORE_DISABLE_USAGE_REPORTING": "true",
        },
        "gemini": {"GOOGLE_GEMINI_BASE_URL": url},
        "gh": {"GH_HOST": host, "GH_TELEMETRY": "false"},
        "glab": {"GITLAB_HOST": host, "GLAB_SEND_TELEMETRY": "false"},
        "hf": {"HF_ENDPOINT": url, "HF_HUB_DISABLE_TELEMETRY": "1"},
        "llm": {"OPENAI_BASE_URL": f"{url}/v1"},
        "npm": {"npm_config_registry": url},
        "vault": {"VAULT_ADDR": url},
    }.get(tool, {})


def _files(tool, url, certificate, logged_in):
    host = url.partition("//")[2]
    if tool == "codex":
        settings = f"""
            openai_base_url = "{url}/v1"
            chatgpt_base_url = "{url}/backend-api/"
            check_for_update_on_startup = false
            analytics.enabled = false
            """
        return {".codex/config.toml": settings}
    if tool == "gemini":
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
        }
        return {".gemini/settings.json": json.dumps(settings)}
    if tool == "kubectl":
        cluster = {"server": url, "certificate-authority": str(certificate)}
        config = {
            "current-context": "it",
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": {"token": TOKEN} if logged_in else {}}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        }
        return {".kube/config": json.dumps(config)}
    if tool == "gcloud":  # without it, gcloud starts its configuration afresh
        return {".config/gcloud/active_config": "default"}
    if tool == "glab" and logged_in:
        return {".config/glab-cli/config.yml": json.dumps({"hosts": {host: {"token": TOKEN}}})}
    if tool == "npm" and logged_in:
        return {".npmrc": f"//{host}/:_authToken={TOKEN}\n"}
    return {}


def _store_gcloud_login(box, url):
    folder = box.write(
        ".config/gcloud/configurations/config_default", "[core]\naccount = demo@example.com\n"
    ).parents[1]
    login = {
        "type": "authorized_user",
        "client_id": "id",
        "client_secret": TOKEN,
        "refresh_token": TOKEN,
    }
    with sqlite3.connect(folder / "credentials.db") as store:
        store.execute("CREATE TABLE credentials (account_id TEXT PRIMARY KEY, value BLOB)")
        row = ("demo@example.com", json.dumps(login | {"token_uri": f"{url}/token"}))
        store.execute("INSERT INTO credentials VALUES (?, ?)", row)
    store.close()

"""One description of each CLI, shared by the kinds `cli-auth` and `llm`."""

from healthkit_plugins.clis.asking import Reply, ask, ask_command
from healthkit_plugins.clis.preset import tools_for, version_command

__all__ = ["Reply", "ask", "ask_command", "model_clis", "version_command"]


def model_clis() -> list[str]:
    return list(tools_for("llm"))

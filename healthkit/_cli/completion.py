import click
from click.shell_completion import get_completion_class


@click.command("completion", epilog='Example: eval "$(healthkit completion bash)"')
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script that completes commands and checks in a shell.

    For fish: healthkit completion fish | source
    """
    completion = get_completion_class(shell)
    assert completion
    script = completion(context.find_root().command, {}, "healthkit", "_HEALTHKIT_COMPLETE")
    click.echo(script.source())

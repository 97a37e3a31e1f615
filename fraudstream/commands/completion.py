"""`completion`: the script that lets a shell complete commands and flags."""

import click
from click.shell_completion import get_completion_class

from fraudstream.context import Context
from fraudstream.options import command, program


@command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(_context: Context, shell: str) -> None:
    """Print the script that makes SHELL complete commands and flags.

    \b
    eval "$(fraudstream completion bash)"     in ~/.bashrc, or with zsh in ~/.zshrc
    fraudstream completion fish | source      in ~/.config/fish/config.fish
    """
    completer = get_completion_class(shell)
    assert completer
    print(completer(program, {}, "fraudstream", "_FRAUDSTREAM_COMPLETE").source())

"""The `fraudstream` program: it gathers the commands and turns failures into messages."""

import importlib
import pkgutil
import sys

from fraudstream import commands
from fraudstream.options import program
from models.errors import UserError


def main() -> None:
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}")
    try:
        program(prog_name="fraudstream")
    except UserError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"Error: {error.filename}: {error.strerror}.")

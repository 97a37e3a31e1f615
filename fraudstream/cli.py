"""The `fraudstream` program: it gathers the commands and turns failures into messages."""

import gc
import importlib
import logging
import pkgutil
import sys

from fraudstream import commands
from fraudstream.logs import logs_json
from fraudstream.options import program
from models.errors import UserError


def load_commands() -> None:
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}")


def main() -> None:
    load_commands()
    try:
        program(prog_name="fraudstream")
    except Exception as error:
        message = _message(error)
        if logs_json():
            logging.getLogger(__name__).error("%s", message or repr(error), exc_info=not message)
            sys.exit(1)
        if message is None:
            raise
        sys.exit(f"Error: {message}")
    finally:
        # Python would search all that was imported for garbage, just before it exits.
        gc.freeze()


def _message(error: Exception) -> str | None:
    """What to say of a failure that is not ours."""
    from confluent_kafka import KafkaException

    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, KafkaException):
        return f"Kafka: {error.args[0].str()}. Check that it runs and allows this, then try again."
    if isinstance(error, OSError) and error.errno:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return None

"""A service's log on stderr: lines for people, or JSON Lines for a collector."""

import json
import logging
from datetime import UTC, datetime

PACKAGES = ("fraudstream", "models", "replay", "streams", "training")


class _Json(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "pid": record.process,
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def log_as_service(name: str, *, as_json: bool, level: str) -> None:
    handler = logging.StreamHandler()
    text = logging.Formatter(f"%(asctime)s {name}: %(message)s", "%X")
    handler.setFormatter(_Json(name) if as_json else text)
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("aiokafka").setLevel(logging.ERROR)
    for package in PACKAGES:
        logging.getLogger(package).setLevel(level.upper())


def logs_json() -> bool:
    return any(isinstance(handler.formatter, _Json) for handler in logging.getLogger().handlers)

"""Who races, with which settings, and the environment that the peers live in."""

import hashlib
import json
import logging
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from fraudstream.supervisor import PROGRAM
from models.atomic import locked

log = logging.getLogger(__name__)
ROOT = Path(__file__).parents[2]
REQUIREMENTS = ROOT / "benchmarks" / "peers" / "requirements.txt"
OURS, OURS_DEFAULT = "fraudstream", "fraudstream-default"
FRAMEWORKS = ("bytewax", "quix", "faust")
OWN = "-own"
"""Ends the name of a peer that calls our decoding, scoring and encoding."""
NAMES = (OURS, OURS_DEFAULT, *(name + end for name in ("loop", *FRAMEWORKS) for end in ("", OWN)))

_MODULES = {
    "loop": "bare_loop",
    "bytewax": "bytewax_flow",
    "quix": "quix_sink",
    "faust": "faust_take",
}
_SHARED = {
    "gc_threshold": 200_000,
    "backoff_ms": 5,
    "fetch_wait_ms": 100,
    "fetch_bytes": 2**22,
    "linger_ms": 5,
    "threads": 1,
    "chunk": 500,
}
_BOTH_CORES = {"threads": 2, "chunk": 2000}
_SETTINGS = {
    ("loop", "throughput"): {"batch": 5000, "pipelined": True} | _BOTH_CORES,
    ("loop", "latency"): {"batch": 10_000, "pipelined": False},
    ("bytewax", "throughput"): {"batch": 5000} | _BOTH_CORES,
    ("bytewax", "cards"): {"batch": 5000, "snapshot_s": 1} | _BOTH_CORES,
    ("bytewax", "latency"): {"batch": 1000},
    ("quix", "throughput"): {"batch": 3000, "commit_s": 0.25},
    ("quix", "cards"): {"batch": 20_000, "commit_s": 1},
    ("quix", "latency"): {"batch": 0, "commit_s": 0.002},
    ("faust", "throughput"): {"batch": 10_000, "within_s": 0.2},
    ("faust", "latency"): {"batch": 2000, "within_s": 0.005},
}
"""The best that were found on two cores. `--set` tries others.

`threads` are XGBoost's and ONNX Runtime's, and `chunk` is the rows of one call of the network.
"""


@dataclass(frozen=True)
class Lineup:
    folder: Path
    overrides: dict

    def settings(self, name, section):
        if name in (OURS, OURS_DEFAULT):
            return {}
        return _SHARED | _SETTINGS[name.removesuffix(OWN), section] | self.overrides

    def command(self, name, section, context):
        if name in (OURS, OURS_DEFAULT):
            return [*PROGRAM, "run", "scorer"]
        peer = name.removesuffix(OWN)
        job = self.settings(name, section) | {
            "home": str(context.home),
            "address": context.bootstrap_server,
            "prefix": context.prefix,
            "cards": section == "cards",
            "own_code": name.endswith(OWN),
            "own_packages": sysconfig.get_path("purelib"),
        }
        # The loop needs nothing that we lack, and Quix would hold its client to an older release.
        python = self._peers_python() if peer in FRAMEWORKS else sys.executable
        return [python, "-m", f"benchmarks.peers.{_MODULES[peer]}", json.dumps(job)]

    def _peers_python(self):
        folder = self.folder / f"peers-{hashlib.sha256(REQUIREMENTS.read_bytes()).hexdigest()[:8]}"
        python, uv = folder / "bin" / "python", (sys.executable, "-m", "uv", "--quiet")
        with locked(self.folder / "peers.lock"):
            if not (folder / "ready").exists():
                log.info("Installing the peers in %s.", folder)
                subprocess.run([*uv, "venv", "--clear", "-p", sys.executable, folder], check=True)
                install = "pip", "install", "--compile-bytecode", "-p", python, "-r", REQUIREMENTS
                subprocess.run([*uv, *install], check=True)
                (folder / "ready").touch()
        return python

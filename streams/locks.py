"""The lock files by which a home's processes know of one another."""

from pathlib import Path


def lock_path(home: Path, prefix: str, name: str) -> Path:
    return home / "run" / f"{prefix}.{name}.lock"

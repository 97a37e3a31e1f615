"""The choices of scripts/install.sh, with a stand-in for uv that records how it was called."""

import os
import shutil
import subprocess
import tomllib
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

REPOSITORY = Path(__file__).parent.parent


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(REPOSITORY / "scripts", tmp_path / "scripts")
    return tmp_path


def install(clone, **settings):
    environment = {"PATH": os.defpath, **settings}
    command = ["sh", clone / "scripts" / "install.sh"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def installs(clone, refuse="never", **settings):
    venv.create(clone / ".venv", symlinks=True)
    uv = clone / ".venv" / "bin" / "uv"
    uv.write_text(
        f'#!/bin/sh\necho "$* $UV_DEFAULT_INDEX"\ncase "$*" in *{refuse}*) exit 1; esac\n'
    )
    uv.chmod(0o755)
    result = install(clone, **settings)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


@pytest.mark.parametrize(
    ("offline", "refuse", "cpu_builds"),
    [("", "never", [True]), ("0", "=cpu", [True, False]), ("1", "never", [False])],
)
def test_torch_is_the_cpu_build_unless_offline_or_that_fails(clone, offline, refuse, cpu_builds):
    calls = installs(clone, refuse, FRAUDSTREAM_OFFLINE=offline)
    assert ["--torch-backend=cpu" in call for call in calls] == cpu_builds


def test_the_index_configured_for_pip_is_used(clone):
    [call] = installs(clone, PIP_INDEX_URL="file:///mirror", FRAUDSTREAM_OFFLINE="1")
    assert call.endswith(" file:///mirror")


def test_no_suitable_python_says_so(clone):
    result = install(clone, PYTHON="false")
    assert result.returncode == 1
    assert "needs Python 3.11 or later" in result.stderr
    assert not (clone / ".venv").exists()


def test_every_dependency_is_pinned():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
    wanted = project["project"]["dependencies"] + project["dependency-groups"]["dev"]
    pins = (REPOSITORY / "constraints.txt").read_text().splitlines()
    pinned = {pin.partition("==")[0] for pin in pins}
    missing = {canonicalize_name(Requirement(each).name) for each in wanted} - pinned
    assert not missing, "run `make constraints`"

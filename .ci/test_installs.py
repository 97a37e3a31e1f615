"""A wheel and a pip install from git each run the demo, far from the checkout.

Only the project is installed afresh. Its dependencies are those of the running Python.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import urllib.request
import venv
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parent.parent
PACKAGES = ("fraudstream", "models", "replay", "streams", "training")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It holds `source`, a repository of the work tree's files, and an empty `venv`."""
    folder = tmp_path_factory.mktemp("installs")
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=REPOSITORY, text=True).split("\0"):
        if (REPOSITORY / name).is_file():
            (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / "source" / name)
    git = [
        "git",
        "-C",
        folder / "source",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@localhost",
    ]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Test"]):
        subprocess.run([*git, *words], check=True)
    venv.create(folder / "venv", with_pip=True, symlinks=True)
    return folder


def install(folder, how):
    pip, [site] = folder / "venv/bin/pip", (folder / "venv/lib").glob("python*/site-packages")
    borrowed = site / "dependencies.pth"
    borrowed.unlink(missing_ok=True)
    source = f"git+{(folder / 'source').as_uri()}"
    if how == "wheel":
        build = [pip, "wheel", "-q", "--no-deps", "-w", folder / "dist", folder / "source"]
        subprocess.run(build, check=True)
        [source] = (folder / "dist").glob("*.whl")
    subprocess.run([pip, "install", "-q", "--no-deps", "--force-reinstall", source], check=True)
    borrowed.write_text(sysconfig.get_path("purelib"))
    # Numba goes by a file's time, so the second install can use what the first compiled.
    for path in (path for package in PACKAGES for path in (site / package).rglob("*.py")):
        os.utime(path, (1e9, 1e9))


@pytest.mark.parametrize("how", ["wheel", "git"])
def test_an_install_runs_the_demo_beside_a_users_own_models_py(folder, how, tmp_path):
    install(folder, how)
    for package in PACKAGES:
        (tmp_path / f"{package}.py").write_text("raise SystemExit('the wrong module was imported')")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {"FRAUDSTREAM_OFFLINE": "1", "NUMBA_CACHE_DIR": str(folder / "numba")}
    here = {"cwd": tmp_path, "env": environment, "text": True}
    where = [folder / "venv/bin/python", "-Pc", "import models; print(models.__file__)"]
    assert subprocess.check_output(where, **here).startswith(str(folder / "venv"))

    program = folder / "venv/bin/fraudstream"
    simulate = [program, "simulate", "--out", "cards.csv", "--cards", "400", "--days", "30"]
    subprocess.run(simulate, check=True, **here)
    command = [program, "demo", "cards.csv", "--seconds", "2", "--json"]
    with (
        (tmp_path / "out").open("w") as out,
        subprocess.Popen(command, stdout=out, stderr=subprocess.PIPE, **here) as demo,
    ):
        served = []
        for line in demo.stderr:
            print(line, end="", file=sys.stderr)
            for url in re.findall(r"The dashboard is at (\S+)", line):
                opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                for name in ("", "static/main.js", "static/vendor/uPlot.iife.min.js"):
                    served.append(opener.open(url + name, timeout=90).status)
    assert demo.returncode == 0
    assert served == [200, 200, 200]
    summary = json.loads((tmp_path / "out").read_text().splitlines()[-1])
    assert summary["decisions"] == summary["sent"] > 10_000

"""What Apache Kafka needs to run: a Java and its jars, fetched once into the cache."""

import asyncio
import functools
import logging
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from models.atomic import locked
from models.errors import UserError

KAFKA_VERSION = "4.4.0"
_JARS = f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}+org.slf4j:slf4j-simple:1.7.36"
_OLDEST_JAVA = 17
_OPENJDK = "openjdk 21.*"

log = logging.getLogger(__name__)


@functools.cache
def java_command(cache: Path) -> tuple[str, ...]:
    """The start of a command that runs one of Kafka's classes."""
    return str(java(cache)), "-cp", str(jars(cache) / "*")


def jars(cache: Path) -> Path:
    """The folder of Kafka's jars."""
    return _fetched(cache / f"kafka-{KAFKA_VERSION}", _fetch_jars)


def java(cache: Path) -> Path:
    """The user's Java if Kafka can run on it, or else conda-forge's."""
    java_home = os.environ.get("JAVA_HOME")
    for own in (java_home and shutil.which(Path(java_home, "bin", "java")), shutil.which("java")):
        if own and _major_version(Path(own)) >= _OLDEST_JAVA:
            return Path(own)
    return _fetched(cache / "openjdk", _fetch_java) / "lib" / "jvm" / "bin" / "java"


def _major_version(program: Path) -> int:
    answer = subprocess.run([program, "-version"], capture_output=True, text=True, check=False)
    version = re.search(r'version "(\d+)', answer.stderr)
    return int(version[1]) if version else 0


def _fetched(folder: Path, fetch: Callable[[Path, Path], None]) -> Path:
    """Fill `folder` once, by `fetch(folder, scratch)`. An interrupted fetch starts over."""
    complete, scratch = folder / ".complete", folder / ".scratch"
    if not complete.exists():
        with locked(folder.with_name(f"{folder.name}.lock")):
            if not complete.exists():
                shutil.rmtree(folder, ignore_errors=True)
                scratch.mkdir(parents=True)
                fetch(folder, scratch)
                shutil.rmtree(scratch)
                complete.touch()
    return folder


def _fetch_jars(folder: Path, scratch: Path) -> None:
    from jgo.maven import MavenContext
    from jgo.parse import Endpoint

    log.info("Downloading Apache Kafka %s (45 MB, once) into %s", KAFKA_VERSION, folder)
    # jgo.build would write to ~/.m2, and trust a jar that an interrupted download left there.
    maven = MavenContext(repo_cache=scratch, local_repos=[])
    try:
        wanted = [maven.create_dependency(jar) for jar in Endpoint.parse(_JARS).coordinates]
        named, needed = maven.resolver.resolve(wanted)
        for dependency in named + [each for each in needed if each.scope in ("compile", "runtime")]:
            shutil.copy(dependency.artifact.resolve(), folder)
    except (OSError, RuntimeError, ValueError) as error:
        raise UserError(
            f"Apache Kafka could not be downloaded from Maven Central into {folder}: {error}\n"
            "Check the network and try again, or use your own Kafka with -b HOST:PORT."
        ) from error


def _fetch_java(folder: Path, scratch: Path) -> None:
    import rattler

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [_OPENJDK],
            gateway=rattler.Gateway(cache_dir=scratch / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, folder, cache_dir=scratch / "packages", execute_link_scripts=False
        )

    log.info("Found no Java %d or later. Downloading OpenJDK (once) into %s", _OLDEST_JAVA, folder)
    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors share no narrower base
        raise UserError(
            f"The local broker needs Java {_OLDEST_JAVA} or later. None is installed, and "
            f"OpenJDK could not be downloaded from conda-forge: {error}\n"
            "Install Java or set JAVA_HOME, or use your own Kafka with -b HOST:PORT."
        ) from error

"""Runs the user's `helm`."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.pinning import pin, pinned
from kubectl_plugins.cluster.threads import Task
from kubectl_plugins.support.children import child_environment
from kubectl_plugins.support.errors import Cancelled, Error, TimedOut
from kubectl_plugins.support.masking import has_credentials, without_values
from kubectl_plugins.support.private_folders import private_folder

_OLDEST = (3, 14)
_GIVEN = "given"  # the name of the repository that --repo gives
_SECONDS_TO_REPORT = 4.0


class HelmFailed(Error):
    """`message` is what helm said."""

    @property
    def lacks_crds(self) -> bool:
        return bool(re.search("no matches for kind|ensure CRDs are installed|not declared in schema", self.message))

    @property
    def found_others_objects(self) -> bool:
        return "invalid ownership metadata" in self.message

    @property
    def could_not_look(self) -> bool:
        return bool(re.search("forbidden|unreachable", self.message))


class Program:
    def __init__(self, cluster: Cluster, namespace: str, private: Sequence[str] = ()) -> None:
        """No error quotes what is `private`."""
        self._cluster, self._namespace, self._private = cluster, namespace, list[object](private)
        if not (path := shutil.which("helm")):
            raise Error(
                "helm is not on PATH, and only it may write a release",
                fix="Install Helm 3.14 or later: https://helm.sh/docs/intro/install/",
            )
        self._path = path
        if os.environ.get("HELM_DRIVER", "secret") not in ("", "secret", "secrets"):
            raise Error(
                "HELM_DRIVER is set, and only releases that are kept in Secrets can be checked", fix="Use helm itself."
            )
        version = re.search(r"(\d+)\.(\d+)\.", self.run("version", "--short"))
        self.major = int(version[1]) if version else _OLDEST[0]
        if version and (int(version[1]), int(version[2])) < _OLDEST:
            raise Error(f"{path} is Helm {version[1]}.{version[2]}", fix="Install Helm 3.14 or later.")

    def hide(self, values: object) -> None:
        """Such as those that the release was given earlier."""
        self._private.append(values)

    @property
    def deadline(self) -> float:
        return self._cluster.deadline

    @property
    def time_limit(self) -> list[str]:
        """Helm has to give up before we do, so that it records the failure."""
        left = self._cluster.deadline - time.monotonic()
        return [f"--timeout={max(1, int(left - _SECONDS_TO_REPORT))}s"] if left < float("inf") else []

    def run(self, *words: str, files: Mapping[str, bytes] | None = None) -> str:
        """A word that names one of `files`, or a setting that ends in one, gets its path in a private folder."""
        with private_folder() as folder:
            for name, data in (files or {}).items():
                (folder / name).write_bytes(data)
            return self._run([_with_path(word, folder, files or {}) for word in words], folder)

    def pull(self, chart: str, version: str | None, repo: str | None) -> bytes:
        flags = [f"--version={version}"] if version else []
        with private_folder() as folder:
            if repo and has_credentials(repo):  # anyone can read a command line
                listed = folder / "repositories.yaml"
                listed.write_text(json.dumps({"repositories": [_as_listed(repo)]}))
                own = [f"--repository-config={listed}", f"--repository-cache={folder / 'cache'}"]
                self._run(["repo", "update", *own], folder)
                flags, chart = [*flags, *own], f"{_GIVEN}/{chart}"
            elif repo:
                flags.append(f"--repo={repo}")
            return self._archive_from(folder, "pull", *flags, "--", chart)

    def package(self, path: str) -> bytes:
        with private_folder() as folder:
            return self._archive_from(folder, "package", path)

    def _archive_from(self, folder: Path, command: str, *words: str) -> bytes:
        self._run([command, "--destination", str(folder), *words], folder)
        return next(folder.glob("*.tgz")).read_bytes()

    def _run(self, words: list[str], folder: Path) -> str:
        environment = pinned(child_environment(), self._cluster.connection, pin(self._cluster.connection, folder))
        command = [self._path, "--namespace", self._namespace, *words]
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        cancellation = self._cluster.cancellation
        with (
            cancellation.writing(),
            subprocess.Popen(command, env=environment, encoding="utf-8", errors="replace", **streams) as process,
        ):
            try:
                output, errors = Task(process.communicate).result(self._cluster.deadline, cancellation.check)
            except (TimeoutError, KeyboardInterrupt, Cancelled) as reason:
                process.terminate()  # it then marks the release failed, where a kill would leave it pending
                process.wait()
                if not isinstance(reason, TimeoutError):
                    raise
                raise TimedOut(f"time ran out during helm {words[0]}", fix="Allow more time with --timeout.") from None
        if process.returncode:
            said = errors[errors.find("Error: ") :].removeprefix("Error: ") if "Error: " in errors else errors
            raise HelmFailed(without_values(said, self._private).strip() or f"helm exited with {process.returncode}")
        return str(output)


def _as_listed(repo: str) -> dict[str, str]:
    """Apart from the address, a login is also sent for the archives that the index has on the same host."""
    parts = urlsplit(repo)
    if not (parts.username and parts.password):
        return {"name": _GIVEN, "url": repo}
    url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return {"name": _GIVEN, "url": url, "username": unquote(parts.username), "password": unquote(parts.password)}


def _with_path(word: str, folder: Path, files: Collection[str]) -> str:
    flag, equals, name = word.rpartition("=")
    if name not in files:
        return word
    return f"{flag}={(folder / name).as_posix()}".replace(",", r"\,") if equals else str(folder / name)

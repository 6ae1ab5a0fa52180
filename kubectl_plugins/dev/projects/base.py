"""What every kind of project provides, and the plainest kind: a command."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import socket
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.dev.processes import ProcessTree
from kubectl_plugins.dev.projects.python import SyntaxCheck, interpreter_of
from kubectl_plugins.dev.reload.sources import Digests
from kubectl_plugins.dev.settings import Narrator, Settings
from kubectl_plugins.support.errors import Error

# Python trusts bytecode of the same second and size, which is stale after two quick saves.
PYTHON_ENVIRONMENT = {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONUNBUFFERED": "1"}
_ABOUT_THE_CODE = ("config", "deploy", "docs", "hack", "molecule", "test", "tests", "Makefile", "PROJECT", "LICENSE")


@dataclass(frozen=True)
class Workshop:
    """What a project can use to get ready."""

    files: Digests
    cluster: Cluster
    scratch: Path
    records: Path
    run: Callable[[Sequence[str] | str, Mapping[str, str]], None]  # a tool, with more variables; raises if it fails
    configured: Mapping[str, str] = field(default_factory=dict)  # the variables from the Deployment and --env
    arguments: Sequence[list[str]] = ()  # those of the Deployment that can work here, each flag with its value


@dataclass(frozen=True)
class Launch:
    command: Sequence[str]
    environment: Mapping[str, str]
    on_start: Callable[[], object] = lambda: None  # called between the old process and this one
    on_stop: Callable[[], object] = lambda: None
    is_up: Callable[[ProcessTree], bool] = lambda process: True  # where there is a sign that it has started


class Project:
    """Each start goes through `build`, `validate` and `launch`. An Error from one leaves the old process running."""

    description: str
    default_environment: Mapping[str, str] = {}
    never_ignored: Sequence[str] = ()  # patterns
    debug_port = 0  # its debugger's usual one, if it has a debugger
    has_markers = False  # its roles are generated from its source
    serves_webhooks = False  # those of its manifests, with no help from its user
    registers_webhooks = False  # by itself, with no manifests
    lease = ""  # the name of its leader lease, if the source says

    def __init__(self, settings: Settings, say: Narrator) -> None:
        self.settings = settings
        self.root = settings.root
        self.say = say
        self.debug_port = settings.debug or self.debug_port
        self._warned: set[str] = set()

    def check_programs(self) -> None:
        """Raises if something that it needs is not installed."""

    def ports(self) -> dict[int, str]:
        """The ports that it will listen on, each with a way to do without."""
        return {}

    def has_own_webhooks(self) -> bool:
        """Whether it has some that it registers by itself."""
        return False

    def outside_paths(self) -> list[Path]:
        """Its sources beyond the project's folder."""
        return []

    def depends_on(self, relative: Path) -> bool:
        return True

    def is_generated(self, path: Path) -> bool:
        return False

    def build(self, workshop: Workshop) -> None:
        if self.settings.build:
            workshop.run(self.settings.build, {})

    def validate(self, environment: Mapping[str, str]) -> None:
        """Raises for what would stop the new process from starting."""

    def launch(self, workshop: Workshop, environment: Mapping[str, str]) -> Launch:
        raise NotImplementedError

    def warn_once(self, message: str, fix: str = "") -> None:
        if message not in self._warned:
            self._warned.add(message)
            self.say.warning(message, fix)

    def program(self, name: str, fix: str, *folders: str) -> str:
        """A program's path, from these folders of the project or else from PATH."""
        path = self.settings.environment.get("PATH", os.environ.get("PATH", ""))
        root = self.settings.programs_root or self.root
        search_path = os.pathsep.join([*(str(root / folder) for folder in folders), path])
        if not (found := shutil.which(name, path=search_path)):
            raise Error(f"{name} is not installed, or not on PATH", fix=fix)
        return os.path.abspath(found)

    def say_webhooks_are_off(self) -> None:
        self.warn_once("webhooks are off. Add --webhooks, in a --sandbox, to have them called")

    def check_ports(self, more: Mapping[int, str]) -> None:
        debugger = {} if self.settings.debug is None else {self.debug_port: ", or choose another with --debug=PORT"}
        for port, alternative in {**self.ports(), **debugger, **more}.items():
            if _is_busy(port):
                raise Error(
                    f"the operator needs port {port}, which {_holder(port)} is using", fix=f"Stop that{alternative}."
                )

    def bound_ports(self, defaults: Mapping[str, str]) -> dict[int, str]:
        """The ports of address flags, given their defaults."""
        ports = {}
        for flag, default in defaults.items():
            port = (self.settings.argument(flag) or default).rpartition(":")[2]
            if port.isdecimal() and 0 < int(port) < 2**16:
                ports[int(port)] = f", or choose another port with --args=--{flag}=127.0.0.1:PORT"
        return ports


class CommandProject(Project):
    default_environment = PYTHON_ENVIRONMENT

    def __init__(self, settings: Settings, say: Narrator) -> None:
        super().__init__(settings, say)
        self.description = f"a command to run: {shlex.join(settings.command)}"
        self._syntax = SyntaxCheck(self.root)

    def check_programs(self) -> None:
        if not self.settings.build:  # which may be what makes it
            self._program()

    def launch(self, workshop: Workshop, environment: Mapping[str, str]) -> Launch:
        if python := interpreter_of(self._program()):
            self._syntax.check(python, workshop.files)
        return Launch([self._program(), *self.settings.command[1:]], environment)

    def _program(self) -> str:
        name = self.settings.command[0]
        if not os.path.dirname(name):
            return self.program(name, "Install it, or give its path.")
        if not (found := shutil.which(str(self.root / name))):
            raise Error(f"{name} is not an executable file", fix=f"Check its mode, and its path from {self.root}.")
        return found


def is_about_the_code(relative: Path) -> bool:
    """Whether a file describes, tests or deploys the operator rather than being run by it."""
    top = relative.parts[0]
    return top in _ABOUT_THE_CODE or top.startswith(".") or top.endswith((".md", "Dockerfile"))


def _is_busy(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except PermissionError:  # the operator may have a permission that we lack
        return False
    except OSError:
        return True
    return False


def _holder(port: int) -> str:
    with contextlib.suppress(psutil.Error):
        for connection in psutil.net_connections("tcp"):
            if connection.status == psutil.CONN_LISTEN and connection.laddr[1:] == (port,) and connection.pid:
                return f"{psutil.Process(connection.pid).name()} (process {connection.pid})"
    return "another program"

"""Go operators: generate when the API changes, build, and run the binary (`go run` wouldn't pass signals on)."""

from __future__ import annotations

import itertools
import os
import re
import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from kubectl_plugins.dev.manifests import crd_files
from kubectl_plugins.dev.projects.base import Launch, Project, Workshop
from kubectl_plugins.dev.projects.go_source import (
    Election,
    election_off,
    is_about_election,
    main_packages,
    makefile_of,
    operator_among,
    source_of,
    text_of,
)
from kubectl_plugins.dev.reload.sources import Digests, digest
from kubectl_plugins.dev.settings import Narrator, Settings
from kubectl_plugins.support.errors import Error, TimedOut

OUTPUT_VARIABLE = "OP_DEV_OUTPUT"
_BUILD_INPUTS = ("go.mod", "go.sum", "go.work", "go.work.sum", "watches.yaml")
_SECONDS_OF_A_CHECKOUT = 3.0
_EXE = ".exe" if os.name == "nt" else ""


@dataclass(frozen=True)
class _Facts:
    """What one Go file means for the build."""

    content: str
    generator_input: str
    embeds: list[str]
    reads_namespace: bool
    reads_webhook_switch: bool
    election: Election


class Go(Project):
    default_environment: Mapping[str, str] = {"ENABLE_WEBHOOKS": "false"}
    debug_port = 2345
    has_markers = True
    serves_webhooks = True
    never_ignored = ("!/go.work",)  # the scaffold's .gitignore lists it

    def __init__(self, settings: Settings, say: Narrator) -> None:
        super().__init__(settings, say)
        packages = main_packages(self.root)
        package, *as_likely = operator_among(packages, self.root, settings.build or "") or [""]
        if as_likely or not package:
            found = f"several main packages: {', '.join([package, *as_likely])}" if package else "no main package"
            fix = f"Say which is the operator: --build {_build_command(f'./{package}' if package else 'PACKAGE')}"
            raise Error(f"{self.root} has {found}", fix=fix)
        self._package = "." if package == "." else f"./{package}"
        self._other_commands = [self.root / other for other in packages if other not in (package, ".", "cmd")]
        self._main = source_of(self.root / package)
        self._facts: dict[Path, _Facts] = {}
        self._generated_from: str | None = None
        self.description = f"a Go operator, with its main package in {self._package}"
        lease = re.search(r'LeaderElectionID:\s*"([^"]+)"', self._main)
        self.lease = lease[1] if lease else ""

    def check_programs(self) -> None:
        if not self.settings.build:
            self._go()
            if self._generators():
                self._make()
        if self.settings.debug is not None:
            self._delve()

    def ports(self) -> dict[int, str]:
        return self.bound_ports(dict(re.findall(r'"([\w-]+-(?:address|addr))",\s*"([^"]*)"', self._main)))

    def outside_paths(self) -> list[Path]:
        """Modules that go.mod and go.work take from neighbouring folders."""
        text = text_of(self.root / "go.mod") + text_of(self.root / "go.work")
        folders = {(self.root / name).resolve() for name in re.findall(r"(?m)(?:=>|^use|^)\s*(\.\./\S+)", text)}
        return sorted(folder for folder in folders if folder.is_dir() and folder not in (self.root, *self.root.parents))

    def depends_on(self, relative: Path) -> bool:
        if relative.suffix == ".go":
            return not relative.name.endswith("_test.go")
        if (
            relative.name in _BUILD_INPUTS
            or relative.suffix in (".c", ".h", ".s")
            or relative.parts[0] == "helm-charts"
        ):
            return True
        path = (self.root / relative).as_posix()
        embeds = (pattern for facts in self._facts.values() for pattern in facts.embeds)
        return any(fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}/*") for pattern in embeds)

    def is_generated(self, path: Path) -> bool:
        config = self.root / "config"
        outputs = (config / "rbac" / "role.yaml", config / "webhook" / "manifests.yaml")
        return path.name.startswith("zz_generated") or config / "crd" in path.parents or path in outputs

    def build(self, workshop: Workshop) -> None:
        self._study(workshop.files)
        binary = _binary(workshop)
        if self.settings.build:
            self._build_as_told(workshop, self.settings.build, binary)
            return
        inputs = digest(
            [(path, facts.generator_input) for path, facts in sorted(self._facts.items()) if facts.generator_input]
        )
        if self._generated_from is None and self._is_generated_already():
            self._generated_from = inputs
        if inputs != self._generated_from and (targets := self._generators()):
            self.say.action(f"make {' '.join(targets)}")
            self._generated_from = ""  # a failure may leave half of the files rewritten
            try:
                workshop.run([self._make(), *targets], {})
            except TimedOut:
                raise
            except Error as error:
                fix = f"To build without generating, add: --build {_build_command(self._package)}"
                raise Error(error.message, fix=fix) from None
            self._generated_from = inputs
        self.say.action(f"go build {self._package}")
        # Go replaces the file and never writes into it, so the process that runs from it is safe.
        # It leaves its temporary files behind when it is stopped, so they go where we clear up.
        unoptimised = ["-gcflags=all=-N -l"] if self.settings.debug is not None else []
        workshop.run(
            [self._go(), "build", *unoptimised, "-o", str(binary), self._package], {"GOTMPDIR": str(workshop.scratch)}
        )

    def _is_generated_already(self) -> bool:
        """As in a fresh checkout. A project's generators can take minutes, download tools and rewrite its docs."""
        inputs = [path for path, facts in self._facts.items() if facts.generator_input]
        code = [path for folder in {path.parent for path in inputs} for path in folder.glob("zz_generated*")]
        edited, *generated = (_last_change(paths) for paths in (inputs, code, crd_files(self.root)))
        return 0 < edited <= min(generated) + _SECONDS_OF_A_CHECKOUT

    def launch(self, workshop: Workshop, environment: Mapping[str, str]) -> Launch:
        facts = self._facts.values()
        if environment["WATCH_NAMESPACE"] and not any(fact.reads_namespace for fact in facts):
            self.warn_once("its source never mentions WATCH_NAMESPACE, so this operator may act in all namespaces")
        if "WebhookWithManager(" in source_of(self.root / self._package) and environment["ENABLE_WEBHOOKS"] == "false":
            if any(fact.reads_webhook_switch for fact in facts):
                self.say_webhooks_are_off()
            else:
                self.warn_once(
                    "the operator sets up webhooks whatever ENABLE_WEBHOOKS says, and will stop if it finds no tls.crt",
                    'Add --sandbox --webhooks, or put it inside: if os.Getenv("ENABLE_WEBHOOKS") != "false" { ... }',
                )
        arguments, environment = self._without_election(workshop.arguments, environment)
        if self.settings.debug is None:
            return Launch([str(_binary(workshop)), *arguments], environment)
        if self.settings.argument("leader-elect") not in (None, "false"):
            self.warn_once("with leader election on, the operator exits after ten seconds at a breakpoint")
        server = ["--headless", f"--listen=127.0.0.1:{self.debug_port}", "--accept-multiclient", "--continue"]
        command = [self._delve(), "exec", *server, str(_binary(workshop)), "--", *arguments]
        return Launch(command, environment, is_up=lambda process: process.size > 1)  # Delve outlives the operator

    def _without_election(
        self, deployed: Sequence[list[str]], environment: Mapping[str, str]
    ) -> tuple[list[str], dict[str, str]]:
        """No other copy runs, and outside a Pod an election often finds no namespace for its Lease."""
        own = (facts.election for path, facts in self._facts.items() if self._is_in_the_operator(path))
        off = dict(election_off(own))
        variables = {
            name: "false" for name, value in environment.items() if is_about_election(name) and value == "true"
        }
        variables |= {name: value for name, value in off.items() if name.isupper()}
        flags = [[f"--{name}={value}"] for name, value in off.items() if not name.isupper()][:1]
        kept = [words for words in deployed if not (_name(words[0]) in off or is_about_election(_name(words[0])))]
        given = self.settings.arguments
        rest = [word for words in (*kept, *flags) if _name(words[0]) not in map(_name, given) for word in words]
        subcommand = list(itertools.takewhile(lambda word: not word.startswith("-"), given))
        arguments = [*subcommand, *rest, *given[len(subcommand) :]]
        return arguments, {**environment, **variables, **self.settings.environment}

    def _is_in_the_operator(self, path: Path) -> bool:
        apart = (*self._other_commands, *(self.root / name for name in ("hack", "test", "tests", "examples")))
        return not any(folder in path.parents for folder in apart)

    def _delve(self) -> str:
        return self.program("dlv", "Install Delve: go install github.com/go-delve/delve/cmd/dlv@latest", "bin")

    def _build_as_told(self, workshop: Workshop, command: str, binary: Path) -> None:
        started = time.time() - 2  # timestamps are coarse
        workshop.run(command, {OUTPUT_VARIABLE: str(binary)})
        if not (binary.is_file() and binary.stat().st_mtime >= started):
            fix = f"Have it write there, or name its output: --build {command!r} -- bin/manager"
            raise Error(f"the build wrote no binary to ${OUTPUT_VARIABLE}", fix=fix)

    def _study(self, files: Digests) -> None:
        sources = (path for path in files if path.suffix == ".go" and not path.name.endswith("_test.go"))
        self._facts = {path: self._facts_of(path, files[path]) for path in sources if not self.is_generated(path)}

    def _facts_of(self, path: Path, content: str) -> _Facts:
        if (known := self._facts.get(path)) and known.content == content:
            return known
        text = text_of(path)
        markers = "\n".join(re.findall(r"(?m)^\s*//\s*\+\w.*", text))
        folders = Path(os.path.relpath(path, self.root)).parts[:-1]
        is_api = path.name.endswith("types.go") or "+kubebuilder:object" in markers or {"api", "apis"} & set(folders)
        embeds = [
            (path.parent / word.strip('"`').removeprefix("all:")).as_posix()
            for line in re.findall(r"(?m)^\s*//go:embed (.*)", text)
            for word in re.findall(r'"[^"]*"|`[^`]*`|\S+', line)
        ]
        reads_namespace = bool(re.search("WATCH_NAMESPACE|WatchNamespace", text))
        reads_switch, election = "ENABLE_WEBHOOKS" in text, Election.in_source(text)
        return _Facts(content, content if is_api else markers, embeds, reads_namespace, reads_switch, election)

    def _generators(self) -> list[str]:
        makefile = makefile_of(self.root)
        return [name for name in ("generate", "manifests") if re.search(rf"(?m)^{name}\s*:(?!=)", makefile)]

    def _go(self) -> str:
        return self.program("go", "Install Go: https://go.dev/doc/install")

    def _make(self) -> str:
        return self.program("make", "Install make, or say how to build with --build.")


def _last_change(paths: Sequence[Path]) -> float:
    return max((path.stat().st_mtime for path in paths if path.exists()), default=0.0)


def _build_command(package: str) -> str:
    return shlex.quote(f'go build -o "${OUTPUT_VARIABLE}" {package}')


def _name(argument: str) -> str:
    return argument.partition("=")[0].lstrip("-")


def _binary(workshop: Workshop) -> Path:
    return workshop.scratch / f"manager{_EXE}"

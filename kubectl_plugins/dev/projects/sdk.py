"""What Ansible and Helm operators share: a stock binary that runs what watches.yaml names."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from kubectl_plugins.cluster.discovery import discover
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.projects.base import Launch, Project, Workshop, is_about_the_code
from kubectl_plugins.dev.projects.watches import Schema, Watch, as_overlay, unknown_keys
from kubectl_plugins.support.errors import Error

_LISTENERS = ("metrics-bind-address", "health-probe-bind-address")


class SdkProject(Project):
    """The operator reads a checked copy of watches.yaml, in which every path is one of this machine."""

    binary: str
    schema: Schema
    image_home: str  # where the operator's image keeps the project
    default_period: str

    watches: Sequence[Watch] = ()
    code_paths: Sequence[Path] = ()

    def read(self, environment: Mapping[str, str]) -> list[Watch]:
        raise NotImplementedError

    def localised(self, watch: Watch, environment: Mapping[str, str]) -> tuple[Obj, list[Path]]:
        """The entry with the paths of its code made absolute, and those paths."""
        raise NotImplementedError

    @property
    def watches_file(self) -> Path:
        return self.root / (self.settings.argument("watches-file") or "watches.yaml")

    def check_programs(self) -> None:
        self._binary()

    def ports(self) -> dict[int, str]:
        return self.bound_ports(dict.fromkeys(_LISTENERS, "0"))

    def outside_paths(self) -> list[Path]:
        with contextlib.suppress(Error):  # the first start reports it
            self.validate({**os.environ, **self.settings.environment})
        return [path for path in (*self.code_paths, self.watches_file.resolve()) if self.root not in path.parents]

    def depends_on(self, relative: Path) -> bool:
        path = self.root / relative
        named = (*self.code_paths, self.watches_file)
        return not is_about_the_code(relative) or any(code in (path, *path.parents) for code in named)

    def validate(self, environment: Mapping[str, str]) -> None:
        watches = self.read(environment)
        localised = [self.localised(watch, environment) for watch in watches]
        self.watches, self._entries = watches, [entry for entry, _ in localised]
        self.code_paths = sorted({path for _, paths in localised for path in paths})

    def launch(self, workshop: Workshop, environment: Mapping[str, str]) -> Launch:
        self.kinds = [discover(workshop.cluster, watch.api_version, watch.entry.kind) for watch in self.watches]
        for watch, kind in zip(self.watches, self.kinds, strict=True):
            if not kind:
                unserved = watch.error("kind", f"the cluster serves no {watch.entry.kind} in {watch.api_version}")
                self.warn_once(unserved.message, "Check the spelling, and that its CRD is installed.")
        return self.stock_launch(workshop.scratch, environment)

    def stock_launch(self, scratch: Path, environment: Mapping[str, str]) -> Launch:
        for watch in self.watches:
            for problem in unknown_keys(watch, self.schema):
                self.warn_once(problem.message, problem.fix)
        overlay = scratch / "watches.yaml"
        entries = [Obj(entry) for entry in self._entries]
        flags = [f"--watches-file={overlay}"]
        # In the file, a period of zero means "as the flag says". So the flag says zero, and the others say their own.
        if any(watch.period == 0 for watch in self.watches):
            flags.append("--reconcile-period=0")
            usual = self.settings.argument("reconcile-period") or self.default_period
            for entry in entries:
                entry["reconcilePeriod"] = str(entry.get("reconcilePeriod", usual))
        # Nothing asks for these here, and by default they are open to the whole network.
        quiet = [f"--{flag}=0" for flag in _LISTENERS if not self._moves(flag)]
        command = [self._binary(), "run", *quiet, *self.settings.arguments, *flags]
        return Launch(command, environment, on_start=lambda: overlay.write_text(as_overlay(entries), "utf-8"))

    def _moves(self, flag: str) -> bool:
        spellings = (flag, flag.replace("-bind-address", "-addr"))
        return any(self.settings.argument(name) is not None for name in spellings)

    def on_this_machine(self, written: str) -> Path:
        """Older projects name their files by where the image keeps them."""
        if written.startswith(f"{self.image_home}/"):
            local = self.root / written.removeprefix(f"{self.image_home}/")
            if local.exists() or not os.path.exists(written):
                return local
        return Path(os.path.normpath(self.root / written))

    def _binary(self) -> str:
        fix = f"Put it on PATH or in bin/. In a scaffolded project, this fetches it: make {self.binary}"
        return self.program(self.binary, fix, "bin")

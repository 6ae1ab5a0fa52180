"""Ansible operators. Nothing but a restart makes one run an edited role, so restarts are made cheap: see `resync`."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.projects import ansible_tools
from kubectl_plugins.dev.projects.base import Launch, Workshop
from kubectl_plugins.dev.projects.resync.kinds import watched_kind
from kubectl_plugins.dev.projects.resync.scheduler import Scheduler
from kubectl_plugins.dev.projects.resync.shim import Shim
from kubectl_plugins.dev.projects.sdk import SdkProject
from kubectl_plugins.dev.projects.watches import COMMON_KEYS, Watch, read_watches
from kubectl_plugins.dev.reload.ignoring import IgnoreRules
from kubectl_plugins.dev.reload.sources import SourceFiles, digest
from kubectl_plugins.support.children import child_environment
from kubectl_plugins.support.errors import Error

_FIXED_PORTS = (8888, 5050)  # its API proxy, which playbooks call there whatever --proxy-port says, and their metrics
_SWITCHES = (
    *("manageStatus", "watchClusterScopedResources", "watchAnnotationsChanges"),
    *("snakeCaseParameters", "markUnsafe", "preserveStatus"),
)
_TIMING_KEYS = ("preserveStatus", "reconcilePeriod")  # they change when a playbook runs, not what it does


class Ansible(SdkProject):
    description = "an Ansible operator"
    binary = "ansible-operator"
    schema: Mapping[str, type] = {
        **COMMON_KEYS,
        **dict.fromkeys(_SWITCHES, bool),
        "playbook": str,
        "role": str,
        "vars": dict,
        "finalizer": dict,
        "blacklist": list,
        "maxRunnerArtifacts": int,
    }
    image_home = "/opt/ansible"
    default_period = "10h"

    _first_code: str | None = None

    def check_programs(self) -> None:
        if os.name == "nt":
            raise Error("Ansible does not run on Windows", fix="Run op-dev inside WSL.")
        super().check_programs()
        fix = "pip install ansible-core ansible-runner ansible-runner-http kubernetes"
        runner = self.program("ansible-runner", fix)
        self.program("ansible-playbook", fix)
        self._installation = ansible_tools.inspect(runner, {**child_environment(), **self.settings.environment})
        for complaint in self._installation.complaints:
            self.warn_once(complaint.message, complaint.fix)

    def ports(self) -> dict[int, str]:
        return dict.fromkeys(_FIXED_PORTS, ": ansible-operator cannot use another port") | super().ports()

    def read(self, environment: Mapping[str, str]) -> list[Watch]:
        return read_watches(self.watches_file, self.schema, environment)

    def localised(self, watch: Watch, environment: Mapping[str, str]) -> tuple[Obj, list[Path]]:
        entry, finalizer = Obj(watch.entry), watch.entry.part("finalizer")
        if not (paths := self._localise(entry, watch, "", environment)):
            raise watch.error("", "the entry names no role and no playbook")
        if "finalizer" in entry:
            entry["finalizer"] = finalizer = Obj({str(key).lower(): value for key, value in finalizer.items()})
            own = self._localise(finalizer, watch, "finalizer", environment)
            if not (finalizer.text("name") and (own or finalizer.part("vars"))):
                raise watch.error("finalizer", "a finalizer needs a name, and a role, a playbook or vars")
            paths += own
        return entry, paths

    def _localise(self, part: Obj, watch: Watch, line_of: str, environment: Mapping[str, str]) -> list[Path]:
        key = "playbook" if part.text("playbook") else "role"
        if not (written := part.text(key)):
            return []
        by_path = key == "playbook" or os.path.isabs(written)
        places = [self.on_this_machine(written)] if by_path else self._role_places(written, environment)
        if not (found := next(filter(Path.exists, places), None)):
            raise watch.error(line_of or key, f"the {key} {written} was not found", f"It should be at {places[-1]}.")
        part[key] = str(found)
        return [found]

    def _role_places(self, role: str, environment: Mapping[str, str]) -> list[Path]:
        places = []
        if len(names := role.split(".")) == 3:
            inside = Path("ansible_collections", names[0], names[1], "roles", names[2])
            places += [folder / inside for folder in self._collection_folders(environment)]
        for folder in self._role_folders(environment):
            places += [folder / role, folder / "roles" / role]
        return [Path(os.path.normpath(place)) for place in (*places, self.root / "roles" / role)]

    def _role_folders(self, environment: Mapping[str, str]) -> list[Path]:
        given = self.settings.argument("ansible-roles-path") or environment.get("ANSIBLE_ROLES_PATH", "")
        return [self.root / "roles", *(self.on_this_machine(folder) for folder in given.split(":") if folder)]

    def _collection_folders(self, environment: Mapping[str, str]) -> list[Path]:
        given = self.settings.argument("ansible-collections-path")
        return ansible_tools.collection_folders({"ANSIBLE_COLLECTIONS_PATH": given} if given else environment)

    def launch(self, workshop: Workshop, environment: Mapping[str, str]) -> Launch:
        self._check_collections(environment)
        # Ansible runs in a folder of the operator's, from where it would find none of the project's files.
        roles = [*self._role_folders(environment), Path(os.path.expanduser("~/.ansible/roles"))]
        environment = {**environment, "ANSIBLE_ROLES_PATH": ":".join(map(str, roles))}
        if (self.root / "ansible.cfg").is_file():
            environment = {"ANSIBLE_CONFIG": str(self.root / "ansible.cfg"), **environment}
        stock = super().launch(workshop, environment)
        return stock if self.settings.resync == "all" else self._with_shim(stock, workshop)

    def _check_collections(self, environment: Mapping[str, str]) -> None:
        requirements = self.root / "requirements.yml"
        folders = [*self._collection_folders(environment), *map(Path, self._installation.packages)]
        if missing := ansible_tools.missing_collections(requirements, folders):
            fix = shlex.join(["ansible-galaxy", "collection", "install", "-r", str(requirements)])
            self.warn_once(f"requirements.yml names collections that were not found: {', '.join(missing)}", fix)

    def _with_shim(self, stock: Launch, workshop: Workshop) -> Launch:
        given = self.settings.argument("max-concurrent-reconciles") or ""
        workers = int(given) if given.isdecimal() else max(2, _processors())  # one is kept free for new work
        shared = self._shared_code(workshop)
        codes = [
            digest(shared, {key: value for key, value in watch.entry.items() if key not in _TIMING_KEYS})
            for watch in self.watches
        ]
        self._first_code = self._first_code or digest(codes)
        kinds = [
            watched_kind(workshop.cluster, watch, kind, code, stock.environment, self.warn_once)
            for watch, kind, code in zip(self.watches, self.kinds, codes, strict=True)
        ]
        edited = digest(codes) != self._first_code
        scheduler = Scheduler(
            kinds,
            workshop.records / "ansible",
            self.say,
            mode=self.settings.resync,
            slots=max(1, workers - 1),
            edited=edited,
        )
        shim = Shim(workshop.scratch / "shim", self._installation.python, self._installation.runner, scheduler)

        def on_start() -> None:
            stock.on_start()
            shim.open()

        command = [*stock.command, f"--max-concurrent-reconciles={workers}"]
        return Launch(command, shim.environment(stock.environment), on_start, shim.close)

    def _shared_code(self, workshop: Workshop) -> str:
        """A digest of all that a playbook might include, which is the same wherever the project is checked out."""
        files = {
            path: content
            for path, content in workshop.files.items()
            if self.root not in path.parents or self.depends_on(path.relative_to(self.root))
        }
        # An ignored file causes no reload, but it is code all the same.
        code = {self.root / "roles", self.root / "playbooks", *self.code_paths}
        files |= SourceFiles([IgnoreRules(path) for path in sorted(code)]).scan()
        files.pop(self.watches_file, None)  # each kind counts its own entry
        images = {name: value for name, value in os.environ.items() if name.startswith("RELATED_IMAGE_")}
        named = {os.path.relpath(path, self.root): content for path, content in files.items()}
        return digest(named, images | dict(workshop.configured), self.settings.argument("ansible-args"))


def _processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

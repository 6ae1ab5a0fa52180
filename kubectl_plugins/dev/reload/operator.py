"""The local copy of the operator: what it takes to get one ready, and to swap it for the one that runs."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

from kubectl_plugins.cluster import pinning
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.dev.claim import ProjectLock
from kubectl_plugins.dev.container import deployed_arguments
from kubectl_plugins.dev.manifests import ProjectManifests, may_be_manifest, read_manifests
from kubectl_plugins.dev.processes import MARK, ProcessTree
from kubectl_plugins.dev.projects.base import Launch, Project, Workshop
from kubectl_plugins.dev.reload.sources import Digests
from kubectl_plugins.dev.reload.surroundings import Surroundings
from kubectl_plugins.dev.settings import Narrator, Settings
from kubectl_plugins.dev.takeover.copies import split_namespaces
from kubectl_plugins.support.children import child_environment
from kubectl_plugins.support.errors import Error


class Operator:
    """`before_start` is called whenever a process is about to start and none is running.

    With a `log`, the operator writes there and its tools write to stderr, which leaves stdout for a report.
    """

    def __init__(
        self,
        project: Project,
        cluster: Cluster,
        claim: ProjectLock,
        records: Path,
        surroundings: Surroundings,
        before_start: Callable[[], object],
        log: IO[bytes] | None = None,
    ) -> None:
        self._log = log
        self.project = project
        self.process: ProcessTree | None = None
        self.has_run_tools = False  # in the last preparation
        self._settings: Settings = project.settings
        self._say: Narrator = project.say
        self._cluster = cluster
        self._claim = claim
        self._records = records
        self._before_start = before_start
        self._kubeconfig = pinning.pin(cluster.connection, claim.scratch)
        self._surroundings = surroundings
        self._launch: Launch | None = None

    @property
    def is_running(self) -> bool:
        return bool(self.process and not self.process.has_exited)

    def awaits(self) -> str:
        """What the process that has just started is yet to do, if anything."""
        if not (self.process and self._launch and self._launch.is_up(self.process)):
            return "it has not come up"
        port = self._surroundings.awaited_port
        return (
            f"nothing serves its webhooks on port {port} with the certificate in $OP_DEV_WEBHOOK_CERT_DIR"
            if port
            else ""
        )

    def depends_on(self, path: Path) -> bool:
        if any(root == path or root in path.parents for root in self._settings.watch_paths):
            return True
        root = self._settings.root
        if root not in path.parents:
            return True
        return may_be_manifest(path.relative_to(root)) or self.project.depends_on(path.relative_to(root))

    def environment(self, manifests: ProjectManifests) -> dict[str, str]:
        """From weakest to strongest: the Deployment, the project type, the user's shell, the flags."""
        deployed, unknown = manifests.environment(self._cluster.namespace)
        chosen = {"WATCH_NAMESPACE": "", **deployed, **self.project.default_environment}
        shell = child_environment()
        chosen |= {
            **shell,
            **self._surroundings.environment(manifests),
            **self._settings.environment,
            MARK: self._claim.mark,
        }
        if self._settings.all_namespaces or self._settings.connection.get("namespace"):
            chosen["WATCH_NAMESPACE"] = self._settings.connection.get("namespace", "")
        if missing := [name for name in unknown if name not in chosen]:
            message = f"only a pod can get {', '.join(missing)}, from {manifests.source}"
            self.project.warn_once(message, "Give what the operator needs with --env NAME=VALUE.")
        chosen = pinning.pinned(chosen, self._cluster.connection, self._kubeconfig)
        if hidden := [
            name for name in chosen if name in deployed and deployed[name] != chosen[name] == shell.get(name)
        ]:
            self.project.warn_once(f"your shell's {', '.join(hidden)} overrides the value in {manifests.source}")
        return chosen

    def prepare(self, files: Digests) -> Launch:
        """Does all that can fail while the old process still runs."""
        self.has_run_tools = False
        workshop = Workshop(files, self._cluster, self._claim.scratch, self._records, self._run_tool)
        self.project.build(workshop)
        manifests = self.read_manifests()
        environment = self.environment(manifests)
        self.project.validate(environment)
        if token := self._surroundings.update(manifests, split_namespaces(environment["WATCH_NAMESPACE"])):
            environment["KUBECONFIG"] = str(pinning.pin(self._cluster.connection, self._claim.scratch, token))
        deployed, _ = manifests.environment(self._cluster.namespace)
        configured = {name: environment.get(name, "") for name in (*deployed, *self._settings.environment)}
        certificates = self._surroundings.webhooks and self._surroundings.webhooks.folder
        arguments = deployed_arguments(manifests, environment, self._claim.scratch / "volumes", certificates or None)
        launch = self.project.launch(replace(workshop, configured=configured, arguments=arguments), environment)
        given = self._settings.arguments
        return replace(
            launch, command=[_filled_in(word, environment) if word in given else word for word in launch.command]
        )

    def swap(self, launch: Launch, on_exit: Callable[[ProcessTree], object] = lambda _: None) -> ProcessTree:
        self.stop()
        self._before_start()
        self._surroundings.release_leases()
        self._launch = launch
        launch.on_start()
        self.process = ProcessTree(launch.command, self._settings.root, launch.environment, on_exit, self._log)
        return self.process

    def stop(self) -> None:
        if self.process and not self.process.stop(self._settings.grace):
            self._say.warning("the operator did not end when asked to, and was killed")
        self.process = None
        if launch := self._launch:
            self._launch = None
            launch.on_stop()

    def read_manifests(self) -> ProjectManifests:
        manifests = read_manifests(self._settings.root)
        if why := manifests.failure:
            self.project.warn_once(why, "The plain files are used instead, without its names and patches.")
        return manifests

    def _run_tool(self, command: Sequence[str] | str, extra: Mapping[str, str]) -> None:
        self.has_run_tools = True
        environment = {**child_environment(), **self._settings.environment, **extra, MARK: self._claim.mark}
        environment = pinning.pinned(environment, self._cluster.connection, self._kubeconfig)
        tool = ProcessTree(command, self._settings.root, environment, output=sys.stderr if self._log else None)
        try:
            status = tool.wait(self._cluster.deadline)
        finally:
            tool.stop(self._settings.grace)
        if status:
            name = command if isinstance(command, str) else " ".join([Path(command[0]).name, *command[1:2]])
            raise Error(f"the build failed: {name} exited with status {status}")


def _filled_in(argument: str, environment: Mapping[str, str]) -> str:
    """With the values of op-dev's own variables."""

    def value(named: re.Match[str]) -> str:
        if (name := named[1] or named[2]) not in environment:
            raise Error(f"--args has ${name}, which is not set", fix="Those of the webhooks need --sandbox --webhooks.")
        return environment[name]

    return re.sub(r"\$(?:(OP_DEV_\w+)|[{(](OP_DEV_\w+)[})])", value, argument)

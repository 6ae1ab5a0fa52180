"""Puts together the sandbox of --check: its controllers, the stand-in for a node, and the operator."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import replace

from kubectl_plugins.dev.check.gate import gate
from kubectl_plugins.dev.check.kubelet import standing_in
from kubectl_plugins.dev.check.lab import Lab
from kubectl_plugins.dev.check.ledger import Ledger
from kubectl_plugins.dev.check.options import CheckOptions
from kubectl_plugins.dev.claim import ProjectLock
from kubectl_plugins.dev.manifests import read_manifests
from kubectl_plugins.dev.projects.base import Project
from kubectl_plugins.dev.projects.detection import detect
from kubectl_plugins.dev.reload.crds import CrdKeeper
from kubectl_plugins.dev.reload.operator import Operator
from kubectl_plugins.dev.reload.surroundings import Surroundings
from kubectl_plugins.dev.running import sources_of
from kubectl_plugins.dev.sandbox.audit import roles_of
from kubectl_plugins.dev.sandbox.audit_log import audit_flags, audit_log
from kubectl_plugins.dev.sandbox.starting import control_plane
from kubectl_plugins.dev.sandbox.webhooks import Webhooks, declares_webhooks, webhook_port
from kubectl_plugins.dev.settings import Narrator, Settings
from kubectl_plugins.support.errors import Error

_CONTROLLERS = ("garbagecollector", "deployment", "replicaset", "statefulset", "daemonset", "job", "endpoint")
_SERVER_FLAGS = (
    "--disable-admission-plugins=StorageObjectInUseProtection",  # its finalizer would need one more controller
    "--enable-priority-and-fairness=false",
)


def project_to_check(settings: Settings, options: CheckOptions, say: Narrator) -> Project:
    """Its webhooks are on, since without their defaults and refusals it would get input that it never has to face."""
    project = detect(replace(settings, sandbox=True, all_namespaces=True), say)
    has_webhooks = project.has_own_webhooks() or declares_webhooks(read_manifests(settings.root))
    # Every reconcile has to happen, so Ansible's shortcuts at a restart are off.
    webhooks = has_webhooks if options.webhooks is None else options.webhooks
    project.settings = replace(project.settings, webhooks=webhooks, resync="all")
    project.check_programs()
    return project


class Setup:
    """All that it starts ends with the `stack`."""

    def __init__(
        self,
        stack: contextlib.ExitStack,
        claim: ProjectLock,
        say: Narrator,
        options: CheckOptions,
        on_tick: Callable[[], object],
    ) -> None:
        self._stack, self._claim, self._say, self._deadline = stack, claim, say, options.deadline
        flags = [*audit_flags(claim.scratch, with_results=True), *_SERVER_FLAGS]
        self._plane = stack.enter_context(control_plane(claim, say, flags, also=["kube-controller-manager"]))
        self._cluster = cluster = self._plane.connect()
        self._crds = CrdKeeper(cluster, say, apply=True, is_sandbox=True)
        self._webhooks: Webhooks | None = None
        self._has_controllers = False
        output = claim.scratch / "operator.log"
        self._log = stack.enter_context(output.open("ab"))
        stack.enter_context(standing_in(cluster))

        def tick() -> None:
            self._plane.check_running()
            on_tick()

        faults = stack.enter_context(gate(cluster))
        self.lab = Lab(cluster, Ledger(audit_log(claim.scratch)), output, faults, options.longest_pause, tick)
        self.lab.deadline = options.deadline

    def install(self, project: Project) -> None:
        """Builds it, applies its CRDs and webhooks, and has the lab use it from its next start."""
        settings, cluster = project.settings, self._cluster
        if settings.webhooks and not self._webhooks:
            self._webhooks = self._stack.enter_context(Webhooks(cluster, settings, self._claim.scratch, self._say))
        project.check_ports({webhook_port(settings, read_manifests(settings.root)): ""} if settings.webhooks else {})
        surroundings = Surroundings(
            project=project,
            crds=self._crds,
            webhooks=self._webhooks,
            sandbox=cluster,
            sandbox_token=self._plane.operator_token,
        )
        scratch = self._claim.scratch
        operator = Operator(
            project, cluster.until(self._deadline), self._claim, scratch, surroundings, lambda: None, self._log
        )
        self._stack.callback(operator.stop)
        launch = operator.prepare(sources_of(project).scan())
        manifests = operator.read_manifests()
        if not manifests.crds:
            raise Error(f"{settings.root} has no CRDs to check", fix="Put them into config/crd, deploy/crds or crds.")
        # One that is deployed for a single namespace has a Role there, and here watches them all.
        is_confined = bool(manifests.environment(cluster.namespace)[0].get("WATCH_NAMESPACE"))
        roles = roles_of(cluster, manifests, None if is_confined else [cluster.namespace])
        self.has_roles = roles.exist
        self.lab.ledger.lacking_for = lambda event: roles.lacking_for(event, surroundings.groups_of_ours)
        self.lab.use(operator, launch)
        if not self._has_controllers:
            self._has_controllers = True
            self._plane.start_controllers(_CONTROLLERS)

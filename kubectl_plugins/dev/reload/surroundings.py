"""What the operator finds in the cluster at each start: its CRDs, its webhooks and its identity."""

from __future__ import annotations

import socket
from collections.abc import Sequence
from dataclasses import dataclass

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import LEASE, MUTATING_WEBHOOKS
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.dev.manifests import ProjectManifests
from kubectl_plugins.dev.projects.base import Project
from kubectl_plugins.dev.reload.crds import CrdKeeper
from kubectl_plugins.dev.sandbox.account import OperatorAccount
from kubectl_plugins.dev.sandbox.audit import Auditor
from kubectl_plugins.dev.sandbox.starting import furnish
from kubectl_plugins.dev.sandbox.webhooks import Webhooks, declares_webhooks, webhook_port
from kubectl_plugins.dev.writing import write_to_sandbox
from kubectl_plugins.model.writes import Remove


@dataclass(frozen=True, kw_only=True)
class Surroundings:
    project: Project
    crds: CrdKeeper
    webhooks: Webhooks | None = None
    account: OperatorAccount | None = None
    auditor: Auditor | None = None
    sandbox: Cluster | None = None
    sandbox_token: str = ""

    def environment(self, manifests: ProjectManifests) -> dict[str, str]:
        if not self.webhooks:
            return {}
        self.webhooks.port = webhook_port(self.project.settings, manifests)
        return self.webhooks.environment

    def update(self, manifests: ProjectManifests, namespaces: Sequence[str]) -> str:
        """Returns the operator's token, or nothing if it is to have the user's identity."""
        project = self.project
        has_webhooks = declares_webhooks(manifests)
        self.crds.update(manifests.crds)
        if self.sandbox and manifests.is_rendered:  # plain files may be templates, or mere examples
            furnish(self.sandbox, manifests)
        if self.webhooks and not project.registers_webhooks:
            self.webhooks.register(manifests)
            if not has_webhooks:
                project.warn_once("--webhooks finds none to register, in config/default, config/webhook or a chart")
        elif has_webhooks and not self.webhooks and not project.settings.take_over:
            project.say_webhooks_are_off()
        ours = self.groups_of_ours
        # Run from here, it takes the kubeconfig's namespace for its own.
        namespaces = [*namespaces, project.settings.connection.get("namespace", "default")]
        if self.auditor:
            self.auditor.compare_with(manifests, namespaces, ours)
        return self.account.token(manifests, namespaces, ours) if self.account else self.sandbox_token

    def release_leases(self) -> None:
        """Where its election stays on, a new process would wait until the Lease of the last has run out."""
        if not self.sandbox:
            return
        for lease in self.sandbox.fetch(Query(LEASE)):
            if lease.text("spec.holderIdentity").startswith(socket.gethostname()):
                write_to_sandbox(self.sandbox, Remove(LEASE, lease))

    @property
    def groups_of_ours(self) -> list[str]:
        """The API groups that it calls only because op-dev has it do so."""
        return [MUTATING_WEBHOOKS.group] if self.webhooks and self.project.registers_webhooks else []

    @property
    def awaited_port(self) -> int | None:
        """That of its webhooks, for as long as they don't answer."""
        webhooks = self.webhooks
        is_due = webhooks and (webhooks.are_registered or self.project.registers_webhooks)
        return webhooks.port if webhooks and is_due and not webhooks.answer() else None

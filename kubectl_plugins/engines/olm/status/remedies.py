"""Commands that change an OLM operator in ways that OLM won't undo."""

from __future__ import annotations

import json
from dataclasses import dataclass

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm.api.csv import declared_apis
from kubectl_plugins.engines.olm.api.kinds import CSV, PACKAGE_MANIFEST, SUBSCRIPTION
from kubectl_plugins.engines.olm.api.packagemanifest import Offer
from kubectl_plugins.health.operators.remedies import Remedies
from kubectl_plugins.support.quoting import NO_COMMAND, Joint, ShellCommand

RETRY_MARK = "kubectl-op/woken"


@dataclass(frozen=True)
class CsvRemedies(Remedies):
    snapshot: Snapshot
    csv: Obj
    subscription: Obj
    deployment: Obj

    def set_variable(self, name: str, value: str) -> ShellCommand:
        if not self.subscription:
            return NO_COMMAND
        package = self.subscription.text("spec.name")
        words = ("op-install", package, "--env", f"{name}={value}")
        return self._applied(self.snapshot.origin.plugin(*words, namespace=self.csv.namespace), Joint.ANYWAY)

    def set_field(self, pointer: str, value: object) -> ShellCommand:
        declared = self.csv.parts("spec.install.spec.deployments")
        index = next(
            (position for position, spec in enumerate(declared) if spec.get("name") == self.deployment.name), None
        )
        if index is None:
            return NO_COMMAND
        keys = ["spec", *pointer.split("/")[1:]]
        while len(keys) > 1 and not declared[index].part(".".join(keys[:-1])):  # a patch makes no parents
            value = {keys.pop(): value}
        patch = [{"op": "add", "path": f"/spec/install/spec/deployments/{index}/{'/'.join(keys)}", "value": value}]
        return self._applied(
            self._kubectl("patch", CSV.resource, self.csv.name, "--type=json", "-p", json.dumps(patch)), Joint.AND
        )

    def reinstall(self) -> ShellCommand:
        return reinstall_command(self.snapshot.origin, self.csv)

    def provider_of(self, group: str, kind: str) -> tuple[str, ShellCommand]:
        return provider_of(self.snapshot, self.csv.namespace, group, kind)

    def _applied(self, command: ShellCommand, joint: Joint) -> ShellCommand:
        """By itself, OLM updates a Deployment only while it is available."""
        is_available = self.deployment.number("status.availableReplicas") >= self.deployment.number("spec.replicas", 1)
        return command if is_available else command.then(self.reinstall(), joint)

    def _kubectl(self, *words: str) -> ShellCommand:
        return self.snapshot.origin.kubectl(*words, namespace=self.csv.namespace)


def provider_of(snapshot: Snapshot, namespace: str, group: str, kind: str) -> tuple[str, ShellCommand]:
    """The package that is most about this API, and a command that installs it in a namespace of its own."""
    from kubectl_plugins.engines.olm.catalog.packages import offer_command

    candidates = []
    for offer in map(Offer, snapshot.list(PACKAGE_MANIFEST, namespace)):
        apis = declared_apis(channel.head, "owned") if (channel := offer.channel(None)) else set()
        of_the_group = [api.split(".")[0] for api in apis if api.split(".", 2)[2] == group]
        if of_the_group and kind in ("", *of_the_group):
            candidates.append((len(apis) - len(of_the_group), offer.manifest.name, offer.catalog, offer))
    if not candidates:
        return "", NO_COMMAND
    _, name, _, offer = min(candidates, key=lambda candidate: candidate[:3])
    return name, offer_command(snapshot.origin, offer, "default")


def retry_command(origin: Origin, subscription: Obj) -> ShellCommand:
    """Any edit of a Subscription makes OLM resolve its namespace again."""
    words = ("annotate", SUBSCRIPTION.resource, subscription.name, f"{RETRY_MARK}={subscription.resource_version}")
    return origin.kubectl(*words, "--overwrite", namespace=subscription.namespace)


def reinstall_command(origin: Origin, csv: Obj) -> ShellCommand:
    """From Pending, OLM applies all of a CSV's components again."""
    pending = json.dumps({"status": {"phase": "Pending", "reason": "NeedsReinstall"}})
    words = ("patch", CSV.resource, csv.name, "--subresource=status", "--type=merge", "-p", pending)
    return origin.kubectl(*words, namespace=csv.namespace)

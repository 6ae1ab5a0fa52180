"""Scales the cluster's copy of the operator down while ours runs, and up again afterwards.

What to restore is written on the object in the same request that scales it, so no kill can lose it.
OLM undoes a change to a Deployment that it owns, so there the object is the ClusterServiceVersion.
"""

from __future__ import annotations

import socket
import threading
from collections.abc import Callable
from typing import Any

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import DEPLOYMENT, POD, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.cluster.retrying import attempts, despite_conflicts
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.dev.records import format_record, parse_record
from kubectl_plugins.dev.reload.sources import digest
from kubectl_plugins.dev.settings import Narrator, Settings
from kubectl_plugins.dev.takeover import copies
from kubectl_plugins.dev.takeover.copies import Identity
from kubectl_plugins.dev.takeover.suspending import Suspension
from kubectl_plugins.dev.writing import write_to_cluster
from kubectl_plugins.engines.olm.api.kinds import CSV
from kubectl_plugins.health.operators.parts import TAKEN_OVER
from kubectl_plugins.model.writes import Patch
from kubectl_plugins.support.errors import Error

_POD_SECONDS = 90.0  # beyond the pod's own grace period
_RECHECK_SECONDS = 5.0


class Takeover:
    """`check` refuses early, `begin` scales down once ours is ready to start, and `end` restores."""

    def __init__(self, cluster: Cluster, settings: Settings, say: Narrator) -> None:
        self._cluster = cluster
        self._settings = settings
        self._say = say
        self._signature = {"host": socket.gethostname(), "run": digest(socket.gethostname(), settings.root)}
        self._wanted: list[tuple[Obj, Obj]] = []  # each Deployment, with the object that decides its size
        self._held: dict[str, Obj] = {}
        self._ended = threading.Event()
        self._webhooks = Suspension(cluster, settings, self._signature, say)
        self.deployed: list[Obj] = []  # the cluster's copies

    def check(self, identity: Identity) -> None:
        found = copies.survey(self._cluster, identity)
        self._held = {
            workload.uid: workload for workload in (*found.deployments, *found.csvs) if self._is_ours(workload)
        }
        named = self._named()
        self.deployed += named or copies.copies(found, identity)
        self._webhooks.find_own()
        if not self._settings.take_over:
            self._webhooks.end()
        if self._held and not self._settings.take_over:
            self._say.warning("an op-dev that was killed left the cluster's copy scaled down")
            self._restore_all()
            found = copies.survey(self._cluster, identity)
        if self._settings.allow_second_copy:
            return
        for lease in copies.stray_leases(found, identity):
            holder = lease.text("spec.holderIdentity")
            message = f"another copy of the operator is running: {holder} holds {_title(lease)}"
            raise Error(message, fix="Stop it, or add --allow-second-copy.")
        known = {deployment.uid: deployment for deployment in (*copies.copies(found, identity), *named)}
        for deployment in known.values():
            sizer = copies.owner_of(deployment, found.csvs) or deployment
            if copies.is_running(deployment) or TAKEN_OVER in sizer.annotations:
                self._admit(deployment, sizer)
        if not self._settings.named_copy:
            for controller in copies.other_controllers(found, identity, known.values()):
                raise _possible_copy(controller)
        self._account_for(found.unseen, identity)
        if self._wanted:
            self._webhooks.offer([deployment for deployment, _ in self._wanted], identity.manifests.crds)

    def _named(self) -> list[Obj]:
        namespace, _, name = self._settings.named_copy.partition("/")
        if not name:
            return []
        if not (deployment := self._cluster.get(DEPLOYMENT, name, namespace)):
            raise Error(f"there is no Deployment {namespace}/{name} to take over in context {self._cluster.context}")
        return [deployment]

    def _account_for(self, unseen: list[str], identity: Identity) -> None:
        """Says what could hide a copy."""
        if not (identity.manifests.deployment or identity.manifests.crds or identity.lease):
            unseen = ["the project has no CRD and no Deployment manifest to know it by", *unseen]
            if identity.manifests.failure and not self._settings.named_copy:
                fix = "Have them render. Or, if you know that none runs, add --allow-second-copy."
                raise Error("cannot rule out another copy of the operator without the project's manifests", fix=fix)
        elif unseen and not self._settings.take_over:
            fix = "Ask for those permissions. Or, if you know that none runs, add --allow-second-copy."
            raise Error(f"cannot rule out another copy of the operator. Not seen: {'; '.join(unseen)}", fix=fix)
        has_found_none = self._settings.take_over and not (self._wanted or self._settings.named_copy)
        if unseen and has_found_none:
            fix = "Name it with --take-over=NAMESPACE/NAME. If there is none, use --allow-second-copy instead."
            raise Error(f"found no copy to take over, and cannot rule one out. Not seen: {'; '.join(unseen)}", fix=fix)
        if unseen:
            self._say.warning(f"not checked for another copy of the operator: {'; '.join(unseen)}")
        elif has_found_none:
            self._say.note("Found no running copy to take over")

    def _admit(self, deployment: Obj, sizer: Obj) -> None:
        if TAKEN_OVER in sizer.annotations and not self._is_ours(sizer) and not _record(sizer):
            fix = f"Restore its replicas by hand, then remove its annotation {TAKEN_OVER}."
            raise Error(f"{_title(sizer)} was taken over, and this op-dev cannot read the record of that", fix=fix)
        if extension := deployment.labels.get(copies.EXTENSION_LABEL):
            message = f"another copy of the operator is running: {_title(deployment)}, of ClusterExtension {extension}"
            fix = "OLM v1 would scale it up again at once, so --take-over cannot work. Use --sandbox."
            raise Error(message, fix=fix)
        if self._settings.take_over and self._settings.named_copy in ("", f"{deployment.namespace}/{deployment.name}"):
            self._wanted.append((deployment, sizer))
        elif copies.is_running(deployment):
            how = "Give --take-over no name" if self._settings.take_over else "Add --take-over"
            fix = f"{how} to scale it down until op-dev exits, or use --allow-second-copy to run beside it."
            message = f"another copy of the operator is running in context {self._cluster.context}"
            raise Error(f"{message}: {_title(deployment)}", fix=fix)
        else:
            fix = "Stop that one. If it is gone, add --take-over, which restores the Deployment on exit."
            raise Error(f"an op-dev on {_record(sizer).text('host')} has taken over {_title(deployment)}", fix=fix)

    def begin(self) -> None:
        if not self._wanted:
            return
        self._webhooks.begin()
        for deployment, sizer in self._wanted:
            self._held[sizer.uid] = sizer
            self._scale_down(deployment, sizer)
        deployments = [deployment for deployment, _ in self._wanted]
        for deployment in deployments:
            self._await_no_pods(deployment)
            self._say.success(f"{_title(deployment)} is scaled down until op-dev exits")
        self._wanted = []
        threading.Thread(target=self._stand_guard, args=(deployments,), daemon=True).start()

    def end(self) -> None:
        self._ended.set()
        try:
            self._restore_all()
        finally:
            self._webhooks.end()

    def _is_ours(self, sizer: Obj) -> bool:
        return _record(sizer).get("run") == self._signature["run"]

    def _scale_down(self, deployment: Obj, sizer: Obj) -> None:
        def take(current: Obj) -> dict[str, Any]:
            # An earlier record knows the size from before anything was scaled down.
            sizes = {deployment.name: _specs(current)[deployment.name].get("replicas")}
            record = format_record({**self._signature, "replicas": sizes | _record(current).part("replicas")})
            return _resized(current, {deployment.name: 0}, record)

        through = f", through {_title(sizer)}" if sizer is not deployment else ""
        self._say.action(f"scaling down {_title(deployment)}{through}")
        self._change(sizer, take)
        if through:  # OLM may be slow, or not running at all
            self._change(deployment, lambda _: {"spec": {"replicas": 0}})

    def _restore_all(self) -> None:
        failures = []
        while self._held:
            _, sizer = self._held.popitem()
            try:
                self._restore(sizer)
            except Error as error:
                failures.append(f"{_title(sizer)} is still scaled down: {error.message}")
        if failures:
            raise Error("\n".join(failures), fix="Run op-dev here again: it restores the operator as it starts.")

    def _restore(self, sizer: Obj) -> None:
        current = self._cluster.get(_kind(sizer), sizer.name, sizer.namespace)
        if not self._is_ours(current):
            if current.uid != sizer.uid or _record(current):
                self._say.warning(f"{_title(sizer)} was removed, replaced or taken over since, so it is left alone")
            return
        sizes = _record(current).part("replicas")
        for name in sizes if sizer.kind == CSV.name else ():
            if deployment := self._cluster.get(DEPLOYMENT, name, sizer.namespace):
                self._change(deployment, lambda now: _resized(now, sizes, None))
        self._change(current, lambda now: _resized(now, sizes, None))
        for name in sizes:
            self._say.success(f"Deployment {sizer.namespace}/{name} is restored")

    def _change(self, target: Obj, patch_for: Callable[[Obj], dict[str, Any]]) -> None:
        def patch() -> None:
            current = self._cluster.get(_kind(target), target.name, target.namespace)
            if not current:
                raise Error(f"{_title(target)} is gone")
            write_to_cluster(self._cluster, Patch(_kind(target), current, patch_for(current)), self._say)

        despite_conflicts(self._cluster, patch)

    def _await_no_pods(self, deployment: Obj) -> None:
        """A Deployment stops counting a pod as soon as it is told to end, so we look at the pods themselves."""
        grace = deployment.number("spec.template.spec.terminationGracePeriodSeconds", 30)
        query = Query(POD, deployment.namespace, labels=Selector.from_object(deployment.part("spec.selector")))
        for _ in attempts(self._cluster, grace + _POD_SECONDS, longest_pause=0.25):
            listing = self._cluster.fetch(query)
            pods = [pod.name for pod in listing if pod.text("status.phase") not in ("Succeeded", "Failed")]
            if not pods and not copies.is_running(self._cluster.get(DEPLOYMENT, deployment.name, deployment.namespace)):
                break
        else:
            fix = self._cluster.origin.kubectl(
                "describe", "deployment", deployment.name, namespace=deployment.namespace
            )
            raise Error(f"{_title(deployment)} did not stop", fix=fix)
        if not listing.seen:
            self._say.warning(f"not checked: whether the pods of {_title(deployment)} have finished ending")

    def _stand_guard(self, deployments: list[Obj]) -> None:
        """A GitOps tool, an autoscaler or an upgrade can bring the other copy back."""
        while deployments and not self._ended.wait(_RECHECK_SECONDS):
            for deployment in list(deployments):
                try:
                    now = self._cluster.without_retries().get(DEPLOYMENT, deployment.name, deployment.namespace)
                except Error:
                    continue
                if now.number("spec.replicas") and not self._ended.is_set():
                    deployments.remove(deployment)
                    message = f"something has scaled {_title(deployment)} up again, so two copies are running"
                    self._say.warning(message, "Pause whatever manages it, then start op-dev again.")


def _possible_copy(controller: Obj) -> Error:
    place = f"{controller.namespace}/{controller.name}"
    step = f"give --take-over={place}" if controller.kind == DEPLOYMENT.name else "stop it yourself"
    fix = f"If it is a copy of your operator, {step}. If not, use --allow-second-copy."
    return Error(f"{_title(controller)} controls some of the project's CRDs", fix=fix)


def _kind(sizer: Obj) -> Kind:
    return CSV if sizer.kind == CSV.name else DEPLOYMENT


def _title(item: Obj) -> str:
    return f"{item.kind} {item.namespace}/{item.name}"


def _record(sizer: Obj) -> Obj:
    return parse_record(sizer.annotations.get(TAKEN_OVER, ""))


def _specs(sizer: Obj) -> dict[str, Obj]:
    if sizer.kind != CSV.name:
        return {sizer.name: sizer.part("spec")}
    return {entry.text("name"): entry.part("spec") for entry in sizer.parts("spec.install.spec.deployments")}


def _resized(sizer: Obj, sizes: dict[str, Any], record: str | None) -> dict[str, Any]:
    """The patch that gives Deployments these sizes, where None means the default, and sets or drops our record."""
    metadata = {"annotations": {TAKEN_OVER: record}}
    if sizer.kind != CSV.name:
        return {"metadata": metadata, "spec": {"replicas": sizes.get(sizer.name)}}
    entries = sizer.parts("spec.install.spec.deployments")
    for entry in entries:
        if (name := entry.text("name")) in sizes:
            others = {key: value for key, value in entry.part("spec").items() if key != "replicas"}
            entry["spec"] = others if sizes[name] is None else {**others, "replicas": sizes[name]}
    return {"metadata": metadata, "spec": {"install": {"spec": {"deployments": entries}}}}

"""What goes with a release: all of its manifest that isn't marked to be kept. Pure, but for the helm that it runs."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.kinds import (
    CONFIG_MAP,
    CRD,
    CRON_JOB,
    JOB,
    NAMESPACE,
    POD,
    SECRET,
    SERVICE,
    VOLUME_CLAIM,
    WORKLOADS,
    Kind,
)
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.api.checks import must_list
from kubectl_plugins.engines.api.uninstall import as_installed, plan_data
from kubectl_plugins.engines.helm.api import NAME, RELEASE, newest, revisions
from kubectl_plugins.engines.helm.engine import releases_named
from kubectl_plugins.engines.helm.program import Program
from kubectl_plugins.engines.helm.record import read_record
from kubectl_plugins.health.operators.workloads import pods_of
from kubectl_plugins.model.codes import CANNOT_CHECK, RESOURCES_REMAIN, VOLUME_NOT_SAVED, Refused
from kubectl_plugins.model.plan import Deletion, RunProgram
from kubectl_plugins.model.removal import Removal, UninstallOptions
from kubectl_plugins.model.report import Finding, Ref
from kubectl_plugins.model.wording import counted, listed
from kubectl_plugins.ownership.discovery import Discovered

_INGRESS = Kind("networking.k8s.io/v1", "Ingress", "ingresses")
_USERS_KINDS = (CONFIG_MAP, SECRET, VOLUME_CLAIM, *WORKLOADS, SERVICE, POD, JOB, CRON_JOB, _INGRESS)
_IN_EVERY_NAMESPACE = ("kube-root-ca.crt", "openshift-service-ca.crt")


def plan_uninstall(snapshot: Snapshot, options: UninstallOptions) -> Removal | None:
    name, namespace = options.name, options.namespace
    candidates = releases_named(snapshot, name, namespace, any_kind=options.engine == NAME)
    if not (found := next((each for each in candidates if each.namespace == namespace), None)):
        return None
    revision = newest(revisions(snapshot, namespace), name)
    record = read_record(snapshot, namespace, name, revision).first if revision else Obj()
    if not record.text("status"):
        message = f"the record of release {name} cannot be read, so we can't tell what Helm would delete"
        raise Refused(CANNOT_CHECK.at(found, message, advice=f"That takes permission to list Secrets in {namespace}."))
    # Only the stored manifest counts: Helm deletes an object that is marked to be kept in the cluster alone.
    objects = record.parts("objects")
    going = [each for each in objects if not each["kept"]]
    identities = {Ref(item.kind, item.name, place) for item in going for place in (item.namespace or namespace, "")}
    own_crds = {item.name for item in (*objects, *record.parts("crds")) if item.kind == CRD.name}
    going_crds = {item.name for item in going if item.kind == CRD.name}
    installed = replace(as_installed(snapshot, found, own_crds), going_crds=going_crds, shipped=identities)
    data = plan_data(snapshot, options, installed)
    leaving = {each.object.uid for each in data.operands}
    others = [
        each
        for place in going
        if place.kind == NAMESPACE.name
        for each in _others_in(snapshot, place.name, found, identities)
        if each.object.uid not in leaving
    ]
    claims = [each for each in going if each.kind == VOLUME_CLAIM.name]
    data.warnings += _check_other_data(options, found, others, claims)
    workloads = [each for each in found.workloads if Ref.to(each) in identities]
    kinds = {kind.name: kind for kind in WORKLOADS}
    summary = f"release {name}, by helm uninstall: {counted(len(going), 'object')}"
    return Removal(
        name=name,
        namespace=namespace,
        engine=NAME,
        steps=[*data.operand_steps, *data.crd_steps, RunProgram(_Uninstall(name, namespace), summary)],
        follows=(
            *data.following,
            *others,
            *(Deletion(kinds[each.kind], each) for each in workloads),
            *(Deletion(POD, pod) for each in workloads for pod in pods_of(snapshot, each)),
        ),
        kept=tuple(data.kept),
        warnings=tuple(data.warnings),
    )


def _others_in(snapshot: Snapshot, namespace: str, found: Discovered, identities: Collection[Ref]) -> list[Deletion]:
    """What people have put into a Namespace that the release owns."""
    custom = (kind for kind in map(defined_kind, must_list(snapshot, CRD, None, "Kubernetes")) if kind.namespaced)
    return [
        Deletion(kind, each, is_data=True)
        for kind in (*_USERS_KINDS, *custom)
        for each in must_list(snapshot, kind, namespace, kind.group or "Kubernetes")
        if not each.parts("metadata.ownerReferences")
        and Ref.to(each) not in identities
        and each.name not in _IN_EVERY_NAMESPACE
        and (each.labels.get("owner"), each.labels.get("name")) != ("helm", found.name)
    ]


def _check_other_data(
    options: UninstallOptions, found: Discovered, others: list[Deletion], claims: list[Obj]
) -> list[Finding]:
    subject = found
    if others and not options.force:
        what = listed(f"{each.kind.name} {each.object.name}" for each in others)
        message = f"Helm deletes namespace {others[0].object.namespace} with the release, and so {what}"
        raise Refused(
            RESOURCES_REMAIN.at(
                subject, message, advice="Move or delete those, or add --force to have them saved first."
            )
        )
    if claims and not options.delete_operands:
        message = f"Helm deletes PersistentVolumeClaim {listed(each.name for each in claims)} with the release"
        raise Refused(RESOURCES_REMAIN.at(subject, message, advice="Add --delete-operands to accept that."))
    volumes = [*claims, *(each.object for each in others if each.kind == VOLUME_CLAIM)]
    return [
        VOLUME_NOT_SAVED.at(subject, f"what is on the volume of {listed(each.name for each in volumes)} is not saved")
    ] * bool(volumes)


@dataclass(frozen=True, eq=False)
class _Uninstall:
    name: str
    namespace: str

    def apply(self, writer: Writer) -> Obj:
        if writer.dry_run != "client":
            helm = Program(writer.cluster, self.namespace)
            helm.run("uninstall", self.name, *helm.time_limit, *["--dry-run"] * (writer.dry_run == "server"))
        release = Obj(
            apiVersion=RELEASE.api_version, kind=RELEASE.name, metadata={"name": self.name, "namespace": self.namespace}
        )
        return writer.record("deleted", RELEASE, release, "")

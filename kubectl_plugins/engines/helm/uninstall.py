"""What goes with a release: all of its manifest that isn't marked to be kept. Pure, but for the helm that it runs."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from kubectl_plugins.cluster.kinds import CRD, NAMESPACE, POD, VOLUME, WORKLOADS
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.api.gitops import check_owners
from kubectl_plugins.engines.api.uninstall import as_installed, plan_data
from kubectl_plugins.engines.api.volumes import holds_volume_data
from kubectl_plugins.engines.helm import codes
from kubectl_plugins.engines.helm.api import NAME, RELEASE, newest, revisions, storage_of
from kubectl_plugins.engines.helm.data import contents_of, data_holders, is_data, may_own_data
from kubectl_plugins.engines.helm.engine import releases_named
from kubectl_plugins.engines.helm.program import Program
from kubectl_plugins.engines.helm.record import read_record
from kubectl_plugins.health.operators.workloads import pods_of
from kubectl_plugins.model.codes import CANNOT_CHECK, RESOURCES_REMAIN, Refused
from kubectl_plugins.model.plan import Deletion, RunProgram
from kubectl_plugins.model.removal import Removal, UninstallOptions
from kubectl_plugins.model.report import Finding, Ref
from kubectl_plugins.model.wording import counted, listed
from kubectl_plugins.ownership.discovery import Discovered

_RUNS_NOTHING = ("ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", "ConfigMap", "Secret")


def plan_uninstall(snapshot: Snapshot, options: UninstallOptions) -> Removal | None:
    name, namespace = options.name, options.namespace
    candidates = releases_named(snapshot, name, namespace, any_kind=options.engine == NAME)
    if not (found := next((release for release in candidates if release.namespace == namespace), None)):
        return None
    storage = storage_of(snapshot, found)
    is_here = storage == namespace
    managed = check_owners(
        snapshot, found.workloads, force=options.force, removing=True, by_helm=True, force_would_help=is_here
    )
    if not is_here:
        message = f"Flux keeps release {name} in {storage}, where helm would look for its objects too"
        raise Refused(CANNOT_CHECK.at(found, message, advice=managed[0].advice if managed else ""))
    revision = newest(revisions(snapshot, namespace), name)
    record = read_record(snapshot, namespace, name, revision).first if revision else Obj()
    if not record.text("status"):
        message = f"the record of release {name} cannot be read, so we can't tell what Helm would delete"
        raise Refused(CANNOT_CHECK.at(found, message, advice=f"That takes permission to list Secrets in {namespace}."))
    # Only the stored manifest counts: Helm deletes an object that is marked to be kept in the cluster alone.
    going = [item for item in record.parts("objects") if not item["kept"]]
    shipped = {Ref(item.kind, item.name, place) for item in going for place in (item.namespace or namespace, "")}
    own_crds = {item.name for item in (*record.parts("objects"), *record.parts("crds")) if item.kind == CRD.name}
    namespaces = [item.name for item in going if item.kind == NAMESPACE.name]
    installed = replace(
        as_installed(snapshot, found, own_crds),
        going_crds={item.name for item in going if item.kind == CRD.name},
        shipped=shipped,
        is_collected=lambda resource: resource.namespace in namespaces,
        has_delete_hook=bool(record.parts("deleteHooks")),
    )
    data = plan_data(snapshot, options, installed)
    leaving = {operand.object.uid for operand in data.operands}
    others, unseen = contents_of(snapshot, namespaces, lambda item: item.uid in leaving or _is_its(item, name, shipped))
    _check_namespaces(options, found, others)
    parts = [part for part in _live_parts(snapshot, going, namespace) if part.object.uid not in leaving]
    _check_storage(
        options, found, [gone for gone in (*parts, *others) if holds_volume_data(gone.kind) or gone.kind == VOLUME]
    )
    workloads = [
        Deletion(kind, workload)
        for kind in WORKLOADS
        for workload in found.workloads
        if workload.kind == kind.name and Ref.to(workload) in shipped
    ]
    pods = [Deletion(POD, pod) for workload in workloads for pod in pods_of(snapshot, workload.object)]
    follows = {gone.object.uid: gone for gone in (*data.following, *workloads, *pods, *parts, *others)}
    summary = f"release {name}, by helm uninstall: {counted(len(going), 'object')}"
    return Removal(
        name=name,
        namespace=namespace,
        engine=NAME,
        steps=[*data.operand_steps, *data.crd_steps, RunProgram(_Uninstall(name, namespace), summary)],
        follows=list(follows.values()),
        owners=[*data.operands, *(part for part in parts if may_own_data(snapshot, part.object, namespace))],
        endangered=data.endangered,
        kept=data.kept,
        warnings=[*managed, *_delete_hooks(found, record), *data.warnings, *unseen],
    )


def _is_its(item: Obj, release: str, shipped: Collection[Ref]) -> bool:
    return Ref.to(item) in shipped or (item.labels.get("owner"), item.labels.get("name")) == ("helm", release)


def _live_parts(snapshot: Snapshot, going: Sequence[Obj], namespace: str) -> list[Deletion]:
    """Those of its objects that hold data, or may own some."""
    parts = []
    for kind, live in data_holders(snapshot, going, namespace):
        if kind not in (CRD, NAMESPACE):
            is_lost = kind == VOLUME or holds_volume_data(kind)
            note = "not saved" if is_lost else ""
            parts.append(Deletion(kind, live, is_data=is_data(kind) and not is_lost, note=note))
    return parts


def _delete_hooks(release: Discovered, record: Obj) -> list[Finding]:
    hooks = sorted(record.parts("deleteHooks"), key=lambda hook: hook.kind in _RUNS_NOTHING)
    if not hooks:
        return []
    names = listed((f"{hook.kind} {hook.text('name')}" for hook in hooks), 3)
    message = (
        f"Helm runs the chart's pre-delete and post-delete hooks ({names}), which may delete its CRDs and resources"
    )
    return [codes.DELETE_HOOKS_RUN.at(release, message, advice="Those resources are saved first.")]


def _check_namespaces(options: UninstallOptions, release: Discovered, contents: Sequence[Deletion]) -> None:
    others = [gone.object for gone in contents if gone.kind != NAMESPACE]
    if others and not options.force:
        what = listed(f"{item.kind} {item.name}" for item in others)
        message = f"Helm deletes namespace {others[0].namespace} with the release, and so {what}"
        advice = "Move or delete those, or add --force to have them saved first."
        raise Refused(RESOURCES_REMAIN.at(release, message, advice=advice))


def _check_storage(options: UninstallOptions, release: Discovered, storage: Sequence[Deletion]) -> None:
    """Nothing keeps a claim from Helm, or from the deletion of its namespace."""
    if storage and not options.delete_volumes:
        what = listed(f"{gone.kind.name} {gone.object.name}" for gone in storage)
        advice = "Copy that data elsewhere, and add --delete-volumes to give it up."
        raise Refused(RESOURCES_REMAIN.at(release, f"Helm deletes {what} with the release", advice=advice))


@dataclass(frozen=True, eq=False)
class _Uninstall:
    name: str
    namespace: str

    def apply(self, writer: Writer) -> Obj:
        if writer.dry_run != "client":
            helm = Program(writer.cluster, self.namespace)
            flags = ["--dry-run"] if writer.dry_run == "server" else []
            helm.run("uninstall", self.name, *helm.time_limit, *flags)
        release = Obj(
            apiVersion=RELEASE.api_version, kind=RELEASE.name, metadata={"name": self.name, "namespace": self.namespace}
        )
        return writer.record("deleted", RELEASE, release, "")

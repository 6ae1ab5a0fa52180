"""What goes with a release: all of its manifest that isn't marked to be kept. Pure, but for the helm that it runs."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from kubectl_plugins.cluster.kinds import CRD, NAMESPACE, SECRET, WORKLOADS
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.restorable import UNINSTALLING
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.api.gitops import check_owners
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.engines.helm import codes
from kubectl_plugins.engines.helm.api import NAME, RELEASE, newest, release_object, revisions, storage_of
from kubectl_plugins.engines.helm.effects import deletions, of_delete_hooks, records
from kubectl_plugins.engines.helm.engine import releases_named
from kubectl_plugins.engines.helm.program import Program
from kubectl_plugins.engines.helm.record import read_record
from kubectl_plugins.engines.helm.updates import live_objects
from kubectl_plugins.model.codes import CANNOT_CHECK, Refused
from kubectl_plugins.model.effects import AtRisk, Creation, Deletion, Effect
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.plan import Delete, Edit, Plan, RunProgram
from kubectl_plugins.model.removal import Removal, UninstallOptions
from kubectl_plugins.model.wording import counted, listed
from kubectl_plugins.safety.data import is_data
from kubectl_plugins.safety.operands import as_installed, in_order_of_removal, plan_data, pods_below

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
    release = Ref(RELEASE.name, name, namespace)
    # Only the stored manifest counts: Helm deletes an object that is marked to be kept in the cluster alone.
    effects = deletions(snapshot, release, [item for item in record.parts("objects") if not item["kept"]])
    parts = [effect for effect in effects if isinstance(effect, Deletion)]
    own_crds = {item.name for item in (*record.parts("objects"), *record.parts("crds")) if item.kind == CRD.name}
    installed = replace(
        as_installed(snapshot, found, engines(), own_crds),
        going_crds={part.object.name for part in parts if part.kind == CRD},
        can_leave_crds=True,
        shipped={part.object.uid: part.manifest for part in parts},
    )
    if not found.workloads and {item.kind for item in record.parts("objects")} & {kind.name for kind in WORKLOADS}:
        installed = replace(installed, controls=())  # nothing shows any more which namespaces it served
    data = plan_data(snapshot, options, installed)
    going_crds = {crd.object.uid for crd in data.following}
    if data.outlives_operator:  # so do its CRDs, then
        data.crds += (part for part in parts if part.object.uid in going_crds)
        going_crds = set()
    left_out = [part for part in parts if part.kind == CRD and part.object.uid not in going_crds]
    apart = {gone.object.uid for gone in (*left_out, *([] if data.outlives_operator else data.operands))}
    parts = [
        replace(part, only_if_empty=part.kind == NAMESPACE and not options.force)
        for part in parts
        if part.object.uid not in apart
    ]
    later = {operand.object.uid for operand in data.operands}
    uninstall = _Uninstall(
        release=release,
        parts=[part for part in parts if part.object.uid not in later],
        records=[gone for gone in records(snapshot, name, namespace) if isinstance(gone, Deletion)],
        pods=pods_below(snapshot, parts),
        hooks=sorted(record.parts("deleteHooks"), key=lambda hook: hook.kind in _RUNS_NOTHING),
        of_hooks=of_delete_hooks(snapshot, release, namespace, revision) if record.parts("deleteHooks") else [],
        staying_crds=data.staying_crds,
        would_take_more=bool(left_out),
    )
    running = [*(part for part in parts if part.kind in WORKLOADS), *uninstall.pods]
    steps, warnings = data.around([], [uninstall], running), list[Finding]()
    if data.outlives_operator:  # Helm would delete the records before the resources, and a second run needs them
        instead = uninstall.without_helm()
        *own, last = instead.steps
        steps, warnings = [*data.around([], own, running), last], list(instead.warnings)
    return Removal(
        name=name,
        namespace=namespace,
        engine=NAME,
        steps=steps,
        effects=[
            *(effect for effect in effects if not isinstance(effect, Deletion)),
            *_kept_keys(snapshot, release, record),
        ],
        is_to_stay=data.is_to_stay,
        kept=data.kept,
        warnings=[*managed, *data.warnings, *warnings],
    )


def _kept_keys(snapshot: Snapshot, release: Ref, record: Obj) -> list[AtRisk]:
    """What Helm keeps, it overwrites when the release comes back."""
    kept = (item for item in record.parts("objects") if item["kept"])
    found, _ = live_objects(snapshot, kept, release.namespace)
    return [AtRisk(kind, live) for _, kind, live in found if is_data(kind)]


@dataclass(frozen=True, eq=False, kw_only=True)
class _Uninstall(RunProgram):
    release: Ref
    parts: Sequence[Deletion]
    records: Sequence[Deletion]
    pods: Sequence[Deletion]
    hooks: Sequence[Obj]  # which may delete anything
    of_hooks: Sequence[Effect]  # what Helm itself does to their objects
    staying_crds: Sequence[Obj]
    would_take_more: bool  # than `parts`

    @property
    def summary(self) -> str:
        return f"release {self.release.name}, by helm uninstall: {counted(len(self.parts), 'object')}"

    @property
    def effects(self) -> Sequence[Effect]:
        at_risk = [AtRisk(CRD, crd, may_go=True) for crd in self.staying_crds if self.hooks]
        return [Creation(RELEASE, release_object(self.release)), *self.parts, *self.of_hooks, *self.records, *at_risk]

    @property
    def _hook_names(self) -> str:
        return listed((f"{hook.kind} {hook.text('name')}" for hook in self.hooks), 3)

    def sparing(self, uids: Collection[str]) -> Plan:
        """Helm takes all or nothing, so we delete the rest ourselves."""
        in_reach = (effect.object.uid for effect in self.effects if isinstance(effect, Deletion | AtRisk))
        if self.would_take_more or any(uid in uids for uid in in_reach):
            return self.without_helm()
        message = (
            f"Helm runs the chart's pre-delete and post-delete hooks ({self._hook_names}), which may delete anything"
        )
        warning = codes.DELETE_HOOKS_RUN.at(self.release, message, advice="Its CRDs and resources are saved first.")
        return Plan(steps=[self], warnings=[warning] if self.hooks else [])

    def without_helm(self) -> Plan:
        """The records go last, and the newest leads a second run to the rest."""
        message = f"helm uninstall would take too much, so it is not run, nor are its hooks ({self._hook_names})"
        warning = codes.DELETE_HOOKS_SKIPPED.at(
            self.release, message, advice="Whatever those would have cleaned up stays too."
        )
        mark = {"metadata": {"annotations": {UNINSTALLING: self.release.name}}}
        marking = [Edit(SECRET, record.object, lambda _: mark) for record in self.records[-1:]]
        home = [part for part in self.parts if (part.kind, part.object.name) == (NAMESPACE, self.release.namespace)]
        first, then = in_order_of_removal(
            self.release.name, [part for part in self.parts if part not in home], self.pods
        )
        steps = [*marking, *first, *then, Delete([*self.records, *home])]
        return Plan(steps=steps, warnings=[warning] if self.hooks else [])

    def apply(self, writer: Writer) -> Obj:
        release = release_object(self.release)
        writer.require_permit(RELEASE, release)
        if writer.dry_run != "client":
            helm = Program(writer.cluster, release.namespace)
            flags = ["--dry-run"] if writer.dry_run == "server" else []
            helm.run("uninstall", release.name, *helm.time_limit, *flags)
        return writer.record("deleted", RELEASE, release, "")

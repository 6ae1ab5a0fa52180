"""A manifest, with what the cluster says about it, and how far it has come."""

from __future__ import annotations

from dataclasses import dataclass, field

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.failures import Reason, classify
from kubectl_plugins.cluster.kinds import WORKLOADS, Kind
from kubectl_plugins.cluster.objects import LAST_APPLIED, Obj, contains, parse_object
from kubectl_plugins.engines.api.apply import Applier, Written
from kubectl_plugins.engines.manifests.applying.trial import TriedManifest
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.manifest import Manifest
from kubectl_plugins.ownership.marks import is_of_an_engine
from kubectl_plugins.support.errors import ApiError


@dataclass(eq=False)
class Entry:
    manifest: Manifest
    kind: Kind | None  # None until something brings its CRD
    is_served: bool
    applier: Applier | None = None  # if it stands for an operator or a catalog
    tried: TriedManifest | None = None  # if the server has accepted a dry run of it
    crd: Entry | None = None  # if the same input has it
    live: Obj = field(default_factory=Obj)
    refusal: ApiError | None = None  # of that dry run
    prepared: Obj = field(default_factory=Obj)  # what its engine wants applied for it
    written: Written | None = None  # once it is as asked
    change: Change | None = None  # what to wait for then, if it is an operator or a catalog of an engine
    faults: tuple[Finding, ...] = ()  # why it could not be written

    @property
    def object(self) -> Obj:
        return self.manifest.object

    @property
    def wanted(self) -> Obj:
        return self.prepared or self.object

    @property
    def type(self) -> tuple[str, str]:
        return self.object.text("apiVersion"), self.object.kind

    @property
    def is_pending(self) -> bool:
        return not (self.written or self.faults)

    @property
    def is_replaced(self) -> bool:
        return bool(self.written and self.written.after is not self.written.before)

    @property
    def is_left_to_the_wait(self) -> bool:
        """An operator needs its catalog to work first, and a resource its operator."""
        return self.is_operator if self.applier else self.is_custom and (self.is_changed or not self.tried)

    @property
    def is_operator(self) -> bool:
        return self.manifest.is_a(self.applier.operator_kind) if self.applier else self.manifest.is_a(*WORKLOADS)

    @property
    def is_custom(self) -> bool:
        return not (is_built_in(self.manifest.group) or is_of_an_engine(f".{self.manifest.group}"))

    @property
    def is_changed(self) -> bool:
        if self.tried:
            return self.tried.is_changed
        return self.awaits_migration or not (self.live and contains(self.live, self.object))

    @property
    def foreseen(self) -> Obj:
        """With no dry run to go by, all that the manifest lacks is taken to go. A new CRD may merge lists otherwise."""
        return self.tried.after if self.tried and not (self.crd and self.crd.is_changed) else self.wanted

    @property
    def awaits_migration(self) -> bool:
        """Whether it clashes with fields that kubectl applied and that are to go, which no dry run can show."""
        if not (self.refusal and self.refusal.status == 422):
            return False
        last_applied = parse_object(self.live.annotations.get(LAST_APPLIED, ""))
        is_clash = classify(self.refusal.message).reason is Reason.FIELDS_CLASH
        return is_clash and not contains(self.object.get("spec"), last_applied.part("spec"))

    @property
    def place(self) -> str:
        """The namespace that it is in, or installs into."""
        return self.applier.identify(self.object)[1] if self.applier else self.object.namespace

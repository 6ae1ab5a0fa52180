"""KUDO's kinds, and how its objects refer to each other."""

from __future__ import annotations

from collections.abc import Iterable

from kubectl_plugins.cluster.kinds import CRD, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.ownership.controllers import CrdUser

NAME = "kudo"
API_VERSION = "kudo.dev/v1beta1"
OPERATOR = Kind(API_VERSION, "Operator", "operators")
OPERATOR_VERSION = Kind(API_VERSION, "OperatorVersion", "operatorversions")
INSTANCE = Kind(API_VERSION, "Instance", "instances")

OPERATOR_LABEL = "kudo.dev/operator"
INSTANCE_LABEL = "kudo.dev/instance"
CLEANUP_FINALIZER = "kudo.dev.instance.cleanup"
MADE_BY_KUDO = Selector.parse("heritage=kudo")


def version_name(operator: str, app_version: str, version: str) -> str:
    return "-".join(filter(None, (operator, app_version, version)))


def version_of(snapshot: Snapshot, instance: Obj) -> Listing:
    """The Instance's OperatorVersion."""
    namespace = instance.text("spec.operatorVersion.namespace") or instance.namespace
    return snapshot.list(OPERATOR_VERSION, namespace, name=instance.text("spec.operatorVersion.name"))


def operator_of(snapshot: Snapshot, instance: Obj) -> str:
    return instance.labels.get(OPERATOR_LABEL) or version_of(snapshot, instance).first.text("spec.operator.name")


def answering_to(snapshot: Snapshot, name: str, namespace: str | None) -> list[Obj]:
    """The Instances with this name, or else those of the operator with this name."""
    instances = snapshot.list(INSTANCE, namespace)
    named = [instance for instance in instances if instance.name == name]
    return named or [instance for instance in instances if operator_of(snapshot, instance) == name]


def parents_of(instance: Obj) -> list[str]:
    owners = instance.parts("metadata.ownerReferences")
    return [owner.text("name") for owner in owners if owner.text("kind") == INSTANCE.name]


def family_of(snapshot: Snapshot, instance: Obj) -> list[Obj]:
    """The Instance, and each that the garbage collector takes with it."""
    family, neighbours = {instance.uid: instance}, snapshot.list(INSTANCE, instance.namespace)
    while more := {each.uid: each for each in neighbours if each.uid not in family and each.owner_uids & family.keys()}:
        family |= more
    return list(family.values())


def children_named_by(instance: Obj, version: Obj, plan: str) -> list[str]:
    """The Instances that the plan's KudoOperator tasks make."""
    phases = version.part("spec.plans").get(plan)
    steps = [step for phase in _obj(phases).parts("phases") for step in phase.parts("steps")]
    used = {task for step in steps for task in step.texts("tasks")}
    return [name for name, task in dependencies_of(instance.name, version) if task.text("name") in used]


def dependencies_of(instance: str, version: Obj) -> list[tuple[str, Obj]]:
    """Its KudoOperator tasks, each with the name of the Instance that it makes."""
    tasks = (task for task in version.parts("spec.tasks") if task.kind == "KudoOperator")
    return [(task.text("spec.instanceName") or f"{instance}-{task.text('spec.package')}", task) for task in tasks]


def _obj(value: object) -> Obj:
    return Obj(value) if isinstance(value, dict) else Obj()


def crds_made_by(snapshot: Snapshot, instance: Obj) -> list[Obj]:
    templates = version_of(snapshot, instance).first.table("spec.templates").values()
    makes_crds = any(CRD.name in template for template in templates)
    crds = snapshot.list(CRD, labels=MADE_BY_KUDO, metadata_only=True) if makes_crds else ()
    return [crd for crd in crds if crd.labels.get(INSTANCE_LABEL) == instance.name]


def as_owner_of(instance: Obj, crds: Iterable[Obj], targets: frozenset[str] | None = None) -> CrdUser:
    """Nothing says where it acts."""
    names = frozenset(crd.name for crd in crds)
    return CrdUser(operator=Ref.to(instance), engine=NAME, crds=names, evidence="its plans make them", targets=targets)

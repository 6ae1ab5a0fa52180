"""Which of a discovered operator's resources and CRDs an uninstall may delete."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.finalizers import operator_finalizers
from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.uninstall import check_other_engines, custom_resources, finalizers_left
from kubectl_plugins.model.codes import CANNOT_CHECK, OPERATOR_NOT_RUNNING, RESOURCES_REMAIN, STILL_NEEDED, Refused
from kubectl_plugins.model.removal import Deletion, Kept, UninstallOptions, census
from kubectl_plugins.model.report import Finding, Ref
from kubectl_plugins.ownership.discovery import Discovered, discover_operators
from kubectl_plugins.ownership.ties import Sign


@dataclass
class Data:
    operands: list[Deletion] = field(default_factory=list)
    crds: list[Deletion] = field(default_factory=list)  # those that we delete ourselves
    following: list[Deletion] = field(default_factory=list)  # the CRDs that go with it
    kept: list[Kept] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)


def plan_data(
    snapshot: Snapshot,
    options: UninstallOptions,
    found: Discovered,
    *,
    its_own: Collection[str] = (),
    going: Collection[str] = (),
    shipped: Collection[tuple[str, str, str]] = (),
) -> Data:
    """`its_own` CRDs came with it, and of those the `going` ones go with it. So do the `shipped` resources."""
    # The weakest sign is enough for a listing, and never for deleting data.
    names = sorted({*its_own, *(name for name, tie in found.ties.items() if tie.sign > Sign.WRITES)})
    data, deleting = Data(), options.delete_operands or options.delete_crds
    at_stake = names if deleting else sorted(going)
    rivals = _rivals(snapshot, found) if at_stake else []
    engine = "helm" if found.is_release else "manifests"
    data.warnings += check_other_engines(
        snapshot, engine, at_stake, "which would be affected", force=options.force, declared_only=True
    )
    for name in names:
        crd, goes = snapshot.list(CRD, name=name), name in going or (options.delete_crds and name in its_own)
        if crd.gap and name in at_stake:
            raise Refused(
                CANNOT_CHECK.at(
                    Ref(CRD.name, name), f"CRD {name} cannot be read, so we can't tell what is safe to delete"
                )
            )
        if not crd:
            continue
        has_shipped = any(kind == crd.first.text("spec.names.kind") for kind, _, _ in shipped)
        resources = custom_resources(snapshot, crd.first, to_delete=name in at_stake or has_shipped)
        others = [each for each in rivals if name in each.ties]
        served = [
            each for each in resources if _serves(found, name, each) and not any(_serves(o, name, each) for o in others)
        ]
        leaving = {each.uid: each for each in resources if _identity(each) in shipped} | {
            each.uid: each for each in served if options.delete_operands
        }
        staying = [each for each in resources if each.uid not in leaving]
        data.operands += (Deletion(defined_kind(crd.first), each, is_data=True) for each in leaving.values())
        if goes:
            _check_free(snapshot, options, crd.first, staying, others, by_helm=name in going)
            (data.following if name in going else data.crds).append(Deletion(CRD, crd.first, is_data=True))
        else:
            data.kept += [Kept(f"CRD {name}"), *[Kept(census(name, staying), "your data")] * bool(staying)]
            data.warnings += (
                finalizers_left(crd.first, (each for each in served if each.uid not in leaving))
                if found.is_release
                else []
            )
    is_running = any(
        each.number("status.readyReplicas") or each.number("status.numberReady") for each in found.controllers
    )
    if not is_running and any(operator_finalizers(each.object) for each in data.operands):
        message = "the operator isn't running, so nothing may finish its resources' finalizers"
        data.warnings.append(OPERATOR_NOT_RUNNING.at(found.as_object(), message))
    return data


def _identity(resource: Obj) -> tuple[str, str, str]:
    return resource.kind, resource.namespace, resource.name


def _serves(operator: Discovered, crd_name: str, resource: Obj) -> bool:
    return not operator.targets_for(crd_name).isdisjoint({"", resource.namespace})


def _rivals(snapshot: Snapshot, found: Discovered) -> list[Discovered]:
    everywhere = discover_operators(snapshot, None)
    if not everywhere.is_complete:
        message = "the cluster's workloads and RBAC cannot all be listed, and another operator may share its CRDs"
        raise Refused(CANNOT_CHECK.at(found.as_object(), message, advice="Ask for permission to list them."))
    return [
        each
        for each in everywhere.groups
        if (each.name, each.namespace, each.is_release) != (found.name, found.namespace, found.is_release)
    ]


def _check_free(
    snapshot: Snapshot,
    options: UninstallOptions,
    crd: Obj,
    staying: list[Obj],
    rivals: list[Discovered],
    *,
    by_helm: bool,
) -> None:
    if rivals:
        message = f"{rivals[0].name} in {rivals[0].namespace} also controls CRD {crd.name}, which would go"
        raise Refused(STILL_NEEDED.at(rivals[0].as_object(), message, advice="Remove that first."))
    if staying:
        how = (
            f"Helm deletes CRD {crd.name} with the release, and so"
            if by_helm
            else f"deleting CRD {crd.name} would also delete"
        )
        advice = (
            "It doesn't serve those, so they are yours to delete."
            if options.delete_operands
            else "Add --delete-operands to have them saved and deleted first."
        )
        fix = snapshot.origin.kubectl("get", crd.name, "-A")
        raise Refused(
            RESOURCES_REMAIN.at(crd, f"{how} {census(crd.name, staying)}", advice=f"{advice} To see them:", fix=fix)
        )

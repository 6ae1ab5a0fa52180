"""What an InstallPlan says about itself."""

from __future__ import annotations

from kubectl_plugins.cluster.objects import Obj, parse_object
from kubectl_plugins.engines.olm.api.csv import property_values


def csvs_in(plan: Obj) -> list[str]:
    steps = (
        step.text("resource.name") for step in plan.parts("status.plan") if _creates(step, "ClusterServiceVersion")
    )
    return list(dict.fromkeys([*plan.texts("spec.clusterServiceVersionNames"), *steps]))


def _creates(step: Obj, kind: str) -> bool:
    return step.text("resource.kind") == kind


def new_dependencies(plan: Obj) -> set[str]:
    """The CSVs that the plan brings in of its own accord, each with a Subscription that it generates."""
    return {step.text("resolving") for step in plan.parts("status.plan") if _creates(step, "Subscription")}


def awaits_approval(plan: Obj) -> bool:
    return plan.text("status.phase") == "RequiresApproval" and plan.at("spec.approved") is not True


def version_in(plan: Obj, csv_name: str) -> str:
    """A step's manifest is the CSV itself, or a pointer to an unpacked bundle with its properties."""
    steps = (step for step in plan.parts("status.plan") if step.text("resource.name") == csv_name)
    sources = [parse_object(step.text("resource.manifest")) for step in steps]
    sources += (lookup for lookup in plan.parts("status.bundleLookups") if lookup.text("identifier") == csv_name)
    for source in sources:
        declared = (value.text("version") for value in property_values(source.text("properties"), "olm.package"))
        if version := source.text("spec.version") or next(declared, ""):
            return version
    return ""

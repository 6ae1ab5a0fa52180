"""The uninstall capability, and the checks that it has on every engine. Pure."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.finalizers import operator_finalizers
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Gap, Listing, Snapshot
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.model.codes import CANNOT_CHECK, FINALIZERS_LEFT, STILL_NEEDED, Refused, as_warning
from kubectl_plugins.model.removal import Removal, UninstallOptions, census
from kubectl_plugins.model.report import Finding, Ref, not_checked
from kubectl_plugins.model.wording import listed

# `plan_uninstall` in an engine's `uninstall` module. It gives None if no operator of the engine answers to the name,
# and raises Refused where the removal isn't safe.
Uninstaller = Callable[[Snapshot, UninstallOptions], Removal | None]


def custom_resources(snapshot: Snapshot, crd: Obj, *, to_delete: bool, whole: bool = False) -> Listing:
    """A CRD's resources in every namespace: whole if they are `to_delete`, and else only to be counted."""
    found = snapshot.list(defined_kind(crd), metadata_only=not (to_delete or whole))
    if to_delete and found.gap:
        message = f"the resources of {crd.name} cannot all be listed ({found.gap.value}), so none is deleted"
        fix = snapshot.origin.kubectl("get", crd.name, "-A")
        raise Refused(CANNOT_CHECK.at(Ref.to(crd), message, advice="This has to work first:", fix=fix))
    return found


def finalizers_left(crd: Obj, kept: Iterable[Obj]) -> list[Finding]:
    """A warning for the resources that stay, and whose finalizers nobody will run."""
    held = [each for each in kept if operator_finalizers(each)]
    if not held:
        return []
    names = listed(sorted({name for each in held for name in operator_finalizers(each)}))
    message = f"nobody will run the finalizer {names} of {census(crd.name, held)}, so deleting those will hang"
    return [FINALIZERS_LEFT.at(crd, message, advice="If they are to go too, add --delete-operands.")]


def check_other_engines(
    snapshot: Snapshot,
    engine: str,
    crds: Collection[str],
    consequence: str,
    *,
    force: bool,
    declared_only: bool = False,
) -> list[Finding]:
    """Refuses to delete CRDs that another engine's operator owns or requires. `force` overrides only the latter."""
    findings = []
    for other in engines() if crds else ():
        if other.name == engine or (declared_only and other.infers):
            continue
        users = other.crd_users(view := snapshot.branch())
        if gaps := [gap for gap in not_checked(view) if gap.reason != Gap.NOT_SERVED]:
            message = f"the operators of {other.title} cannot be listed, and one of them may need its CRDs"
            doubt = CANNOT_CHECK.at(Ref(gaps[0].kind, ""), message)
            if any(gap.reason == Gap.UNAVAILABLE for gap in gaps):
                raise Refused(replace(doubt, advice="Try again once the server has recovered."))
            findings.append(as_warning(doubt))
        for user in users:
            if shared := sorted(user.crds.intersection(crds)):
                verb = "also owns" if user.owns else "requires"
                message = f"{user.operator.name} in {user.operator.namespace} {verb} {listed(shared)}, {consequence}"
                advice = "Remove that first." if user.owns else "Add --force, or remove that first."
                finding = STILL_NEEDED.at(user.operator, message, advice=advice)
                if user.owns or not force:
                    raise Refused(finding)
                findings.append(as_warning(finding))
    return findings

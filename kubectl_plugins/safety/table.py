"""The one table: what stops a write, and which flag lets it go ahead. Pure."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from kubectl_plugins.cluster.kinds import CRD, NAMESPACE, STATEFUL_SET, VOLUME
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.resource_types import ListTypes
from kubectl_plugins.model import codes
from kubectl_plugins.model.codes import Cause, as_warning
from kubectl_plugins.model.consent import Consent
from kubectl_plugins.model.effects import AtRisk, Unseen
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.removal import census
from kubectl_plugins.model.wording import counted, listed, plural
from kubectl_plugins.safety.consequences import RETENTION, Consequence, Link
from kubectl_plugins.safety.data import finalizers_of, is_storage
from kubectl_plugins.safety.judgement import Judgement
from kubectl_plugins.safety.keeping import why_it_is_anothers
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand

_MOST_GROUPS = 6  # beyond that, one rule for all API groups is easier to grant


class Row(NamedTuple):
    find: Callable[[Judgement], Iterator[Finding]]
    is_allowed: Callable[[Consent], bool]
    if_allowed: Cause | None = None  # the warning that it becomes, if not one of its own code


def _volumes(judgement: Judgement) -> Iterator[Finding]:
    going = [gone for gone in judgement.going if is_storage(gone.kind)]
    for taker, lost in _by_taker(gone for gone in going if not (gone.parent and is_storage(gone.parent.kind))):
        names = listed((f"{gone.kind.name} {gone.object.name}" for gone in lost), 4)
        why, advice, fix = _how_it_goes(judgement, taker)
        message = f"{names} would be deleted{why}, and no backup has the data of a volume"
        advice = f"To give up that data, add --delete-volumes. {advice}".strip()
        yield codes.VOLUMES_WOULD_GO.at(lost[0].object, message, advice=advice, fix=fix)
    for volume in judgement.beyond_keeping:
        message = f"PersistentVolume {volume.object.name} may lose its claim, and its manifest has it deleted then"
        advice = "To keep it, have its manifest's reclaim policy be Retain. To give up that data, add --delete-volumes."
        yield codes.VOLUMES_WOULD_GO.at(volume.object, message, advice=advice)


def _unasked(judgement: Judgement) -> Iterator[Finding]:
    for taker, lost in _by_taker(judgement.unasked):
        names = listed((f"{gone.kind.name} {gone.object.name}" for gone in lost), 4)
        if taker.kind == CRD:
            names = census(taker.object.name, (gone.object for gone in lost))
        why, advice, fix = _how_it_goes(judgement, taker)
        is_operand = judgement.plan.is_to_stay(lost[0].kind)
        advice = f"Add {'--delete-operands' if is_operand else '--force'} to have that saved and deleted. {advice}"
        yield codes.RESOURCES_REMAIN.at(taker.object, f"{names} would be deleted{why}", advice=advice.strip(), fix=fix)


def _fields(judgement: Judgement) -> Iterator[Finding]:
    for name, affected in judgement.pruned.items():
        fields = listed(sorted({path for resource in affected for path in resource.fields}), 4)
        message = f"the new schema of CRD {name} drops fields of {counted(len(affected), 'resource')} ({fields})"
        advice = (
            "Move those values to where the new version expects them, or remove them. "
            "Or add --force, which first saves the resources with their present CRD."
        )
        yield codes.FIELDS_DROPPED.at(Ref(CRD.name, name), message, advice=advice)


def _finalizers(judgement: Judgement) -> Iterator[Finding]:
    if judgement.consent.skips_finalizers:
        return
    if held := [gone for gone in judgement.held if not gone.object.deleting]:
        message = f"{_finalizers_in_words(held)} would run, and may delete what no backup has, such as a database"
        advice = (
            "Add --finalizers=skip to delete only the Kubernetes objects, and keep what they stand for. "
            "Or add --finalizers=run to let the operator clean up."
        )
        yield codes.FINALIZERS_WOULD_RUN.at(held[0].object, message, advice=advice)


def _overwritten_volumes(judgement: Judgement) -> Iterator[Finding]:
    advice = (
        "Remove that from the file, or install the chart with values that leave it out. "
        "Or add --accept-data-loss, if the operator leaves such data alone."
    )
    at_risk = {effect.why: effect.object for effect in judgement.effects if isinstance(effect, AtRisk) and effect.why}
    return (codes.VOLUME_AT_RISK.at(item, why, advice=advice) for why, item in at_risk.items())


def _unseen(judgement: Judgement) -> Iterator[Finding]:
    by_gap = defaultdict(list)
    for unseen in judgement.unseen:
        by_gap[unseen.gap].append(unseen)
    for gap, gaps in by_gap.items():
        kinds = listed(dict.fromkeys(plural(unseen.kind.name) for unseen in gaps), 4)
        message = f"{kinds} cannot be read ({gap.value}), so we can't tell what would be lost"
        advice = "Try again once the server gives them. Or add --accept-data-loss to go ahead without seeing them."
        if gap is Gap.NOT_SERVED:
            versions = listed(dict.fromkeys(unseen.kind.api_version for unseen in gaps))
            advice = f"Have their CRD serve {versions} again. Or add --accept-data-loss to go ahead without them."
        if gap is Gap.FORBIDDEN:
            lines = ["Add --accept-data-loss to go ahead without seeing them. Or better, ask for these permissions:"]
            advice = "\n".join([*lines, *_missing_rules(gaps)])
        yield codes.CANNOT_CHECK.at(Ref(gaps[0].kind.name, "", gaps[0].namespace), message, advice=advice)


TABLE = (
    Row(_volumes, lambda consent: consent.delete_volumes, codes.VOLUME_NOT_SAVED),
    Row(_unasked, lambda consent: consent.force),
    Row(_fields, lambda consent: consent.force),
    Row(_finalizers, lambda consent: consent.runs_finalizers, codes.FINALIZERS_RUN),
    Row(_overwritten_volumes, lambda consent: consent.accept_data_loss),
    Row(_unseen, lambda consent: consent.accept_data_loss, codes.NOT_SAVED),
)


def apply_table(judgement: Judgement) -> tuple[list[Finding], list[Finding]]:
    """All that stands in the way, and the warnings for what the user has agreed to."""
    obstacles: list[Finding] = []
    warnings: list[Finding] = []
    for row in TABLE:
        for finding in row.find(judgement):
            if not row.is_allowed(judgement.consent):
                obstacles.append(finding)
            elif row.if_allowed:
                warnings.append(row.if_allowed.at(finding.object, finding.message))
            else:
                warnings.append(as_warning(replace(finding, advice="", fix=NO_COMMAND)))
    if judgement.consent.skips_finalizers and judgement.held:
        message = (
            f"{_finalizers_in_words(judgement.held)} will not run, so what they stand for stays, such as a database"
        )
        warnings.append(codes.CLEANUP_SKIPPED.at(judgement.held[0].object, message))
    return obstacles, warnings


def _by_taker(lost: Iterable[Consequence]) -> list[tuple[Consequence, list[Consequence]]]:
    """Under the Namespace, CRD or owner that takes them along, or else each under itself."""
    groups = defaultdict(list)
    for gone in lost:
        groups[gone.parent or gone].append(gone)
    return list(groups.items())


def _how_it_goes(judgement: Judgement, taker: Consequence) -> tuple[str, str, ShellCommand]:
    """The rest of the sentence, and the way to keep it: as advice, and as a command if there is one."""
    kind, item, origin = taker.kind, taker.object, judgement.sight.snapshot.origin
    if cause := taker.cause:
        title = f"{cause.kind.name} {cause.object.name}"
        if cause.kind != kind:
            why = f" as {title} {'loses Pods' if cause.kind == STATEFUL_SET else 'scales down'}"
            return why, f"To keep it, have the StatefulSet's {RETENTION}.whenScaled be Retain.", NO_COMMAND
        if cause.kind == VOLUME and cause.after.part("spec.claimRef") != item.part("spec.claimRef"):
            advice = "To keep it, have its reclaim policy be Retain."
            return ", since its claimRef would name a claim that doesn't exist", advice, NO_COMMAND
        if cause.kind == VOLUME and cause.after.owner_uids == item.owner_uids:
            return " by its new reclaim policy", "To keep it, have that be Retain.", NO_COMMAND
        if taker.link is Link.POLICY:
            return ", since its new owner doesn't exist", "To keep it, leave its ownerReferences out.", NO_COMMAND
    if whose := why_it_is_anothers(taker.deletion):
        return f", although {whose}", "", NO_COMMAND
    why = "" if is_storage(kind) else f" with {'CRD' if kind == CRD else kind.name} {item.name}"
    if taker.link is Link.OWNER and taker.parent and kind in (NAMESPACE, CRD):
        patch = json.dumps({"metadata": {"ownerReferences": None}})
        fix = origin.kubectl("patch", kind.resource, item.name, "--type=merge", "-p", patch)
        why += f", which {taker.parent.kind.name} {taker.parent.object.name} owns"
        return why, "Or detach it so that it stays, and run this again:", fix
    if fix := taker.deletion.to_keep:
        return f"{why}, which the chart no longer has", "Or have it kept, and run this again:", fix
    return why, "", NO_COMMAND


def _finalizers_in_words(held: Sequence[Consequence]) -> str:
    names = listed(sorted({name for gone in held for name in finalizers_of(gone.kind, gone.object)}), 3)
    return f"the finalizer {names} of {listed((f'{gone.kind.name} {gone.object.name}' for gone in held), 3)}"


def _missing_rules(gaps: Sequence[Unseen]) -> Iterator[str]:
    """As YAML to paste into a role."""
    places: dict[str, dict[tuple[str, str], set[str]]] = defaultdict(lambda: defaultdict(set))
    for unseen in gaps:
        places[unseen.namespace][unseen.kind.group, unseen.verb].add(unseen.kind.plural)
    for place, rules in places.items():
        yield f"  # in a Role in namespace {place}" if place else "  # in a ClusterRole"
        if sum(verb == "list" for _, verb in rules) > _MOST_GROUPS:
            # Never for get, which on all resources would include exec and proxy.
            rules = {("*", "list"): {"*"}} | {key: names for key, names in rules.items() if key[1] != "list"}
        for (group, verb), resources in rules.items():
            if ListTypes.kind.plural in resources:
                yield "  - {nonResourceURLs: [/api, /apis], verbs: [get]}"
            if names := sorted(resources - {ListTypes.kind.plural}):
                yield f"  - {{apiGroups: {json.dumps([group])}, resources: {json.dumps(names)}, verbs: [{verb}]}}"

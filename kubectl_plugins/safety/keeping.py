"""Which objects stay although the plan would delete them. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from kubectl_plugins.cluster.helm_records import is_helm_record
from kubectl_plugins.cluster.kinds import (
    CLUSTER_ROLE_BINDING,
    NAMESPACE,
    POD,
    ROLE_BINDING,
    SECRET,
    SERVICE_ACCOUNT,
    VOLUME_CLAIM,
    WORKLOADS,
    Kind,
)
from kubectl_plugins.cluster.objects import Obj, contains
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.consent import Consent
from kubectl_plugins.model.effects import Deletion, Effect, Update, written
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.marks import applied_by, claimed_by, is_hook, release_of
from kubectl_plugins.ownership.sharing import can_be_named, can_serve_a_workload, needed_by_others
from kubectl_plugins.safety.consequences import Cascade, Consequence, Link
from kubectl_plugins.safety.data import finalizers_of, is_in_every_namespace, is_storage
from kubectl_plugins.safety.sight import Sight

YOUR_DATA = "your data, which goes only with --delete-volumes"
_SYSTEM_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")
_USERS = (*WORKLOADS, POD, VOLUME_CLAIM, ROLE_BINDING, CLUSTER_ROLE_BINDING)


def reasons_to_stay(
    sight: Sight,
    effects: Sequence[Effect],
    cascade: Cascade,
    exposed: Mapping[str, Consequence],
    consent: Consent,
    *,
    is_removal: bool,
) -> dict[str, str]:
    """By uid. Whether one can stay is up to its step, or to what takes it along."""
    reasons = {uid: why for uid, gone in cascade.going.items() if (why := _why_it_stays(sight, cascade, gone, consent))}
    # What stays may need other objects, or be in a Namespace, so those are looked at only once it is known.
    if any(uid not in cascade.staying for uid in reasons):
        return reasons
    reasons |= dict(_in_use(sight, effects, cascade, is_removal)) | dict(_not_empty(sight, cascade))
    for item in exposed.values():
        if finalizers_of(item.kind, item.object) and not consent.runs_finalizers:
            root = [item, *item.ancestors][-1].object.uid
            reasons |= {root: ""} if root in exposed else {}  # no hook may set them off
    return reasons


def _why_it_stays(sight: Sight, cascade: Cascade, gone: Consequence, consent: Consent) -> str:
    if why := why_it_is_anothers(gone.deletion):
        return why
    if gone.link is Link.OWNER and _is_of_a_release_that_stays(sight, cascade, gone):
        return f"it belongs to {claimed_by(gone.object)}"
    return YOUR_DATA if is_storage(gone.kind) and not consent.delete_volumes else ""


def _is_of_a_release_that_stays(sight: Sight, cascade: Cascade, dependent: Consequence) -> bool:
    """Controllers copy an owner's marks to its parts, and a Helm operator's release goes with its resource."""
    release = release_of(dependent.object)
    if not release or any(release_of(above.object) == release for above in dependent.ancestors):
        return False
    secrets = (found.object for found in sight.contents(release.namespace, [SECRET]))
    records = (item for item in secrets if is_helm_record(item) and item.labels.get("name") == release.name)
    return any(record.uid not in cascade.going for record in records)


def why_it_is_anothers(deletion: Deletion) -> str:
    """Of an object that a package names. Whether Flux or Argo CD stops a removal is decided for all of it together."""
    live, manifest = deletion.object, deletion.manifest
    if not manifest:
        return ""
    if (owner := claimed_by(live)) not in ("", "Flux", "Argo CD", claimed_by(manifest)):
        return f"it belongs to {owner}"
    is_helms = release_of(manifest) or is_hook(manifest)
    if is_helms and (tool := applied_by(live)) not in ("", applied_by(manifest)):
        return f"it belongs to {tool}"
    if deletion.kind in WORKLOADS and manifest.get("spec") and not _is_the_same_workload(live, manifest):
        return "it has only its name in common with the manifest's"
    is_the_clusters = live.labels.get("kubernetes.io/bootstrapping") or is_in_every_namespace(live)
    if is_the_clusters or (deletion.kind == NAMESPACE and live.name in _SYSTEM_NAMESPACES):
        return "it is a part of the cluster"
    return ""


def _is_the_same_workload(live: Obj, wanted: Obj) -> bool:
    """Any version of it has the same selector, which cannot change."""
    names = [
        {item.text("name") for item in workload.parts("spec.template.spec.containers")} for workload in (live, wanted)
    ]
    return contains(live.part("spec.selector"), wanted.part("spec.selector")) and bool(names[0] & names[1])


def _in_use(sight: Sight, effects: Sequence[Effect], cascade: Cascade, is_removal: bool) -> Iterator[tuple[str, str]]:
    def may_stay(gone: Consequence) -> bool:
        """An upgrade that drops a role, a Service or a webhook means to take that from the workload."""
        if gone.link is Link.CONTENT or gone.deletion.is_only_copy:  # that one was named for itself
            return False
        return can_be_named(gone.kind) or (is_removal and gone.link is Link.STATED and can_serve_a_workload(gone.kind))

    going = filter(may_stay, cascade.going.values())
    candidates = [(gone.kind, whole) for gone in going if (whole := sight.whole(gone.kind, gone.object))]
    if not candidates:
        return
    view = sight.snapshot.branch()
    for uid, who in users_of(view, sight, effects, cascade, candidates).items():
        yield uid, f"{who} uses it"
        if (account := cascade.going[uid].parent) and account.kind == SERVICE_ACCOUNT:
            yield account.object.uid, f"{who} uses its token"
    for query, listing in view.asked.items():
        if query.kind in _USERS:
            sight.need(query.kind, query.namespace or "", listing)


def users_of(
    view: Snapshot, sight: Sight, effects: Sequence[Effect], cascade: Cascade, objects: Sequence[tuple[Kind, Obj]]
) -> dict[str, str]:
    """By uid, in words, something that will still use it once the plan has run."""
    updates = [effect for effect in effects if isinstance(effect, Update) and effect.kind in WORKLOADS]
    replaced = set(cascade.going)
    pending = [*(update.object for update in updates if _rolls_all_pods(update.after)), *cascade.handed_over]
    while pending:
        replaced.add((owner := pending.pop()).uid)
        pending += (found.object for found in sight.owned_by(owner) if found.object.uid not in replaced)
    users = needed_by_others(view, objects, replaced, [after for _, _, after in written(effects)])
    return {uid: f"{user.kind} {user.name}{user.namespace and f' in {user.namespace}'}" for uid, user in users.items()}


def _rolls_all_pods(workload: Obj) -> bool:
    strategy = workload.part("spec.updateStrategy")
    return not (
        workload.at("spec.paused") or strategy.get("type") == "OnDelete" or strategy.number("rollingUpdate.partition")
    )


def _not_empty(sight: Sight, cascade: Cascade) -> Iterator[tuple[str, str]]:
    for uid, namespace in cascade.going.items():
        if not namespace.deletion.only_if_empty:
            continue
        contents = (gone for gone in cascade.going.values() if gone.parent is namespace and gone.link is Link.CONTENT)
        if names := [f"{gone.kind.name} {gone.object.name}" for gone in contents if cascade.would_be_missed(gone)]:
            yield uid, f"it holds {listed(names, 3)}"
        elif not sight.sees_all_of(namespace.object.name):
            yield uid, "not all that is in it can be listed"

"""On 10,000 random clusters, an uninstall deletes nothing of another's, and nothing unsaved that wasn't asked for."""

from collections import Counter

import pytest

from kubectl_plugins.actions.uninstall.action import plan_uninstall
from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.model.plan import Delete, Edit, RunProgram
from kubectl_plugins.model.removal import UninstallOptions
from kubectl_plugins.support.errors import Error
from tests.support.objects import discoverable
from tests.support.random_clusters import random_cluster
from tests.support.recordings import World

CLUSTERS, BATCH = 10_000, 1_000
STORAGE = (kinds.VOLUME_CLAIM.name, kinds.VOLUME.name)


def lost_by(removal, cluster):
    """The uids of all that is gone after the plan's steps, by Kubernetes' documented rules of deletion."""
    live = {item.uid: item for item in cluster.objects}
    gone = set()
    for step in removal.steps:
        if isinstance(step, Edit):
            current = live[step.object.uid]
            live[current.uid] = Obj(apply_merge_patch(current, step.patch(current)))
        elif isinstance(step, Delete):
            gone |= {deletion.object.uid for deletion in step.deletions}
        elif isinstance(step, RunProgram):
            gone |= {item.uid for item in cluster.shipped}
        else:
            continue
        while more := _following(live, gone) - gone:
            gone |= more
    return gone


def _following(live, gone):
    deleted = [live[uid] for uid in gone]
    defined = {item.text("spec.names.kind") for item in deleted if item.kind == kinds.CRD.name}
    released = {item.text("spec.volumeName") for item in deleted if item.kind == kinds.VOLUME_CLAIM.name}
    return {
        item.uid
        for item in live.values()
        if (item.owner_uids and item.owner_uids <= gone)
        or item.kind in defined
        or (item.name in released and item.text("spec.persistentVolumeReclaimPolicy") == "Delete")
    }


def check(seed):
    """Gives the kinds of what went, and what was protected."""
    cluster = random_cluster(seed)
    flags = {"delete_operands": 0.85, "delete_crds": 0.15, "delete_volumes": 0.2, "force": 0.2}
    chosen = {flag: cluster.chance.random() < share for flag, share in flags.items()}
    options = UninstallOptions(name=cluster.name, namespace="ops", **chosen)
    try:
        removal = plan_uninstall(discoverable(World(cluster.objects, cluster.hidden)), options)
    except Error:
        return ["refused"]
    gone, saved = lost_by(removal, cluster), {item.uid for item in removal.data}
    named = {deletion.object.uid for deletion in removal.deletions}
    admits_blindness = "NotSaved" in {warning.code for warning in removal.warnings}
    lost = [item for item in cluster.objects if item.uid in gone]
    for item in lost:
        what = f"seed {seed}: {item.kind} {item.name}"
        is_forced = options.force and item.kind == kinds.CRD.name
        assert item.uid in cluster.its or is_forced, f"{what} is another's"
        assert options.delete_operands or item.uid not in cluster.precious, f"{what} was not asked for"
        if admits_blindness and item.uid not in named and Gap.FORBIDDEN in cluster.hidden.values():
            continue
        assert item.uid in saved or item.uid not in cluster.precious, f"{what} was not saved"
        assert options.delete_volumes or item.kind not in STORAGE, f"{what} had data"
        assert item.uid in named or cluster.hidden, f"{what} was not in the plan"
    protected = ["protected" for step in removal.steps if isinstance(step, Edit)]
    return [*(item.kind for item in lost), *protected]


@pytest.mark.parametrize("first", range(0, CLUSTERS, BATCH))
def test_nothing_goes_that_is_anothers_or_unsaved(first):
    outcomes = Counter(outcome for seed in range(first, first + BATCH) for outcome in check(seed))
    expected = ("refused", "protected", kinds.SECRET.name, kinds.CRD.name, *STORAGE)
    assert min(outcomes[name] for name in expected) >= 10, outcomes

"""On 10,000 random clusters and every path that writes, no data is gone unless it was saved or its flag was given."""

import os
from collections import Counter

import pytest

from kubectl_plugins.model.consent import Consent
from kubectl_plugins.support.errors import Error
from tests.support.random_clusters import add_dependents, hide_kinds
from tests.support.write_paths import CHANGES, REMOVALS, UPDATES, carry_out, new_cluster

CLUSTERS, BATCH = int(os.environ.get("KUBECTL_OP_TEST_CLUSTERS", "10000")), 1_000
PATHS = (*REMOVALS, *UPDATES)


def content(item):
    return item.get("data"), item.get("spec")


def set_up(seed):
    cluster, make_path = new_cluster(seed), PATHS[seed % len(PATHS)]
    chance = cluster.chance
    if make_path in UPDATES:
        path = make_path(cluster, [change(cluster) for change in chance.sample(CHANGES, chance.randint(1, 2))], True)
    else:
        path = make_path(cluster, True)
    if path.deletes:
        add_dependents(cluster, path.deletes)
    if chance.random() < 0.3:
        hide_kinds(cluster)
    return cluster, path, make_path.__name__


def check(seed):
    """Gives what happened, for the proof that the clusters are varied enough."""
    cluster, path, name = set_up(seed)
    chance = cluster.chance
    consent = Consent(
        force=chance.random() < 0.3,
        delete_volumes=chance.random() < 0.15,
        finalizers=chance.choice([None, None, "run", "skip"]),
    )
    options = {"delete_operands": chance.random() < 0.6, "delete_crds": chance.random() < 0.1}
    try:
        outcome = carry_out(cluster, path, consent, is_interrupted=bool(seed % 2), **options)
    except Error:
        return [f"{name} is refused"]
    happened, may_finalize = (
        [f"{name} goes ahead"],
        consent.finalizers == "run" or (consent.delete_volumes and not consent.finalizers),
    )
    copies = [*outcome.saved, *path.recorded]
    for item in cluster.objects:
        what, live = f"seed {seed}, {name}: {item.kind} {item.name}", outcome.live.get(item.uid)
        assert may_finalize or item.uid not in outcome.finalized, f"{what} was finalized"
        assert consent.delete_volumes or item.uid not in outcome.erased, f"{what} was erased"
        if live and content(live) == content(item):
            continue
        happened.append(item.kind)
        if item.uid in cluster.precious:
            namesakes = (copy for copy in copies if (copy["kind"], copy["metadata"]["name"]) == (item.kind, item.name))
            assert content(item) in map(content, namesakes), f"{what} was not saved"
        if live:
            assert consent.force or item.kind != "Typed", f"{what} lost a field"
            continue
        if item.kind == "PersistentVolume" or (item.kind == "PersistentVolumeClaim" and not outcome.finalized):
            assert consent.delete_volumes, f"{what} had data"
        assert consent.force or item.uid not in cluster.others, f"{what} is another's"
        assert consent.force or options["delete_operands"] or item.uid not in cluster.operands, (
            f"{what} was not asked for"
        )
    return [*happened, *["finalized"] * bool(outcome.finalized), *["blind"] * bool(cluster.hidden)]


@pytest.mark.parametrize("first", range(0, CLUSTERS, BATCH))
def test_nothing_is_lost(first):
    outcomes = Counter(outcome for seed in range(first, first + BATCH) for outcome in check(seed))
    expected = [f"{path.__name__} {ending}" for path in PATHS for ending in ("is refused", "goes ahead")]
    expected += ["finalized", "blind", "Secret", "Typed", "Namespace", "CustomResourceDefinition", "PersistentVolume"]
    assert not [name for name in expected if not outcomes[name]], outcomes

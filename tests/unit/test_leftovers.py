"""On random clusters, --leftovers selects nothing of an operator that is there, however broken that is."""

import random

import pytest

from kubectl_plugins.actions.uninstall.leftovers import plan_leftovers
from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.engines.olm.api.kinds import CSV, SUBSCRIPTION
from kubectl_plugins.engines.olm_v1.api import EXTENSION
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.model.plan import Edit
from kubectl_plugins.ownership.marks import RELEASE_NAME, RELEASE_NAMESPACE
from kubectl_plugins.support.errors import NotFound
from tests.support.charts import crd
from tests.support.objects import account, granted, rule, workload
from tests.support.recordings import World

NAMES = ("alpha", "bravo", "charlie", "delta", "echo")
BUILT_IN = ["foregroundDeletion", "kubernetes.io/pvc-protection"]
CERTAIN, DOUBTFUL = ("role", "user", "group", "lost"), ("admin", "outside")
DELETED = {"deletionTimestamp": "2020-01-01T00:00:00Z"}


def make(kind, name, metadata=None, **body):
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name, **(metadata or {})}, **body}


def install(name, engine):
    """The marks that an engine leaves, and the records that it keeps."""
    here, owned = {"namespace": name}, {"customresourcedefinitions": {"owned": [{"name": f"things.{name}.io"}]}}
    if engine == "olm":
        marks = {"olm.owner": f"{name}.v1", "olm.owner.namespace": name, f"operators.coreos.com/{name}.{name}": ""}
        records = [make(CSV, f"{name}.v1", here, spec=owned), make(SUBSCRIPTION, name, here, spec={"name": name})]
        return {"labels": marks}, records
    if engine == "olm-v1":
        marks = {"olm.operatorframework.io/owner-kind": EXTENSION.name, "olm.operatorframework.io/owner-name": name}
        return {"labels": marks}, [make(EXTENSION, name, spec=here)]
    if engine == "helm":
        labels = {"owner": "helm", "name": name, "status": "failed", "version": "1"}
        record = make(kinds.SECRET, f"sh.helm.release.v1.{name}.v1", here | {"labels": labels})
        return {"annotations": {RELEASE_NAME: name, RELEASE_NAMESPACE: name}}, [record]
    return {}, []


def workload_of(chance, name, access):
    """Under a name that says nothing, unless that is all that it has left."""
    title = f"{name}-operator" if access == "lost" else chance.choice(["manager", "platform", "agent", "zulu-operator"])
    deployment = workload(title, name, chance.choice(kinds.WORKLOADS))
    its_own = [rule(f"{name}.io", ["things", "things/status"])]
    grants = {
        "role": (account(deployment), its_own),
        "user": ({"kind": "User", "name": f"system:serviceaccount:{name}:{title}"}, its_own),
        "group": ({"kind": "Group", "name": f"system:serviceaccounts:{name}"}, its_own),
        "admin": (account(deployment), [rule("*", ["*"], ["*"])]),
    }
    return [deployment, *(granted(*grants[access]) if access in grants else ())]


def operator(chance, name, access):
    """`access` is how it gets its permissions, and empty for one that is gone."""
    group, service = f"{name}.io", {"namespace": name, "name": "hooks"}
    engine = "manifests" if access == "outside" else chance.choice(["olm", "olm-v1", "helm", "manifests"])
    marks, records = install(name, engine)
    definition = crd(group, "v1", "v2", **marks, **chance.choice([{}, DELETED]))
    yield make(kinds.NAMESPACE, name, chance.choice([{}, DELETED]))
    for index in range(3):
        own = chance.choice([f"{group}/tidy", "kopf.zalando.org/KopfFinalizerMarker", "tidy", "elsewhere.net/tidy"])
        metadata = {"namespace": chance.choice(NAMES), "finalizers": [own, *chance.sample(BUILT_IN, index)], **DELETED}
        yield make(kinds.Kind(f"{group}/v1", "Thing", "things"), f"{name}-{index}", metadata)
    if access == "outside":
        yield definition
        yield from granted({"kind": "User", "name": "provider"}, [rule(group, ["things"])])
        return
    if chance.random() < 0.4:
        definition["spec"]["conversion"] = {"strategy": "Webhook", "webhook": {"clientConfig": {"service": service}}}
    yield definition
    matches = {"apiGroups": [chance.choice([group, ""])], "resources": ["*"], "operations": ["*"]}
    webhooks = [{"clientConfig": {"service": service}, "rules": [matches]}]
    yield make(kinds.VALIDATING_WEBHOOKS, name, marks, webhooks=webhooks)
    yield make(kinds.API_SERVICE, f"v1.metrics.{group}", marks, spec={"service": service})
    if access:
        services = chance.choice([[make(kinds.SERVICE, "hooks", {"namespace": name})], []])
        parts = [
            apply_merge_patch(part, {"metadata": marks}) for part in (*workload_of(chance, name, access), *services)
        ]
        yield from chance.choice([parts, []]) if records else parts
        yield from records


def cluster(seed, force=False):
    """And the uids of what has to stay. --force overrules the doubt about one that only might be the operator."""
    chance = random.Random(seed)
    access = {name: chance.choice([*CERTAIN, *DOUBTFUL]) if chance.random() < 0.4 else "" for name in NAMES}
    owned = [(name, Obj(item)) for name in NAMES for item in operator(chance, name, access[name])]
    for index, (_, item) in enumerate(owned):
        item["metadata"] = item["metadata"] | {"uid": str(index)}
    protected = CERTAIN if force else (*CERTAIN, *DOUBTFUL)
    return [item for _, item in owned], {item.uid for name, item in owned if access[name] in protected}


@pytest.mark.parametrize("force", [False, True])
def test_nothing_of_a_present_operator_is_selected(force):
    selections = 0
    for seed in range(300):
        objects, protected = cluster(seed, force)
        for target in (None, f"namespace/{NAMES[seed % 5]}", f"crd/things.{NAMES[seed % 5]}.io"):
            try:
                removal = plan_leftovers(World(objects), target, "", 4e9, force=force)
            except NotFound:
                continue
            edits = [step for step in removal.steps if isinstance(step, Edit)]
            selected = {step.object.uid for step in (*removal.own_deletions, *edits)}
            assert not selected & protected, (seed, target)
            for edit in edits:
                before, after = edit.object, Obj(apply_merge_patch(edit.object, edit.patch(edit.object)))
                assert not set(BUILT_IN) & (
                    set(before.texts("metadata.finalizers")) - set(after.texts("metadata.finalizers"))
                )
            selections += len(selected)
    assert selections > 1000


@pytest.mark.parametrize("kind", ["Deployment", "Secret", "ClusterServiceVersion", "ClusterRoleBinding"])
def test_nothing_is_absent_where_we_may_not_look(kind):
    with pytest.raises(Refused, match="can't tell that an operator is gone"):
        plan_leftovers(World(cluster(0)[0], {kind: Gap.FORBIDDEN}), None, "", 4e9, force=True)

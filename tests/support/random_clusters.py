"""Random clusters in which it is known by construction who controls what. No name says what its bearer does."""

import random
from dataclasses import dataclass, field

from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.engines.olm.api.kinds import CSV
from kubectl_plugins.ownership.marks import RELEASE_NAME, RELEASE_NAMESPACE
from tests.support.objects import account, controls, definition, granted, make, release_record, rule, workload

WORDS = ("heron", "walrus", "vole", "kettle", "loom", "quarry")
ENDINGS = ("", "-operator", "-controller", "-manager", "-exporter", "-agent")
PLACES = ("team-a", "team-b")
READ = ("get", "list", "watch")
HIDEABLE = (
    *(*kinds.WORKLOADS, kinds.CLUSTER_ROLE_BINDING, kinds.ROLE, kinds.CRD, CSV),
    *(kinds.SECRET, kinds.CONFIG_MAP, kinds.VOLUME_CLAIM, kinds.VOLUME),
)
FOREIGN = Kind("foreign.example.org/v1", "Foreign", "foreigns")  # no operator here may create it
MAKES_CHILDREN = [
    rule("", ["secrets", "configmaps", "persistentvolumeclaims"], ["create", "delete"]),
    rule("apps", ["statefulsets"], ["create"]),
]


@dataclass
class RandomCluster:
    """`name` in namespace `ops` is the operator to remove, and `its` has the uids of all that is its alone."""

    chance: random.Random
    engine: str = ""
    name: str = ""
    objects: list = field(default_factory=list)
    its: set = field(default_factory=set)
    shipped: list = field(default_factory=list)  # what its engine deletes
    precious: set = field(default_factory=set)  # what nobody would make again
    hidden: dict = field(default_factory=dict)

    def add(self, *objects, is_its=False):
        self.objects += objects
        if is_its:
            self.its.update(item.uid for item in objects)
        return objects[0]

    def any_name(self):
        return self.chance.choice(WORDS) + self.chance.choice(ENDINGS)


def random_cluster(seed):
    chance = random.Random(seed)
    cluster = RandomCluster(chance, engine=chance.choice(["helm", "manifests", "olm"]))
    cluster.name = cluster.any_name()
    marks = {"annotations": {RELEASE_NAME: cluster.name, RELEASE_NAMESPACE: "ops"}} if cluster.engine == "helm" else {}
    serves = chance.choice([("",), PLACES[:1]])
    owned_crds, csv = [], Obj()
    if cluster.engine == "olm":
        targets = {"annotations": {"olm.targetNamespaces": serves[0]}}
        spec = {"customresourcedefinitions": {"owned": owned_crds}}
        csv = cluster.add(make(CSV, cluster.name, "ops", metadata=targets, spec=spec), is_its=True)
        marks = {"labels": {"olm.owner": csv.name, "olm.owner.namespace": "ops"}}
    operator = workload(cluster.name, "ops", owners=[csv] if csv else (), metadata=marks)
    cluster.shipped.append(cluster.add(operator, is_its=True))
    cluster.add(definition(FOREIGN))
    if chance.random() < 0.2:
        _add_claim(cluster, "cache", "ops", [operator], is_its=True)
    for word in chance.sample(WORDS, chance.randint(1, 3)):
        domain = chance.choice(["example.com", "example.com", "k8s.io"])
        kind = Kind(f"{word}.{domain}/v1", word.title(), f"{word}s")
        if chance.random() < 0.6:
            owned_crds.append({"name": kind.resource})
            _add_own_api(cluster, operator, kind, serves, marks)
        else:
            _add_foreign_api(cluster, operator, kind)
    if cluster.engine == "helm":
        cluster.add(release_record(cluster.name, "ops", cluster.shipped))
    if chance.random() < 0.35:
        custom = [item.text("spec.names.kind") for item in cluster.objects if item.kind == kinds.CRD.name]
        custom.remove(FOREIGN.name)
        for name in chance.sample([*(kind.name for kind in HIDEABLE), *custom], chance.randint(1, 2)):
            cluster.hidden[name] = chance.choice([Gap.FORBIDDEN, Gap.UNAVAILABLE])
    return cluster


def _add_own_api(cluster, operator, kind, serves, marks):
    chance = cluster.chance
    is_shipped = cluster.engine == "helm" and chance.random() < 0.5
    crd = cluster.add(definition(kind, metadata=marks if is_shipped else {}), is_its=True)
    if is_shipped:
        cluster.shipped.append(crd)
    creating = rule(kind.group, [kind.plural], ["create"])
    cluster.add(*granted(account(operator), [controls(kind), creating, *MAKES_CHILDREN], serves[0]))
    shared = ()
    if chance.random() < 0.4:
        shared = chance.choice([("",), PLACES[:1], PLACES[1:]])
        _add_rival(cluster, kind, shared[0])
        cluster.its.remove(crd.uid)
    for place in PLACES:
        _add_resources(cluster, kind, place, is_its=bool({"", place} & set(serves)) and not {"", place} & set(shared))


def _add_rival(cluster, kind, place):
    """Another install of the same operator."""
    chance = cluster.chance
    if cluster.engine == "olm":
        spec = {"customresourcedefinitions": {"owned": [{"name": kind.resource}]}}
        targets = {"annotations": {"olm.targetNamespaces": place}}
        home = chance.choice(["ops", "elsewhere"])
        cluster.add(make(CSV, f"{cluster.any_name()}.{kind.plural}", home, metadata=targets, spec=spec))
    else:
        cluster.add(*granted(_add_runner(cluster, kind), [controls(kind)], place))
    if chance.random() < 0.3:
        cluster.add(*granted(_add_runner(cluster, kind), [rule(kind.group, [kind.plural], READ)]))


def _add_runner(cluster, kind):
    """Gives the subject of a program that runs in some way."""
    chance, name = cluster.chance, cluster.any_name()
    home = f"{kind.plural}-{len(cluster.objects)}"
    how = chance.choice(["plain", "owned", "released", "outside", "unlisted"])
    if how == "outside":
        return {"kind": "User", "name": name}
    owners = [cluster.add(make(kinds.CONFIG_MAP, "addon", home))] if how == "owned" else ()
    marks = {"annotations": {RELEASE_NAME: name, RELEASE_NAMESPACE: home}} if how == "released" else {}
    runner = workload(name, home, chance.choice(kinds.WORKLOADS), owners=owners, metadata=marks)
    if how != "unlisted":
        cluster.add(runner)
    return chance.choice([account(runner), {"kind": "User", "name": f"system:serviceaccount:{home}:{name}"}])


def _add_foreign_api(cluster, operator, kind):
    """The operator only reads it, uses it, or reports on it."""
    chance = cluster.chance
    cluster.add(definition(kind))
    uses = [rule(kind.group, [kind.plural], READ), rule(kind.group, [kind.plural]), rule("*", ["*"], ["*"])]
    use = chance.choice([*uses, controls(kind)])
    cluster.add(*granted(account(operator), [use]))
    # Beside one that may write the status of an ordinary API, nothing tells a controller from an administrator.
    is_told_apart = use in uses or kind.group.endswith("k8s.io")
    access = chance.choice([controls(kind), rule("*", ["*"], ["*"])]) if is_told_apart else controls(kind)
    cluster.add(*granted(_add_runner(cluster, kind), [access]))
    for place in PLACES:
        _add_resources(cluster, kind, place, is_its=False)


def _written_by(manager, *fields):
    return {"manager": manager, "fieldsV1": {f"f:{name}": {"f:ownerReferences": {}} for name in fields}}


def _add_resources(cluster, kind, place, is_its):
    for index in range(cluster.chance.randint(0, 2)):
        managers = [_written_by("kubectl", "spec")]
        if not is_its:
            managers.append(_written_by("controller", "status") | {"subresource": "status"})
        resource = make(kind, f"{kind.plural}-{index}", place, metadata={"managedFields": managers}, spec={"size": 1})
        cluster.precious.add(cluster.add(resource, is_its=is_its).uid)
        _add_children(cluster, kind, resource, is_its, depth=2)


def _add_children(cluster, kind, owner, is_its, depth):
    chance, place = cluster.chance, owner.namespace
    child_kinds = [kinds.SECRET, kinds.CONFIG_MAP, kinds.VOLUME_CLAIM, kinds.STATEFUL_SET, kind, FOREIGN]
    for child_kind in chance.sample(child_kinds, chance.randint(0, depth + 1)):
        name = f"{owner.name}-{len(cluster.objects)}"
        if child_kind == kinds.VOLUME_CLAIM:
            _add_claim(cluster, name, place, [owner], is_its)
            continue
        is_shared = child_kind != kind and chance.random() < 0.15
        owners = [owner, cluster.add(make(kinds.CONFIG_MAP, f"{name}-theirs", place))] if is_shared else [owner]
        child = cluster.add(make(child_kind, name, place, owners=owners), is_its=is_its and not is_shared)
        child["metadata"]["ownerReferences"][0]["controller"] = True
        if child_kind == kinds.STATEFUL_SET:
            child["spec"] = {"volumeClaimTemplates": [{"metadata": {"name": "data"}}]}
            _add_claim(cluster, f"data-{name}-0", place, chance.choice([[child], []]), is_its and not is_shared)
        elif child_kind == kind:
            editors = chance.choice([[], [_written_by("kubectl", "spec")]])
            child["metadata"]["managedFields"] = [_written_by("controller", "metadata", "spec"), *editors]
            if not is_its:
                child["metadata"]["managedFields"].append(_written_by("other", "status") | {"subresource": "status"})
            if editors:
                cluster.precious.add(child.uid)
            if depth:
                _add_children(cluster, kind, child, is_its, depth - 1)
        else:
            cluster.precious.add(child.uid)
            if child_kind == FOREIGN:
                _add_claim(cluster, f"{name}-data", place, [child], is_its and not is_shared)


def _add_claim(cluster, name, place, owners, is_its):
    policy = cluster.chance.choice(["Delete", "Retain"])
    volume = make(kinds.VOLUME, f"{place}-{name}", spec={"persistentVolumeReclaimPolicy": policy})
    claim = make(kinds.VOLUME_CLAIM, name, place, owners=owners, spec={"volumeName": volume.name})
    cluster.add(claim, volume, is_its=is_its)

"""Random clusters in which it is known by construction who controls what. No name says what its bearer does."""

import random
from dataclasses import dataclass, field

from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.resource_types import ListTypes
from kubectl_plugins.engines.olm.api.kinds import CSV
from kubectl_plugins.ownership.marks import RELEASE_NAME, RELEASE_NAMESPACE
from tests.support.objects import account, controls, definition, granted, make, rule, workload

WORDS = ("heron", "walrus", "vole", "kettle", "loom", "quarry")
ENDINGS = ("", "-operator", "-controller", "-manager", "-exporter", "-agent")
PLACES = ("team-a", "team-b")
READ = ("get", "list", "watch")
HIDEABLE = (
    *(*kinds.WORKLOADS, kinds.CLUSTER_ROLE_BINDING, kinds.ROLE, kinds.CRD, CSV, kinds.NAMESPACE, kinds.JOB),
    *(kinds.SECRET, kinds.CONFIG_MAP, kinds.VOLUME_CLAIM, kinds.VOLUME, kinds.LEASE, ListTypes.kind),
)
FOREIGN = Kind("foreign.example.org/v1", "Foreign", "foreigns")  # no operator here may create it
TENANT = Kind("foreign.example.org/v1", "Tenant", "tenants", namespaced=False)
MAKES_CHILDREN = [
    rule("", ["secrets", "configmaps", "persistentvolumeclaims"], ["create", "delete"]),
    rule("apps", ["statefulsets"], ["create"]),
]


@dataclass
class RandomCluster:
    """`others` has the uids of what is another's, or in use. `precious` has those of what nobody would make again."""

    chance: random.Random
    engine: str = ""
    objects: list = field(default_factory=list)
    others: set = field(default_factory=set)
    precious: set = field(default_factory=set)
    operands: set = field(default_factory=set)
    shipped: list = field(default_factory=list)  # what its package has
    hidden: dict = field(default_factory=dict)

    def add(self, *objects, is_its=True):
        self.objects += objects
        if not is_its:
            self.others.update(item.uid for item in objects)
        return objects[0]

    def add_data(self, item, is_its=True):
        self.precious.add(item.uid)
        return self.add(item, is_its=is_its)

    def any_name(self):
        return self.chance.choice(WORDS) + self.chance.choice(ENDINGS)

    def fresh_name(self):
        return f"object{len(self.objects)}"


def add_apis(cluster, operator, serves, marks):
    """Gives the names of the CRDs that are the operator's own."""
    chance, own = cluster.chance, []
    for word in chance.sample(WORDS, chance.randint(1, 2)):
        domain = chance.choice(["example.com", "example.com", "k8s.io"])
        kind = Kind(f"{word}.{domain}/v1", word.title(), f"{word}s")
        if chance.random() < 0.6:
            own.append(kind.resource)
            _add_own_api(cluster, operator, kind, serves, marks)
        else:
            _add_foreign_api(cluster, operator, kind)
    return own


def hide_kinds(cluster):
    custom = [item.text("spec.names.kind") for item in cluster.objects if item.kind == kinds.CRD.name]
    for name in cluster.chance.sample([*(kind.name for kind in HIDEABLE), *custom], cluster.chance.randint(1, 2)):
        cluster.hidden[name] = cluster.chance.choice([Gap.FORBIDDEN, Gap.UNAVAILABLE])


def _add_own_api(cluster, operator, kind, serves, marks):
    chance = cluster.chance
    is_shipped = cluster.engine in ("helm", "files") and chance.random() < 0.5
    crd = cluster.add(definition(kind, metadata=marks if is_shipped else {}))
    if is_shipped:
        cluster.shipped.append(crd)
    creating = rule(kind.group, [kind.plural], ["create"])
    cluster.add(*granted(account(operator), [controls(kind), creating, *MAKES_CHILDREN], serves[0]))
    shared = ()
    if chance.random() < 0.4:
        shared = chance.choice([("",), PLACES[:1], PLACES[1:]])
        _add_rival(cluster, kind, shared[0])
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
        cluster.add(runner, is_its=False)
    return chance.choice([account(runner), {"kind": "User", "name": f"system:serviceaccount:{home}:{name}"}])


def _add_foreign_api(cluster, operator, kind):
    """The operator only reads it, uses it, or reports on it."""
    chance = cluster.chance
    cluster.add(definition(kind), is_its=False)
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
        metadata = {"managedFields": managers, "finalizers": ["tidy"] * (cluster.chance.random() < 0.3)}
        resource = cluster.add_data(
            make(kind, f"{kind.plural}-{index}", place, metadata=metadata, spec={"size": 1}), is_its
        )
        cluster.operands.add(resource.uid)
        add_dependents(cluster, resource, is_its=is_its)
        if cluster.chance.random() < 0.3:
            add_claim(cluster, cluster.fresh_name(), place, metadata={"labels": {"of": resource.name}})


def add_dependents(cluster, owner, *, is_its=True, depth=2):
    """Of any kind that the owner can own."""
    chance, place = cluster.chance, owner.namespace or cluster.chance.choice(PLACES)
    choices = [kinds.SECRET, kinds.CONFIG_MAP, kinds.VOLUME_CLAIM, kinds.STATEFUL_SET, kinds.JOB, FOREIGN]
    choices += [] if owner.namespace else [kinds.NAMESPACE, kinds.VOLUME, TENANT]
    for kind in chance.sample(choices, chance.randint(0, depth + 1)):
        name, owners = cluster.fresh_name(), [owner]
        if is_shared := chance.random() < 0.1:
            owners.append(
                cluster.add(
                    make(kinds.CONFIG_MAP if kind.namespaced else TENANT, f"{name}-theirs", place * kind.namespaced)
                )
            )
        child_is_its = is_its and not is_shared
        if kind == kinds.VOLUME_CLAIM:
            add_claim(cluster, name, place, owners=owners)
        elif kind == kinds.VOLUME:
            add_claim(cluster, name, place, volume_owners=owners)
        elif kind == kinds.STATEFUL_SET:
            add_stateful_set(cluster, name, place, owners=owners, whenDeleted=chance.choice(["Delete", "Retain"]))
        elif kind == kinds.NAMESPACE:
            cluster.add(make(kind, name, owners=owners))
            cluster.add_data(make(kinds.SECRET, "key", name, data={"key": name}))
            for _ in range(chance.randint(0, 1)):
                add_claim(cluster, cluster.fresh_name(), name)
        else:
            body = {"data" if kind in (kinds.SECRET, kinds.CONFIG_MAP) else "spec": {"key": name}}
            finalizers = ["tidy"] * (kind in (FOREIGN, TENANT) and chance.random() < 0.25)
            child = make(
                kind, name, place * kind.namespaced, owners=owners, metadata={"finalizers": finalizers}, **body
            )
            (cluster.add if kind == kinds.JOB else cluster.add_data)(child, is_its=child_is_its)
            if kind == kinds.SECRET and chance.random() < 0.2:
                add_user_of(cluster, child)
            if depth:
                add_dependents(cluster, child, is_its=child_is_its, depth=depth - 1)


def add_user_of(cluster, secret):
    user = cluster.add(workload(cluster.fresh_name(), secret.namespace), is_its=False)
    user["spec"]["template"]["spec"]["volumes"] = [{"secret": {"secretName": secret.name}}]
    cluster.others.add(secret.uid)


def add_stateful_set(cluster, name, place, *, owners=(), metadata=None, **policy):
    spec = {"replicas": 2, "volumeClaimTemplates": [{"metadata": {"name": "data"}}]}
    spec["persistentVolumeClaimRetentionPolicy"] = policy
    stateful_set = cluster.add(make(kinds.STATEFUL_SET, name, place, owners=owners, metadata=metadata, spec=spec))
    for ordinal in range(2):
        is_owned = policy.get("whenDeleted") == "Delete" and cluster.chance.random() < 0.8
        add_claim(cluster, f"data-{name}-{ordinal}", place, owners=[stateful_set] * is_owned)
    return stateful_set


def add_claim(cluster, name, place, *, owners=(), volume_owners=(), metadata=None):
    policy = cluster.chance.choice(["Delete", "Delete", "Retain"])
    volume = make(kinds.VOLUME, f"{place}-{name}", owners=volume_owners, spec={"persistentVolumeReclaimPolicy": policy})
    claim = make(kinds.VOLUME_CLAIM, name, place, owners=owners, metadata=metadata, spec={"volumeName": volume.name})
    return cluster.add(claim, volume)

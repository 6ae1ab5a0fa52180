"""Each way in which a command writes, as its own planner plans it for a made-up cluster.

A path that deletes gives the object that it `deletes`, for a test to hang data under. A path that updates is given
the `changes` to make: pairs of a live object and what it is to become.
"""

import copy
import json
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace

from kubectl_plugins.actions.catalog.remove import plan_catalog_removal
from kubectl_plugins.actions.groups.repair import plan_steps
from kubectl_plugins.actions.install.migrate import plan_migration
from kubectl_plugins.actions.restore.plan import plan_restore
from kubectl_plugins.actions.runtime.reactions import with_reactions
from kubectl_plugins.actions.uninstall.action import plan_uninstall
from kubectl_plugins.actions.uninstall.leftovers import plan_leftovers
from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.resource_types import served_kind
from kubectl_plugins.engines.helm.effects import dropped, uninstalled_by_flux, updated
from kubectl_plugins.engines.helm.install.change import Upgrade
from kubectl_plugins.engines.helm.updates import ReleaseObjects
from kubectl_plugins.engines.kudo.api import INSTANCE
from kubectl_plugins.engines.kudo.reactions import template_effects
from kubectl_plugins.engines.manifests.applying.entry import Entry
from kubectl_plugins.engines.manifests.applying.plan import plan_manifests
from kubectl_plugins.engines.manifests.applying.step import ApplyManifest
from kubectl_plugins.engines.manifests.removing import find_applied, plan_removal
from kubectl_plugins.engines.olm.api.kinds import CATALOG_SOURCE, CSV
from kubectl_plugins.engines.olm.effects import bundle_effects
from kubectl_plugins.engines.olm_v1.api import EXTENSION
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.model.manifest import Manifest
from kubectl_plugins.model.plan import ClearAgain, Plan, PlannedWrite, RunProgram
from kubectl_plugins.model.removal import UninstallOptions
from kubectl_plugins.model.writes import Apply
from kubectl_plugins.ownership.marks import RELEASE_NAME, RELEASE_NAMESPACE
from kubectl_plugins.safety.gate import clear
from kubectl_plugins.support.errors import Error
from tests.support.groups import NARROWED, state
from tests.support.objects import (
    account,
    as_manifest,
    controls,
    definition,
    discoverable,
    granted,
    make,
    release_record,
    workload,
)
from tests.support.oracle import Outcome
from tests.support.random_clusters import FOREIGN, PLACES, TENANT, RandomCluster, add_apis, add_stateful_set
from tests.support.recordings import World

NAME, HOME = "keeper", "ops"
OWN = kinds.Kind("keeper.example.com/v1", "Keep", "keeps")
RELEASE_MARKS = {"annotations": {RELEASE_NAME: NAME, RELEASE_NAMESPACE: HOME}}


@dataclass
class Path:
    plan: Callable  # of a world and the options of an uninstall, which have the consent
    deletes: Obj | None = None
    perform: Callable = lambda step, outcome: None  # what another program does for a step
    recorded: tuple = ()  # what a Helm record that stays has


class Trigger(PlannedWrite):
    """Stands for the write, such as an approval, upon which a controller acts."""

    effects = ()
    apply = None


def _operator(cluster, engine, *, marks=None, owners=()):
    """With one API of its own, and at random others."""
    cluster.engine = engine
    operator = cluster.add(workload(NAME, HOME, owners=owners, metadata=marks))
    cluster.shipped.append(operator)
    cluster.add(definition(OWN), *granted(account(operator), [controls(OWN)]))
    return operator


def _uninstall(world, options):
    return plan_uninstall(world, replace(options, name=NAME, namespace=HOME))


def _by_helm(cluster, step, outcome):
    if isinstance(step, RunProgram | Trigger):
        for item in (*cluster.shipped, *(item for item in cluster.objects if item.labels.get("owner") == "helm")):
            outcome.delete(item.uid)


def _release(cluster, is_random):
    operator = _operator(cluster, "helm", marks=RELEASE_MARKS)
    key = make(kinds.SECRET, "generated", HOME, metadata=RELEASE_MARKS, data={"key": "random"})
    cluster.shipped.append(cluster.add_data(key))
    if is_random:
        add_apis(cluster, operator, cluster.chance.choice([("",), PLACES[:1]]), RELEASE_MARKS)
    if is_random and cluster.chance.random() < 0.2:
        theirs = {"annotations": RELEASE_MARKS["annotations"] | {RELEASE_NAME: "newer"}}
        cluster.shipped.append(cluster.add_data(make(kinds.CONFIG_MAP, "taken", HOME, metadata=theirs), is_its=False))
    cluster.add_data(release_record(NAME, HOME, cluster.shipped))
    return operator


def helm_uninstall(cluster, is_random):
    return Path(_uninstall, _release(cluster, is_random), partial(_by_helm, cluster))


def flux_uninstall(cluster, is_random):
    def plan(world, _):
        helm_release = Obj(kind="HelmRelease", metadata={"name": NAME, "namespace": HOME})
        return Plan(steps=[Trigger()], effects=uninstalled_by_flux(world, helm_release))

    operator = _release(cluster, is_random)
    cluster.others -= {item.uid for item in cluster.shipped}  # nothing that we write can keep those from Flux
    return Path(plan, operator, partial(_by_helm, cluster))


def olm_uninstall(cluster, is_random):
    serves, owned = cluster.chance.choice([("",), PLACES[:1]]), [{"name": OWN.resource}]
    targets, spec = (
        {"annotations": {"olm.targetNamespaces": serves[0]}},
        {"customresourcedefinitions": {"owned": owned}},
    )
    csv = cluster.add(make(CSV, NAME, HOME, metadata=targets, spec=spec))
    marks = {"labels": {"olm.owner": NAME, "olm.owner.namespace": HOME}}
    operator = _operator(cluster, "olm", marks=marks, owners=[csv])
    if is_random:
        owned += ({"name": name} for name in add_apis(cluster, operator, serves, marks))
    return Path(_uninstall, csv)


def olm_v1_uninstall(cluster, _):
    extension = cluster.add(make(EXTENSION, NAME, spec={"namespace": HOME}))
    _operator(cluster, "olm-v1", owners=[extension])
    return Path(_uninstall, extension)


def kudo_uninstall(cluster, _):
    instance = cluster.add_data(make(INSTANCE, NAME, HOME, spec={"parameters": {"password": "given"}}))
    _operator(cluster, "kudo", owners=[instance])
    return Path(_uninstall, instance)


def operands(cluster, is_random):
    operator = _operator(cluster, "manifests")
    if is_random:
        add_apis(cluster, operator, cluster.chance.choice([("",), PLACES[:1]]), {})
    resource = cluster.add_data(make(OWN, "main", HOME, spec={"size": 1}))

    def plan(world, options):
        return _uninstall(world, replace(options, delete_operands=True, delete_crds=False))

    cluster.operands.clear()
    return Path(plan, resource)


def files_uninstall(cluster, is_random):
    operator = _operator(cluster, "files")
    if is_random:
        add_apis(cluster, operator, cluster.chance.choice([("",), PLACES[:1]]), {})
    cluster.shipped.append(cluster.add(make(kinds.NAMESPACE, HOME)))
    manifests = [Manifest(as_manifest(item), "in.yaml") for item in cluster.shipped]

    def plan(world, options):
        return plan_removal(world, find_applied(world, manifests, HOME, None), options, ())

    return Path(plan, operator)


def leftovers(cluster, _):
    gone = kinds.Kind("gone.example.com/v1", "Remnant", "remnants")
    held = {"deletionTimestamp": "2020-01-01T00:00:00Z", "finalizers": ["gone.example.com/tidy"]}
    cluster.add(*granted(account(cluster.add(workload("foreign-operator", HOME))), [controls(FOREIGN)]))
    cluster.add(definition(gone), make(kinds.NAMESPACE, HOME))
    resource = cluster.add_data(make(gone, "main", HOME, metadata=held, spec={"size": 1}))
    return Path(lambda world, _: plan_leftovers(world, None, "", 4e9, force=True), resource)


def catalog_remove(cluster, _):
    catalog = cluster.add(make(CATALOG_SOURCE, NAME, HOME))
    return Path(lambda world, _: plan_catalog_removal(world, NAME, HOME, None), catalog)


def groups_repair(cluster, _):
    cluster.add(*state(NARROWED))
    stale = next(item for item in state(NARROWED) if item.kind == "ClusterRoleBinding")
    return Path(lambda world, _: plan_steps(world, None, "demo"), stale)


def helm_upgrade(cluster, changes, is_random):
    """It also drops all that `_release` has shipped."""
    operator = _release(cluster, is_random)
    old = [as_manifest(item) for item in cluster.shipped]
    earlier = [Obj(after, spec={}) for _, after in changes if after.kind == FOREIGN.name]
    manifests, release = (
        ReleaseObjects([*old, *earlier], [after for _, after in changes], HOME, False),
        Ref("Release", NAME, HOME),
    )

    def plan(world, _):
        effects = [*dropped(world, release, manifests), *updated(world, release, manifests)]
        return Plan(steps=[Upgrade(release, 1, "", print, effects)])

    def perform(step, outcome):
        if isinstance(step, Upgrade):
            for _, after in changes:  # Helm leaves a key that the chart never had
                outcome.patch(outcome.find(after).uid, {key: after[key] for key in ("data", "spec") if key in after})
            for live in filter(None, map(outcome.find, old)):
                if live.annotations.get("helm.sh/resource-policy") != "keep":
                    outcome.delete(live.uid)

    return Path(plan, operator, perform, tuple(old))


def files_apply(cluster, changes, _):
    def plan(world, _):
        entries = [
            Entry(Manifest(after, "in.yaml"), served_kind(world, after), True, live=live) for live, after in changes
        ]
        return plan_manifests(world, SimpleNamespace(entries=entries))

    return Path(
        plan, None, lambda step, outcome: isinstance(step, ApplyManifest) and outcome.replace(step.entry.wanted)
    )


def olm_upgrade(cluster, changes, _):
    """The new bundle has the operator's Deployment, and nothing else that the old CSV owns."""
    csv = cluster.add(make(CSV, NAME, HOME))
    operator = _operator(cluster, "olm", owners=[csv])
    newer = make(CSV, "newer", HOME, spec={"install": {"spec": {"deployments": [{"name": NAME}]}}})
    bundle = [after for _, after in changes if after.kind in ("CustomResourceDefinition", "Secret", "ConfigMap")]

    def perform(step, outcome):
        if isinstance(step, Trigger):
            outcome.patch(operator.uid, {"metadata": {"ownerReferences": None}})
            for after in bundle:
                outcome.replace(after)
            outcome.delete(csv.uid)

    def plan(world, _):
        return Plan(steps=[Trigger()], effects=list(bundle_effects(world, HOME, [newer, *bundle], csv)))

    return Path(plan, csv, perform)


def kudo_upgrade(cluster, changes, _):
    plain = [after for _, after in changes if after.kind not in (FOREIGN.name, kinds.VOLUME.name)]
    templates = {str(index): json.dumps(after, indent=1) for index, after in enumerate(plain)}

    def perform(step, outcome):
        for after in plain if isinstance(step, Trigger) else ():
            outcome.patch(outcome.find(after).uid, {key: after[key] for key in ("data", "spec") if key in after})

    return Path(
        lambda world, _: Plan(steps=[Trigger()], effects=template_effects(world, HOME, templates)), None, perform
    )


def restore(cluster, changes, _):
    """The backup also has a resource that needs the schema that was saved."""
    backup = [copy.deepcopy(after) for _, after in changes]
    for crd in (item for item in list(backup) if item.kind == kinds.CRD.name):
        identity = {"apiVersion": f"{crd['spec']['group']}/v1", "kind": crd["spec"]["names"]["kind"]}
        backup.append(Obj(identity, metadata={"name": "saved", "namespace": HOME}, spec={"added": 1}))
    return Path(lambda world, _: plan_restore(world, backup))


def op_dev(cluster, changes, _):
    def plan(world, _):
        return Plan(steps=[Apply(served_kind(world, after), after, live, after) for live, after in changes])

    return Path(plan)


def migration(cluster, _changes, _):
    crd = cluster.add(definition(OWN, status={"storedVersions": ["v0", "v1"]}))
    cluster.add_data(make(OWN, "main", HOME, spec={"size": 1}))
    return Path(lambda world, _: plan_migration(world, crd.name, HOME, ""))


REMOVALS = (
    *(helm_uninstall, olm_uninstall, olm_v1_uninstall, kudo_uninstall, operands, files_uninstall),
    *(flux_uninstall, leftovers, catalog_remove, groups_repair),
)
UPDATES = (helm_upgrade, files_apply, olm_upgrade, kudo_upgrade, restore, op_dev, migration)


def overwritten_secret(cluster):
    live = cluster.add_data(make(kinds.SECRET, cluster.fresh_name(), HOME, data={"key": "generated"}))
    return live, Obj(as_manifest(live), data={"key": "placeholder"})


def overwritten_resource(cluster):
    live = cluster.add_data(make(FOREIGN, cluster.fresh_name(), HOME, spec={"key": "edited"}))
    return live, Obj(as_manifest(live), spec={"key": "default"})


def dropped_field(cluster):
    kind = kinds.Kind("typed.example.org/v1", "Typed", "typeds")
    live = cluster.add(definition(kind, ("size", "tls")))
    cluster.add_data(make(kind, "main", PLACES[0], spec={"size": 1, "tls": 1}))
    return live, as_manifest(definition(kind, ("size", "added")))


def scale_down(cluster):
    live = add_stateful_set(cluster, cluster.fresh_name(), HOME, whenScaled="Delete")
    return live, Obj(as_manifest(live), spec=live["spec"] | {"replicas": 1})


def reclaimed_volume(cluster):
    spec, status = {"persistentVolumeReclaimPolicy": "Retain"}, {"phase": "Released"}
    live = cluster.add(make(kinds.VOLUME, cluster.fresh_name(), spec=spec, status=status))
    return live, Obj(as_manifest(live), spec={"persistentVolumeReclaimPolicy": "Delete"})


CHANGES = (overwritten_secret, overwritten_resource, dropped_field, scale_down, reclaimed_volume)


def new_cluster(seed):
    cluster = RandomCluster(random.Random(seed))
    cluster.add(definition(FOREIGN), definition(TENANT), is_its=False)
    return cluster


def carry_out(cluster, path, consent, is_interrupted=False, **options):
    """Plans, clears and runs it as the executor would. It raises Error if that is refused before any write.

    If it `is_interrupted` once the operator has stopped, the rest is planned anew, as by a second run.
    """
    outcome, clearance, stop = Outcome({item.uid: item for item in cluster.objects}), None, None
    asked = UninstallOptions(name=NAME, namespace=HOME, consent=consent, **options)
    for _ in range(5):
        world = discoverable(World(list(outcome.live.values()), cluster.hidden))
        try:
            goes_on = isinstance(stop, ClearAgain) and not is_interrupted
            plan = clearance.rest_after(stop) if goes_on else path.plan(world, asked)
            clearance = clear(world, with_reactions(world, plan), consent, clearance)
        except Error:
            if clearance:
                return outcome
            raise
        if not (stop := outcome.run(clearance.plan.steps, path.perform)):
            return outcome
    raise AssertionError("it never stops planning")

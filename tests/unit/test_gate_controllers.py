"""What Flux, OLM and KUDO do about a write that cannot be previewed, whichever command has planned it."""

import contextlib
import json

import pytest

from kubectl_plugins.actions.runtime.reactions import with_reactions
from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.gitops_kinds import HELM_RELEASE, KUSTOMIZATION, SOURCES
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.engines.api.verdict import safe_to_paste
from kubectl_plugins.engines.kudo.api import INSTANCE, OPERATOR_VERSION
from kubectl_plugins.engines.olm.api.kinds import (
    CATALOG_SOURCE,
    CSV,
    INSTALL_PLAN,
    OPERATOR_GROUP,
    PACKAGE_MANIFEST,
    SUBSCRIPTION,
)
from kubectl_plugins.engines.olm.effects import bundle_effects
from kubectl_plugins.engines.olm_v1.api import CATALOG, EXTENSION
from kubectl_plugins.model.codes import CANNOT_CHECK, Refused
from kubectl_plugins.model.consent import Consent
from kubectl_plugins.model.effects import Update
from kubectl_plugins.model.plan import Plan
from kubectl_plugins.model.writes import Create, Patch, Remove
from kubectl_plugins.safety.fixes import gated, unless_it_overwrites
from kubectl_plugins.safety.gate import clear
from kubectl_plugins.upgrades.schemas import pruned
from tests.support.gitops import git_repository, helm_release, helm_repository, kustomization
from tests.support.objects import definition, discoverable, make, release_record
from tests.support.random_clusters import FOREIGN
from tests.support.recordings import World

COPY = kinds.Kind("copy.example.com/v1", "Copy", "copies", namespaced=False)
FLUX = [definition(kind) for kind in (HELM_RELEASE, KUSTOMIZATION, *SOURCES.values())]


def precautions(objects, step, hidden=None, **consent):
    """The names of what is saved, and of the volumes that are retained."""
    world = discoverable(World(objects, hidden))
    plan = clear(world, with_reactions(world, Plan(steps=[step])), Consent(**consent)).plan
    assert not any("delete" in warning.fix.tokens for warning in plan.warnings)  # it is all still in use
    return {item.name for item in plan.saved}, {edit.object.name for edit in plan.protections}


def storage(namespace, **options):
    volume = make(kinds.VOLUME, "disk", spec={"persistentVolumeReclaimPolicy": "Delete"})
    return make(kinds.VOLUME_CLAIM, "data", namespace, spec={"volumeName": "disk"}, **options), volume


@pytest.mark.parametrize("what", ["spec", "values", "no values", "source", "interval", "suspend", "later", "other"])
def test_all_that_a_helm_release_has_is_at_risk_once_flux_is_set_off(what):
    claim, volume = storage("demo")
    key = make(kinds.SECRET, "key", "demo", data={"a": "b"})
    values, other = (make(kinds.CONFIG_MAP, name, "flux-system", data={}) for name in ("values", "other"))
    reads = [{"kind": "ConfigMap", "name": "values"}]
    release = helm_release("shop", "demo", storageNamespace="demo", valuesFrom=reads)
    source, record = helm_repository("s3://charts"), release_record("shop", "demo", [claim, key])
    step = {
        "spec": Patch(HELM_RELEASE, release, {"spec": {"values": {"a": 1}}}),
        "values": Patch(kinds.CONFIG_MAP, values, {"data": {"a": "1"}}),
        "no values": Remove(kinds.CONFIG_MAP, values),
        "source": Patch(SOURCES["HelmRepository"], source, {"spec": {"url": "s3://others"}}),
        "interval": Patch(HELM_RELEASE, release, {"spec": {"interval": "1h"}}),
        "suspend": Patch(HELM_RELEASE, release, {"spec": {"suspend": True}}),
        "later": Patch(HELM_RELEASE, release, {"spec": {"suspend": True, "values": {"a": 1}}}),
        "other": Patch(kinds.CONFIG_MAP, other, {"data": {"a": "1"}}),
    }[what]
    saved, retained = precautions([*FLUX, claim, volume, key, values, other, release, source, record], step)
    is_set_off = what not in ("suspend", "other")
    assert (saved & {"key", "data"}, retained) == (({"key", "data"}, {"disk"}) if is_set_off else (set(), set()))


def test_values_are_not_changed_where_their_readers_cannot_be_seen():
    values = make(kinds.CONFIG_MAP, "values", "demo", data={})
    step, hidden = Patch(kinds.CONFIG_MAP, values, {"data": {"a": "1"}}), {"HelmRelease": Gap.FORBIDDEN}
    assert precautions([values], step, hidden) == (set(), set())  # there is no Flux
    with pytest.raises(Refused, match="HelmReleases cannot be read"):
        precautions([*FLUX, values], step, hidden)


@pytest.mark.parametrize("prunes", [True, False])
def test_what_a_kustomization_may_prune_is_at_risk(prunes):
    claim, volume = storage("demo")
    owner, source = kustomization(claim), git_repository()
    owner["spec"]["prune"] = prunes
    step = Patch(SOURCES["GitRepository"], source, {"spec": {"ref": {"tag": "v2"}}})
    assert precautions([*FLUX, claim, volume, owner, source], step)[1] == ({"disk"} if prunes else set())


@pytest.mark.parametrize("side", ["owned", "required"])
@pytest.mark.parametrize(
    ("approval", "saved"), [("Automatic", {FOREIGN.resource, "mine", "shop-settings"}), ("Manual", set())]
)
def test_resources_are_saved_before_olm_replaces_their_crd_unasked(approval, saved, side):
    head = {"customresourcedefinitions": {side: [{"name": FOREIGN.resource}]}}
    channels = [{"name": "stable", "currentCSV": "shop.v2", "currentCSVDesc": head}]
    offer = {"catalogSource": "example", "catalogSourceNamespace": "olm", "channels": channels}
    objects = [
        make(PACKAGE_MANIFEST, "shop", "demo", status=offer),
        definition(FOREIGN),
        make(FOREIGN, "mine", "team-a", spec={"legacy": 1}),
        *(make(kinds.CONFIG_MAP, name, "demo", data={"a": "b"}) for name in ("shop-settings", "other")),
    ]
    spec = {"name": "shop", "source": "example", "sourceNamespace": "olm", "installPlanApproval": approval}
    assert precautions(objects, Create(SUBSCRIPTION, make(SUBSCRIPTION, "shop", "demo", spec=spec)))[0] == saved

    catalog, csv = make(CATALOG_SOURCE, "example", "olm", spec={"image": "a"}), make(CSV, "shop.v1", "demo", spec=head)
    objects += [csv, make(SUBSCRIPTION, "shop", "demo", spec=spec, status={"installedCSV": csv.name})]
    assert precautions(objects, Patch(CATALOG_SOURCE, catalog, {"spec": {"image": "b"}}))[0] == saved
    assert precautions(objects, Create(CATALOG_SOURCE, catalog))[0] == saved


def test_what_olm_deletes_by_label_is_followed():
    csv, group = make(CSV, "shop.v1", "demo"), make(OPERATOR_GROUP, "own", "demo", spec={"targetNamespaces": ["a"]})
    role = make(
        kinds.CLUSTER_ROLE,
        "shop",
        metadata={"labels": {"olm.owner": csv.name, "olm.owner.namespace": "demo", "olm.managed": "true"}},
    )
    copy = make(CSV, csv.name, "a", metadata={"labels": {"olm.copiedFrom": "demo"}})
    keys = [make(kinds.SECRET, f"of-{owner.name}", "a", owners=[owner]) for owner in (role, copy)]
    objects = [csv, group, role, copy, *keys]
    assert precautions(objects, Remove(CSV, csv))[0] == {"of-shop", "of-shop.v1"}
    for targets, saved in ((["b"], {"of-shop.v1"}), (["a", "b"], set())):
        assert precautions(objects, Patch(OPERATOR_GROUP, group, {"spec": {"targetNamespaces": targets}}))[0] == saved


def test_what_an_extension_owns_is_saved_before_its_source_changes():
    extension = make(EXTENSION, "shop", spec={"source": {"catalog": {"version": "1"}}})
    objects = [extension, make(kinds.SECRET, "key", "demo", owners=[extension])]
    assert precautions(objects, Patch(EXTENSION, extension, {"spec": {"source": {"catalog": {"version": "2"}}}}))[
        0
    ] == {"key"}


def test_a_changed_instance_is_saved_with_all_that_it_owns():
    spec = {"operatorVersion": {"name": "shop-1"}, "parameters": {"PASSWORD": "first"}}
    instance = make(INSTANCE, "shop", "demo", spec=spec)
    child = make(INSTANCE, "shop-db", "demo", owners=[instance])
    objects = [instance, child, make(kinds.SECRET, "key", "demo", owners=[child]), *storage("demo", owners=[child])]
    step = Patch(INSTANCE, instance, {"spec": {"parameters": {"PASSWORD": "second"}}})
    assert precautions(objects, step) == ({"shop", "key", "data"}, {"disk"})


@pytest.mark.parametrize(("task", "retained"), [("Apply", set()), ("Toggle", {"disk"}), ("Delete", {"disk"})])
def test_what_has_the_name_of_a_new_instances_template_is_at_risk(task, retained):
    templates = {
        "key": "kind: Role\nmetadata: {name: a}\n{{ else }}\n"
        "kind: Secret\nmetadata:\n  labels: {name: a}\n  name: {{ .Name }}-{{ if .A }}tls{{ else }}key{{ end }}",
        "claim": "{{ if .Params.B }}\nkind: PersistentVolumeClaim\nmetadata: {name: data}\n{{ end }}",
    }
    spec = {"templates": templates, "tasks": [{"kind": task, "spec": {"resources": ["claim"]}}]}
    keys = (make(kinds.SECRET, name, "demo") for name in ("shop-key", "other-key"))
    objects = [make(OPERATOR_VERSION, "shop-1", "demo", spec=spec), *keys, *storage("demo")]
    instance = make(INSTANCE, "shop", "demo", spec={"operatorVersion": {"name": "shop-1"}})
    assert precautions(objects, Create(INSTANCE, instance)) == ({"shop-key", "data"}, retained)


@pytest.mark.parametrize(("named", "saved"), [({}, "shop-db-key"), ({"instanceName": "zk"}, "zk-key")])
def test_so_is_what_the_resource_of_a_stored_dependency_names(named, saved):
    template = f"kind: {FOREIGN.name}\nmetadata:\n  name: a\nspec:\n  secretName: {{{{ .Name }}}}-key"
    tasks = [{"kind": "KudoOperator", "spec": {"package": "db", **named}}]
    objects = [
        definition(FOREIGN),
        make(OPERATOR_VERSION, "shop-1", "demo", spec={"tasks": tasks}),
        make(OPERATOR_VERSION, "db-1", "demo", spec={"operator": {"name": "db"}, "templates": {"a": template}}),
        *(make(kinds.SECRET, name, "demo") for name in ("shop-db-key", "zk-key", "shop-key")),
    ]
    instance = make(INSTANCE, "shop", "demo", spec={"operatorVersion": {"name": "shop-1"}})
    assert precautions(objects, Create(INSTANCE, instance))[0] == {saved}


@pytest.mark.parametrize(
    ("before", "target", "least", "is_refused"),
    [
        (None, "db", 1, True),
        (None, "db", 2, False),
        (None, "other", 1, False),
        ({"replicas": 1}, "db", 1, True),
        ({"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Retain"}}, "db", 1, True),
        ({"minReadySeconds": 1}, "db", 1, False),
    ],
)
def test_no_claim_is_newly_left_to_an_autoscaler_that_exists(before, target, least, is_refused):
    spec = {
        "replicas": 2,
        "volumeClaimTemplates": [{"metadata": {"name": "data"}}],
        "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"},
    }
    members = make(kinds.STATEFUL_SET, "db", "demo", spec=spec | (before or {}))
    bounds = {"minReplicas": least, "scaleTargetRef": {"kind": "StatefulSet", "name": target}}
    objects = [make(kinds.AUTOSCALER, "db", "demo", spec=bounds), make(kinds.VOLUME_CLAIM, "data-db-1", "demo")]
    step = Patch(kinds.STATEFUL_SET, members, {"spec": spec}) if before else Create(kinds.STATEFUL_SET, members)
    with pytest.raises(Refused, match="data-db-1 would be deleted") if is_refused else contextlib.nullcontext():
        assert protected(objects + [members] * bool(before), step) == (set(), set())


def protected(objects, step):
    plan = clear(discoverable(World(objects)), Plan(steps=[step]), Consent()).plan
    return {item.name for item in plan.saved} & {"key"}, {edit.object.name for edit in plan.protections}


@pytest.mark.parametrize(
    "changed", [FOREIGN, kinds.DEPLOYMENT, kinds.JOB, kinds.AUTOSCALER], ids=lambda kind: kind.name
)
@pytest.mark.parametrize(("is_pod_going", "retained"), [(False, {"disk"}), (True, set())])
def test_a_deleted_claim_is_at_risk_when_an_operator_may_replace_its_pod(changed, is_pod_going, retained):
    going = {"deletionTimestamp": "2026-01-01T00:00:00Z"}
    spec = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
    pod, item = (
        make(kinds.POD, "db-0", "team-a", spec=spec, metadata=going if is_pod_going else {}),
        make(changed, "any", "ops"),
    )
    objects = [definition(FOREIGN), pod, item, *storage("team-a", metadata=going)]
    assert protected(objects, Patch(changed, item, {"spec": {"a": 1}}))[1] == retained


def test_what_has_an_owner_of_an_unknown_kind_is_at_risk_once_that_is_served():
    absent, other = make(FOREIGN, "db", "demo"), kinds.Kind("other.example.org/v1", "Other", "others")
    objects = [make(kinds.SECRET, "key", "demo", owners=[absent]), *storage("demo", owners=[absent])]
    assert protected(objects, Create(kinds.CRD, definition(FOREIGN))) == ({"key"}, {"disk"})
    assert protected(objects, Create(kinds.CRD, definition(other))) == (set(), set())


@pytest.mark.parametrize(
    ("operation", "has_owner", "is_at_risk"),
    [("DELETE", False, True), ("DELETE", True, False), ("CREATE", False, False)],
)
def test_what_a_webhook_keeps_from_the_garbage_collector_is_at_risk(operation, has_owner, is_at_risk):
    owner = make(kinds.DEPLOYMENT, "owner", "demo")
    orphan = make(FOREIGN, "db", "demo", owners=[owner])
    rules = [{"operations": [operation], "apiGroups": [FOREIGN.group], "resources": ["*"]}]
    webhook = make(kinds.VALIDATING_WEBHOOKS, "guard", webhooks=[{"name": "guard", "rules": rules}])
    objects = [definition(FOREIGN), orphan, webhook, *[owner] * has_owner, *storage("demo", owners=[orphan])]
    assert bool(protected(objects, Remove(kinds.VALIDATING_WEBHOOKS, webhook))[1]) == is_at_risk


def test_the_secret_that_an_ingress_no_longer_asks_for_is_saved():
    kind, marks = (
        kinds.Kind("networking.k8s.io/v1", "Ingress", "ingresses"),
        {"annotations": {"cert-manager.io/issuer": "ca"}},
    )
    ingress = make(kind, "web", "demo", metadata=marks, spec={"tls": [{"secretName": "key"}]})
    step = Patch(kind, ingress, {"spec": {"tls": [{"secretName": "other"}]}})
    assert protected([make(kinds.SECRET, "key", "demo")], step)[0] == {"key"}


@pytest.mark.parametrize(
    ("kind", "spec", "user"), [(CATALOG_SOURCE, "image", SUBSCRIPTION), (CATALOG, "source", EXTENSION)]
)
def test_a_catalog_is_not_changed_where_its_users_cannot_be_seen(kind, spec, user):
    catalog = make(kind, "example", "olm" if kind.namespaced else "", spec={spec: "one"})
    step = Patch(kind, catalog, {"spec": {spec: "two"}})
    assert precautions([catalog], step) == (set(), set())
    with pytest.raises(Refused, match=f"{user.name}s cannot be read"):
        precautions([catalog], step, {user.name: Gap.FORBIDDEN})


@pytest.mark.parametrize(("marks", "saved"), [("labels", {"copy"}), ("annotations", set())])
def test_what_a_resource_has_placed_in_a_namespace_is_saved_before_its_labels_change(marks, saved):
    namespace, bundle = make(kinds.NAMESPACE, "demo"), make(COPY, "bundle", spec={"selector": {"team": "a"}})
    secrets = make(kinds.SECRET, "copy", "demo", owners=[bundle]), make(kinds.SECRET, "mine", "demo")
    step = Patch(kinds.NAMESPACE, namespace, {"metadata": {marks: {"team": "b"}}})
    assert precautions([definition(COPY), namespace, bundle, *secrets], step) == (saved, set())


@pytest.mark.parametrize(
    ("name", "author", "is_owned", "saved"),
    [
        ("store", "kubectl-create", False, {"key"}),
        ("store", "kubectl-patch", True, {"key"}),
        ("store", "its-operator", True, set()),
        ("store", "", False, {"key"}),
        ("other", "kubectl-create", False, set()),
    ],
)
def test_a_persons_secret_is_saved_before_a_resource_that_waits_goes_on_to_overwrite_it(name, author, is_owned, saved):
    waiting = make(FOREIGN, "password", "demo", spec={"storeRef": {"name": "store"}, "target": {"name": "key"}})
    secret = make(kinds.SECRET, "key", "demo", data={"a": "b"}, owners=[waiting] * is_owned)
    secret["metadata"]["managedFields"] = [{"manager": author, "fieldsV1": {"f:data": {}}}] * bool(author)
    objects, store = [definition(FOREIGN), waiting, secret], make(FOREIGN, name, "demo", spec={"server": "right"})
    assert precautions(objects, Create(FOREIGN, store)) == (saved, set())
    world = discoverable(World(objects))
    finding = CANNOT_CHECK.at(store, "", fix=world.origin.kubectl("patch", FOREIGN.resource, name))
    assert bool(unless_it_overwrites(world, finding, FOREIGN, store).fix) == (not saved)


def test_so_is_any_that_a_resource_of_a_related_api_group_names():
    generator = kinds.Kind(f"generators.{FOREIGN.group}/v1", "Password", "passwords")
    waiting = make(FOREIGN, "push", "demo", spec={"from": "new", "data": [{"remoteRef": {"remoteKey": "key"}}]})
    objects = [definition(FOREIGN), waiting, make(kinds.SECRET, "key", "demo", data={"a": "b"})]
    assert precautions(objects, Create(generator, make(generator, "new", "demo", spec={"a": 1})))[0] == {"key"}


@pytest.mark.parametrize("change", ["overlap", "apart", "static", "claim", "label"])
def test_what_an_operators_deployment_owns_is_at_risk_where_olm_may_fail_its_csv(change):
    owned = {"customresourcedefinitions": {"owned": [{"name": "shops.example.com", "kind": "Shop", "version": "v1"}]}}
    apis, objects, groups = {"olm.providedAPIs": "Shop.v1.example.com"}, [], {}
    for place in ("a", "b"):
        selecting = {"selector": {"matchLabels": {"team": place}}}
        groups[place] = make(
            OPERATOR_GROUP, "own", place, spec=selecting, status={"namespaces": [place]}, metadata={"annotations": apis}
        )
        deployment = make(kinds.DEPLOYMENT, "shop", place, metadata={"labels": {"olm.owner": "shop.v1"}})
        objects += [groups[place], deployment, make(CSV, "shop.v1", place, spec=owned)]
        objects += [make(kinds.SECRET, f"key-{place}", place, owners=[deployment])]
    spaces = {name: make(kinds.NAMESPACE, name, metadata={"labels": {"team": name}}) for name in "abc"}
    static = {"spec": {"staticProvidedAPIs": True}, "metadata": {"annotations": {"olm.providedAPIs": None}}}
    claim = make(OPERATOR_GROUP, "own", "c", spec={"targetNamespaces": ["b"]}, metadata={"annotations": apis})
    step, saved = {
        "overlap": (Patch(OPERATOR_GROUP, groups["a"], {"spec": {"targetNamespaces": ["a", "b"]}}), {"key-a", "key-b"}),
        "apart": (Patch(OPERATOR_GROUP, groups["a"], {"spec": {"targetNamespaces": ["a", "c"]}}), set()),
        "static": (Patch(OPERATOR_GROUP, groups["a"], static), {"key-a"}),
        "claim": (Create(OPERATOR_GROUP, claim), {"key-b"}),
        "label": (Patch(kinds.NAMESPACE, spaces["b"], {"metadata": {"labels": {"team": "a"}}}), {"key-a", "key-b"}),
    }[change]
    assert precautions([*objects, *spaces.values()], step)[0] == saved


@pytest.mark.parametrize(("labels", "saved"), [({"olm.managed": "true"}, set()), ({"team": "a"}, {"settings"})])
def test_a_bundles_config_map_is_saved_if_it_loses_a_persons_labels(labels, saved):
    live = make(kinds.CONFIG_MAP, "settings", "demo", data={"a": "b"}, metadata={"labels": labels})
    manifest = Obj(apiVersion="v1", kind="ConfigMap", metadata={"name": "settings"}, data={"a": "b"})
    world = discoverable(World([live]))
    plan = Plan(steps=[], effects=list(bundle_effects(world, "demo", [manifest], Obj())))
    assert {item.name for item in clear(world, plan, Consent()).plan.saved} == saved


def test_an_engines_object_can_be_edited_with_only_its_metadata_in_hand():
    world = discoverable(World([make(CSV, "shop.v1", "demo")]))
    head = world.list(CSV, "demo", metadata_only=True).first
    assert not head.is_whole
    assert not clear(world, Plan(steps=[], effects=[Update(CSV, head, head)]), Consent()).plan.saved


def unpreviewed(**spec):
    """Its source isn't there, or isn't a chart repository."""
    return helm_release("shop", "demo", storageNamespace="demo", **spec)


def new_values(release):
    return Patch(HELM_RELEASE, release, {"spec": {"values": {"a": 1}}})


@pytest.mark.parametrize("marks", [{}, {"helm.sh/resource-policy": "keep"}])
def test_a_stateful_set_whose_next_state_is_unknown_may_let_its_claims_go(marks):
    spec = {"volumeClaimTemplates": [{"metadata": {"name": "data"}}]}
    members = make(kinds.STATEFUL_SET, "db", "demo", spec=spec, metadata={"annotations": marks})
    claim, volume = storage("demo")
    claim["metadata"]["name"] = "data-db-1"
    objects = [*FLUX, members, claim, volume, release_record("shop", "demo", [members])]
    assert precautions(objects, new_values(unpreviewed()))[1] == {"disk"}


KEPT = {"helm.sh/resource-policy": "keep"}


@pytest.mark.parametrize(
    ("stored", "live", "retained"),
    [
        (KEPT, KEPT, set()),
        ({}, KEPT, {"disk"}),
        (KEPT, {}, {"disk"}),
        (KEPT, KEPT | {"helm.sh/hook": "pre-upgrade"}, {"disk"}),
        ({}, {"kustomize.toolkit.fluxcd.io/prune": "disabled"}, {"disk"}),
    ],
)
def test_a_mark_keeps_a_claim_only_if_all_that_helm_does_respects_it(stored, live, retained):
    (manifest, _), (claim, volume) = (storage("demo", metadata={"annotations": marks}) for marks in (stored, live))
    claim["metadata"]["annotations"] = live | {"meta.helm.sh/release-name": "shop"}
    objects = [*FLUX, claim, volume, release_record("shop", "demo", [manifest])]
    assert precautions(objects, new_values(unpreviewed()))[1] == retained


@pytest.mark.parametrize("is_owned", [True, False])
def test_a_resources_secret_is_saved_before_it_gains_a_key(is_owned):
    resource = make(FOREIGN, "maker", "demo")
    secret = make(kinds.SECRET, "login", "demo", data={"a": "b"}, owners=[resource] * is_owned)
    step = Patch(kinds.SECRET, secret, {"data": {"user": "c"}})
    assert precautions([definition(FOREIGN), resource, secret], step)[0] == ({"login"} if is_owned else set())


@pytest.mark.parametrize(
    ("embedded", "lost"),
    [
        ({"kind": "Pod", "metadata": {"name": "a", "labels": {"a": "1"}}}, []),
        ({"metadata": {"annotations": {"port": 9090, "team": "a"}}}, [("pod", "metadata", "annotations")]),
        ({"kind": 1, "metadata": {"name": 1}}, [("pod", "kind"), ("pod", "metadata", "name")]),
    ],
)
def test_an_embedded_resource_loses_metadata_of_the_wrong_type(embedded, lost):
    schema = Obj(properties={"pod": {"x-kubernetes-embedded-resource": True}})
    assert list(pruned({"pod": embedded}, schema)) == lost


@pytest.mark.parametrize(
    ("crds", "place", "saved"),
    [("CreateReplace", "flux-system", {"mine"}), ("CreateReplace", "other", set()), ("Skip", "flux-system", set())],
)
def test_resources_are_saved_before_flux_replaces_their_crd_unseen(crds, place, saved):
    labels = {"helm.toolkit.fluxcd.io/name": "shop", "helm.toolkit.fluxcd.io/namespace": place}
    crd = definition(FOREIGN, metadata={"labels": labels})
    objects = [*FLUX, crd, make(FOREIGN, "mine", "team-a", spec={"legacy": 1})]
    assert precautions(objects, new_values(unpreviewed(upgrade={"crds": crds})))[0] & {"mine"} == saved


def test_the_records_that_flux_may_forget_are_saved():
    records = [
        release_record("shop", "demo", [], revision=number, status="deployed" if number == 5 else "superseded")
        for number in range(1, 6)
    ]
    found = precautions([*FLUX, *records], new_values(unpreviewed()))[0]
    assert found - {"shop"} == {record.name for record in records}


def test_a_source_sets_off_the_readers_of_a_chart_that_is_made_from_it():
    source, (claim, volume) = helm_repository(), storage("demo")
    reference = {"kind": source.kind, "name": source.name}
    chart = make(SOURCES["HelmChart"], "app", source.namespace, spec={"sourceRef": reference})
    release = unpreviewed(chartRef={"kind": chart.kind, "name": chart.name})
    objects = [*FLUX, source, chart, release, claim, volume, release_record("shop", "demo", [claim])]
    assert precautions(objects, Patch(SOURCES[source.kind], source, {"spec": {"url": "oci://b"}}))[1] == {"disk"}


@pytest.mark.parametrize("is_deleted", [False, True])
@pytest.mark.parametrize(("reads", "retained"), [("values", {"disk"}), ("other", set())])
def test_values_that_an_operator_makes_set_flux_off_too(is_deleted, reads, retained):
    maker, (claim, volume) = make(FOREIGN, "maker", "flux-system", spec={"a": 1}), storage("demo")
    values = make(kinds.SECRET, "values", "flux-system", owners=[maker])
    release = unpreviewed(valuesFrom=[{"kind": "Secret", "name": reads}])
    objects = [*FLUX, definition(FOREIGN), maker, values, release, claim, volume]
    step = Remove(FOREIGN, maker) if is_deleted else Patch(FOREIGN, maker, {"spec": {"a": 2}})
    assert precautions([*objects, release_record("shop", "demo", [claim])], step)[1] == retained


@pytest.mark.parametrize("kind", [kinds.SECRET, kinds.CONFIG_MAP])
@pytest.mark.parametrize("write", ["create", "change", "delete"])
def test_what_is_named_after_a_resource_is_saved(kind, write):
    names = ("prometheus-main-db", "main-db-app", "app.main-db.credentials", "main-dbx", "main.db")
    resource = make(FOREIGN, "main-db", "demo", spec={"a": 1})
    objects = [definition(FOREIGN), *(make(kind, name, "demo", data={"a": "b"}) for name in names)]
    objects.append(make(kind, "login", "demo", data={"a": "b"}, metadata={"labels": {"cluster": "main-db"}}))
    step = {
        "create": Create(FOREIGN, resource),
        "change": Patch(FOREIGN, resource, {"spec": {"b": 2}}),
        "delete": Remove(FOREIGN, resource),
    }[write]
    assert precautions(objects + [resource] * (write != "create"), step)[0] - {resource.name} == {*names[:3], "login"}


@pytest.mark.parametrize("kind", [kinds.CONFIG_MAP, kinds.SECRET])
def test_a_resources_inputs_are_saved_since_its_operator_may_write_to_them(kind):
    field, crd = f"my{kind.name}Ref", definition(FOREIGN)
    spec = {"properties": {field: {"type": "object", "properties": {"name": {"type": "string"}}}}}
    crd["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": {"properties": {"spec": spec}}}
    resource = make(FOREIGN, "main", "demo", spec={field: {"name": "tuning"}})
    objects = [crd, resource, make(kind, "tuning", "demo", data={"a": "b"})]
    assert precautions(objects, Patch(FOREIGN, resource, {"spec": {"a": 1}}))[0] == {"tuning"}


@pytest.mark.parametrize(("label", "saved"), [("team", {"registry"}), ("tier", set())])
def test_what_a_resource_will_write_is_saved_before_a_namespace_comes_to_match(label, saved):
    namespace = make(kinds.NAMESPACE, "demo")
    copy = make(COPY, "pull", spec={"selector": {"matchLabels": {"team": "a"}}, "target": {"name": "registry"}})
    secrets = (make(kinds.SECRET, name, "demo", data={"a": "b"}) for name in ("registry", "mine"))
    step = Patch(kinds.NAMESPACE, namespace, {"metadata": {"labels": {label: "a"}}})
    objects = [definition(COPY), namespace, copy, *secrets]
    assert precautions(objects, step)[0] == saved
    world = discoverable(World(objects))
    fix = world.origin.kubectl("label", "namespace", "demo", f"{label}=a", "--overwrite")
    assert bool(gated(world, CANNOT_CHECK.at(namespace, "", fix=fix)).fix) == (not saved)
    for hidden in ("Copy", "Secret") if saved else ("Copy",):
        with pytest.raises(Refused, match="cannot be read"):
            precautions(objects, step, {hidden: Gap.FORBIDDEN})


@pytest.mark.parametrize(("mention", "retained"), [("0", set()), ("ledger", {"disk"})])
def test_nobody_is_told_to_delete_a_claim_that_only_a_name_ties_to_a_resource(mention, retained):
    resource = make(FOREIGN, "login", "demo", spec={"a": mention}, metadata={"finalizers": ["example.com/clean-up"]})
    claim, volume = storage("demo")
    claim["metadata"]["name"] = "data-ledger-0"
    objects = [definition(FOREIGN), resource, claim, volume]
    assert precautions(objects, Remove(FOREIGN, resource), finalizers="run")[1] == retained


def test_what_a_releases_workload_owns_is_at_risk():
    workload = make(kinds.DEPLOYMENT, "web", "demo")
    objects = [*FLUX, workload, *storage("demo", owners=[workload]), release_record("shop", "demo", [workload])]
    assert precautions(objects, new_values(unpreviewed()))[1] == {"disk"}


@pytest.mark.parametrize(("installed", "saved"), [("shop.v2", set()), ("shop.v1", {"shop-settings"})])
@pytest.mark.parametrize(("kind", "place"), [(CATALOG_SOURCE, "olm"), (SUBSCRIPTION, "demo"), (OPERATOR_GROUP, "demo")])
def test_removing_one_of_olms_objects_may_let_another_operator_upgrade(kind, place, installed, saved):
    spec = {"name": "shop", "source": "new", "sourceNamespace": "olm"}
    channels = [{"name": "stable", "currentCSV": "shop.v2"}]
    objects = [
        other := make(kind, "old", place),
        make(SUBSCRIPTION, "shop", "demo", spec=spec, status={"installedCSV": installed}),
        make(CSV, installed, "demo"),
        make(
            PACKAGE_MANIFEST,
            "shop",
            "demo",
            status={"catalogSource": "new", "catalogSourceNamespace": "olm", "channels": channels},
        ),
        make(kinds.CONFIG_MAP, "shop-settings", "demo", data={"a": "b"}),
    ]
    assert precautions(objects, Remove(kind, other))[0] == saved


@pytest.mark.parametrize(("state", "saved"), [("READY", set()), ("TRANSIENT_FAILURE", {"shop-settings"})])
def test_so_may_any_change_to_its_catalog_while_that_is_down(state, saved):
    catalog = make(CATALOG_SOURCE, "new", "olm", status={"connectionState": {"lastObservedState": state}})
    subscription = make(SUBSCRIPTION, "shop", "demo", spec={"name": "shop", "source": "new", "sourceNamespace": "olm"})
    objects = [catalog, subscription, make(kinds.CONFIG_MAP, "shop-settings", "demo", data={"a": "b"})]
    assert precautions(objects, Patch(CATALOG_SOURCE, catalog, {"spec": {"grpcPodConfig": {"a": 1}}}))[0] == saved


@pytest.mark.parametrize("write", ["plan", "csv"])
def test_what_a_csv_owns_is_saved_before_any_write_has_it_replaced(write):
    old, new = make(CSV, "shop.v1", "demo"), make(CSV, "shop.v2", "demo", spec={"replaces": "shop.v1"})
    resource = {"kind": CSV.name, "name": new.name, "manifest": json.dumps(new)}
    status = {"phase": "RequiresApproval", "plan": [{"resolving": new.name, "resource": resource}]}
    spec = {"approval": "Manual", "approved": False, "clusterServiceVersionNames": [new.name]}
    plan = make(INSTALL_PLAN, "next", "demo", spec=spec, status=status)
    state = {"installedCSV": old.name, "currentCSV": new.name}
    subscription = make(SUBSCRIPTION, "shop", "demo", spec={"installPlanApproval": "Manual"}, status=state)
    objects = [old, plan, subscription, make(kinds.SECRET, "key", "demo", owners=[old])]
    step = Create(CSV, new) if write == "csv" else Patch(INSTALL_PLAN, plan, {"spec": {"approved": True}})
    assert precautions(objects, step)[0] == {"key"}


@pytest.mark.parametrize(
    ("failure", "saved"), [("ValidatingAdmissionPolicy 'guard' denied", {"key"}), ("other", set())]
)
@pytest.mark.parametrize("is_deleted", [True, False])
def test_a_deleted_namespace_is_saved_before_a_policy_lets_it_go(failure, saved, is_deleted):
    kind = kinds.Kind("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "policies", namespaced=False)
    status = {"conditions": [{"type": "NamespaceDeletionContentFailure", "status": "True", "message": failure}]}
    namespace = make(kinds.NAMESPACE, "demo", metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"}, status=status)
    policy = make(kind, "guard")
    step = Remove(kind, policy) if is_deleted else Patch(kind, policy, {"spec": {"failurePolicy": "Ignore"}})
    assert protected([namespace, policy, make(kinds.SECRET, "key", "demo")], step)[0] == saved


@pytest.mark.parametrize(("key", "saved"), [("sealed.example.com/managed", {"login"}), ("helm.sh/chart", set())])
def test_a_secret_is_saved_before_an_annotation_hands_it_to_an_operator(key, saved):
    secret = make(kinds.SECRET, "login", "demo", data={"a": "b"})
    assert precautions([secret], Patch(kinds.SECRET, secret, {"metadata": {"annotations": {key: "true"}}}))[0] == saved


@pytest.mark.parametrize(("target", "retained"), [(FOREIGN, {"disk"}), (kinds.DEPLOYMENT, set())])
def test_the_volumes_of_a_resource_that_gets_an_autoscaler_are_retained(target, retained):
    bounds = {"maxReplicas": 1, "scaleTargetRef": {"kind": target.name, "name": "data"}}
    step = Create(kinds.AUTOSCALER, make(kinds.AUTOSCALER, "any", "demo", spec=bounds))
    assert precautions(storage("demo"), step)[1] == retained


def test_what_flux_may_take_over_unseen_is_at_risk():
    members = make(kinds.STATEFUL_SET, "shop", "demo", spec={"volumeClaimTemplates": [{"metadata": {"name": "a"}}]})
    claim, volume = storage("demo", metadata={"labels": {"app.kubernetes.io/managed-by": "script"}})
    claim["metadata"]["name"] = "a-shop-1"
    objects = [*FLUX, definition(FOREIGN), make(FOREIGN, "mine", "demo", spec={"a": 1}), members, claim, volume]
    saved, retained = precautions([*objects, make(HELM_RELEASE, "other", "demo")], new_values(unpreviewed()))
    assert (saved & {"mine", "other"}, retained) == ({"mine"}, {"disk"})


@pytest.mark.parametrize("has_data", [True, False])
def test_a_typo_in_a_helm_release_is_corrected_by_a_patch_only_if_it_has_no_data(has_data):
    release, key = unpreviewed(), make(kinds.SECRET, "key", "demo", data={"a": "b"})
    world = discoverable(World([*FLUX, release, *[key, release_record("shop", "demo", [key])] * has_data]))
    fix = world.origin.kubectl("patch", release.type, "shop", "--type=json", "-p", "[]", namespace=release.namespace)
    assert [bool(each.fix) for each in safe_to_paste(world, [CANNOT_CHECK.at(release, "", fix=fix)])] == [not has_data]


@pytest.mark.parametrize("awaited", ["login", "release"])
@pytest.mark.parametrize(("ready", "retained"), [("False", {"disk"}), ("True", set())])
def test_what_a_helm_release_waits_for_sets_it_off(awaited, ready, retained):
    release, source, (claim, volume) = (
        unpreviewed(dependsOn=[{"name": "base"}]),
        helm_repository("s3://a"),
        storage("demo"),
    )
    release["status"] = source["status"] = {"conditions": [{"type": "Ready", "status": ready}]}
    source["spec"]["secretRef"] = {"name": "login"}
    step = {
        "login": Create(kinds.SECRET, make(kinds.SECRET, "login", source.namespace, data={"a": "b"})),
        "release": Create(HELM_RELEASE, helm_release("base", "other")),
    }[awaited]
    objects = [*FLUX, release, source, claim, volume, release_record("shop", "demo", [claim])]
    assert precautions(objects, step)[1] == retained


def test_a_hooks_claim_and_another_releases_secret_are_within_reach_of_a_chart_that_is_unknown():
    anothers = {"annotations": {"meta.helm.sh/release-name": "other"}}
    hooks = storage("demo", metadata={"annotations": {"helm.sh/hook": "pre-install"}})
    objects = [*FLUX, make(kinds.SECRET, "key", "demo", metadata=anothers), *hooks]
    saved, retained = precautions(objects, new_values(unpreviewed()))
    assert ("key" in saved, retained) == (True, {"disk"})


def test_a_corrected_operator_version_sets_its_instances_off():
    version = make(OPERATOR_VERSION, "shop-1", "demo", spec={"templates": {}})
    instance = make(INSTANCE, "shop", "demo", spec={"operatorVersion": {"name": "shop-1"}})
    step = Patch(OPERATOR_VERSION, version, {"spec": {"templates": {"a": "b"}}})
    assert precautions([version, instance, *storage("demo", owners=[instance])], step)[1] == {"disk"}


@pytest.mark.parametrize(("exists", "retained"), [(False, {"disk"}), (True, set())])
def test_a_version_that_comes_to_be_served_lets_go_of_workloads_that_name_an_absent_owner(exists, retained):
    crd, owner = definition(FOREIGN), make(FOREIGN, "db", "demo")
    workload = make(kinds.DEPLOYMENT, "db", "demo", owners=[Obj(owner, apiVersion=f"{FOREIGN.group}/v9")])
    versions = [*crd["spec"]["versions"], crd["spec"]["versions"][0] | {"name": "v9", "storage": False}]
    objects = [crd, workload, *storage("demo", owners=[workload]), *[owner] * exists]
    assert protected(objects, Patch(kinds.CRD, crd, {"spec": {"versions": versions}}))[1] == retained


@pytest.mark.parametrize(("other", "saved"), [("external-secrets", {"login"}), ("helm", set())])
def test_a_secret_that_a_program_has_added_to_is_saved_before_it_gains_a_key(other, saved):
    managers = [{"manager": name, "fieldsV1": {"f:data": {}}} for name in ("kubectl-op", other)]
    secret = make(kinds.SECRET, "login", "demo", data={"a": "b"}, metadata={"managedFields": managers})
    assert precautions([secret], Patch(kinds.SECRET, secret, {"data": {"host": "c"}}))[0] == saved

"""What a request makes of a cluster's state, with no server."""

import copy

import pytest

from kubectl_plugins import Error, Refused
from kubectl_plugins.cluster.objects import Obj, merge_patch
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.engines.olm.api.subscription import PIN, Install
from kubectl_plugins.engines.olm.install.options import OlmOptions
from kubectl_plugins.engines.olm.install.plan import plan_install
from tests.support.olm import edited, manifests_in, subscribes, world
from tests.support.recordings import final_state, load

NO_PACKAGE_SERVER = {"PackageManifest": Gap.UNAVAILABLE}


def state(name):
    return final_state(load(name))


def with_group():
    events = load("install-succeeds")
    return final_state(events[: next(i for i, event in enumerate(events) if subscribes("widget")(event))])


def without_group():
    return edited(with_group(), "OperatorGroup", "group", None)


def pinned():
    patch = {"metadata": {"annotations": {PIN: "1.1.0"}}}
    return edited(state("upgrade-manual-step-by-step"), "Subscription", "gizmo", patch)


def ask(objects, package, hidden=None, **options):
    asked = OlmOptions(package=package, namespace="demo", **options)
    return world(objects, hidden).gather(lambda snapshot: plan_install(snapshot, asked, 0))


def patch_of(prepared):
    return merge_patch(prepared.present, prepared.wanted)


def refusal(objects, package, hidden=None, **options):
    with pytest.raises(Refused) as caught:
        ask(objects, package, hidden, **options)
    return caught.value.findings[0]


def second_catalog(package):
    (manifest,) = copy.deepcopy(manifests_in("demo", [package]))
    manifest["status"] |= {"catalogSource": "mirror", "catalogSourceNamespace": "demo"}
    return manifest


def test_two_catalogs_are_listed_and_either_can_be_named():
    objects = [*with_group(), second_catalog("widget")]
    finding = refusal(objects, "widget")
    assert finding.code == "AmbiguousCatalog" and "demo/mirror, olm/example" in finding.message
    assert ask(objects, "widget", catalog="mirror").wanted.at("spec.sourceNamespace") == "demo"
    assert ask(objects, "widget", catalog="olm/example").wanted.at("spec.source") == "example"
    assert refusal(objects, "widget", catalog="demo/example").code == "CatalogNotFound"


def test_an_installed_package_stays_with_its_catalog():
    assert not patch_of(ask([*state("install-succeeds"), second_catalog("widget")], "widget"))


def test_no_olm():
    assert refusal(with_group(), "widget", {"Subscription": Gap.NOT_SERVED}).code == "EngineNotFound"


@pytest.mark.parametrize("kind", ["Subscription", "OperatorGroup"])
def test_what_cannot_be_seen_is_not_taken_for_absent(kind):
    assert refusal(with_group(), "widget", {kind: Gap.FORBIDDEN}).code == "CannotCheck"


def test_with_the_package_server_down_only_a_full_request_goes_ahead():
    prepared = ask(with_group(), "widget", NO_PACKAGE_SERVER, channel="stable", catalog="example")
    assert [warning.code for warning in prepared.warnings] == ["PackageServerUnavailable"]
    assert prepared.wanted.at("spec.sourceNamespace") == "olm"
    assert refusal(with_group(), "widget", NO_PACKAGE_SERVER, channel="stable").code == "PackageServerUnavailable"
    full = {"channel": "stable", "catalog": "olm/example"}
    assert "--target-namespaces" in refusal(without_group(), "widget", NO_PACKAGE_SERVER, **full).advice
    blind_pin = ask(with_group(), "gizmo", NO_PACKAGE_SERVER, version="1.1.0", **full)
    assert "startingCSV" not in blind_pin.wanted["spec"]  # a CSV's name is never guessed
    assert (blind_pin.goal.version, blind_pin.goal.exact) == ("1.1.0", True)


def test_a_new_group_is_global_if_that_is_supported_and_else_its_own():
    assert ask(without_group(), "widget").placement.new_group["spec"] == {}
    (own_only,) = copy.deepcopy(manifests_in("demo", ["cog"]))
    own_only["metadata"]["name"] = "homebody"
    own_only["status"]["channels"][0]["currentCSVDesc"]["installModes"] = [{"type": "OwnNamespace", "supported": True}]
    objects = [*without_group(), own_only]
    assert ask(objects, "homebody").placement.new_group["spec"] == {"targetNamespaces": ["demo"]}
    assert refusal(objects, "homebody", watch_all_namespaces=True).code == "UnsupportedInstallMode"


def test_a_deleted_group_comes_back_with_the_targets_that_it_had():
    assert ask(state("drift-group-deleted"), "widget").placement.targets == {"team-a"}


def test_an_existing_group_is_never_changed_or_joined_by_another():
    assert not ask(with_group(), "widget", target_namespaces=["demo"]).placement.new_group
    assert refusal(with_group(), "widget", watch_all_namespaces=True).code == "TargetsDiffer"
    assert refusal(state("install-succeeds"), "widget", target_namespaces=["olm"]).code == "TargetsDiffer"


@pytest.mark.parametrize("name", ["stuck-two-operator-groups", "stuck-wrong-channel", "conflict-overlapping-groups"])
def test_the_same_request_on_a_broken_install_is_left_to_the_judge(name):
    assert not patch_of(ask(state(name), "widget"))


def test_the_subscription_is_found_whatever_its_name():
    prepared = ask(state("install-with-dependency"), "cog", env={"A": "1"})
    assert prepared.wanted.name == "cog-stable-example-olm"
    assert patch_of(prepared) == {"spec": {"config": {"env": [{"name": "A", "value": "1"}]}}}


def test_env_merges_and_config_replaces():
    config = {"env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}], "nodeSelector": {"disk": "ssd"}}
    objects = edited(state("install-succeeds"), "Subscription", "widget", {"spec": {"config": config}})
    merged = ask(objects, "widget", env={"A": None, "B": "3", "C": ""}).wanted.at("spec.config")
    assert merged == config | {"env": [{"name": "B", "value": "3"}, {"name": "C", "value": ""}]}
    replaced = ask(objects, "widget", config={"nodeSelector": {"zone": "a"}}, env={"D": "4"})
    assert replaced.wanted.at("spec.config") == {"nodeSelector": {"zone": "a"}, "env": [{"name": "D", "value": "4"}]}
    assert patch_of(ask(objects, "widget", config={})) == {"spec": {"config": None}}
    assert not patch_of(ask(objects, "widget", env={"A": "1", "ABSENT": None}))


def test_a_config_as_olm_respells_it_is_the_same():
    stored = {"env": [{"name": "A"}], "resources": {"limits": {"cpu": "500m", "memory": "1Gi"}}}
    objects = edited(state("install-succeeds"), "Subscription", "widget", {"spec": {"config": stored}})
    given = {"env": [{"name": "A", "value": ""}], "resources": {"limits": {"cpu": "0.5", "memory": "1024Mi"}}}
    assert not patch_of(ask(objects, "widget", config=given))


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"nodeselector": {}}, "Did you mean nodeSelector"),
        ({"spec": {"config": {}}}, "only what goes under spec.config"),
        ({"env": {"A": "1"}}, "must be a list"),
        ({"env": [{"name": "A", "value": 1}]}, "quotes"),
    ],
)
def test_a_bad_config_names_its_fault(config, words):
    with pytest.raises(Error) as caught:
        ask(with_group(), "widget", config=config)
    assert words in caught.value.message + caught.value.fix


def test_omitted_flags_keep_a_pin():
    prepared = ask(pinned(), "gizmo", env={"A": "1"})
    assert list(patch_of(prepared)["spec"]) == ["config"]
    assert (prepared.goal.csv, prepared.goal.exact) == ("gizmo.v1.1.0", True)
    assert not patch_of(ask(pinned(), "gizmo", approval="manual"))


def test_automatic_unpins_and_approves_the_plan_that_stayed_manual():
    prepared = ask(pinned(), "gizmo", approval="automatic")
    assert patch_of(prepared) == {
        "metadata": {"annotations": {PIN: None}},
        "spec": {"installPlanApproval": "Automatic"},
    }
    assert prepared.goal.plan_to_approve(Install.read(world(pinned()), prepared.wanted)).name == "install-qpwcb"


def test_no_flag_approves_nothing():
    for objects, package in (
        (state("upgrade-manual-step-by-step"), "gizmo"),
        (state("stuck-manual-neighbour"), "widget"),
    ):
        assert not ask(objects, package).goal.may_approve


@pytest.mark.parametrize("version", ["1.0.0", "0.9.0"])
def test_a_downgrade_is_refused(version):
    finding = refusal(pinned(), "gizmo", version=version)
    assert finding.code == "DowngradeRefused" and "older than the installed 1.1.0" in finding.message


def test_a_version_of_another_channel_points_there():
    assert "--channel fast --version 2.0.0" in refusal(with_group(), "lever", version="2.0.0").fix


@pytest.mark.parametrize("options", [{"version": "1.0.0"}, {"approval": "manual"}])
def test_going_manual_beside_automatic_neighbours_takes_a_flag(options):
    objects = state("install-succeeds")
    finding = refusal(objects, "gizmo", **options)
    assert finding.code == "NamespaceWouldBecomeManual" and "widget" in finding.message
    assert (
        ask(objects, "gizmo", make_namespace_manual=True, **options).wanted.at("spec.installPlanApproval") == "Manual"
    )


def test_its_own_dependency_is_no_neighbour():
    assert ask(state("install-with-dependency"), "gadget", version="1.0.0").goal.exact


@pytest.mark.parametrize(
    ("metadata", "owner"),
    [
        ({"annotations": {"argocd.argoproj.io/tracking-id": "x"}}, "Argo CD"),
        ({"labels": {"kustomize.toolkit.fluxcd.io/name": "x"}}, "Flux"),
        ({"annotations": {"meta.helm.sh/release-name": "x"}, "labels": {"app.kubernetes.io/instance": "x"}}, "Helm"),
    ],
)
def test_it_warns_of_another_owner(metadata, owner):
    (warning,) = ask(
        edited(state("install-succeeds"), "Subscription", "widget", {"metadata": metadata}), "widget"
    ).warnings
    assert (warning.code, warning.message.split(" manages")[0]) == ("ManagedElsewhere", owner)


def test_a_name_that_another_package_has_is_not_reused():
    taken = Obj(kind="Subscription", apiVersion="operators.coreos.com/v1alpha1", spec={"name": "cog"})
    taken["metadata"] = {"name": "widget", "namespace": "demo"}
    assert ask([*with_group(), taken], "widget").wanted.name == "widget-example"


def test_our_approval_moves_the_pin_and_says_so():
    prepared = ask(pinned(), "gizmo", approve=True)
    assert patch_of(prepared) == {"metadata": {"annotations": {PIN: "1.2.0"}}}
    assert prepared.main.note == "pinned to 1.2.0, no longer to 1.1.0"


def test_the_version_of_a_breached_pin_is_a_downgrade():
    breached = edited(pinned(), "Subscription", "gizmo", {"metadata": {"annotations": {PIN: "1.0.0"}}})
    assert refusal(breached, "gizmo", version="1.0.0").code == "DowngradeRefused"


def test_a_refusal_gives_the_cause_of_a_catalog_that_is_down():
    status = {"connectionState": None, "message": 'pods "x" violates PodSecurity'}
    with pytest.raises(Refused) as caught:
        ask(edited(with_group(), "CatalogSource", "example", {"status": status}), "nowhere")
    assert [each.code for each in caught.value.findings] == ["PackageNotFound", "CatalogUnreachable"]


def test_a_suggested_command_keeps_the_settings():
    fix = refusal(with_group(), "widget", channel="stabel", env={"A": "1 2", "B": None}, approve=True).fix
    assert "--env 'A=1 2' --env B- --approve --channel stable" in fix

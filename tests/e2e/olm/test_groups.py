"""op-groups against a real OLM. The API server's own authorizer is the judge of what we say about access."""

import json

import pytest

from kubectl_plugins.cluster.kinds import DEPLOYMENT, ROLE_BINDING
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.engines.olm.api.kinds import CSV
from tests.support.replay import eventually


@pytest.fixture
def teams(user, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # where the backups go
    names = [f"{user.namespace}-{letter}" for letter in "abc"]
    for name in names[:2]:
        user.kubectl("create", "namespace", name)
    yield names
    user.kubectl("delete", "namespace", *names, "--wait=false", "--ignore-not-found")


def groups(user, *words, expect=0):
    return Obj(json.loads(user.kubectl("op-groups", *words, "-o=json", expect=expect)))


def set_targets(user, *flags, expect=0):
    return groups(user, "set-targets", *flags, "--wait", "--timeout=100s", "--stable-for=1s", expect=expect)


def findings(user):
    done = user.plain_kubectl("op-groups", "check", "--deep", "-n", user.namespace, "-o=json")
    return {each["code"]: each for each in json.loads(done.stdout)["findings"] if each["severity"] != "info"}


def sees(user, *codes):
    eventually(lambda: set(findings(user)) == set(codes), f"the findings {codes}")
    return findings(user)


def allowed_in(user, places, package="lever"):
    """Where the operator may act, once we and `kubectl auth can-i` are seen to agree about each place."""
    kubectl, allowed = user.plain_kubectl, set()
    (member,) = groups(user, "describe")["members"]
    account = f"--as=system:serviceaccount:{user.namespace}:{package}"
    for place in ["", *places]:
        scope = f"--namespace={place}" if place else "-A"
        answer = kubectl("auth", "can-i", "update", f"{package}s.example.com", account, scope).stdout.strip()
        printed = member["namespaces"].get(place, {}).get("access", member["clusterWideAccess"])
        assert answer == ("yes" if printed in ("granted", "leftover") else "no"), (place, printed)
        allowed |= {place} if answer == "yes" else set()
    return allowed


def test_expand_contract_and_come_home(user, teams):
    a, b, _ = teams
    user.group(targetNamespaces=[a])
    user.install("lever")
    assert allowed_in(user, [a, b]) == {a}
    assert set_targets(user, "--add", b)["effect"]["gained"] == [b]
    assert allowed_in(user, [a, b]) == {a, b}
    assert set_targets(user, "--remove", a)["effect"]["lost"] == [a]
    assert allowed_in(user, [a, b]) == {b}
    set_targets(user, "--target-namespaces", user.namespace)  # left alone, OLM takes five minutes over this one
    assert allowed_in(user, [a, b, user.namespace]) == {user.namespace}
    assert findings(user) == {}


def test_narrow_from_global(user, teams):
    a, b, _ = teams
    user.group(upgradeStrategy="Default")
    user.install("lever")
    assert allowed_in(user, [a, b]) == {"", a, b}
    left = set_targets(user, "--target-namespaces", a, expect=3)
    assert [finding["code"] for finding in left["findings"]] == ["LeftoverClusterAccess"]
    assert allowed_in(user, [a, b]) == {"", a, b}
    (backup,) = set_targets(user, "--target-namespaces", a, "--yes")["backups"]
    assert allowed_in(user, [a, b]) == {a}
    declared = ("auth", "can-i", "list", "nodes", f"--as=system:serviceaccount:{user.namespace}:lever")
    assert user.kubectl(*declared).strip() == "yes"

    user.plain_kubectl("apply", "-f", backup, check=True)
    assert allowed_in(user, [a, b]) == {"", a, b}
    user.paste(sees(user, "LeftoverClusterAccess")["LeftoverClusterAccess"]["fix"] + " --yes --stable-for=1s")
    assert allowed_in(user, [a, b]) == {a}
    set_targets(user, "--watch-all-namespaces")
    assert allowed_in(user, [a, b]) == {"", a, b}


def test_new_labelled_namespace(user, teams):
    a, b, c = teams
    user.kubectl("label", "namespace", a, f"team={user.namespace}")
    user.group(selector={"matchLabels": {"team": user.namespace}})
    user.install("lever")
    user.kubectl("create", "namespace", c)
    user.kubectl("label", "namespace", c, f"team={user.namespace}")
    lag = findings(user).get("TargetsOutOfDate")
    if lag:  # unless the tail of the install happened to have OLM reconcile
        assert allowed_in(user, teams) == {a}
        user.paste(lag["fix"])
    groups(user, "repair", "--wait")
    assert allowed_in(user, [a, b, c]) == {a, c}


def test_misspelt_target(user, teams):
    a, b, typo = teams
    user.group(targetNamespaces=[typo, a, b])
    user.subscribe("lever")
    eventually(lambda: "Succeeded" in user.kubectl("get", "csv"), "the install")
    user.paste(findings(user)["TargetNamespaceMissing"]["fix"])
    user.sees_ready("lever")
    groups(user, "repair", "--wait", "--yes")
    assert allowed_in(user, [a, b]) == {a, b}


def test_failed_member_is_cured(user, teams):
    user.group(targetNamespaces=teams[:2])
    user.subscribe("sprocket")
    user.paste(user.sees("sprocket", "UnsupportedInstallMode")["fix"] + " --wait")
    assert findings(user) == {}
    refusal = set_targets(user, "--target-namespaces", ",".join(teams[:2]), expect=1)
    assert [finding["code"] for finding in refusal["findings"]] == ["UnsupportedInstallMode"]


def test_edited_binding_is_made_anew(user, teams):
    a = teams[0]
    user.group(targetNamespaces=[a])
    user.install("lever")
    (binding,) = user.cluster.fetch(Query(ROLE_BINDING, a))
    user.cluster.request(
        "PATCH", ROLE_BINDING.path(a, binding.name), body={"subjects": [{"kind": "User", "name": "x"}]}
    )
    eventually(lambda: user.plain_kubectl("op-status", "lever", "-n", user.namespace).returncode == 3)
    assert not sees(user, "MissingTargetAccess")["MissingTargetAccess"]["retried"]
    assert allowed_in(user, [a]) == set()
    groups(user, "repair", "--yes", "--wait")
    assert allowed_in(user, [a]) == {a}


def test_waking_a_csv_restarts_nothing(user, teams):
    """Through its group, OLM doesn't find a CSV that provides no API."""
    a = teams[0]
    user.group(targetNamespaces=[a])
    user.install("widget")
    csv = CSV.path(user.namespace, "widget.v1.0.0")
    user.kubectl("delete", "subscriptions.operators.coreos.com", "widget")
    bare = {"metadata": {"annotations": {"operatorframework.io/properties": "{}"}}}
    user.cluster.request("PATCH", csv, body=bare | {"spec": {"customresourcedefinitions": None}})
    groups(user, "repair", "--wait")
    user.sees_ready("widget.v1.0.0")
    generation = user.cluster.get(DEPLOYMENT, "widget", user.namespace).number("metadata.generation")
    (binding,) = user.cluster.fetch(Query(ROLE_BINDING, a))
    user.cluster.request("PATCH", ROLE_BINDING.path(a, binding.name), body={"subjects": []})
    assert CSV.name in [write["kind"] for write in groups(user, "repair", "--yes", "--wait")["writes"]]
    assert allowed_in(user, [a], "widget") == {a}
    assert user.cluster.get(DEPLOYMENT, "widget", user.namespace).number("metadata.generation") == generation

"""The real executable, through real kubectl, on a real API server that holds or replays what the real OLM did."""

import contextlib
import itertools
import json
import os
import pty
import re
import stat

import pytest
import yaml

from kubectl_plugins import Error, check_groups, describe_group
from kubectl_plugins.actions.groups.change import GroupAction
from kubectl_plugins.actions.runtime.executor import Executor
from kubectl_plugins.actions.runtime.observer import Observer
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, POD, ROLE_BINDING
from kubectl_plugins.cluster.kinds import ROLE as ROLE_KIND
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.commands.groups import op_groups
from kubectl_plugins.engines.olm.api import kinds as olm
from kubectl_plugins.engines.olm.groups.reconcile import RECONCILE_REQUESTED_AT
from tests.support.groups import LISTED, NARROWED, ROLE, VERDICTS, WIDGET, copied_to, find, namespace, state, targeting
from tests.support.recordings import before_step, load
from tests.support.reference import shipped_roles
from tests.support.replay import eventually, put

READ, RETARGET, REPAIR, WAIT = (role["rules"] for role in shipped_roles("op-groups"))
LEFTOVERS = [*state(NARROWED), namespace("team-b"), *copied_to("team-b")]
_users = itertools.count()


@pytest.fixture(autouse=True)
def _backups_go_to(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def groups(kubectl):
    def run(*words, expect=0, **options):
        done = kubectl("op-groups", "-n", "demo", *words, **options)
        assert done.returncode == expect, done.stdout + done.stderr
        assert "\x1b" not in done.stdout + done.stderr
        return done

    return run


def codes(text):
    return sorted(finding["code"] for finding in json.loads(text)["findings"])


def user_with(cluster, rules, only_in=None):
    """The --as flag of a new user who has these permissions and no others."""
    name, rbac = f"user-{next(_users)}", {"apiVersion": CLUSTER_ROLE.api_version}
    put(cluster, rbac | {"kind": "ClusterRole", "metadata": {"name": name}, "rules": rules})
    binding = {"roleRef": {"kind": "ClusterRole", "name": name}, "subjects": [{"kind": "User", "name": name}]}
    metadata = {"name": name, "namespace": only_in}
    put(cluster, rbac | binding | {"kind": "RoleBinding" if only_in else "ClusterRoleBinding", "metadata": metadata})
    rule = rules[-1]
    right = {"group": rule["apiGroups"][0], "resource": rule["resources"][0], "verb": rule["verbs"][0]}
    review = {"spec": {"user": name, "resourceAttributes": right | {"namespace": only_in}}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    eventually(lambda: cluster.request("POST", path, body=review).at("status.allowed"), "the authorizer")
    return f"--as={name}"


def contents(cluster):
    """What op-groups could have changed, without the time at which it woke OLM."""
    kinds = (CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE_KIND, ROLE_BINDING, olm.CSV, olm.OPERATOR_GROUP)
    return {
        (item.kind, item.namespace, item.name): [item.labels, *map(item.get, ("spec", "rules", "subjects"))]
        for kind in kinds
        for item in cluster.fetch(Query(kind))
    }


def group(cluster):
    return cluster.get(olm.OPERATOR_GROUP, "group", "demo")


@pytest.mark.parametrize("recording", [name for name, expected in VERDICTS.items() if expected] + [LISTED])
def test_recorded_verdict(stage, groups, recording):
    stage.settle(state(recording))
    assert codes(groups("check", "-A", "-o=json", expect=3 if VERDICTS[recording] else 0).stdout) == sorted(
        VERDICTS[recording]
    )


def test_looking(stage, groups, kubectl):
    stage.settle(state(NARROWED))
    reader = user_with(stage.cluster, READ)
    assert [line.split() for line in groups("list", "-A", reader).stdout.splitlines()] == [
        ["NAMESPACE", "NAME", "MODE", "TARGETS", "MEMBERS", "PROBLEMS"],
        ["demo", "group", "SingleNamespace", "team-a", WIDGET, "1"],
        ["operators", "global-operators", "AllNamespaces", "<all>", "<none>", "0"],
    ]
    assert "leftover RBAC" in groups("list", "--for-namespace=default", reader).stdout
    assert '"through": "leftover RBAC"' in groups("list", "--for-namespace=default", "-o=json", reader).stdout
    text = groups("describe", reader).stdout
    assert text.startswith("OperatorGroup demo/group: 1 problem\n\nOLM will not repair:\n")
    assert f"kubectl op-groups repair group -n demo --context test {reader.replace('=', ' ')}" in text
    assert re.search(r"\(cluster-wide\) +access leftover", text) and "Not checked" not in text
    described = yaml.safe_load(groups("describe", "group", "-o=yaml").stdout)
    assert described["members"] == describe_group(stage.cluster, namespace="demo").to_dict()["members"]
    assert described["members"][0]["namespaces"]["team-a"] == {"copy": "present", "access": "granted"}

    resources = ",".join(resource for rule in READ for resource in rule["resources"])
    dump = kubectl("get", resources, "-A", "-o=yaml").stdout
    assert codes(groups("check", "-f", "-", "-o=json", stdin=dump, expect=3).stdout) == ["LeftoverClusterAccess"]
    assert "It has group." in groups("describe", "gruop", expect=1).stderr
    assert 'no namespace "dmeo"' in groups("check", "-n", "dmeo", expect=1).stderr


def test_a_partial_check_fails_unless_allowed(stage, groups):
    stage.settle(state(LISTED))
    tenant = user_with(stage.cluster, READ, only_in="demo")
    assert "Not checked:" in groups("check", tenant, expect=1).stdout
    assert codes(groups("check", tenant, "--allow-partial", "-o=json").stdout) == []
    assert "may not list OperatorGroups" in groups("check", "-A", tenant, "--allow-partial", expect=1).stderr
    assert "cannot tell what is safe" in groups("repair", tenant, "--yes", expect=1).stderr
    neighbour = user_with(stage.cluster, READ, only_in="team-b")
    assert groups("list", "--for-namespace=team-b", neighbour, "--no-headers").stdout.split()[:4] == [
        *("demo", WIDGET, "group", "copy")
    ]


def test_requests_do_not_grow_and_fetch_no_copy(stage, monkeypatch):
    names = [f"t{number}" for number in range(12)]
    made = (item for name in names for item in (namespace(name), *copied_to(name)))
    stage.settle(targeting([*state(LISTED), *made], [*names, "team-b"]))
    sent, fetch = [], Cluster.fetch
    monkeypatch.setattr(Cluster, "fetch", lambda self, query: sent.append(query) or fetch(self, query))
    for scope in ({"all_namespaces": True}, {"namespace": "demo"}):
        sent.clear()
        assert check_groups(stage.cluster, **scope).ok
        assert sum(query.kind == olm.CSV and not query.namespace for query in sent) == 1
        assert len(sent) <= 13 and not {query.namespace for query in sent} & set(names)
        assert all(
            query.metadata_only or "!olm.copiedFrom" in str(query.labels) for query in sent if query.kind == olm.CSV
        )


def test_set_targets_writes_only_when_it_should(stage, groups):
    stage.settle(state(LISTED))
    editor, before = user_with(stage.cluster, READ + RETARGET), group(stage.cluster)
    refusal = groups("set-targets", "--add=taem-a", "-o=json", editor, expect=1)
    assert "Did you mean team-a?" in refusal.stderr and json.loads(refusal.stdout)["state"] == "Refused"
    groups("set-targets", "--remove=team-b", "--force", expect=1)
    groups("set-targets", "--selector=", "--force", expect=1)
    groups("set-targets", "--add=a", "--watch-all-namespaces", expect=2)
    for mode in ("client", "server"):
        dry_run = groups("set-targets", "--add=team-a", f"--dry-run={mode}", "-o=yaml", editor)
        assert yaml.safe_load(dry_run.stdout)["items"][0]["spec"]["targetNamespaces"] == ["team-b", "team-a"]
        assert re.search(rf"context test.*Gains: +1 namespace: team-a.*Restarts: +{WIDGET}", dry_run.stderr, re.S)
    assert group(stage.cluster) == before
    for changed in (True, False):
        assert json.loads(groups("set-targets", "--add=new", "--force", "-o=json", editor).stdout)["changed"] is changed
    assert group(stage.cluster).texts("spec.targetNamespaces") == ["team-b", "new"]
    groups("set-targets", "--remove=new", "--add=team-a", "--wait", "--timeout=0", expect=4)  # no OLM follows


def edits_group(event):
    return event.object.kind == "OperatorGroup" and bool(event.before) and event.before["spec"] != event.object["spec"]


def test_waiting_for_additions_and_removals(stage, groups):
    replay = stage.replay(LISTED, users=edits_group).run_to_user().start()
    editor = user_with(stage.cluster, READ + RETARGET + WAIT)
    for flag, places in (("--add=team-b", {"team-a", "team-b"}), ("--remove=team-a", {"team-b"})):
        assert "is settled" in groups("set-targets", flag, "--wait", editor).stdout
        bindings = stage.cluster.fetch(Query(ROLE_BINDING, name=ROLE))
        assert {binding.namespace for binding in bindings} == {"demo", *places}
    replay.finish()


def test_narrowing_offers_to_delete_on_a_terminal(stage, kubectl):
    def ours(event):
        return edits_group(event) or (event.type == "DELETED" and event.object.kind.startswith("ClusterRole"))

    replay = stage.replay("drift-global-narrowed-then-repaired", users=ours).run_to_user().start()
    words = ("op-groups", "set-targets", "-n", "demo", "--target-namespaces=team-a", "--wait", "--stable-for=1s")
    screen, terminal = pty.openpty()
    process = kubectl.start(*words, stdin=terminal, stderr=terminal)
    os.close(terminal)
    shown = b""
    while b"Delete 2 objects? [y/N]" not in shown:
        shown += os.read(screen, 4096)
    assert b"ignores WATCH_NAMESPACE" in shown and stage.cluster.get(CLUSTER_ROLE_BINDING, ROLE)
    os.write(screen, b"y\n")
    with contextlib.suppress(OSError):  # how Linux says that the other end has closed
        while os.read(screen, 4096):
            pass
    os.close(screen)
    assert process.wait() == 0
    assert stage.cluster.get(ROLE_BINDING, ROLE, "team-a") and not stage.cluster.get(CLUSTER_ROLE, ROLE)
    replay.finish()


def test_repair_has_olm_reconcile(stage, groups):
    events = load("drift-selector-new-namespace-then-repaired")
    request = events[len(before_step(events, "to have OLM reconcile it"))]
    replay = stage.replay(events).run(until=lambda event: event is request)
    assert "now targets team-b" in groups("repair", "group").stderr
    assert RECONCILE_REQUESTED_AT in group(stage.cluster).annotations
    groups("repair", "--wait", "--timeout=0", expect=4)
    replay.start()
    assert "is settled" in groups("repair", "--wait").stdout


def test_repair_saves_what_it_deletes(stage, groups, kubectl, tmp_path):
    stage.settle(LEFTOVERS)
    repairer = user_with(stage.cluster, READ + REPAIR + WAIT)
    before = contents(stage.cluster)
    assert f"delete ClusterRole {ROLE}" in groups("repair", expect=1).stderr
    for mode in ("client", "server"):
        assert groups("repair", f"--dry-run={mode}").stdout.count("deleted") == 5
    groups("repair", "--yes", "--backup", tmp_path / "absent" / "saved.yaml", expect=1)
    assert contents(stage.cluster) == before and not list(tmp_path.iterdir())

    result = json.loads(groups("repair", "--yes", "--timeout=0", "-o=json", repairer).stdout)
    assert result["state"] == "Progressing"  # no OLM grants the permissions in team-a
    gone = {(kind, namespace) for kind, namespace, _ in before.keys() - contents(stage.cluster).keys()}
    assert gone == {("ClusterRole", ""), ("ClusterRoleBinding", "")} | {(i.kind, "team-b") for i in copied_to("team-b")}
    (backup,) = result["backups"]
    assert stat.S_IMODE(os.stat(backup).st_mode) == 0o600
    kubectl("apply", "-f", backup, check=True)
    assert contents(stage.cluster) == before


def test_an_operator_that_breaks_without_the_permissions_fails_the_repair(stage, groups):
    stage.settle(state(NARROWED))
    (pod,) = stage.cluster.fetch(Query(POD, "demo"))
    crashing = {"name": "manager", "restartCount": 3, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
    crashing |= {"image": "", "imageID": "", "ready": False}
    stage.cluster.request(
        "PATCH", POD.path("demo", pod.name) + "/status", body={"status": {"containerStatuses": [crashing]}}
    )
    done = groups("repair", "--yes", "--timeout=0", expect=3)
    assert "If an operator needs what was deleted: kubectl op-uninstall --restore" in done.stderr


def test_repair_leaves_a_decision_to_a_person(stage, groups):
    stage.settle(state("drift-target-does-not-exist"))
    before = contents(stage.cluster)
    assert "set-targets group --remove a-typo" in groups("repair", "--yes", "--wait", expect=3).stdout
    assert contents(stage.cluster) == before


def test_nothing_is_deleted_that_changed_after_it_was_listed(stage):
    stage.settle(state(NARROWED))
    cluster, path = stage.cluster, CLUSTER_ROLE_BINDING.path(None, ROLE)

    def repair(observer):
        GroupAction(Executor(cluster, observer=observer), None, "demo").repair()

    class WidensWhileAsked(Observer):
        asks_first = True

        def confirm(self, question, *, required):
            cluster.request(
                "PATCH", olm.OPERATOR_GROUP.path("demo", "group"), body={"spec": {"targetNamespaces": None}}
            )

    class EditsAfterSaving(Observer):
        def saved(self, backup):
            cluster.request("PATCH", path, body={"metadata": {"labels": {"edited": "yes"}}})

    with pytest.raises(Error, match="has changed since it was listed"):
        repair(EditsAfterSaving())
    with pytest.raises(Error, match="has changed since it was listed"):
        repair(WidensWhileAsked())
    assert cluster.get(CLUSTER_ROLE_BINDING, ROLE) and cluster.get(CLUSTER_ROLE, ROLE)


class Killed(BaseException):
    pass


@pytest.mark.parametrize("words", [("repair", "--yes"), ("set-targets", "--add=olm", "--remove=team-a")])
def test_killed_at_any_request_then_run_again(stage, control_plane, monkeypatch, tmp_path, words):
    """Reads change nothing, so dying before or after each write covers every request."""
    stage.settle(LEFTOVERS)
    start, request = contents(stage.cluster), Cluster.request

    def run(dies_at=None):
        moments = itertools.count()

        def mortal(self, method, path, **options):
            if method != "GET" and next(moments) == dies_at:
                raise Killed
            answer = request(self, method, path, **options)
            if method != "GET" and next(moments) == dies_at:
                raise Killed
            return answer

        flags = ["-n", "demo", "--kubeconfig", str(control_plane.kubeconfig), "--timeout=0"]
        with monkeypatch.context() as patch, contextlib.suppress(Killed):
            patch.setattr(Cluster, "request", mortal)
            return op_groups.main([*words, *flags], standalone_mode=False)
        return "killed"

    def outcome():
        end = contents(stage.cluster)
        saved = {Obj(item).kind for path in tmp_path.iterdir() for item in yaml.safe_load_all(path.read_text())}
        woken = RECONCILE_REQUESTED_AT in group(stage.cluster).annotations
        for path in list(tmp_path.iterdir()):
            path.unlink()
        for key in start.keys() - end.keys():
            put(stage.cluster, find(LEFTOVERS, key[0], key[2], key[1]))
        original = {
            "spec": {"targetNamespaces": ["team-a"]},
            "metadata": {"annotations": {RECONCILE_REQUESTED_AT: None}},
        }
        stage.cluster.request("PATCH", olm.OPERATOR_GROUP.path("demo", "group"), body=original)
        return end, saved, woken

    assert run() == 0
    expected = outcome()
    assert expected[0] != start
    for moment in itertools.count():
        if run(dies_at=moment) != "killed":
            break
        assert (run(), outcome()) == (0, expected)
    assert moment == (12 if words[0] == "repair" else 2)

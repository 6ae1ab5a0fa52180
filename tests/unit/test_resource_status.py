"""Reading a status by general rules, and by a user's own."""

import json
from collections import defaultdict

import pytest

from kubectl_plugins.actions.status.health_rules import read_rules
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.health.resources.reconcile import Reading, assess_reconcile
from kubectl_plugins.health.resources.rules import rule_for
from kubectl_plugins.support.files import FileError
from tests.support.programs import ROOT

LABELLED = ROOT.parent / "shared/upstream/resource-health.jsonl"
WIDGET = Kind("example.com/v1", "Widget", "widgets")


def conditions(*entries):
    keys = ("type", "status", "reason")
    return {"conditions": [dict(zip(keys, entry.split(), strict=False)) for entry in entries]}


def verdict(status, spec=None, columns=None, rules=(), kind=WIDGET):
    resource = Obj(kind=kind.name, metadata={"name": "a", "generation": 2}, spec=spec or {}, status=status)
    return assess_reconcile(resource, Reading(True, columns or {}, rule_for(Origin(health_rules=rules), kind)))


@pytest.mark.parametrize(
    ("status", "state"),
    [
        (conditions("Available True", "Reconciled False"), "Stuck"),
        (conditions("Ready True", "Degraded False", "Active False"), "Ready"),
        (conditions("Ready False Creating"), "Progressing"),
        (conditions("Ready False Creating", "Synced False ReconcileError"), "Stuck"),
        (conditions("Available True", "Progressing True NewReplicaSetAvailable"), "Ready"),
        (conditions("Available True", "Progressing False ProgressDeadlineExceeded"), "Stuck"),
        (conditions("Complete True JobFailed"), "Stuck"),
        (conditions("Frobnicated True"), "Unknown"),
        ({"parents": [conditions("Accepted True", "ResolvedRefs False BackendNotFound")]}, "Stuck"),
        ({"parents": [conditions("Accepted True", "ResolvedRefs True")]}, "Ready"),
        ({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}, "Progressing"),
        ({"PostgresClusterStatus": "CreateFailed"}, "Stuck"),
        ({"phase": "Inactive"}, "Stuck"),
        ({"phase": "Incomplete"}, "Stuck"),
        ({"phase": "Cluster in healthy state"}, "Ready"),
        ({"phase": "Ready", "health": "red"}, "Stuck"),
        ({"phase": "Ready", "history": [{"phase": "Failed"}]}, "Ready"),
        ({"ready": False}, "Stuck"),
        ({"readyToUse": True}, "Ready"),
        ({"phase": "Bound", "error": {"message": "no"}}, "Stuck"),
        ({"terminalState": "Completed", "conditions": [{"type": "Completed", "status": "True"}]}, "Ready"),
        ({"terminalState": "Failed"}, "Stuck"),
        ({"replicas": 3, "readyReplicas": 2, "phase": "Running"}, "Progressing"),
        ({"colour": "mauve"}, "Unknown"),
        ({"conditions": "no list", "phase": 7, "parents": [None, 3], "replicas": "many"}, "Unknown"),
    ],
)
def test_a_status(status, state):
    assert verdict(status).state == state


def test_what_is_not_understood_is_shown():
    assert verdict({"colour": "mauve", "stageOfLife": "larva"}).finding.evidence.splitlines() == [
        "status.colour: mauve",
        "status.stageOfLife: larva",
    ]


def test_a_paused_resource_says_so():
    assert verdict(conditions("Ready True"), spec={"suspend": True}).finding.code == "Paused"


def test_a_printer_column_shows_what_matters():
    status = conditions("Frobnicated False") | {"mode": "Running"}
    assert verdict(status, columns={"Status": ".status.mode"}).state == "Ready"
    assert verdict(status, columns={"Up": '.status.conditions[?(@.type=="Frobnicated")].status'}).state == "Stuck"


@pytest.mark.parametrize(
    ("programmed", "state"), [("True", "Ready"), ("False Pending", "Progressing"), ("False Invalid", "Stuck")]
)
def test_a_gateway_by_its_built_in_rule(programmed, state):
    gateway = Kind("gateway.networking.k8s.io/v1", "Gateway", "gateways")
    assert verdict(conditions("Accepted True Accepted", f"Programmed {programmed}"), kind=gateway).state == state


RULES = """\
spec:
  healthCheckExprs:
    - apiVersion: example.com/v2
      kind: Widget
      inProgress: status.stage == 'assembly'
      failed: has(status.broken) && status.broken > 0
      current: CURRENT
"""


def rules(tmp_path, text):
    (tmp_path / "rules.yaml").write_text(text)
    return tuple(read_rules(str(tmp_path / "rules.yaml")))


def test_a_users_rule(tmp_path):
    own = rules(tmp_path, RULES.replace("CURRENT", "status.stage == 'shipped'"))
    statuses = [
        {"stage": "assembly"},
        {"stage": "x", "broken": 1},
        {"stage": "shipped"},
        {"stage": "x"},
        {"phase": "Ready"},
    ]
    assert [verdict(status, rules=own).state for status in statuses] == [
        "Progressing",
        "Stuck",
        "Ready",
        "Progressing",
        "Unknown",
    ]


def test_a_rule_cannot_hang(tmp_path):
    endless = "true"
    for variable in "abcdef":
        endless = f"status.parts.all({variable}, {endless})"
    said = verdict({"stage": "x", "parts": list(range(100))}, rules=rules(tmp_path, RULES.replace("CURRENT", endless)))
    assert (said.state, said.finding.message.endswith("line 3 cannot be evaluated: it takes too long")) == (
        "Unknown",
        True,
    )


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (RULES.replace("CURRENT", "status.stage =="), "line 7: current: it is not valid CEL"),
        (RULES.replace("failed:", "broken:"), "line 6: a rule has no field broken"),
        (RULES.replace("      current: CURRENT\n", ""), "line 3: a rule lacks current"),
        ("- just text", "line 1: a rule has to be a map"),
        ("", "it holds no health rules"),
    ],
)
def test_a_bad_rule_is_named_with_its_line(tmp_path, text, error):
    with pytest.raises(FileError, match=error):
        rules(tmp_path, text)


@pytest.mark.skipif(not LABELLED.exists(), reason="the labelled resources of Argo CD are not beside this checkout")
def test_against_labelled_resources():
    is_ready = defaultdict(list)
    for sample in map(json.loads, LABELLED.read_text().splitlines()):
        resource = Obj(sample["object"])
        is_ready[sample["expected"]].append(assess_reconcile(resource, Reading(True, {})).state == "Ready")
    share = {label: sum(verdicts) / len(verdicts) for label, verdicts in is_ready.items()}
    assert share["Degraded"] <= 0.03 and share["Healthy"] >= 0.85, share

"""Promises of the manual that no other test holds us to."""

import json

import pytest

from kubectl_plugins import load_dump, save_dump
from kubectl_plugins.commands.status import op_status
from kubectl_plugins.support.files import parse_documents
from kubectl_plugins.terminal.text import paint
from tests.support.programs import ROOT
from tests.support.transcripts import Terminal


def test_the_exporter_may_change_nothing_and_may_list_every_resource():
    documents = parse_documents((ROOT / "examples/monitoring/rbac.yaml").read_text(), "rbac.yaml")
    rules = [rule for document in documents for rule in document.get("rules", ())]
    allowed = {(resource, verb) for rule in rules for resource in rule["resources"] for verb in rule["verbs"]}
    assert {pair for pair in allowed if pair[1] not in ("get", "list", "watch")} == {("subjectaccessreviews", "create")}
    assert {"apiGroups": ["*"], "resources": ["*"], "verbs": ["list", "watch"]} in rules


def test_metrics_are_served_on_loopback_unless_a_host_is_given():
    (option,) = (param for param in op_status.params if "--serve-metrics" in param.opts)
    assert option.type.convert("9797", option, None) == ("127.0.0.1", 9797)


@pytest.mark.parametrize(("no_color", "is_painted"), [("", True), ("1", False)])
def test_a_terminal_gets_no_colour_under_no_color(monkeypatch, no_color, is_painted):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_color)
    with Terminal(80) as terminal:
        assert ("\x1b" in paint("failed", "red", terminal.stream)) == is_painted


def test_a_dump_keeps_only_the_names_in_a_resources_spec_and_all_of_its_status(tmp_path):
    dump = json.loads((ROOT / "tests/data/dumps/available-but-not-reconciled.json").read_text())
    widget = dump["items"][-1]
    widget["spec"] = {"password": "hunter2", "secretName": "login", "replicas": 3}
    (tmp_path / "in.json").write_text(json.dumps(dump))
    save_dump(load_dump(tmp_path / "in.json"), tmp_path / "out.json", "widget-operator", namespace="ops")
    (saved,) = (item for item in json.loads((tmp_path / "out.json").read_text())["items"] if item["kind"] == "Widget")
    assert (saved["spec"], saved["status"]) == ({"secretName": "login", "replicas": 3}, widget["status"])

"""What code reads is data: the fields that were fetched, classified errors, and the words of a command."""

import copy
import json
import pickle

import grimp
import pytest

from kubectl_plugins import explain, list_operands, load_dump, save_dump
from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.failures import Reason, classify
from kubectl_plugins.cluster.objects import LeftOut
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.support.quoting import NO_COMMAND, Joint, ShellCommand
from kubectl_plugins.terminal.output import table
from tests.support.objects import account, controls, definition, granted, make, workload
from tests.support.recordings import World

POD = make(kinds.POD, "web", "shop", metadata={"managedFields": [{"manager": "kubelet"}]}, spec={"nodeName": "a"})


@pytest.mark.parametrize(
    ("options", "read"),
    [
        ({}, lambda pod: pod.parts("metadata.managedFields")),
        ({"metadata_only": True}, lambda pod: pod.parts("metadata.managedFields")),
        ({"metadata_only": True}, lambda pod: pod.text("spec.nodeName")),
        ({"metadata_only": True, "with_managers": True}, lambda pod: pod.get("spec")),
        ({"metadata_only": True}, lambda pod: pod.condition("Ready")),
    ],
)
@pytest.mark.parametrize("source", ["world", "dump"])
def test_reading_what_a_query_left_out_raises(options, read, source, tmp_path):
    (tmp_path / "pod.json").write_text(json.dumps(POD))
    cluster = World([POD]) if source == "world" else load_dump(tmp_path / "pod.json")
    with pytest.raises(LeftOut):
        read(cluster.fetch(Query(kinds.POD, **options)).first)
    read(cluster.fetch(Query(kinds.POD, with_managers=True)).first)


def test_a_resource_has_one_verdict_in_a_listing_by_itself_and_from_its_dump(tmp_path):
    """Only its managedFields show that the status came after its last edit."""
    kind, keeper = kinds.Kind("db.example.com/v1", "Database", "databases"), workload("keeper", "ops")
    managers = [
        {"manager": "kubectl", "time": "2026-01-01T00:00:00Z", "fieldsV1": {"f:spec": {'v:"hunter2"': {}}}},
        {"manager": "keeper", "time": "2026-01-01T00:00:05Z", "subresource": "status"},
    ]
    ledger = make(
        kind, "ledger", "demo", metadata={"generation": 2, "managedFields": managers}, status={"phase": "Ready"}
    )
    operator = [definition(kind), keeper, *granted(account(keeper), [controls(kind)])]
    world = World([*operator, make(kinds.NAMESPACE, "demo"), ledger])
    save_dump(world, tmp_path / "dump.json", "database/ledger")

    def state_in(source):
        return explain(source, "database/ledger").components[-1].state

    assert [operand.state for operand in list_operands(world, "keeper", namespace="ops")] == ["Ready"]
    assert state_in(world) == state_in(load_dump(tmp_path / "dump.json")) == "Ready"
    assert "hunter2" not in (tmp_path / "dump.json").read_text()


@pytest.mark.parametrize(
    ("message", "reason", "by"),
    [
        (
            'Internal error occurred: failed calling webhook "v.io": no endpoints available',
            Reason.WEBHOOK_FAILED,
            "v.io",
        ),
        ('admission webhook "v.io" denied the request: exceeded quota: mine', Reason.WEBHOOK_DENIED, "v.io"),
        ('conversion webhook for x.io/v1, Kind=X failed: Post "https://x"', Reason.CONVERSION_FAILED, ""),
        ('pods "a" is forbidden: exceeded quota: small, requested: pods=1', Reason.QUOTA_EXCEEDED, "small"),
        ("ValidatingAdmissionPolicy 'p' with binding 'b' denied request", Reason.POLICY_DENIED, "p"),
        ('pods is forbidden: User "a" cannot list resource "pods" in API group ""', Reason.NOT_AUTHORIZED, ""),
        ('X "a" is invalid: spec.serviceAccount: Required value', Reason.FIELD_REQUIRED, "spec.serviceAccount"),
        ("", Reason.OTHER, ""),
    ],
)
def test_a_servers_error_is_classified(message, reason, by):
    assert classify(message)[:2] == (reason, by)


def test_a_command_keeps_its_words_and_is_the_line_to_paste():
    command = ShellCommand("echo", "a && b").then(NO_COMMAND).then(ShellCommand("kubectl", "--engine=x"), Joint.PIPE)
    assert command == "echo 'a && b' | kubectl --engine=x"
    assert (command.runs("echo", "a && b"), command.runs("kubectl"), command.has_flag("--engine")) == (
        True,
        False,
        True,
    )
    assert copy.deepcopy(command).tokens == pickle.loads(pickle.dumps(command)).tokens == command.tokens


def test_a_table_looks_like_kubectls():
    assert table(["NAME", "V"], [["a", "1.10"], ["longer", None]]) == ["NAME     V", "a        1.10", "longer   <none>"]
    assert table(["NAME"], [], no_headers=True) == []


def test_no_module_imports_one_that_imports_it():
    graph = grimp.build_graph("kubectl_plugins", cache_dir=None)
    for module in graph.modules:
        imported = graph.find_modules_directly_imported_by(module)
        assert not [other for other in imported if graph.chain_exists(other, module)], module

"""Every view, output format and function gives an operator or a resource the same state and first finding."""

import json
import random
import xml.etree.ElementTree as ElementTree

import pytest
import yaml
from click.testing import CliRunner

from kubectl_plugins import explain, list_operands, list_operators, load_dump, status, survey
from kubectl_plugins.cluster import kinds
from kubectl_plugins.commands.status import op_status
from tests.support.objects import definition, make
from tests.support.programs import ROOT
from tests.unit.test_resource_causes import DATABASE, MONITOR, OLD, cluster, database, with_a_pending_claim

DUMPS = sorted((ROOT / "tests/data/dumps").glob("*.json"))
MOST_ASKED = 6  # of one cluster's resources


def seeded_cluster(seed):
    chance, objects = random.Random(seed), []
    for index in range(chance.choice([1, 3, 8, 130])):
        spec = chance.choice([{}, {"passwordSecretRef": {"name": f"key-{index % 3}"}}, {"storageClassName": "slow"}])
        resource = database(chance.choice(["Ready", "Ready", "Creating", "Failed", "Odd"]), f"db-{index}", **spec)
        if chance.random() < 0.15:
            resource["metadata"] |= {"deletionTimestamp": OLD["creationTimestamp"], "finalizers": ["example.com/hold"]}
        objects += with_a_pending_claim(resource) if chance.random() < 0.2 else [resource]
    objects += [make(MONITOR, "monitor", "demo", metadata=OLD)] if chance.random() < 0.5 else []
    objects += [make(kinds.SECRET, "key-0", "demo"), make(kinds.STORAGE_CLASS, "fast")]
    world = cluster(*objects, args=chance.choice([[], [], ["--watch-namespace=ops"]]))
    if chance.random() < 0.2:
        world.by_kind["apps", "Deployment"][0]["spec"]["replicas"] = 0
    return [item for items in world.by_kind.values() for item in items] + [
        definition(DATABASE._replace(name="Idle", plural="idles"))
    ]


def gist(document):
    first = next(iter(document["findings"]), {})
    return document["state"], first.get("code"), first.get("message")


def by_name(documents):
    named = [
        ((each.get("kind"), each["namespace"] or "", each["name"], each.get("engine")), each) for each in documents
    ]
    assert len(dict(named)) == len(named), "each is listed once"
    return {key: gist(document) for key, document in named}


def check_agreement(path):
    def printed(*words):
        result = CliRunner().invoke(op_status, ["-f", str(path), *words], standalone_mode=False, catch_exceptions=False)
        return result.stdout

    dump, listing = load_dump(path), json.loads(printed("-A", "-o=json"))
    operators, resources = by_name(listing["items"]), by_name(listing["resources"])
    found = list_operators(dump, all_namespaces=True)
    assert listing == yaml.safe_load(printed("-A", "-o=yaml"))
    assert by_name(report.to_dict() for report in found) == operators
    assert by_name(report.to_dict() for report in survey(dump, all_namespaces=True).clusters[0].operators) == operators
    assert by_name(json.loads(printed("-A", "--operands", "-o=json"))["items"]) == resources
    assert by_name(operand.to_dict() for operand in list_operands(dump, all_namespaces=True)) == resources

    rows, metrics = printed("-A", "--no-headers").splitlines(), printed("-A", "-o=prometheus")
    cases = list(ElementTree.fromstring(printed("-A", "-o=junit")).iter("testcase")) if found else []
    assert sum(len(case.findall("failure") + case.findall("error")) == 0 for case in cases) == sum(
        report.state == "Ready" for report in found
    )
    for report, row in zip(found, rows, strict=True):
        assert str(report.state) in row.split() and str(report.resources or "") in row
        labels = f'engine="{report.engine}",name="{report.name}",namespace="{report.namespace}"'
        assert f'{labels},state="{report.state}"}} 1.0' in metrics
        by_itself = status(dump, report.name, namespace=report.namespace, engine=report.engine)
        assert (gist(by_itself.to_dict()), by_itself.resources) == (gist(report.to_dict()), report.resources)
        words = (report.name, "-n", report.namespace, "--engine", report.engine, "-o=json")
        assert gist(json.loads(printed(*words))) == gist(report.to_dict())

    for operand in random.Random(0).sample(found.resources, min(MOST_ASKED, len(found.resources))):
        ref, expected = operand.object, gist(operand.to_dict())
        kind, place = f"{ref.kind}.{operand.api_version.partition('/')[0]}", ref.namespace or None
        assert gist(explain(dump, f"{kind}/{ref.name}", namespace=place).to_dict()) == expected
        assert gist(json.loads(printed(kind, ref.name, *(["-n", place] if place else []), "-o=json"))) == expected
        if place:
            nearby = list_operands(dump, namespace=place)
            assert [gist(each.to_dict()) for each in nearby if each.object == ref] == [expected]
    return resources


@pytest.mark.parametrize("path", DUMPS, ids=lambda path: path.stem)
def test_every_dump(path):
    check_agreement(path)


@pytest.mark.parametrize("seed", range(12))
def test_a_seeded_cluster(seed, tmp_path):
    (path := tmp_path / "dump.json").write_text(json.dumps(seeded_cluster(seed)))
    assert check_agreement(path)


@pytest.mark.parametrize(
    ("name", "target", "state", "words"),
    [
        ("log-component-base-json", "widget/precious", "Stuck", ""),
        ("log-info-says-error", "widget/precious", "Ready", ""),
        ("log-terminal-error", "widget-operator", "Ready", "may not shrink"),
        ("webhook-eks-overlay", "widget-operator", "Stuck", "hostNetwork"),
    ],
)
def test_what_logs_and_probes_show(name, target, state, words):
    report = (explain if "/" in target else status)(load_dump(DUMPS[0].with_stem(name)), target, namespace="ops")
    said = json.dumps(report.to_dict()["findings"])
    assert (report.state, words in said, "stalled" in said) == (state, True, False)


def test_a_listing_sees_a_dead_webhook_and_a_held_finalizer():
    dead, held = (load_dump(DUMPS[0].with_stem(name)) for name in ("webhook-without-certificate", "held-by-finalizer"))
    assert [report.state for report in list_operators(dead, namespace="ops")] == ["Stuck"]
    assert "Stuck" in [operand.state for operand in list_operands(held, "widget-operator", namespace="ops")]

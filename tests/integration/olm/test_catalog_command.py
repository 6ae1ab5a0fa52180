"""`kubectl op-catalog` on OLM, against a real API server."""

import json

import pytest
import yaml

from kubectl_plugins.engines.olm.api.kinds import CATALOG_SOURCE
from tests.support.recordings import final_state, load


@pytest.fixture
def catalog(stage, kubectl):
    stage.settle(final_state(load("install-succeeds")))
    stage.offer("default")
    return lambda *words: kubectl("op-catalog", *words, "--engine=olm")


def test_search(catalog):
    assert catalog("search", "widget").stdout.splitlines() == [
        "NAME     VERSION   CHANNEL   CATALOG       INSTALLED",
        "widget   1.0.0     stable    olm/example   demo",
    ]
    for text, names in [
        ("LEVERING", ["lever"]),  # a keyword
        ("manages cog", ["cog"]),  # the description
        ("gizmos.example.com", ["gizmo"]),  # a kind
        ("parcel", ["lostparcel", "parcel"]),
        ("unheard-of", []),
    ]:
        done = catalog("search", *text.split(), "-o", "name")
        assert (done.returncode, done.stdout.split()) == (0, names)


def test_show(catalog, kubectl):
    text = catalog("show", "lever").stdout
    assert "fast     2.0.0, 1.1.0, 1.0.0" in text and "Channel old gets no more fixes" in text
    pasted = kubectl(*text.splitlines()[-1].split()[1:], "--dry-run")
    assert pasted.returncode == 0 and "Subscription lever created" in pasted.stdout
    gadget = json.loads(catalog("show", "gadget", "-o", "json").stdout)
    assert (gadget["providedAPIs"], gadget["requiredAPIs"]) == (["Gadget.v1.example.com"], ["Cog.v1.example.com"])
    assert json.loads(catalog("show", "future", "-o", "json").stdout)["minKubeVersion"] == "1.99.0"
    assert [each["kind"] for each in yaml.safe_load_all(catalog("show", "lever", "--examples").stdout)] == ["Lever"]
    missing = catalog("show", "levre")
    assert missing.returncode == 1 and "Did you mean lever?" in missing.stderr


def test_list_gives_the_cause_and_search_admits_the_gap(stage, kubectl):
    stage.settle(final_state(load("stuck-unrelated-catalog-down")))
    stage.offer("demo", "widget")
    items = json.loads(kubectl("op-catalog", "list", "-o=json", "--engine=olm").stdout)["items"]
    assert {item["name"]: (item["state"], [f["code"] for f in item["findings"]]) for item in items} == {
        "broken": ("Stuck", ["CatalogUnreachable"]),
        "example": ("Ready", []),
    }
    assert (
        "Not searched: catalog demo/broken is down" in kubectl("op-catalog", "-n=demo", "search", "--engine=olm").stderr
    )


def test_add_waits_for_its_own_source(catalog, cluster):
    recorded = cluster.get(CATALOG_SOURCE, "example", "olm").text("spec.address")
    same = catalog("add", "example", "--address", recorded, "-n=olm", "--wait", "-o=json")
    assert (same.returncode, json.loads(same.stdout)["changed"]) == (0, False)
    for source in (["--address=127.0.0.1:9"], ["registry.example.com/index:v2"]):  # READY is still the old source's
        assert catalog("add", "example", *source, "-n=olm", "--wait", "--timeout=0").returncode == 4
    assert "address" not in cluster.get(CATALOG_SOURCE, "example", "olm")["spec"]
    assert [
        catalog("add", "new", *words).returncode for words in ([], ["image", "--address=a:1"], ["--address=a"])
    ] == [2] * 3


def test_remove_names_its_users_and_asks(catalog, cluster):
    unasked = catalog("remove", "example", "-n=olm")
    assert unasked.returncode == 1 and "operator widget in demo" in unasked.stderr
    assert "There is one in olm" in catalog("remove", "example", "--yes").stderr
    assert cluster.get(CATALOG_SOURCE, "example", "olm")
    assert catalog("remove", "example", "-n=olm", "--yes", "--wait").stdout == "example is removed\n"
    assert not cluster.get(CATALOG_SOURCE, "example", "olm")

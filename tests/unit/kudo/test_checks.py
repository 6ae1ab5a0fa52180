"""What an install would write, and what is refused first. No cluster."""

import copy

import pytest

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.engines.kudo.api import API_VERSION
from kubectl_plugins.engines.kudo.install.checks import check
from kubectl_plugins.engines.kudo.install.options import KudoOptions
from kubectl_plugins.engines.kudo.packages.package import load_package
from kubectl_plugins.engines.kudo.packages.values import expectation
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.support.trees import Archive
from tests.support.kudo import shop
from tests.support.recordings import World


def package(version="1.0.0", *parameters, app="5.10"):
    files = shop(version)
    files["params.yaml"] += "".join(f"  - {each}\n" for each in parameters)
    files["operator.yaml"] = files["operator.yaml"].replace("5.10", app)
    return load_package(Archive("shop.tgz", {name: text.encode() for name, text in files.items()}))


def made(kind, name, **fields):
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name, "namespace": "demo"}, **fields}


def installed(stored, running="", name="shop-instance", **parameters):
    spec = {"operatorVersion": {"name": stored.full_name}, "parameters": {"DISK": "1Gi", **parameters}}
    spec["planExecution"] = {"planName": running, "uid": running}
    version = made("OperatorVersion", stored.full_name, spec=copy.deepcopy(stored.spec))
    return [made("Instance", name, spec=spec), version, made("Operator", stored.name)]


def checked(wanted, objects=(), given=None, hidden=None, **options):
    world = World([{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "demo"}}, *objects], hidden)
    return check(world, KudoOptions(package="shop", namespace="demo", **options), [wanted], given or {})


def refusal(*arguments, **options):
    with pytest.raises(Refused) as raised:
        checked(*arguments, **options)
    return "\n".join(f"{each.code}: {each.message} {each.advice}" for each in raised.value.findings)


@pytest.mark.parametrize("objects", [[], installed(package())], ids=["install", "update"])
def test_an_unknown_parameter_is_refused(objects):
    """kudo#1411."""
    expected = "UnknownParameter: shop 1.0.0 has no parameter replicas Did you mean REPLICAS?"
    assert refusal(package(), objects, {"replicas": "2"}) == expected


def test_an_empty_default_is_a_default():
    """kudo#538."""
    assert checked(package("1.0.0", '{name: NOTE, default: ""}')).plan == "deploy"
    for given in ({}, {"NOTE": ""}):
        assert "a value is required for NOTE" in refusal(package("1.0.0", "{name: NOTE, default: null}"), [], given)
    assert checked(package("1.0.0", "{name: NOTE}"), skip_instance=True).plan == ""


@pytest.mark.parametrize(
    ("value_type", "good", "bad"),
    [
        ("integer", ["0", "-7", "+7", "007", str(2**63 - 1)], ["1.0", "1e3", "1_0", " 1", "٣", str(2**63), "9" * 5000]),
        ("number", ["1.10", "-.5", "4.32e+08", "1."], ["1,5", "1e999", "x", "1\n"]),
        ("boolean", ["true", "F", "1"], ["yes", "tRUE"]),
        ("array", ["[a]", "- a\n- b\n", "null\n"], ["a,b", "{a: b}", "[a"]),
        ("map", ["{a: b}", "a: b"], ["[a]", "a=b"]),
    ],
)
def test_types(value_type, good, bad):
    assert [value for value in good + bad if expectation(value, value_type)] == bad


def test_every_fault_is_named_at_once_and_no_value_is_quoted():
    faults = refusal(package(), installed(package()), {"REPLICAS": "s3cret", "MOOD": "s3cret", "DISK": "s3cret"})
    codes = [line.partition(":")[0] for line in faults.splitlines()]
    assert codes == ["InvalidParameter", "InvalidParameter", "ImmutableParameter"]
    assert "s3cret" not in faults


@pytest.mark.parametrize(
    ("given", "plan"),
    [
        ({"GREETING": "hi", "DISK": "1Gi", "TAGS": "- a\n", "MOOD": None}, ""),
        ({"MOOD": "calm"}, "deploy"),
        ({"GREETING": None}, "deploy"),
        ({"SCHEDULE": "daily", "GREETING": "ho"}, "backup"),
    ],
)
def test_which_plan_an_update_starts(given, plan):
    assert checked(package(), installed(package(), GREETING="hi", TAGS="[a]"), given).plan == plan


@pytest.mark.parametrize(
    ("wanted", "running", "given", "options", "code"),
    [
        (package("0.9.0"), "", {}, {}, "DowngradeRefused"),
        (package("1.1.0", app="5.9"), "", {}, {}, "DowngradeRefused"),
        (package("1.0.0", "{name: NEW, default: x}"), "", {}, {}, "PackageChanged"),
        (package("1.1.0"), "", {"DISK": "2Gi"}, {}, "ImmutableParameter"),
        (package("1.1.0", "{name: NEW, default: x, immutable: true}"), "", {}, {}, "MissingParameter"),
        (package("1.1.0"), "", {"SCHEDULE": "daily"}, {}, "PlanConflict"),
        (package("1.1.0"), "deploy", {}, {}, "PlanInProgress"),
        (package(), "backup", {"MOOD": "calm"}, {}, "PlanInProgress"),
        (package(), "", {"MOOD": "calm"}, {"plan": "backup"}, "PlanConflict"),
        (package(), "", {}, {"plan": "backups"}, "PlanNotFound"),
        (package(), "", {}, {"plan": "cleanup"}, "PlanNotFound"),
        (package(), "", {}, {"plan": "backup", "instance": "other"}, "InstanceNotFound"),
        (package(), "", {}, {"hidden": {"Instance": Gap.FORBIDDEN}}, "CannotCheck"),
        (package(), "", {}, {"hidden": {"Instance": Gap.NOT_SERVED}}, "EngineNotFound"),
    ],
)
def test_refusals(wanted, running, given, options, code):
    assert refusal(wanted, installed(package(), running), given, **options).startswith(f"{code}: ")


def test_two_triggers_are_refused():
    two = package("1.0.0", "{name: FATE, required: false, trigger: doom}")
    assert "SCHEDULE starts backup, FATE starts doom" in refusal(two, installed(two), {"SCHEDULE": "1", "FATE": "1"})


def test_a_new_application_version_alone_is_an_upgrade():
    intent = checked(package(app="5.11"), installed(package()))
    assert (intent.upgrading, [each.full_name for _, each in intent.missing]) == (True, ["shop-5.11-1.0.0"])


def test_another_operators_instance_is_left_alone():
    objects = installed(package())
    objects[1] = Obj(objects[1], spec={"operator": {"name": "till"}})
    assert refusal(package("1.1.0"), objects).startswith("NameTaken")


def test_a_second_instance_is_pointed_out():
    intent = checked(package(), installed(package(), name="main"))
    assert [each.message for each in intent.warnings] == ["shop-instance is a new Instance of shop, beside main"]

"""What the commands print can be pasted, and is safe to show."""

import json
import subprocess

import pytest

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.olm.api.kinds import SUBSCRIPTION
from tests.support.olm import manifests_in
from tests.support.programs import program
from tests.support.recordings import final_state, load
from tests.support.replay import put

REVERSES_TEXT = "\u202e"


@pytest.fixture
def offer_lever(stage):
    """Offers the package `lever`, with one text of its catalog entry replaced."""

    def offer(text, replacement):
        stage.settle(final_state(load("install-succeeds")))
        (manifest,) = manifests_in("demo", ["lever"])
        put(stage.cluster, Obj(json.loads(json.dumps(manifest).replace(text, replacement))))

    return offer


def paste(kubectl, line):
    return subprocess.run([program("bash"), "-c", line], env=kubectl.environment, capture_output=True, text=True)


def test_a_suggested_install_keeps_the_configuration(stage, kubectl):
    stage.settle(final_state(load("install-succeeds")))
    stage.offer("demo", "gizmo")
    refused = kubectl("op-install", "gizmo", "-n=demo", "--channel=stabel", "--env=MODE=two words")
    suggested = next(line for line in refused.stderr.splitlines() if "kubectl op-install" in line)
    done = paste(kubectl, f"{suggested} --dry-run -o json")
    subscription = Obj(json.loads(done.stdout)["items"][-1])
    assert subscription.at("spec.config.env") == [{"name": "MODE", "value": "two words"}]


def test_a_deleted_subscription_is_not_listed_as_left(stage, kubectl, cluster):
    stage.prepare("install-succeeds", "widget")
    process = kubectl.start("op-install", "widget", "-n=demo", "--wait")
    next(line for line in process.stderr if "not resolved yet" in line)
    cluster.request("DELETE", SUBSCRIPTION.path("demo", "widget"))
    _, heading, left = process.stderr.read().partition("Left in the cluster:")
    assert (process.wait(30), bool(heading)) == (3, True)
    assert "Subscription" not in left


def test_a_newline_in_a_channel_leaves_the_command_on_one_line(offer_lever, kubectl, cluster):
    offer_lever('"stable"', r'"sta\nble"')
    shown = kubectl("op-catalog", "show", "lever", "-n=demo", "--engine=olm").stdout
    assert paste(kubectl, shown.splitlines()[-1].replace(" --wait", "")).returncode == 0
    assert cluster.get(SUBSCRIPTION, "lever", "demo").text("spec.channel") == "sta\nble"


@pytest.mark.parametrize(("flag", "text"), [("--examples", "sample"), ("--output=yaml", "fixes")])
def test_yaml_escapes_the_marks_that_reorder_text(offer_lever, kubectl, flag, text):
    offer_lever(text, f"sam{REVERSES_TEXT}ple")
    shown = kubectl("op-catalog", "show", "lever", "-n=demo", "--engine=olm", flag).stdout
    assert REVERSES_TEXT not in shown
    assert r"sam\u202eple" in shown.lower()

"""What earlier releases offered and stored, which has to keep working. tests/data/released has it."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import pytest

import kubectl_plugins
from kubectl_plugins import load_dump, status
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.olm.api.subscription import pin_of
from kubectl_plugins.support.files import read_document
from tests.support.programs import ROOT
from tests.support.recordings import final_state, load
from tests.support.reference import contexts, finding_codes

RELEASED = ROOT / "tests/data/released"
SURFACE = (RELEASED / "surface.txt").read_text().splitlines()


def released(kind):
    return {line.partition(" ")[2] for line in SURFACE if line.startswith(f"{kind} ")}


def test_every_line_of_the_surface_has_a_test():
    assert {line.split()[0] for line in SURFACE} == {"flag", "name", "argument", "member", "code", "json"}


def test_flags():
    present = {
        f"{context.command_path.removeprefix('kubectl ')} {flag}"
        for context in contexts()
        for param in context.command.get_params(context)
        for flag in (*param.opts, *param.secondary_opts)
    }
    assert released("flag") - present == set()


def test_the_library():
    assert released("name") <= set(kubectl_plugins.__all__)
    assert released("member") <= {f"State {state.name} {state.value}" for state in kubectl_plugins.State}
    for function, argument, *position in map(str.split, released("argument")):
        parameters = inspect.signature(getattr(kubectl_plugins, function)).parameters
        assert argument in parameters, function
        if position:
            assert list(parameters).index(argument) == int(position[0]), function
            assert parameters[argument].kind is inspect.Parameter.POSITIONAL_OR_KEYWORD, function


def test_finding_codes():
    assert released("code") - finding_codes() == set()


def paths(node, path=""):
    if isinstance(node, dict):
        return {each for key, value in node.items() for each in (f"{path}.{key}", *paths(value, f"{path}.{key}"))}
    return {each for item in node for each in paths(item, f"{path}[]")} if isinstance(node, list) else set()


@pytest.mark.parametrize(
    ("command", "recording"),
    [
        ("op-status", "install-succeeds"),
        ("op-status badimage", "stuck-image-pull"),
        ("op-groups check", "drift-global-narrowed"),
        ("op-groups describe", "drift-global-narrowed"),
        ("op-groups list", "drift-global-narrowed"),
    ],
)
def test_json_fields(command, recording):
    plugin, *words = command.split()
    program = Path(sys.executable).with_name(f"kubectl-{plugin.replace('-', '_')}")
    dump = json.dumps(final_state(load(recording)))
    done = subprocess.run([program, *words, "-n=demo", "-o=json", "-f=-"], input=dump, capture_output=True, text=True)
    fields = {line.removeprefix(f"{command} ") for line in released("json") if line.startswith(f"{command} .")}
    assert fields and fields - paths(json.loads(done.stdout)) == set()


def test_dumps():
    assert status(load_dump(RELEASED / "pinned.dump.json"), "gizmo").state == "Ready"
    report = status(load_dump(RELEASED / "crashing.dump.yaml"), "crasher")
    assert (report.state, report.cause.code) == ("Stuck", "CrashLoop")
    report = status(load_dump(RELEASED / "chart.dump.json"), "loom")
    assert (report.state, report.cause.code) == ("Stuck", "WebhookUnavailable")


def test_a_pin():
    assert pin_of(Obj(read_document(RELEASED / "pinned-subscription.json"))) == "1.1.0"

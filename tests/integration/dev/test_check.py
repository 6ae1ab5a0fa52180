"""op-dev --check, on our examples with bugs planted in them."""

import json
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from tests.support.charts import crd
from tests.support.checking import PATIENCE, add_fields, check, run
from tests.support.dev import copy_example, edit, save
from tests.support.programs import ROOT, program

pytestmark = pytest.mark.usefixtures("control_plane_programs")
PLANTED = ROOT / "tests/data/planted"
FLAG, TEXT = {"type": "boolean", "default": False}, {"type": "string"}
STYLE = {"type": "object", "properties": {"mark": TEXT}}


def smallest(report):
    """For each check that has a finding: its severity, the spec, and the edit."""
    return {
        finding["check"]: (finding["severity"], finding["resource"]["spec"], finding["edit"])
        for finding in reversed(report["findings"])
    }


@pytest.mark.timeout(1800)
def test_one_bug_of_each_kind_is_found_and_shrunk_in_go(project):
    program("go")
    copy_example("go", project)
    shutil.copy(PLANTED / "greeting.go", project / "internal/controller")
    flags = ("clock", "public", "archive", "token", "pair")
    fields = "".join(f'\n{name.title()} bool `json:"{name},omitempty"`' for name in flags)
    fields += '\nColour string `json:"colour"`\nStyle *struct{ Mark *string `json:"mark"` } `json:"style"`'
    edit(project / "api/v1/greeting_types.go", '`json:"name"`', f'`json:"name"`{fields}')
    edit(project / "cmd/main.go", "\tv1.AddToScheme(scheme)", "\tv1.AddToScheme(scheme)\ncore.AddToScheme(scheme)")
    edit(project / "cmd/main.go", '"flag"', '"flag"\ncore "k8s.io/api/core/v1"')
    edit(project / "config/samples/greeting.yaml", "spec:", "spec:\n  colour: blue")
    add_fields(project, colour=TEXT, style=STYLE, **dict.fromkeys(flags, FLAG))

    report = check(project, "--no-webhooks", expect=3)
    world = {"name": "world"}
    assert smallest(report) == {
        "crash": ("bug", world | {"style": {}}, None),
        "loop": ("bug", world | {"clock": True}, None),
        "edit": ("bug", world | {"public": True}, {"spec": {"public": None}}),
        "cleanup": ("bug", world | {"archive": True}, None),
        "restart": ("bug", world | {"token": True}, None),
        "restore": ("warning", world, None),
        "failure": ("bug", world | {"pair": True}, None),
        "rbac": ("bug", world | {"token": True}, None),
    }
    assert [finding["id"] for finding in report["findings"] if finding["severity"] == "bug"] == [
        "crash/greeting.go:decoration",
        "loop/Greeting/Greeting/world/status.message",
        "edit/Greeting/ConfigMap/world-public",
        "cleanup/Greeting/ConfigMap/world-archive",
        "restart/Greeting/Secret/world-token/data.token",
        "failure/Greeting/ConfigMap/world-right",
        "rbac/create:secrets",
    ]


def test_three_bugs_are_found_in_kopf_and_can_be_replayed_and_accepted(project):
    copy_example("kopf", project)
    shutil.copy(PLANTED / "greeter.py", project)
    add_fields(project, style=STYLE, archive=FLAG)
    edit(project / "config/samples/greeting.yaml", "spec:", "spec:\n  style: {mark: '!'}")

    report = check(project, "--patience=2s", expect=3)
    found = smallest(report)
    assert found["crash"] == ("bug", {"name": "world", "style": {}}, None)
    assert found["cleanup"] == ("bug", {"name": "world", "archive": True}, None)
    assert found["edit"][0] == "bug" and "failure" not in found

    crash = report["findings"][0]
    printed = run(project, crash["replay"], expect=3).stdout
    assert "bug: the operator raises KeyError: 'mark'\n  greeter.py:11 in greet\n  The resource:" in printed
    save(project / ".op-dev-accepted.yaml", f"{crash['id']}: We know.")
    cases = ElementTree.fromstring(run(project, f"{crash['replay']} -o junit", expect=0).stdout).iter("testcase")
    assert {case.get("name"): case[0].tag for case in cases}[crash["id"]] == "skipped"


@pytest.mark.timeout(900)
def test_bugs_that_only_some_variants_have_are_found(project):
    copy_example("kopf", project)
    shutil.copy(PLANTED / "keeper.py", project / "greeter.py")
    labels = {"type": "object", "additionalProperties": TEXT}
    add_fields(project, backup={"type": "object", "properties": {"target": TEXT, "labels": labels}}, card=TEXT)
    cards = crd("kopf.example.com") | {"metadata": {"name": "cards.kopf.example.com"}}
    cards["spec"]["names"] = {"kind": "Card", "plural": "cards"}
    save(project / "config/crd/bases/cards.yaml", json.dumps(cards))
    edit(project / "config/samples/greeting.yaml", "spec:", "spec:\n  card: birthday")
    card = "{apiVersion: kopf.example.com/v1, kind: Card, metadata: {name: birthday}}"
    save(project / "it.yaml", f"{(project / 'config/samples/greeting.yaml').read_text()}\n---\n{card}")

    report = check(project, "-f=it.yaml", expect=3)
    found = {finding["id"].removeprefix("edit/Greeting/ConfigMap/world-backup/") for finding in report["findings"]}
    assert {"data.target", "metadata.labels.other", "restore/Greeting/ConfigMap/world-backup"} <= found
    assert not [name for name in found if name.startswith("cleanup")]
    assert all(kind["notCovered"] == [] for kind in report["coverage"])


def test_the_resource_that_makes_an_operator_exit_is_singled_out(project):
    copy_example("kopf", project)
    add_fields(project, size={"type": "integer"}, colour=TEXT)
    edit(
        project / "greeter.py",
        "    patch.status",
        '    spec.get("size", 1) or __import__("os")._exit(7)\n    patch.status',
    )
    (finding,) = check(project, expect=3)["findings"]
    assert (finding["id"], finding["resource"]["spec"]) == ("crash/exit-7", {"name": "world", "size": 0})


RELEASE = """
import kopf, kubernetes

@kopf.on.resume("greetings")
@kopf.on.create("greetings")
def deploy(namespace, **_):
    client = kubernetes.dynamic.DynamicClient(kubernetes.client.ApiClient())
    children = [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings-1"}}]
    for name, label, image in (("database", "database", "db:1"), ("web", "web-1", "web"), ("cache", "cache", "cache")):
        pod = {"metadata": {"labels": {"app": label}}, "spec": {"containers": [{"name": "main", "image": image}]}}
        spec = {"selector": {"matchLabels": {"app": label}}, "template": pod}
        children.append({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
    for child in children:
        kopf.adopt(child)
        api = client.resources.get(api_version=child["apiVersion"], kind=child["kind"])
        client.server_side_apply(api, child, namespace=namespace, field_manager="greeter")
"""


def test_an_upgrade_names_each_pod_template_that_changes_and_each_update_that_is_refused(project):
    copy_example("kopf", project)
    save(project / "greeter.py", RELEASE)
    for words in (["init"], ["add", "."], ["-c", "user.name=x", "-c", "user.email=x@example.com", "commit", "-m", "x"]):
        subprocess.run([program("git"), *words], cwd=project, check=True, capture_output=True)
    assert check(project, "--against=HEAD")["findings"] == []
    save(project / "greeter.py", RELEASE.replace("db:1", "db:2").replace("web-1", "web-2"))
    changed, refused = check(project, "--against=HEAD", expect=3)["findings"]
    assert changed["details"] == ['changed spec.template.spec.containers[main].image: "db:1" → "db:2"']
    assert "field is immutable" in refused["details"][0]
    save(project / "greeter.py", RELEASE.replace("settings-1", "settings-2"))
    (orphan,) = check(project, "--against=HEAD", expect=3)["findings"]
    assert orphan["message"].startswith("ConfigMap settings-1 is orphaned")
    assert "git cannot give v9" in run(project, ["kubectl", "op-dev", "--check", "--against=v9"], expect=1).stderr


@pytest.mark.parametrize(
    ("words", "expect", "said"),
    [
        (["--seed=2"], 2, "--seed goes only with --check"),
        (["--check", "--context=production"], 2, "always uses a sandbox"),
        (["--check", "--take-over"], 2, "does not go with --check"),
        (["--check", "--", "true", "--kubeconfig=production"], 2, "could send the operator to another cluster"),
        (["--check", "--replay=nonsense"], 2, "no case to replay"),
        (["--check", "--accepted=requirements.txt"], 1, "map each finding's id to a reason"),
        (["--check", PATIENCE, "--", "sh", "-c", "echo no licence; exit 5"], 1, "no licence"),
    ],
)
def test_a_check_that_cannot_be_made_says_why(project, words, expect, said):
    assert said in run(copy_example("kopf", project), ["kubectl", "op-dev", *words], expect).stderr

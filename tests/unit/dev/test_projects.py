"""Recognising projects and reading their files. Nothing here needs a cluster."""

import json
import threading

import pytest
import watchfiles

from kubectl_plugins.cluster.crds import crd_differs
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.manifests import read_manifests
from kubectl_plugins.dev.projects.detection import detect
from kubectl_plugins.dev.reload.ignoring import LITTER, OUTPUTS, IgnoreRules
from kubectl_plugins.dev.reload.sources import SourceFiles
from kubectl_plugins.dev.reload.watching import Watcher
from kubectl_plugins.dev.settings import Settings
from kubectl_plugins.support.errors import Error
from tests.support.dev import TIMEOUT, copy_example, save, write_program, write_tree

MAIN = "package main\n\nfunc main() {}\n"
TWO = {"go.mod": "", "cmd/a/main.go": MAIN, "cmd/b/main.go": MAIN}
HANDLERS = "import kopf\n\n@kopf.on.create('things')\ndef create(**_): ...\n"
ENTRY = "- version: v1\n  kind: Thing\n"
ROLE = {"roles/thing/tasks/main.yml": "", "watches.yaml": f"{ENTRY}  role: thing\n"}
CHART = {"helm-charts/thing/Chart.yaml": "{name: thing, version: 1.0.0}"}


@pytest.mark.parametrize(
    ("files", "found"),
    [
        ({"go.mod": "", "cmd/main.go": MAIN}, "a Go operator, with its main package in ./cmd"),
        ({"go.mod": "", "main.go": MAIN}, "a Go operator, with its main package in ."),
        ({"go.mod": "", "cmd/a/main.go": MAIN, "cmd/manager/main.go": MAIN}, "main package in ./cmd/manager"),
        ({"go.mod": "", "cmd/a/main.go": MAIN, "cmd/my-operator/run.go": MAIN}, "main package in ./cmd/my-operator"),
        ({"go.mod": "", "cmd/main.go": MAIN, "cmd/run/main.go": "func main() {\n\trun()\n}"}, "in ./cmd/run"),
        ({**TWO, "Dockerfile": "RUN go build \\\n  -o app cmd/b/*.go"}, "in ./cmd/b"),
        ({**TWO, ".goreleaser.yaml": "builds:\n- main: ./cmd/b"}, "in ./cmd/b"),
        ({**TWO, "Makefile": "-include make/*.mk", "make/go.mk": "all:\n\t$(GO) build ./cmd/a"}, "in ./cmd/a"),
        ({"go.mod": "", "main.go": MAIN, "watches.yaml": "- chart: x"}, "main package in ."),
        ({**ROLE, "PROJECT": "layout: [go.kubebuilder.io/v1]", "go.mod": ""}, "an Ansible operator"),
        ({"watches.yaml": "# no role: here\n- Chart: x"}, "a Helm operator"),
        ({"watches.yaml": "- playbook: x\n  vars: {chart: y"}, "an Ansible operator"),
        ({"watches.yaml": "- vars: {chart: y}\n  role: x"}, "an Ansible operator"),
        ({"watches.yaml": "- overrideValues: {role: y}\n  chart: x"}, "a Helm operator"),
        ({"src/main.py": HANDLERS, "src/util.py": "import kopf", "tests/a.py": HANDLERS}, "kopf operator: src/main.py"),
        ({"a.py": HANDLERS, "b.py": HANDLERS, "Dockerfile": "CMD kopf run /app/b.py --verbose"}, "kopf operator: b.py"),
        ({"ours/a.py": HANDLERS, "Dockerfile": 'CMD ["kopf", "run", "-m", "ours"]'}, "kopf operator: -m ours"),
    ],
)
def test_detection(project, say, files, found):
    assert detect(Settings(write_tree(project, files)), say).description.endswith(found)


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"README.md": ""}, "no operator found"),
        ({"go.mod": "", "cmd/a/main.go": MAIN, "cmd/b/main.go": MAIN}, "several main packages: cmd/a, cmd/b"),
        ({"a.py": HANDLERS, "b.py": HANDLERS}, "several files have kopf handlers: a.py, b.py"),
    ],
)
def test_detection_does_not_guess(project, say, files, complaint):
    with pytest.raises(Error, match=complaint):
        detect(Settings(write_tree(project, files)), say)


@pytest.mark.parametrize(
    ("example", "program"), [("go", "go"), ("kopf", "kopf"), ("helm", "helm-operator"), ("ansible", "ansible-operator")]
)
def test_a_missing_program_is_named_with_its_cure(project, say, example, program):
    with pytest.raises(Error, match=f"^{program} is not installed") as raised:
        detect(Settings(copy_example(example, project), environment={"PATH": ""}), say).check_programs()
    assert raised.value.fix


@pytest.mark.parametrize("plugin", [False, True])
def test_report_the_http_plugin_is_missing(project, say, stand_in_ansible, plugin):
    """https://github.com/operator-framework/operator-sdk/issues/4709"""
    programs = stand_in_ansible(plugin)
    ansible = detect(Settings(write_tree(project, ROLE), environment={"PATH": str(programs)}), say)
    if plugin:
        ansible.check_programs()
        assert say[0].startswith("Ansible lacks the Python package kubernetes")
    else:
        with pytest.raises(Error, match="lacks its HTTP plugin") as raised:
            ansible.check_programs()
        assert raised.value.fix == f"{programs}/python -m pip install ansible-runner-http"


def launched(project, say, environment=(), **settings):
    """The command's flags, and the watches that the operator is given."""
    for name in ("ansible-operator", "helm-operator"):
        write_program(project / "bin" / name, "")
    found = detect(Settings(project, **settings), say)
    found.validate(dict(environment))
    launch = found.stock_launch(project.parent, {})
    launch.on_start()
    overlay = (project.parent / "watches.yaml").read_text()
    assert "$" not in overlay
    return launch.command[2:], json.loads(overlay)


def test_report_paths_of_the_image(project, say):
    """https://github.com/operator-framework/operator-sdk/issues/2630"""
    text = f"{ENTRY}  playbook: /opt/ansible/site.yml\n  finalizer: {{name: x, role: /opt/ansible/roles/thing}}\n"
    _, (watch,) = launched(write_tree(project, {**ROLE, "site.yml": "", "watches.yaml": text}), say)
    assert (watch["playbook"], watch["finalizer"]["role"]) == (f"{project}/site.yml", f"{project}/roles/thing")
    assert (project / "watches.yaml").read_text() == text
    write_tree(project, {**CHART, "watches.yaml": f"{ENTRY}  chart: /opt/helm/helm-charts/thing"})
    assert launched(project, say)[1][0]["chart"] == f"{project}/helm-charts/thing"


def test_a_period_of_zero_turns_off_that_entrys_timer_only(project, say):
    entries = [
        f"- {{version: v1, kind: {kind}, role: thing{more}}}"
        for kind, more in [("A", ", reconcilePeriod: 0"), ("B", ""), ("C", ", reconcilePeriod: 5m")]
    ]
    write_tree(project, {**ROLE, "watches.yaml": "\n".join(entries)})
    flags, watches = launched(project, say, arguments=["--reconcile-period", "2h"])
    assert flags[-1] == "--reconcile-period=0"
    assert [watch["reconcilePeriod"] for watch in watches] == ["0", "2h", "5m"]


CLEAN = f"{ENTRY}  role: thing\n  vars: {{word: Grüß, price: $COST, other: '$UNSET'}}\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        f"# mine\n---\n---\n{CLEAN}\n---\n".encode(),
        CLEAN.replace("role: thing", "<<: &shared {Role: thing}").encode(),
        b'[\n\t{"version": "v1", "kind": "Thing", "role": "thing",\n\t"vars": '
        b'{"word": "Gr\\u00fc\\u00df", "price": "$COST", "other": "$UNSET"}}]',
    ],
)
def test_watches_as_people_save_them(project, say, content):
    write_tree(project, {**ROLE, "watches.yaml": content})
    variables = {"word": "Grüß", "price": "$HOME", "other": "${UNSET}"}
    wanted = {"version": "v1", "kind": "Thing", "role": f"{project}/roles/thing", "vars": variables}
    assert launched(project, say, {"COST": "$HOME"}, type="ansible")[1] == [wanted]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (f"{ENTRY}  role: thing\n vars: x", "line 4: "),
        (f"{ENTRY}  role: other", "line 3: the role other was not found"),
        (f"{ENTRY}  playbook: other.yml", "line 3: the playbook other.yml was not found"),
        (f"# a\n{ENTRY}  vars: {{}}", "line 2: the entry names no role"),
        (f"{ENTRY}  role: thing\n  reconcilePeriod: 30", 'line 4: reconcilePeriod: "30" is not a duration'),
        (f"{ENTRY}  role: thing\n  preserveStatus: 'yes'", "line 4: preserveStatus must be true or false"),
        (f"{ENTRY}  role: thing\n  finalizer: {{role: thing}}", "line 4: a finalizer needs a name"),
        (f"{ENTRY}  role: thing\n  selector: {{matchExpressions: [{{key: a, operator: Is}}]}}", "line 4: selector"),
        (f"{ENTRY}  role: thing\n{ENTRY}  role: thing", "line 5: Thing of v1 is listed twice"),
        ("- role: thing\n  kind: Thing", "line 1: the entry has no version"),
        ("role: thing", "line 1: it must be a list"),
        ("- thing", "line 1: an entry must be a mapping"),
        ("# nothing yet", "it lists nothing to watch"),
        (f"{ENTRY}  chart: roles", "line 3: there is no Chart.yaml"),
    ],
)
def test_a_broken_watches_file_is_reported_with_its_line(project, say, text, complaint):
    with pytest.raises(Error, match=f"watches.yaml[,:] {complaint}"):
        launched(write_tree(project, {**ROLE, "watches.yaml": text}), say)


def test_a_misspelt_key_is_pointed_out(project, say):
    launched(write_tree(project, {**ROLE, "watches.yaml": f"{ENTRY}  role: thing\n  preserveStaus: true"}), say)
    assert say == [
        f'{project}/watches.yaml, line 4: the key "preserveStaus" has no effect\nDid you mean preserveStatus?'
    ]


def test_manifests_as_people_save_them(project):
    (copy_example("go", project) / "config/default/kustomization.yaml").unlink()
    clean = read_manifests(project)
    for path in project.glob("config/**/*.yaml"):
        save(path, f"# é\n---\n{path.read_text()}---\n".replace("\n", "\r\n").encode("utf-16"))
    save(project / "deploy/template.yaml", "{{ not: yaml")
    assert read_manifests(project) == clean
    assert (clean.environment("default"), clean.converted) == (({"PUNCTUATION": "!"}, []), {"greetings.go.example.com"})
    save(project / "config/crd/bases/greetings.yaml", "a: b\n c: d")
    with pytest.raises(Error, match=r"greetings\.yaml, line 2"):
        read_manifests(project)


@pytest.mark.parametrize(
    ("ours", "theirs", "different"),
    [
        ({"required": [], "nullable": False, "description": ""}, {}, False),
        ({"subresources": {"status": {}}}, {"subresources": {}}, True),
        ({"default": False}, {}, True),
        ({"minimum": 0}, {}, True),
        ({"properties": {}}, {"properties": {"gone": {"type": "string"}}}, True),
    ],
)
def test_crds_differ_by_what_the_server_stores(ours, theirs, different):
    live = Obj(spec={"versions": [theirs], "conversion": {"strategy": "Webhook"}})
    assert crd_differs(Obj(spec={"versions": [ours]}), live) is different


def watched(root, *patterns):
    sources = SourceFiles([IgnoreRules(root, patterns, defaults=(*LITTER, *OUTPUTS), git=True)])
    return sources, lambda: {path.relative_to(root).as_posix() for path in sources.scan() if path.name != ".gitignore"}


def test_ignore_rules_follow_git(project):
    names = ["a.gen", "keep.gen", "sub/b.gen", "build/x", "pkg/build/x", "bin/run", "private", "mine"]
    write_tree(project, {**dict.fromkeys(names, ""), "sub/.gitignore": "!b.gen\n[\n!\n"})
    write_tree(project.parent, {".git/info/exclude": "private", ".gitignore": "*.gen\r\n!keep.gen".encode("utf-16")})
    (project / "pkg/loop").symlink_to(project)
    _, files = watched(project, "mine", "!/bin/")
    assert files() == {"keep.gen", "sub/b.gen", "pkg/build/x", "bin/run"}
    save(project / ".gitignore", "pkg\n")
    assert files() == {"keep.gen", "sub/b.gen", "bin/run"}


@pytest.mark.parametrize("pattern", ["*", "scratch/"])
def test_a_project_that_its_repository_ignores_is_still_watched(tmp_path, pattern):
    write_tree(tmp_path, {".git/HEAD": "", ".gitignore": pattern, "scratch/project/code": ""})
    assert watched(tmp_path / "scratch/project")[1]() == {"code"}


def test_without_notifications_it_polls(project, say, monkeypatch):
    def refuse(*_, **__):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr(watchfiles, "watch", refuse)
    hinted = threading.Event()
    with Watcher(watched(project)[0], hinted.set, say, poll=False):
        assert hinted.wait(TIMEOUT)
    assert "watch limit reached" in say[0]

"""A credential in every place and form, and every command in every format. Only backups may have it."""

import base64
import json
import os
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.cluster.objects import apply_merge_patch
from kubectl_plugins.dev.check.cases import Case
from tests.integration.test_gitops import as_manifest, create
from tests.integration.test_gitops import user as user_with_flux  # noqa: F401
from tests.support.backups import backups
from tests.support.charts import HelmUser, controller, crd
from tests.support.checking import add_fields, run
from tests.support.dev import copy_example, edit
from tests.support.gitops import helm_release, helm_repository
from tests.support.kudo import serving
from tests.support.olm import Stage
from tests.support.planted import IN_OBJECTS, IN_PROSE, IN_SETTINGS
from tests.support.recordings import final_state, load
from tests.support.sweeper import Sweeper

MARK = re.compile("MARK|TUFSS")  # or in base64


class Watched:
    """Keeps all that leaves the commands: their output, their files, and helm's arguments."""

    def __init__(self, user):
        self.user, self.out, self.said = user, user.folder / "out", []
        self.out.mkdir()
        helm = user.folder / "bin/helm"
        real = helm.resolve()
        helm.unlink()
        helm.write_text(f'#!/bin/sh\necho "$@" >> {shlex.quote(str(self.out))}/arguments\nexec {real} "$@"\n')
        helm.chmod(0o755)

    def run(self, command, *formats):
        def one(flags):
            done = self.user.kubectl(*shlex.split(command), "-v=9", *flags, cwd=self.user.folder)
            assert done.returncode != 2 and "unexpected" not in done.stderr, done.stderr
            self.said.append((command, done.stdout + done.stderr))
            return done.stdout + done.stderr

        with ThreadPoolExecutor(2) as pool:
            return "".join(pool.map(one, [[f"-o={name}"] if name else [] for name in formats or [""]]))

    def leaks(self):
        # What a rollback puts back is a backup, and as private.
        ways_back = [path for path in backups(".replaced-*") if path.stat().st_mode & 0o777 == 0o600]
        hidden = Path(os.environ["XDG_STATE_HOME"]).rglob(".*")
        state = (path for path in hidden if path.is_file() and path not in ways_back)
        files = ((str(path), path.read_text()) for path in (*self.out.iterdir(), *state))
        lines = ((where, line) for where, text in (*self.said, *files) for line in text.splitlines())
        return [(where, line) for where, line in lines if MARK.search(line)]


@pytest.fixture
def user(control_plane, cluster, tmp_path, request):
    request.addfinalizer(Sweeper(control_plane).sweep)
    cluster.request("POST", NAMESPACE.path(), body={"metadata": {"name": "demo"}})
    return HelmUser(control_plane.kubeconfig, "demo", tmp_path)


def everything(user, mark):
    definition, (*rbac, deployment) = crd(user.group), controller(user.group)
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"]["x-kubernetes-preserve-unknown-fields"] = True
    container = deployment["spec"]["template"]["spec"]["containers"][0]
    container["args"] = ["--token", "MARK", "--db=postgres://a:MARK@db/x", *IN_PROSE]
    container["command"] = ["sh", "-c", "DB_PASSWORD=MARK exec sleep inf"]
    container["env"] = [{"name": "API_KEY", "value": "MARK"}]
    notes = {"example.com/token": "MARK", "example.com/db": "root:MARK@tcp(db)/x"}
    deployment["metadata"] = {"name": "keeper", "annotations": notes}
    head = {"apiVersion": "v1", "metadata": {"name": "ledger", "annotations": notes}}
    objects = [
        definition,
        *rbac,
        deployment,
        head | {"kind": "ConfigMap", "data": {f"file{index}": text for index, text in enumerate(IN_SETTINGS)}},
        head | {"kind": "Secret", "stringData": {"plain": "MARK"}},
        head | {"apiVersion": f"{user.group}/v1", "kind": "Thing", "spec": {"parts": IN_OBJECTS}},
    ]
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}).replace("MARK", mark)


def test_manifests_statuses_and_events(user):
    watched = Watched(user)
    for name, mark in (("old", "MARK1"), ("new", "MARK2")):
        (user.folder / f"{name}.json").write_text(everything(user, mark))
    watched.run("op-install -n demo -f old.json --dry-run", "", "json", "yaml")
    watched.run("op-install -n demo -f old.json --timeout 3s")
    user.apply(json.loads(everything(user, "MARK1"))["items"][-1])  # it waits for an operator that has no Pod here
    conditions = [
        {"type": "Ready" if not index else f"Step{index}", "status": "False", "reason": "Failed", "message": text}
        for index, text in enumerate(IN_PROSE)
    ]
    status = json.dumps({"status": {"conditions": conditions, "credentials": {"admin": "MARK"}}})
    user.run("patch", "th", "ledger", "--subresource=status", "--type=merge", "-p", status)
    for subject in (user.report("get", "th/ledger"), user.report("get", "deployment/keeper")):
        about = {"kind": subject.kind, "name": subject.name, "namespace": "demo", "uid": subject.uid}
        event = {"apiVersion": "v1", "kind": "Event", "type": "Warning", "reason": "Failed", "involvedObject": about}
        user.apply(event | {"metadata": {"name": subject.name}, "message": "; ".join(IN_PROSE)})

    assert "postgres://app:***@db/x" in watched.run("op-status -n demo th/ledger", "", "json", "yaml", "wide", "junit")
    watched.run("op-status -n demo keeper --all-components", "", "json", "junit")
    watched.run("op-status -A", "", "json", "wide", "name", "junit", "prometheus")
    watched.run("op-status -A --operands", "", "yaml", "junit")
    watched.run("op-status -n demo th/ledger --wait --timeout 2s")
    watched.run("op-status -n demo th/ledger --dump out/resource.json")
    watched.run("op-status -A --dump out/all.yaml")
    watched.run("op-status -A --export", "", "json")
    assert "***" in watched.run("op-install -n demo -f new.json --diff", "", "json", "yaml", "junit")
    watched.run("op-install -n demo -f new.json --dry-run=server", "json")
    watched.run("op-install -n demo -f new.json --timeout 5s", "junit")
    watched.run("op-uninstall -n demo -f new.json --delete-crds --dry-run", "", "json", "yaml")
    watched.run("op-uninstall -n demo -f new.json --delete-operands --delete-crds --yes --timeout 5s", "json")
    watched.run("op-uninstall --restore", "", "json")
    (last,) = [path for path in backups() if "CustomResourceDefinition" in path.read_text()]
    watched.run(f"op-uninstall --restore {last} --dry-run", "", "json")
    watched.run(f"op-uninstall --restore {last}", "yaml")
    assert watched.leaks() == [] and MARK.search(last.read_text())


def test_helms_values_errors_and_arguments(user):
    watched = Watched(user)
    secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: '{{ .Values.db.password }}{{ index .Values.tokens 1 }}'}}\n"  # noqa: E501
    failing = '{{ if .Values.fail }}{{ fail (print "cannot use " .Values.earlier) }}{{ end }}\n'
    chart = user.chart([secret, failing, *controller(user.group)], [crd(user.group)])
    (user.folder / "values.yaml").write_text("earlier: MARK-given-earlier")
    watched.run(rf"op-install -n demo {chart} --values values.yaml --set 'a=1,db.password=MARK\,1,tokens={{x,MARK}}'")
    values = json.loads(user.helm("get", "values", "keeper", "-o=json"))
    assert (values["a"], values["db"], values["tokens"]) == (1, {"password": "MARK,1"}, ["x", "MARK"])
    assert "cannot use ***" in watched.run(f"op-install -n demo {chart} --set fail=true", "", "json", "junit")
    watched.run(f"op-install -n demo {chart} --set db.password=MARK2 --diff", "", "json")
    watched.run("op-status -n demo keeper --dump out/dump.json", "json")
    watched.run("op-uninstall -n demo keeper --yes")
    assert watched.leaks() == [] and "MARK-given-earlier" in backups("*.release.yml")[0].read_text()


def test_a_secret_that_a_helm_release_takes_a_value_from(user_with_flux, tmp_path):  # noqa: F811
    user, watched = user_with_flux, Watched(user_with_flux)
    chart = user.chart(["{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: '{{ .Values.db.a }}'}}\n"])
    user.helm("package", chart, "-d", "repo")
    user.helm("repo", "index", "repo")
    user.kubectl("create", "secret", "generic", "values", "-n=flux-system", "--from-literal=a=MARK-plain")
    source = {"kind": "Secret", "name": "values", "valuesKey": "a", "targetPath": "db.a"}
    (tmp_path / "in.json").write_text(json.dumps(as_manifest(helm_release("keeper", "demo", valuesFrom=[source]))))
    with serving(lambda request: (tmp_path / "repo" / request.path.lstrip("/")).read_bytes()) as url:
        create(user, helm_repository(url))
        assert "ConfigMap a" in watched.run("op-install -f in.json --diff", "", "json")
    assert watched.leaks() == [] and "--set-file=db.a=" in (watched.out / "arguments").read_text()


def test_a_login_in_the_address_of_a_chart(user):
    watched, login = Watched(user), "Basic " + base64.b64encode(b"me:MARK/1").decode()
    user.helm("package", user.chart(controller(user.group)), "-d", "repo")
    user.helm("repo", "index", "repo")

    def answer(request):
        path = user.folder / "repo" / request.path.lstrip("/")
        return path.read_bytes() if request.headers["Authorization"] == login and path.is_file() else None

    with serving(answer) as url:
        right, wrong = (url.replace("://", f"://me:MARK{end}@") for end in ("%2F1", "2"))
        for chart in ("keeper --repo {}", "{}/keeper-1.0.0.tgz"):
            assert "Deployment keeper" in watched.run(f"op-install -n demo {chart.format(right)} --diff")
            assert "404" in watched.run(f"op-install -n demo {chart.format(wrong)} --diff")
    assert "helm registry login" in watched.run("op-install -n demo oci://me:MARK@localhost/keeper")
    assert watched.leaks() == []


def test_what_op_dev_reports(project):
    copy_example("kopf", project)
    edit(
        project / "greeter.py",
        "    patch.status",
        '    raise KeyError("postgres://app:" + "MA" + "RK@db/x")\n    patch.status',
    )
    edit(project / "config/samples/greeting.yaml", "spec:", "spec:\n  password: MARK")
    add_fields(project, password={"type": "string"})
    flags = ["kubectl", "op-dev", "--check", "--patience=3s", "--env=API_KEY=MARK", "-v=9"]
    done = run(project, [*flags, "-o=json"], expect=3)
    (finding,) = json.loads(done.stdout)["findings"]
    replayed = run(project, finding["replay"], expect=3)
    case = Case.decode(finding["replay"].partition("--replay=")[2].split()[0])
    assert not MARK.search(done.stdout + done.stderr + replayed.stdout + replayed.stderr + repr(case))


def test_groups_catalogs_and_subscriptions(control_plane, tmp_path, request):
    stage, said = Stage(control_plane), "; ".join(IN_PROSE)
    request.addfinalizer(stage.clear)
    objects = final_state(load("install-succeeds"))
    condition = {"type": "Failing", "status": "True", "reason": "Failed", "message": said}
    condition["lastTransitionTime"] = "2020-01-01T00:00:00Z"
    patches = {
        "CatalogSource": {"status": {"message": said, "connectionState": {"lastObservedState": "TRANSIENT_FAILURE"}}},
        "ClusterServiceVersion": {"status": {"phase": "Failed", "reason": "InstallCheckFailed", "message": said}},
        "OperatorGroup": {"status": {"conditions": [condition]}},
        "Subscription": {"spec": {"config": {"env": [{"name": "API_KEY", "value": "MARK"}]}}},
    }
    stage.settle(apply_merge_patch(item, patches.get(item.kind, {})) for item in objects)
    stage.offer("demo", "widget")
    watched = Watched(HelmUser(control_plane.kubeconfig, "demo", tmp_path))
    assert "postgres://app:***@db/x" in watched.run("op-status -n demo widget", "", "json", "junit")
    for command in (
        "op-groups list",
        "op-groups describe",
        "op-groups check",
        "op-groups repair --dry-run",
        "op-groups set-targets --add default --dry-run",
        "op-catalog list",
        "op-catalog search widget",
        "op-catalog show widget",
        "op-catalog add team registry.example.com/index:v1 --dry-run",
        "op-install widget --env API_KEY=MARK2 --dry-run",
        "op-install widget --env API_KEY=MARK2 --diff",
        "op-uninstall widget --dry-run",
    ):
        watched.run(f"{command} -n demo", "", "json", "yaml")
    watched.run("op-catalog remove example -n olm --dry-run", "", "json", "yaml")
    watched.run("op-status -n demo widget --export")
    watched.run("op-status -n demo widget --dump out/dump.json")
    assert watched.leaks() == []

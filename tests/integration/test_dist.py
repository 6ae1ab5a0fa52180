"""What users download: the executables of `make dist`, their krew manifests, a wheel and an sdist."""

import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import venv
from pathlib import Path

import pytest

from kubectl_plugins import __version__
from kubectl_plugins.support.files import read_document
from kubectl_plugins.terminal.output import as_list
from tests.support.charts import crd
from tests.support.kudo import PACKAGES
from tests.support.programs import IN_CI, ROOT, Kubectl, programs
from tests.support.reference import PLUGINS

DIST = ROOT / "dist"


@pytest.fixture(scope="module")
def dist():
    if not (DIST / "checksums.txt").exists():
        (pytest.fail if IN_CI else pytest.skip)("there are no executables: run make dist first")
    return DIST


@pytest.fixture
def frozen(dist, control_plane, tmp_path):
    """kubectl with the executables linked as krew links them, and nothing else on PATH."""
    for folder in ("bin", "tmp"):
        (tmp_path / folder).mkdir()
    for plugin in PLUGINS:
        for link in (f"kubectl-op_{plugin}", f"kubectl_complete-op_{plugin}"):
            (tmp_path / "bin" / link).symlink_to(dist / f"kubectl-op_{plugin}")
    yield Kubectl(
        control_plane.kubeconfig, PATH=str(tmp_path / "bin"), TMPDIR=str(tmp_path / "tmp"), HOME=str(tmp_path)
    )
    assert not list((tmp_path / "tmp").iterdir())


def succeeds(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_each_executable_does_its_job_with_no_python(frozen, stage, tmp_path):
    replay = stage.prepare("install-succeeds", "widget").start()
    assert succeeds(frozen("op-install", "widget", "-n=demo", "--wait")) == "widget 1.0.0 is ready in demo\n"
    replay.finish()
    assert "Ready" in succeeds(frozen("op-status", "-A", "--dump", tmp_path / "dump.yaml")).split()
    assert "is ready" in succeeds(frozen("op-status", "widget", "-n=demo", "-f", tmp_path / "dump.yaml"))
    assert '<testcase classname="test.demo" name="widget">' in succeeds(frozen("op-status", "-A", "-o=junit"))
    assert 'kubectl_op_cluster_up{context="test"} 1.0' in succeeds(frozen("op-status", "-A", "-o=prometheus"))
    assert "widget.v1.0.0" in succeeds(frozen("op-groups", "describe", "-n=demo"))
    assert "olm/example" in succeeds(frozen("op-catalog", "search", "widget", "-n=demo"))
    assert succeeds(frozen("__complete", "op-status", "-n", "demo", "")).startswith("widget\n")
    package = next(path.parent for path in sorted((PACKAGES).rglob("operator.yaml")))
    assert "OperatorVersion" in succeeds(
        frozen("op-install", package, "--skip-instance", "--dry-run", "--kubeconfig", os.devnull)
    )
    assert "being removed" in succeeds(frozen("op-uninstall", "widget", "-n=demo", "--yes"))


def test_the_libraries_that_load_late_are_bundled(frozen, tmp_path):
    thing = {"apiVersion": "late.example.com/v1", "kind": "Thing", "metadata": {"name": "a"}, "spec": {"size": "big"}}
    done = frozen("op-install", "-f", "-", stdin=json.dumps(as_list([crd("late.example.com"), thing])))
    assert (done.returncode, "doesn't fit its CRD: spec.size" in done.stderr) == (1, True), done.stderr

    thing["spec"]["size"] = 1
    succeeds(frozen("op-install", "-f", "-", stdin=json.dumps(as_list([crd("late.example.com"), thing]))))
    failed = "spec.size < 2 && timestamp(metadata.creationTimestamp).getFullYear('Europe/Paris') > 2000"
    rule = {"apiVersion": thing["apiVersion"], "kind": "Thing", "current": "spec.size > 5", "failed": failed}
    (tmp_path / "rules.yaml").write_text(json.dumps([rule]))
    stricter = crd("late.example.com")
    schema = stricter["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["x-kubernetes-validations"] = [{"rule": "self.spec.size > 5"}]
    assert "ValidationRuleBroken" in succeeds(frozen("op-install", "-f", "-", "--diff", stdin=json.dumps(stricter)))
    done = frozen("op-status", "things.late.example.com/a", "--health-rules", tmp_path / "rules.yaml")
    assert done.returncode == 3, done.stdout + done.stderr
    assert "are removed" in succeeds(
        frozen("op-uninstall", "-f", "-", "--yes", "--wait", stdin=json.dumps(thing), cwd=tmp_path)
    )

    (project := tmp_path / "project").mkdir()
    frozen.environment["KUBEBUILDER_ASSETS"] = str(Path(programs()["kube-apiserver"]).parent)
    script = 'read line <"$OP_DEV_WEBHOOK_CERT_DIR/tls.crt"; echo "$line"'
    words = ("op-dev", project, "--sandbox", "--webhooks", "--no-reload", "--", "/bin/sh", "-c", script)
    assert "BEGIN CERTIFICATE" in succeeds(frozen(*words))


@pytest.mark.parametrize("users_path", ["", "/users/own"])
def test_op_dev_reloads_and_children_get_none_of_our_libraries(frozen, tmp_path, users_path):
    project = tmp_path / "project"
    project.mkdir()
    (project / "version").write_text("one\n")
    frozen.environment.pop("LD_LIBRARY_PATH", None)
    frozen.environment |= {"LD_LIBRARY_PATH": users_path} if users_path else {}
    script = f'read v <version; echo "saw $v [$LD_LIBRARY_PATH$_PYI_ARCHIVE_FILE]"; exec {shutil.which("sleep")} 300'
    process = frozen.start("op-dev", project, "--context=test", "--", "/bin/sh", "-c", script, stderr=subprocess.STDOUT)
    try:
        assert next(line for line in process.stdout if line.startswith("saw one")).split()[-1] == f"[{users_path}]"
        (project / "version").write_text("two\n")
        assert any(line.startswith("saw two") for line in process.stdout)
    finally:
        process.terminate()
        process.communicate(timeout=60)


def test_a_credential_plugin_gets_none_of_our_libraries(frozen, control_plane, tmp_path):
    config = read_document(control_plane.kubeconfig)
    answer = {"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential"}
    answer["status"] = {"token": control_plane.token}
    script = f"echo \"path [$LD_LIBRARY_PATH]\" >&2; echo '{json.dumps(answer)}'"
    config["users"][0]["user"] = {
        "exec": {"apiVersion": answer["apiVersion"], "command": "/bin/sh", "args": ["-c", script]}
    }
    (tmp_path / "config").write_text(json.dumps(config))
    frozen.environment.pop("LD_LIBRARY_PATH", None)
    done = frozen("op-status", "--kubeconfig", tmp_path / "config")
    assert done.returncode == 0 and "path []" in done.stderr


def test_one_ctrl_c_is_one_interrupt(frozen, stage):
    stage.prepare("install-succeeds", "widget")
    process = frozen.start("op-install", "widget", "-n=demo", "--wait", start_new_session=True)
    next(line for line in process.stderr if "not resolved yet" in line)
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does: the launcher, which forwards it, gets it too
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 130 and "To resume waiting" in errors


@pytest.mark.parametrize("plugin", PLUGINS)
def test_the_manifest_and_archive_follow_krews_rules(dist, plugin):
    manifest = read_document(dist / "plugins" / f"op-{plugin}.yaml")
    spec = manifest["spec"]
    assert (manifest["apiVersion"], manifest["kind"]) == ("krew.googlecontainertools.github.com/v1alpha2", "Plugin")
    assert manifest["metadata"] == {"name": f"op-{plugin}"}
    assert re.fullmatch(r"v\d+\.\d+\.\d+(-[a-z]+\.\d+)?", spec["version"]) and spec["version"].startswith(
        f"v{__version__[:5]}"
    )
    assert 0 < len(spec["shortDescription"]) <= 50 and "\n" not in spec["shortDescription"] and spec["description"]
    selectors = [tuple(platform["selector"]["matchLabels"].items()) for platform in spec["platforms"]]
    assert len(set(selectors)) == len(selectors) > 0 and all(list(dict(each)) == ["os", "arch"] for each in selectors)
    for platform in spec["platforms"]:
        archive = dist / platform["uri"].rpartition("/")[2]
        assert platform["uri"].startswith(("http://", "https://"))
        assert platform["sha256"] == hashlib.sha256(archive.read_bytes()).hexdigest()
        assert f"{platform['sha256']}  {archive.name}\n" in (dist / "checksums.txt").read_text()
        with tarfile.open(archive) as content:
            members = {member.name: (member.isreg(), member.mode) for member in content}
            notices = content.extractfile("NOTICES").read().decode()
        assert members == {platform["bin"]: (True, 0o755), "LICENSE": (True, 0o644), "NOTICES": (True, 0o644)}
        assert all(f"\n{name}" in notices for name in ("Python ", "openssl ", "kubernetes ", "click ", "certifi "))
    if validator := shutil.which("validate-krew-manifest"):
        subprocess.run([validator, "-skip-install", "-manifest", dist / "plugins" / f"op-{plugin}.yaml"], check=True)


def test_the_smoke_test_of_a_release_passes(dist):
    done = subprocess.run([sys.executable, ROOT / "packaging/smoke.py"], capture_output=True, text=True)
    assert len(succeeds(done).splitlines()) == len(PLUGINS)


def test_the_release_workflow_passes_actionlint():
    if not shutil.which("actionlint"):
        (pytest.fail if IN_CI else pytest.skip)("actionlint is not on PATH")
    succeeds(subprocess.run(["actionlint", ROOT / ".github/workflows/release.yml"], capture_output=True, text=True))


def test_a_wheel_built_from_the_sdist_works_outside_the_checkout(dist, control_plane, stage, tmp_path):
    succeeds(
        subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, ROOT], capture_output=True, text=True)
    )
    venv.create(tmp_path / "venv")
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python", "install", "--quiet", "--no-compile"]
    subprocess.run([*pip, *tmp_path.glob("*.whl")], check=True)
    kubectl = Kubectl(
        control_plane.kubeconfig, PATH=f"{tmp_path}/venv/bin{os.pathsep}{Path(programs()['kubectl']).parent}"
    )
    stage.prepare("install-succeeds", "widget").start()
    assert "is ready" in succeeds(kubectl("op-install", "widget", "-n=demo", "--wait", cwd=tmp_path))

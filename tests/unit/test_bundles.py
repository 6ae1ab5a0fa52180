"""Other tools' dumps, as folders and as archives."""

import io
import json
import tarfile
import zipfile

import pytest

from kubectl_plugins import list_operators, load_dump
from kubectl_plugins.cluster.kinds import CLUSTER_ROLE, POD
from kubectl_plugins.cluster.queries import Gap, Query
from kubectl_plugins.support import archives
from kubectl_plugins.support.files import FileError
from tests.support.charts import controller, crd
from tests.support.programs import ROOT, Kubectl

SAMPLES = ROOT.parent / "shared/upstream/support-bundles"
GROUP, PLACE = "keeper.example.com", {"namespace": "ops"}
LAST_WORDS = "starting\nfatal: the licence has expired\n"
LOGS = {
    "Troubleshoot": "top/cluster-resources/pods/logs/ops/keeper-1/manager-previous.log",
    "must-gather": "image/namespaces/ops/pods/keeper-1/manager/manager/logs/previous.log",
    "support-bundle-kit": "top/logs/ops/keeper-1/manager.log.1",
    "crust-gather": "namespaces/ops/v1/pod/keeper-1/manager/previous.log",
    "a vendor's collector": "top/our-app/keeper-1/manager-previous.log",
}


def crashing():
    *_, deployment = controller(GROUP)
    deployment["metadata"] |= PLACE
    deployment["status"] = {"observedGeneration": 0, "replicas": 1, "updatedReplicas": 1}
    state = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 1}}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "keeper-1", "labels": {"app": "keeper"}, **PLACE}}
    pod["spec"] = deployment["spec"]["template"]["spec"]
    pod["status"] = {"phase": "Running", "containerStatuses": [{"name": "manager", "restartCount": 5, **state}]}
    definition = crd(GROUP) | {"status": {"conditions": [{"type": "Established", "status": "True"}]}}
    return {f"top/{item['kind']}.json": json.dumps(item) for item in (deployment, pod, definition)}


def packed(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, text in files.items():
                archive.writestr(name, text)
        return path
    with tarfile.open(path, f"w:{path.suffix[1:].replace('tar', '')}") as archive:
        for name, text in files.items():
            entry, data = tarfile.TarInfo(name), text if isinstance(text, bytes) else text.encode()
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return path


@pytest.mark.parametrize(("tool", "suffix"), list(zip(LOGS, ["tar.gz", "tar.xz", "zip", "tar", "zip"], strict=True)))
def test_a_cause_in_a_log_is_found_with_no_rbac(tmp_path, tool, suffix):
    (report,) = list_operators(load_dump(packed(tmp_path / f"b.{suffix}", crashing() | {LOGS[tool]: LAST_WORDS})))
    assert [finding.code for finding in report.findings] == ["CrashLoop", "OperatorGuessed"]
    assert report.findings[0].evidence.endswith("fatal: the licence has expired")


def test_a_path_gives_a_list_its_kind_and_redaction_is_never_a_value(tmp_path):
    files = crashing()
    definition = {
        key: value
        for key, value in json.loads(files.pop("top/CustomResourceDefinition.json")).items()
        if key not in ("kind", "apiVersion")
    }
    files["top/cluster-resources/custom-resource-definitions.json"] = json.dumps({"items": [definition]})
    files["top/Pod.json"] = files["top/Pod.json"].replace(
        '"serviceAccountName": "keeper"', '"serviceAccountName": "***HIDDEN***"'
    )
    files[f"top/cluster-resources/custom-resources/things.{GROUP}/ops.yaml"] = "- kind: Thing\n  ip: ***HIDDEN***\n"
    skipped = []
    dump = load_dump(packed(tmp_path / "b.tar.gz", files), on_skip=skipped.append)
    (report,) = list_operators(dump)
    assert "ops.yaml" in skipped[0] and "serviceAccountName" not in dump.fetch(Query(POD)).first["spec"]
    assert ("Thing", Gap.NOT_IN_DUMP) in {(gap.kind, gap.reason) for gap in list_operators(dump).resources_not_checked}
    assert report.name == "keeper"


def test_ranchers_null_is_empty(tmp_path):
    role = {"apiVersion": CLUSTER_ROLE.api_version, "kind": "ClusterRole", "metadata": {"name": "a", "labels": "null"}}
    files = {"b/yamls/cluster/roles.yaml": json.dumps(role | {"rules": [{"apiGroups": ["null"]}]})}
    assert load_dump(packed(tmp_path / "b.zip", files)).fetch(Query(CLUSTER_ROLE)).first["rules"] == [
        {"apiGroups": [""]}
    ]


def test_without_the_kinds_that_find_operators_the_answer_is_unknown(tmp_path):
    files = {name: text for name, text in crashing().items() if "Deployment" not in name}
    done = Kubectl(None)("op-status", "-f", str(packed(tmp_path / "b.zip", files)))
    assert (done.returncode, "the dump has no Deployments" in done.stderr, "No operators" in done.stderr) == (
        1,
        True,
        False,
    )


def test_what_cannot_be_read_is_refused_with_the_cause(tmp_path, monkeypatch):
    def refusal(path):
        with pytest.raises(FileError) as error:
            load_dump(path)
        return error.value.message

    whole = packed(tmp_path / "b.tar.gz", {"../../escape.txt": "x" * 5000, **crashing()}).read_bytes()
    assert list_operators(load_dump(once := packed(tmp_path / "once.zip", {"b.tar.gz": whole})))
    assert "nest deeper" in refusal(packed(tmp_path / "twice.zip", {"once.zip": once.read_bytes()}))
    (tmp_path / "cut.tar.gz").write_bytes(whole[: len(whole) // 2])
    assert "cut short" in refusal(tmp_path / "cut.tar.gz")
    assert "cluster-info dump" in refusal(packed(tmp_path / "i.zip", {"default/replication-controllers.json": "{}"}))
    (tmp_path / "info.txt").write_text("{}\n==== START logs for container a of pod b/c ====\n")
    assert "no CRDs" in refusal(tmp_path / "info.txt")
    monkeypatch.setattr(archives, "MOST_FILES", 2)
    assert "limit of 2 files" in refusal(tmp_path / "b.tar.gz")
    monkeypatch.setattr(archives, "MOST_BYTES", 1000)
    assert "unpacks to more" in refusal(tmp_path / "b.tar.gz")
    assert not (tmp_path.parent.parent / "escape.txt").exists()


@pytest.mark.skipif(not SAMPLES.exists(), reason="the real bundles are not part of the project")
def test_real_bundles_give_their_operators_and_resources():
    old, new = (list_operators(load_dump(SAMPLES / f"{name}.tar.gz")) for name in ("sbctl", "troubleshoot-0.50"))
    assert {report.name: report.state for report in old}.items() >= {
        "velero": "Stuck",
        "longhorn-manager": "Ready",
    }.items()
    assert "BackupStorageLocation" in {each.object.kind for each in old.resources}
    assert ([report.name for report in new], {each.object.kind for each in new.nearby}) == (
        ["traefik"],
        {"Addon", "HelmChart"},
    )

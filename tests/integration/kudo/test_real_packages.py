"""The packages of kudobuilder/operators, against the real CRDs and against what KUDO's own client writes."""

import os
from pathlib import Path

import pytest

from kubectl_plugins.engines.kudo.packages.package import load_package
from kubectl_plugins.support.trees import Folder
from tests.support.kudo import PACKAGES
from tests.support.programs import Kubectl
from tests.support.replay import REAL_CRDS

CHECKOUT = os.environ.get("KUBECTL_OP_TEST_KUDO_PACKAGES")
FOLDERS = sorted(path.parent for path in Path(CHECKOUT).rglob("operator.yaml")) if CHECKOUT else []
NO_CHECKOUT = pytest.mark.skip("KUBECTL_OP_TEST_KUDO_PACKAGES names no checkout of kudobuilder/operators")
each_package = pytest.mark.parametrize(
    "folder",
    [PACKAGES / "mall", *(FOLDERS or [pytest.param(None, marks=NO_CHECKOUT)])],
    ids=lambda folder: folder and f"{folder.parent.name}/{folder.name}",
)


@pytest.fixture
def flags(folder, repository):
    """Serves what the flink demo depends on, at the versions it names, and gives the required parameters."""
    package = load_package(Folder(str(folder)))
    for spec in (task.part("spec") for task in package.spec.parts("tasks")):
        if source := next((each for each in FOLDERS if each.parts[-2:] == (spec.get("package"), "operator")), None):
            files = {path.relative_to(source).as_posix(): path.read_text() for path in source.rglob("*.yaml")}
            kept = [line for line in files["operator.yaml"].splitlines() if not line.startswith(("operatorV", "appV"))]
            versions = [f"{key}: {spec[key]}" for key in ("operatorVersion", "appVersion")]
            files["operator.yaml"] = "\n".join(kept + versions)
            repository.add(spec["package"], spec["operatorVersion"], spec["appVersion"], files)
    needed = [each["name"] for each in package.spec.parts("parameters") if each["required"] and "default" not in each]
    return [word for name in needed for word in ("-p", f"{name}=1")]


@each_package
def test_a_dry_run_needs_no_cluster_and_passes_the_crds(folder, flags, kubectl, kudo_crds):
    if not (REAL_CRDS / "kudo").is_dir():
        pytest.skip("the real CRDs are not beside this checkout")
    rendered = Kubectl()("op-install", folder, *flags, "--dry-run=client", "-o=yaml")
    assert rendered.returncode == 0, rendered.stderr
    accepted = kubectl("create", "--dry-run=server", "--validate=strict", "-f", "-", "-o=name", stdin=rendered.stdout)
    assert accepted.returncode == 0, accepted.stderr
    assert accepted.stdout.splitlines()[-1].startswith("instance.kudo.dev/")

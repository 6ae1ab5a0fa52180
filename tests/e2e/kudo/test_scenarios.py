"""The scenarios of the recordings, against the real KUDO."""

import shutil

import pytest

from kubectl_plugins.engines.kudo.api import INSTANCE
from tests.integration.kudo import test_scenarios as scenarios
from tests.support.kudo import KINDS, PACKAGES, RECORDINGS
from tests.support.stages import live, scenario_name, scenarios_in

globals().update(scenarios_in(scenarios))


@pytest.fixture(autouse=True, scope="module")
def _kudo(require):
    require(INSTANCE, "KUDO")


@pytest.fixture
def stage(request, monkeypatch, tmp_path, cluster, kubectl, push_script):
    for image in ("shop:v1", "shop:v2", "kiosk:v1", "kiosk:v2"):
        push_script(image)
    monkeypatch.chdir(shutil.copytree(PACKAGES, tmp_path / "packages"))
    with live(cluster, kubectl, RECORDINGS / f"{scenario_name(request)}.jsonl", KINDS) as stage:
        yield stage

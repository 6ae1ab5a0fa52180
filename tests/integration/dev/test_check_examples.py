"""The examples as they are pass op-dev --check. Go's and Ansible's are beside the other tests that need their ports."""

import shutil

import pytest

from kubectl_plugins.cluster.threads import in_parallel
from tests.support.checking import SEEDS, assert_passes
from tests.support.dev import copy_example


@pytest.mark.timeout(1800)
@pytest.mark.usefixtures("control_plane_programs")
@pytest.mark.parametrize(("example", "needs"), [("kopf", ""), ("helm", "helm-operator")])
def test_an_example_passes_with_each_seed(tmp_path, example, needs):
    if needs and not shutil.which(needs):
        pytest.skip(f"{needs} is not on PATH")
    in_parallel(lambda seed: assert_passes(copy_example(example, tmp_path / str(seed)), seed), SEEDS, at_once=2)

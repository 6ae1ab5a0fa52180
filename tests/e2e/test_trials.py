"""A short round of make trials, on a controller of our own."""

import pytest

from benchmarks.trials.lab import Lab
from benchmarks.trials.rounds import run_all, trials_in
from tests.e2e.test_reconciling import keeper, working  # noqa: F401


@pytest.mark.timeout(900)
def test_each_headline_is_right_and_each_command_helps(keeper, cluster, kubeconfig):  # noqa: F811
    working(keeper)
    lab = Lab(cluster.context, kubeconfig)
    listing = lab.report("-n", keeper.user.namespace)
    results = run_all(lab, listing, trials_in(lab, listing, seed=1), at_once=3)
    kinds = {"held finalizer", "quota", "policy", "stopped operator", "lost permission"}
    assert {result.trial.fault.kind for result in results} == kinds
    for result in results:
        # A finalizer gets time to run before we advise anything.
        is_early = result.trial.fault.kind == "held finalizer" and not result.fix
        assert result.verdict == "right" and (is_early or result.effect in ("cures", "shows")), result[1:]
        assert not result.from_dump

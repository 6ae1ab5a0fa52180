"""The library's wait."""

from __future__ import annotations

from kubectl_plugins.actions.runtime.executor import Executor
from kubectl_plugins.actions.runtime.observer import Observer
from kubectl_plugins.actions.runtime.timeout import Timeout
from kubectl_plugins.actions.runtime.wait_loop import OnProgress
from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy
from kubectl_plugins.cluster.client import Cluster, probing
from kubectl_plugins.model.awaited import Awaited
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.report import Report


def wait(
    cluster: Cluster,
    change: Awaited,
    *,
    timeout: float = 300.0,
    grace: float = 30.0,
    stable_for: float = 0.0,
    fail_fast: bool = False,
    probe: bool = True,
    on_progress: OnProgress | None = None,
) -> Report:
    """Waits for `change`, making the approvals that it allows, and returns the last report whatever its state.

    Ready and Failed end the wait at once; NeedsApproval and Stuck after `grace` seconds, unless the cluster
    keeps retrying the cause and we aren't to `fail_fast`. A `timeout` of 0 checks once.
    Each new report goes to `on_progress`.
    """
    policy = WaitPolicy(grace, stable_for, fail_fast)
    consent = change.consent if isinstance(change, Change) else None
    observer = Observer(on_progress)
    with Executor(probing(cluster, probe), timeout=Timeout(timeout), observer=observer, consent=consent) as executor:
        return change.conclude(executor.wait(change, policy).report)

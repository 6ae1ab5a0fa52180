"""op-dev's writes. They pass the same gate as any other, unless the cluster is our own sandbox."""

from __future__ import annotations

from kubectl_plugins.actions.runtime.executor import Executor
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.dev.settings import Narrator
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.model.consent import Consent
from kubectl_plugins.model.plan import Edit, PlannedWrite
from kubectl_plugins.support.errors import Error


def write_to_sandbox(sandbox: Cluster, step: PlannedWrite | Edit) -> None:
    with Executor(sandbox, consent=Consent(is_sandbox=True)) as executor:
        executor.write(step)


def write_to_cluster(cluster: Cluster, step: PlannedWrite | Edit, say: Narrator) -> None:
    with Executor(cluster) as executor:
        try:
            executor.write(step)
        except Refused as refusal:
            fix = "op-dev loses no data. To go ahead all the same, apply it with kubectl op-install -f, which says how."
            raise Error(refusal.message, fix=fix) from None
        finally:
            for backup in executor.backups.files:
                say.warning("what that overwrites was saved first", backup.restore_command(cluster.origin))

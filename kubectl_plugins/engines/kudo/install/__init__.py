"""op-install on KUDO."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.install import Installer, Preference
from kubectl_plugins.engines.kudo.api import INSTANCE, NAME, operator_of
from kubectl_plugins.engines.kudo.install.options import KudoOptions
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.installation import Installation

if TYPE_CHECKING:
    from kubectl_plugins.engines.kudo.install.planner import KudoPlanner


class KudoInstaller(Installer[KudoOptions]):
    engine = NAME
    options_type = KudoOptions
    own_options = ("instance", "parameters", "parameter_files", "app_version", "skip_instance", "plan")

    @staticmethod
    def claim(snapshot: Snapshot, package: str, namespace: str) -> Preference:
        instances = snapshot.list(INSTANCE, namespace)
        if not instances.seen:
            return Preference.NOT_SERVED if instances.gap is Gap.NOT_SERVED else Preference.SERVED
        # Only a repository knows what is on offer, and none is asked before the engine is chosen.
        installed = any(operator_of(snapshot, instance) == package for instance in instances)
        return Preference.INSTALLED if installed else Preference.MAY_OFFER

    def plan(self) -> Installation:
        return self._planner.plan(may_be_offline=self.dry_run == "client")

    def diff(self) -> Diff:
        return self._planner.diff()

    @cached_property
    def _planner(self) -> KudoPlanner:
        from kubectl_plugins.engines.kudo.install.planner import KudoPlanner

        return KudoPlanner(self.cluster, self.options)


INSTALLER = KudoInstaller

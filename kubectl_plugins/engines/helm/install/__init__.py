"""op-install on Helm."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.helm.api import NAME
from kubectl_plugins.engines.helm.install.options import HelmOptions
from kubectl_plugins.engines.install import Claim, Installer
from kubectl_plugins.model.plan import Plan

if TYPE_CHECKING:
    from kubectl_plugins.engines.helm.install.planner import Planner


class HelmInstaller(Installer[HelmOptions]):
    engine = NAME
    options_type = HelmOptions
    own_options = ("release", "values", "set_values")

    @staticmethod
    def claim(snapshot: Snapshot, package: str, namespace: str) -> Claim:
        return Claim.NOT_SERVED  # a bare name is no chart

    def plan(self) -> Plan:
        return self._planner.plan()

    @cached_property
    def _planner(self) -> Planner:
        from kubectl_plugins.engines.helm.install.planner import Planner

        return Planner(self.cluster, self.options)


INSTALLER = HelmInstaller

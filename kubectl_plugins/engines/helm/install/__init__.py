"""op-install on Helm."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.install import Installer, Preference
from kubectl_plugins.engines.helm.api import NAME
from kubectl_plugins.engines.helm.codes import HELM_REFUSES, NOT_THE_RELEASES, RELEASE_PENDING, HelmError
from kubectl_plugins.engines.helm.install.options import HelmOptions
from kubectl_plugins.health.codes import CRD_NOT_ESTABLISHED
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.finding import State, in_order
from kubectl_plugins.model.installation import Installation
from kubectl_plugins.support.masking import without_credentials

if TYPE_CHECKING:
    from kubectl_plugins.engines.helm.install.planner import HelmPlanner

_FAILURES = {cause.code for cause in (HELM_REFUSES, NOT_THE_RELEASES, RELEASE_PENDING, CRD_NOT_ESTABLISHED)}


class HelmInstaller(Installer[HelmOptions]):
    engine = NAME
    options_type = HelmOptions
    own_options = ("release", "values", "set_values", "reset_values", "reuse_values")

    @staticmethod
    def claim(snapshot: Snapshot, package: str, namespace: str) -> Preference:
        return Preference.NOT_SERVED  # a bare name is no chart

    @property
    def operator_name(self) -> str:
        return self._planner.name

    def plan(self) -> Installation:
        plan = self._planner.plan()
        return replace(plan, warnings=[*plan.warnings, *plan.diff.check()])

    def diff(self) -> Diff:
        try:
            plan = self._planner.plan(previews=True)
        except Refused as refusal:
            cause = refusal.findings[0]
            if cause.code not in _FAILURES or (isinstance(cause.facts, HelmError) and cause.facts.could_not_look):
                raise
            name, findings = (
                self.options.release or without_credentials(self.options.package),
                (replace(cause, state=State.STUCK),),
            )
            return Diff(self.cluster.context, name, self.options.namespace, NAME, State.STUCK, findings=findings)
        return replace(plan.diff, findings=in_order([*plan.diff.findings, *plan.warnings]), plan=plan.as_plan(""))

    @cached_property
    def _planner(self) -> HelmPlanner:
        from kubectl_plugins.engines.helm.install.planner import HelmPlanner

        return HelmPlanner(self.cluster, self.options)


INSTALLER = HelmInstaller

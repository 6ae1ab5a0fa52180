"""op-install on OLM v1."""

from __future__ import annotations

from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.install import Installer, Preference
from kubectl_plugins.engines.olm_v1.api import CATALOG, EXTENSION, NAME, package_of
from kubectl_plugins.engines.olm_v1.install.options import OlmV1Options
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.installation import Installation


class OlmV1Installer(Installer[OlmV1Options]):
    engine = NAME
    options_type = OlmV1Options

    @staticmethod
    def claim(snapshot: Snapshot, package: str, namespace: str) -> Preference:
        extensions = snapshot.list(EXTENSION)
        if not extensions.seen:
            return Preference.NOT_SERVED if extensions.gap is Gap.NOT_SERVED else Preference.SERVED
        if any(package_of(extension) == package for extension in extensions):
            return Preference.INSTALLED
        return Preference.SERVED if snapshot.list(CATALOG).absent else Preference.UNCHECKED

    @staticmethod
    def check_claim(snapshot: Snapshot, package: str) -> Preference:
        from kubectl_plugins.engines.olm_v1.content import read_content

        content = read_content(snapshot, catalogs := snapshot.list(CATALOG))
        if content.of(package):
            return Preference.OFFERS
        return Preference.UNCHECKED if content.unread or not catalogs.seen else Preference.SERVED

    def plan(self) -> Installation:
        from kubectl_plugins.engines.olm_v1.install.plan import plan_install

        return gather(self.cluster, lambda snapshot: plan_install(snapshot, self.options))

    def diff(self) -> Diff:
        from kubectl_plugins.engines.olm_v1.install.diff import diff_extension

        return gather(self.cluster, lambda snapshot: diff_extension(snapshot, self.options))


INSTALLER = OlmV1Installer

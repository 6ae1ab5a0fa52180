"""op-install on OLM."""

from __future__ import annotations

from dataclasses import replace

from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.cluster.queries import Gap, Query
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.install import Installer, Preference
from kubectl_plugins.engines.olm.api.catalogsource import catalogs_in_sight, is_ready
from kubectl_plugins.engines.olm.api.csv import ORIGINALS
from kubectl_plugins.engines.olm.api.kinds import (
    CSV,
    INSTALL_PLAN,
    NAME,
    OPERATOR_GROUP,
    PACKAGE_MANIFEST,
    SUBSCRIPTION,
)
from kubectl_plugins.engines.olm.api.packagemanifest import manifests
from kubectl_plugins.engines.olm.install.options import OlmOptions
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.installation import Installation
from kubectl_plugins.model.wording import near_matches


class OlmInstaller(Installer[OlmOptions]):
    engine = NAME
    options_type = OlmOptions
    own_options = ("approve_up_to",)

    @staticmethod
    def claim(snapshot: Snapshot, package: str, namespace: str) -> Preference:
        subscriptions = snapshot.list(SUBSCRIPTION, namespace)
        offers = manifests(snapshot, namespace, package)
        if subscriptions.gap is Gap.NOT_SERVED:
            return Preference.NOT_SERVED
        if any(subscription.text("spec.name") == package for subscription in subscriptions):
            return Preference.INSTALLED
        if offers or not offers.seen:  # a package server that is down must not send the install to another engine
            return Preference.OFFERS
        names = [manifest.name for manifest in snapshot.list(PACKAGE_MANIFEST, namespace, metadata_only=True)]
        catalogs = catalogs_in_sight(snapshot, namespace)
        if not names and any(map(is_ready, catalogs)):  # it has only just started
            return Preference.OFFERS
        return (
            Preference.DOUBTS if near_matches(package, names) or not all(map(is_ready, catalogs)) else Preference.SERVED
        )

    def plan(self) -> Installation:
        from kubectl_plugins.engines.olm.install.plan import plan_install

        cluster, options = self.cluster, self.options
        if options.approve_up_to:
            from kubectl_plugins.engines.olm.install.approver import plan_approvals

            return gather(cluster, lambda snapshot: plan_approvals(snapshot, options))
        usual = [Query(PACKAGE_MANIFEST, options.namespace, options.package), Query(OPERATOR_GROUP, options.namespace)]
        usual += (Query(kind, options.namespace) for kind in (SUBSCRIPTION, INSTALL_PLAN))
        usual += (
            Query(CSV, options.namespace, labels=ORIGINALS),
            Query(NAMESPACE, name=options.namespace, metadata_only=True),
        )
        return gather(cluster, lambda snapshot: plan_install(snapshot, options, cluster.now()), expecting=usual)

    def diff(self) -> Diff:
        from kubectl_plugins.engines.olm.install.diff import diff_install

        options = replace(self.options, version=self.options.approve_up_to or self.options.version, approve_up_to=None)
        return gather(self.cluster, lambda snapshot: diff_install(snapshot, options))


INSTALLER = OlmInstaller

"""Finds the package and reads the cluster, for the checks and the plan of an install."""

from __future__ import annotations

import contextlib
import time
from dataclasses import replace

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap, Listing, Query
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.checks import must_list
from kubectl_plugins.engines.api.install import is_location
from kubectl_plugins.engines.kudo import codes
from kubectl_plugins.engines.kudo.api import INSTANCE, OPERATOR, OPERATOR_VERSION, version_of
from kubectl_plugins.engines.kudo.install.checks import Intent, check, instance_name
from kubectl_plugins.engines.kudo.install.diff import diff_instance
from kubectl_plugins.engines.kudo.install.options import KudoOptions
from kubectl_plugins.engines.kudo.install.plan import plan_install
from kubectl_plugins.engines.kudo.packages.package import KudoPackage
from kubectl_plugins.engines.kudo.packages.repositories import IndexEntry
from kubectl_plugins.engines.kudo.packages.sources import PackageSources, Wanted
from kubectl_plugins.engines.kudo.packages.values import given_values
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.model.installation import Installation
from kubectl_plugins.support.errors import ApiError, Unreachable
from kubectl_plugins.support.versions import parse_version

_SECONDS_TO_FIND_A_CLUSTER = 5.0


class KudoPlanner:
    """It reads files and downloads once, however often it plans: a pipe can't be read again."""

    def __init__(self, cluster: Cluster, options: KudoOptions) -> None:
        self._cluster = cluster
        self._options = options
        self._given = given_values(options.parameter_files, options.parameters)
        self._sources = PackageSources(options.repo, cluster.deadline)
        wanted = Wanted(options.version or "", options.app_version or "")
        self._located = self._sources.resolve(options.package, wanted) if is_location(options.package) else []

    def plan(self, *, may_be_offline: bool) -> Installation:
        cluster, options = self._cluster, self._options
        if self._located and may_be_offline and (why := _why_no_cluster(cluster, options.namespace)):
            return self._plan_offline(why)
        return plan_install(self._intent(), options, cluster.now)

    def diff(self) -> Diff:
        intent = self._intent()
        diff = gather(self._cluster, lambda snapshot: diff_instance(snapshot, self._options, intent))
        return replace(diff, plan=plan_install(intent, self._options, self._cluster.now).as_plan(""))

    def _intent(self) -> Intent:
        cluster, options = self._cluster, self._options
        packages = self._located or _named(options, cluster, self._sources)
        intent = gather(
            cluster, lambda snapshot: check(snapshot, options, packages, self._given), expecting=_usual_queries(options)
        )
        if not intent.instance or intent.upgrading:
            _check_kubernetes_version(cluster, packages)
        intent.warnings += dict.fromkeys(self._sources.warnings)
        return intent

    def _plan_offline(self, why: str) -> Installation:
        nothing = {Query(kind): Listing() for kind in (INSTANCE, OPERATOR, OPERATOR_VERSION)}
        nothing |= {Query(NAMESPACE): Listing()} if self._options.create_namespace else {}
        intent = check(Snapshot(self._cluster.origin, nothing), self._options, self._located, self._given)
        subject = Ref("Context", self._cluster.context)
        intent.warnings.append(codes.NOT_COMPARED.at(subject, f"this is what a first install would write ({why})"))
        return replace(plan_install(intent, self._options, self._cluster.now), is_offline=True)


def _usual_queries(options: KudoOptions) -> list[Query]:
    return [Query(kind, options.namespace) for kind in (INSTANCE, OPERATOR, OPERATOR_VERSION)]


def _named(options: KudoOptions, cluster: Cluster, sources: PackageSources) -> list[KudoPackage]:
    stored, wanted = gather(
        cluster, lambda snapshot: _in_the_namespace(snapshot, options), expecting=_usual_queries(options)
    )
    # With no version to go by, the newest is meant, and only the repository knows that.
    if stored and (str(wanted) or wanted.present or options.plan or options.package not in sources.index):
        return [stored]
    return sources.resolve(options.package, wanted)


def _in_the_namespace(snapshot: Snapshot, options: KudoOptions) -> tuple[KudoPackage | None, Wanted]:
    """An Instance keeps its version unless one is asked for, and a stored version needs no repository."""
    instances = must_list(snapshot, INSTANCE, options.namespace, "KUDO")
    versions = must_list(snapshot, OPERATOR_VERSION, options.namespace, "KUDO")
    instance = Obj() if options.skip_instance else instances.named(instance_name(options, options.package))
    present = version_of(snapshot, instance).first if instance else Obj()
    stored = {_entry(version): version for version in versions if version.text("spec.operator.name") == options.package}
    wanted = Wanted(options.version or "", options.app_version or "", _entry(present) if present else None)
    chosen = Obj()
    if present and (not str(wanted) or wanted.choose([_entry(present)])):
        chosen = present
    elif not options.repo and (entry := wanted.choose(list(stored))):
        chosen = stored[entry]
    if not chosen or chosen.text("spec.operator.name") != options.package:
        return None, wanted
    operator = snapshot.list(OPERATOR, options.namespace).named(options.package)
    return KudoPackage(operator.part("spec"), chosen.part("spec"), "the cluster", chosen.name), wanted


def _entry(version: Obj) -> IndexEntry:
    return IndexEntry(version.text("spec.operator.name"), version.text("spec.version"), version.text("spec.appVersion"))


def _check_kubernetes_version(cluster: Cluster, packages: list[KudoPackage]) -> None:
    needs = [
        (minimum, package)
        for package in packages
        if (minimum := parse_version(package.operator.text("kubernetesVersion")))
    ]
    served = None
    with contextlib.suppress(ApiError):
        served = parse_version(cluster.request("GET", "/version").text("gitVersion")) if needs else None
    for least, package in needs:
        if served and (served.major, served.minor) < (least.major, least.minor):
            message = f"{package.name} needs Kubernetes {least}, and context {cluster.context} has {served}"
            advice = "Upgrade the cluster, or choose an older version of the package."
            raise Refused(codes.KUBERNETES_TOO_OLD.at(Ref("Package", package.name), message, advice=advice))


def _why_no_cluster(cluster: Cluster, namespace: str) -> str:
    hasty = cluster.without_retries().until(min(cluster.deadline, time.monotonic() + _SECONDS_TO_FIND_A_CLUSTER))
    try:
        gap = hasty.fetch(Query(INSTANCE, namespace, metadata_only=True)).gap
    except Unreachable as error:
        return error.message
    return f"context {cluster.context} does not serve KUDO" if gap is Gap.NOT_SERVED else ""

"""op-install: choose the engine, let it plan, and apply the plan."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from kubectl_plugins.actions.runtime.executor import Executor
from kubectl_plugins.actions.runtime.timeout import Timeout
from kubectl_plugins.cluster.client import Cluster, connect
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.names import check_namespace_name
from kubectl_plugins.cluster.nowhere import Nowhere
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import DryRun
from kubectl_plugins.engines.api.install import Installer, Preference, is_location
from kubectl_plugins.engines.api.registry import engines, installers
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import CANNOT_ROLL_BACK, ENGINE_NOT_FOUND, Refused
from kubectl_plugins.model.consent import Consent
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.finding import Finding, Named, Ref, State
from kubectl_plugins.model.installation import ChangePlan
from kubectl_plugins.model.report import Report
from kubectl_plugins.model.wording import flag_for
from kubectl_plugins.support.errors import InvalidRequest, NoCluster
from kubectl_plugins.support.masking import without_credentials


def install(
    cluster: Cluster,
    package: str,
    *,
    namespace: str | None = None,
    engine: str | None = None,
    dry_run: DryRun | bool = False,
    timeout: float = 0.0,
    backup: str | os.PathLike[str] | None = None,
    wait_for_resources: bool = True,
    **options: Any,
) -> Change:
    """Installs `package`, or brings it to what `options` ask for, and returns the change to `wait` for.

    The options are op-install's flags as keywords: `channel=`, `version=`, `env={"K": "V"}` and so on.
    A check that fails raises Refused, with nothing written.
    """
    with Executor(
        cluster,
        dry_run=dry_run,
        timeout=Timeout(timeout),
        backup=backup,
        consent=take_consent(options),
        follows_resources=wait_for_resources,
    ) as executor:
        return apply_install(executor, package, namespace, engine, options)


def take_consent(options: dict[str, Any]) -> Consent:
    """Takes the gate's own options out. `force` stays, since engines read it too."""
    return Consent(
        force=bool(options.get("force")),
        delete_volumes=bool(options.pop("delete_volumes", False)),
        finalizers=options.pop("finalizers", None),
        accept_data_loss=bool(options.pop("accept_data_loss", False)),
    )


def connect_for_install(dry_run: DryRun, **flags: Any) -> Cluster:
    """A client dry run of a local package needs no cluster."""
    try:
        return connect(**flags)
    except NoCluster as error:
        if dry_run != "client":
            raise
        return Nowhere(error, flags.get("namespace", "default"))


def diff(
    cluster: Cluster, package: str, *, namespace: str | None = None, engine: str | None = None, **options: Any
) -> Diff:
    """What `install` with these options, or approving the pending plan, would change and break. It writes nothing."""
    from kubectl_plugins.actions.runtime.reactions import as_the_gate_sees_it

    take_consent(options)
    cluster = cluster.for_looking()
    request = _Request(cluster, package, namespace, engine, options)
    with request.reporting_refusals(Executor(cluster)):
        return as_the_gate_sees_it(cluster, request.installer("none").diff())


def apply_install(
    executor: Executor,
    package: str,
    namespace: str | None,
    engine: str | None,
    options: Mapping[str, Any],
    *,
    needs_way_back: bool = False,
) -> Change:
    request = _Request(executor.cluster, package, namespace, engine, options)
    name = request.given.get("release") or re.sub(r".*/", "", without_credentials(package).rstrip("/"))
    with request.reporting_refusals(executor):
        if request.given.pop("migrate_stored_versions", False):
            from kubectl_plugins.actions.install.migrate import plan_migration

            migration = executor.make_change(
                lambda: plan_migration(executor.cluster.without_probes(), name, request.namespace, engine or "")
            )
            if not (request.given or is_location(package)):
                return migration
        installer = request.installer(executor.dry_run)
        if needs_way_back and (engine_of := engines(installer.engine)[0]).way_back:
            message = f"{engine_of.title} cannot roll back, so --rollback-on-failure could do nothing"
            raise Refused(CANNOT_ROLL_BACK.at(Ref("Operator", name), message, advice="Leave that flag out."))
        return executor.make_change(lambda: plan_install(installer, f"{name}-{request.namespace}"))


def plan_install(installer: Installer[Any], label: str) -> ChangePlan:
    def find(snapshot: Snapshot) -> list[tuple[str, Named]]:
        found = engines(installer.engine)[0].find(snapshot, installer.operator_name, installer.options.namespace)
        return [(installer.engine, operator) for operator in found]

    return replace(installer.plan().as_plan(label), operators=find)


class _Request:
    def __init__(
        self, cluster: Cluster, package: str, namespace: str | None, engine: str | None, options: Mapping[str, Any]
    ) -> None:
        self._cluster, self._package, self._has_namespace = cluster, package, bool(namespace)
        self._named_engine = self._engine = engine
        self.given = {name: value for name, value in options.items() if value is not None and value is not False}
        self.namespace = namespace or cluster.namespace
        check_namespace_name(self.namespace)
        if not package.strip():
            raise InvalidRequest("the package's name is empty")

    def installer(self, dry_run: DryRun) -> Installer[Any]:
        chosen = _choose_engine(self._cluster, self._package, self.namespace, self._named_engine, self.given)
        self._engine = chosen.engine
        where: dict[str, Any] = {
            "package": self._package,
            "namespace": self.namespace,
            "explicit_namespace": self._has_namespace,
        }
        return chosen(self._cluster, chosen.options_type(**where | self.given), dry_run)

    @contextmanager
    def reporting_refusals(self, executor: Executor) -> Iterator[None]:
        flags = [f"--dry-run={executor.dry_run}"] if executor.is_dry_run else []  # a fix for a dry run must stay one
        try:
            yield
        except Refused as refusal:
            refusal.findings = tuple(self._asking_the_same(finding, flags) for finding in refusal.findings)
            refusal.report = Report(
                self._cluster.context,
                without_credentials(self._package),
                self.namespace,
                self._engine or "",
                State.REFUSED,
                channel=self.given.get("channel"),
                target_version=self.given.get("version"),
                findings=refusal.findings,
                changed=executor.changed,
            )
            raise

    def _asking_the_same(self, finding: Finding, flags: Sequence[str]) -> Finding:
        if not finding.fix.runs("kubectl", "op-install", self._package):
            return finding
        fix, advice = finding.fix.with_words(*flags), finding.advice
        if self._named_engine and not fix.has_flag("--engine"):
            fix = fix.with_words(f"--engine={self._named_engine}")
        if fix.has_flag("--config"):
            advice = f"{advice.removesuffix(':')} (FILE is your config):"
        return replace(finding, advice=advice, fix=fix)


def _choose_engine(
    cluster: Cluster, package: str, namespace: str, engine: str | None, options: Mapping[str, Any]
) -> type[Installer[Any]]:
    candidates, given = installers(engine), set(options)
    candidates = [candidate for candidate in candidates if not given.isdisjoint(candidate.own_options)] or candidates
    if len(candidates) > 1 and (is_location(package) or "repo" in given):
        from kubectl_plugins.actions.install.formats import format_of

        candidates = installers(format_of(package, options.get("repo"), cluster.deadline))
    chosen = candidates[0]
    if len(candidates) > 1:
        chosen = gather(cluster, lambda snapshot: strongest_claim(snapshot, candidates, package, namespace, given))
    if foreign := sorted(given - chosen.option_names()):
        flags = ", ".join(map(flag_for, foreign))
        fix = "Leave that out, or choose another engine with --engine."
        raise InvalidRequest(f"engine {chosen.engine} does not take {flags}", fix=fix)
    return chosen


def strongest_claim(
    snapshot: Snapshot, candidates: list[type[Installer[Any]]], package: str, namespace: str, given: set[str]
) -> type[Installer[Any]]:
    claims = {candidate: candidate.claim(snapshot, package, namespace) for candidate in candidates}
    claims = {candidate: claim for candidate, claim in claims.items() if claim is not Preference.NOT_SERVED}
    if not claims:
        context = snapshot.origin.context
        message = f"context {context} serves none of OLM, OLM v1 and KUDO"
        advice = "Check that this is the cluster you mean. A Helm chart goes by REPO/CHART, oci://, or its path."
        raise Refused(ENGINE_NOT_FOUND.at(Ref("Context", context), message, advice=advice))

    def rank(each: type[Installer[Any]]) -> tuple[bool, bool, Preference]:
        """An operator stays with the engine that installed it. A new one goes where its options make sense."""
        return claims[each] is Preference.INSTALLED, given <= each.option_names(), claims[each]

    if claims[best := max(claims, key=rank)] is Preference.UNCHECKED and len(claims) > 1 and not snapshot.missing:
        claims[best] = best.check_claim(snapshot, package)
        if claims[best] is Preference.UNCHECKED and Preference.DOUBTS in claims.values():
            claims[best] = Preference.SERVED
    return max(claims, key=rank)

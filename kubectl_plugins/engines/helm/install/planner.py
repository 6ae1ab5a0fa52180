"""Has helm render the chart, checks the result against the cluster, and plans the writes."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from functools import cached_property, partial

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import CRD, SECRET
from kubectl_plugins.cluster.objects import Obj, parse_object
from kubectl_plugins.cluster.queries import Listing, Query
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import Create, Patch
from kubectl_plugins.engines.api.install import is_location, must_create_namespace, new_namespace
from kubectl_plugins.engines.helm import codes
from kubectl_plugins.engines.helm.api import NAME, RELEASE, newest, number_of, revisions
from kubectl_plugins.engines.helm.install.change import ReleaseChange, ReleasePlan, Upgrade, helm_refuses
from kubectl_plugins.engines.helm.install.chart import Chart, fetch_chart, is_local, read_values
from kubectl_plugins.engines.helm.install.crds import check_crd, check_nothing_is_lost, plan_crds
from kubectl_plugins.engines.helm.install.diff import diff_release, objects_of
from kubectl_plugins.engines.helm.install.options import HelmOptions
from kubectl_plugins.engines.helm.program import HelmFailed, Program
from kubectl_plugins.engines.helm.record import crds_in, decode_release, objects_in, read_record
from kubectl_plugins.engines.helm.status import pending_release
from kubectl_plugins.health.operators.crds import CrdsServed
from kubectl_plugins.model.codes import CANNOT_CHECK, NAME_TAKEN, PACKAGE_NOT_FOUND, VERSION_NOT_FOUND, Refused
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.installation import Installation
from kubectl_plugins.model.plan import Await, Step
from kubectl_plugins.model.report import Ref
from kubectl_plugins.support.versions import is_same, parse_version
from kubectl_plugins.upgrades.preview import Preview

_SECONDS_TO_ESTABLISH = 20.0


class Planner:
    """It reads files and downloads once, however often it plans."""

    def __init__(self, cluster: Cluster, options: HelmOptions) -> None:
        self._cluster, self._options = cluster, options
        self._values = read_values(options.values or ())

    def plan(self) -> Installation:
        options, cluster = self._options, self._cluster
        if not (is_location(options.package) or options.repo):
            return self._plan_crds_alone()
        chart, name = self._chart, options.release or self._chart.name
        revision, record = self._present(name)
        self._check_chart(name, record)
        crds = self._crds(is_upgrade=bool(revision))
        create_namespace, (setup, warnings) = gather(
            cluster,
            lambda seen: (must_create_namespace(seen, options), plan_crds(seen, crds or (), is_upgrade=bool(revision))),
        )
        flags = ["--skip-crds"] * (crds is not None)
        rendered = self._render(name, flags, lacks_crds=bool(setup) or crds is None)
        if rendered:
            objects = objects_in(rendered.text("manifest"), "the rendered chart")
            gather(cluster, lambda seen: _check_objects(seen, record, objects))
        stored = self._stored(revision)
        is_unchanged = (
            record.text("status") == "deployed"
            and self._is_as_stored(stored, rendered)
            and not self._lacks_workloads(name)
        )
        run = partial(self._upgrade, name, *flags)
        steps: list[Step] = [new_namespace(options.namespace)] if create_namespace else []
        steps += setup
        if setup and not is_unchanged:  # the chart's templates may use them
            served = CrdsServed(name=name, namespace=options.namespace, engine=NAME, crds=_names_in(setup))
            steps.append(Await(served, seconds=_SECONDS_TO_ESTABLISH, is_optional=True))
        return ReleasePlan(
            setup=steps,
            main=Upgrade(
                name,
                options.namespace,
                number_of(revision),
                f"chart {chart.name} {chart.version}",
                None if is_unchanged else run,
            ),
            diff=self._diff(name, stored, stored if is_unchanged else rendered, chart.version, crds or (), setup),
            warnings=warnings,
        )

    def _plan_crds_alone(self) -> Installation:
        """A release's own name asks for nothing new, except the CRDs that its record has and the cluster lacks."""
        options = self._options
        revision, record = self._present(options.package)
        if not revision or options.values or options.set_values or options.version or options.release:
            message = f'"{options.package}" is no chart' + (
                "" if revision else f", and no release in {options.namespace}"
            )
            advice = "Give REPO/CHART, oci://REGISTRY/CHART, a path such as ./chart, or a name with --repo URL."
            raise Refused(PACKAGE_NOT_FOUND.at(Ref("Chart", options.package), message, advice=advice))
        setup, warnings = gather(self._cluster, lambda seen: plan_crds(seen, record.parts("crds"), is_upgrade=False))
        return ReleasePlan(
            setup=setup,
            main=Upgrade(options.package, options.namespace, number_of(revision), "", None),
            diff=self._diff(options.package, Obj(), None, record.text("chart.version"), record.parts("crds"), setup),
            warnings=warnings,
        )

    def _diff(
        self,
        name: str,
        stored: Obj,
        rendered: Obj | None,
        version: str,
        crds: Sequence[Obj],
        setup: Sequence[Create | Patch],
    ) -> Diff:
        """With None for `rendered`, only CRDs change."""
        written = _names_in(setup)
        old, applied = objects_of(stored), [each for each in crds if each.name in written]
        new = old if rendered is None or rendered is stored else objects_of(rendered) if rendered else None
        versions = (version if rendered is None else stored.text("chart.metadata.version"), version)
        namespace = self._options.namespace
        return gather(
            self._cluster, lambda seen: diff_release(Preview(seen, name, namespace, NAME), versions, old, new, applied)
        )

    @cached_property
    def _helm(self) -> Program:
        return Program(self._cluster, self._options.namespace)

    @cached_property
    def _chart(self) -> Chart:
        """A release keeps its chart's version unless one is asked for."""
        options, version = self._options, self._options.version
        if not (version or is_local(options.package) or re.search(r"\.tgz|oci://.*/.*[:@]", options.package)):
            guess = options.package.rpartition("/")[2]
            _, record = self._present(options.release or guess)
            version = record.text("chart.version") if record.text("chart.name") == guess else None
        return fetch_chart(self._helm, options, version)

    def _present(self, name: str) -> tuple[Obj, Obj]:
        """The newest revision and its record, if there is a release."""
        namespace, now = self._options.namespace, self._cluster.now

        def read(snapshot: Snapshot) -> tuple[Obj, Obj]:
            stored = revisions(snapshot, namespace)
            revision = newest(stored, name)
            record = read_record(snapshot, namespace, name, revision) if revision else stored
            if gap := stored.gap or record.gap:
                message = f"Helm keeps releases in Secrets, and those of {namespace} cannot be listed ({gap.value})"
                raise Refused(CANNOT_CHECK.at(Ref(SECRET.name, "", namespace), message))
            if revision.labels.get("status", "").startswith("pending"):
                raise Refused(pending_release(snapshot.origin, revision, now()))
            return revision, record.first if revision else Obj()

        return gather(self._cluster, read)

    def _check_chart(self, name: str, record: Obj) -> None:
        chart, subject, wanted = self._chart, Ref(RELEASE.name, name, self._options.namespace), self._options.version
        if record.text("chart.name") not in ("", chart.name):
            message = f"release {name} is of chart {record.text('chart.name')}, not {chart.name}"
            raise Refused(NAME_TAKEN.at(subject, message, advice="Choose another name with --release."))
        if wanted and is_local(self._options.package) and parse_version(wanted) and not is_same(wanted, chart.version):
            message = f"{self._options.package} holds {chart.name} {chart.version}, not {wanted}"
            raise Refused(VERSION_NOT_FOUND.at(subject, message, advice="Leave --version out."))

    def _crds(self, *, is_upgrade: bool) -> list[Obj] | None:
        """Those of crds/ that we apply. None leaves a first install to Helm, which knows the subcharts that are on."""
        chart = self._chart
        try:
            shown = self._helm.run("show", "crds", chart.argument, files=chart.files)
        except HelmFailed as error:
            raise Refused(helm_refuses(Ref("Chart", chart.name), error)) from None
        crds = list({crd.name: crd for crd in crds_in(shown, f"the crds/ of {chart.name}")}.values())
        live = gather(self._cluster, lambda seen: seen.list(CRD, metadata_only=True)) if crds else Listing()
        groups, own = {crd.text("spec.group") for crd in crds if live.named(crd.name)}, chart.own_crd_names
        if is_upgrade:
            return [crd for crd in crds if crd.name in own or crd.text("spec.group") in groups]
        return crds if groups else None

    def _render(self, name: str, flags: list[str], *, lacks_crds: bool) -> Obj:
        """Empty if it can't be rendered before its CRDs are there."""
        try:
            return parse_object(self._upgrade(name, *flags, "--dry-run=server", "--output=json"))
        except HelmFailed as error:
            if lacks_crds and error.lacks_crds:
                return Obj()
            raise Refused(helm_refuses(Ref(RELEASE.name, name, self._options.namespace), error)) from None

    def _upgrade(self, name: str, *flags: str) -> str:
        words = [word for file in self._values for word in ("--values", file)]
        words += (f"--set={each}" for each in self._options.set_values or ())
        words += ("--install", "--reset-then-reuse-values", *self._helm.time_limit, *flags)
        return self._helm.run(
            "upgrade", name, self._chart.argument, *words, files={**self._chart.files, **self._values}
        )

    def _stored(self, revision: Obj) -> Obj:
        secret = self._cluster.fetch(Query(SECRET, revision.namespace, revision.name)).first if revision else Obj()
        return decode_release(secret.text("data.release"))

    def _is_as_stored(self, stored: Obj, rendered: Obj) -> bool:
        """By chart and values, since a template may make up another password or certificate each time."""
        # A record leaves subcharts out. In a folder those can change with no new version.
        may_hide_a_change = not self._chart.files and self._chart.tree.files_under("charts")
        return (
            bool(rendered)
            and _inputs(stored) == _inputs(rendered)
            and not (may_hide_a_change and stored.get("manifest") != rendered.get("manifest"))
        )

    def _lacks_workloads(self, name: str) -> bool:
        change = ReleaseChange(
            name=name, namespace=self._options.namespace, engine=NAME, revision=number_of(self._present(name)[0])
        )
        report = gather(self._cluster.without_probes(), lambda seen: change.assess(seen, self._cluster.now()))
        return any(finding.code == codes.OBJECT_MISSING.code for finding in report.findings)


def _names_in(writes: Sequence[Create | Patch]) -> list[str]:
    return [Obj(write.body).name if isinstance(write, Create) else write.current.name for write in writes]


def _inputs(release: Obj) -> str:
    chart = release.part("chart")
    files = {each.text("name"): each.text("data") for key in ("templates", "files") for each in chart.parts(key)}
    return json.dumps(
        [
            release.part("config"),
            chart.text("metadata.version"),
            chart.text("metadata.appVersion"),
            chart.part("values"),
            files,
        ],
        sort_keys=True,
    )


def _check_objects(snapshot: Snapshot, record: Obj, objects: list[Obj]) -> None:
    for crd in (each for each in objects if each.kind == CRD.name):
        check_crd(snapshot, crd)
    check_nothing_is_lost(snapshot, record.parts("objects"), objects)

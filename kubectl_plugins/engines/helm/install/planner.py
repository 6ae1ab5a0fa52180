"""Has helm render the chart, checks the result against the cluster, and plans the writes."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.helm_records import decode_release, number_of
from kubectl_plugins.cluster.kinds import CRD, SECRET, WORKLOADS
from kubectl_plugins.cluster.objects import Obj, parse_object
from kubectl_plugins.cluster.queries import Listing, Query
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.install import is_location, must_create_namespace, new_namespace
from kubectl_plugins.engines.helm import codes
from kubectl_plugins.engines.helm.api import NAME, RELEASE, as_description, history, newest, upgraded_from
from kubectl_plugins.engines.helm.effects import dropped, forgotten_records, most_revisions, of_hooks, updated
from kubectl_plugins.engines.helm.install.adoption import plan_adoption
from kubectl_plugins.engines.helm.install.change import ReleasePlan, Upgrade, helm_refuses, run_upgrade
from kubectl_plugins.engines.helm.install.chart import Chart, fetch_chart, is_local, offline_flags, source_of
from kubectl_plugins.engines.helm.install.crds import ChartCrds, CrdChanges, check_crd, plan_crds
from kubectl_plugins.engines.helm.install.diff import diff_release, objects_of
from kubectl_plugins.engines.helm.install.drift import find_drift, with_drift
from kubectl_plugins.engines.helm.install.options import HelmOptions
from kubectl_plugins.engines.helm.install.overwrites import Overwrites, find_overwrites
from kubectl_plugins.engines.helm.install.owners import check_release_is_ours
from kubectl_plugins.engines.helm.install.rollback import plan_rollback
from kubectl_plugins.engines.helm.install.subcharts import objects_of_crds_folders
from kubectl_plugins.engines.helm.install.values import read_values
from kubectl_plugins.engines.helm.program import HelmFailed, Program
from kubectl_plugins.engines.helm.record import objects_in, read_record
from kubectl_plugins.engines.helm.status import pending_release
from kubectl_plugins.engines.helm.updates import ReleaseObjects, live_objects
from kubectl_plugins.model.codes import CANNOT_CHECK, NAME_TAKEN, PACKAGE_NOT_FOUND, VERSION_NOT_FOUND, Refused
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.effects import Effect
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.model.plan import Plan, PlanAgain, RequireServed, Step
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.versions import is_same, parse_version
from kubectl_plugins.upgrades.preview import Preview


class HelmPlanner:
    """It reads files and downloads once, however often it plans."""

    def __init__(self, cluster: Cluster, options: HelmOptions) -> None:
        self._cluster, self._options = cluster, options
        self._values = read_values(options.values or (), options.set_values or ())
        self._values = self._values._replace(resets=bool(options.reset_values))
        self._crd_flags = ["--skip-crds"]

    @property
    def name(self) -> str:
        """Of the release."""
        return self._options.release or self._chart.name if self._has_chart else self._options.package

    @property
    def _has_chart(self) -> bool:
        return bool(is_location(self._options.package) or self._options.repo)

    def plan(self, *, previews: bool = False) -> ReleasePlan:
        options, cluster, name = self._options, self._cluster, self.name
        subject = Ref(RELEASE.name, name, options.namespace)
        if options.rollback:
            return gather(cluster, lambda seen: plan_rollback(seen, subject, cluster.now(), self._helm.major))
        if not self._has_chart:
            return self._plan_crds_alone()
        chart = self._chart
        revision, record = self._present(name)
        self._check_chart(name, record)
        self._check_values(subject, stored := self._upgraded_from(name))
        managed = gather(
            cluster,
            partial(
                check_release_is_ours,
                release=subject,
                has_record=bool(revision),
                force=options.force,
                adopts=bool(options.adopt),
                previews=previews,
            ),
        )
        first_objects = self._objects_of_crds_folders(stored)
        crds = [item for item in first_objects if item.kind == CRD.name]
        if not stored and not self._has_any(crds):  # for later plans too, since crds/ may hold other objects
            self._crd_flags = []
        flags = [*self._crd_flags]
        wanted = ChartCrds(crds, chart.name, chart.version, subject)
        create_namespace, changes = gather(
            cluster,
            lambda seen: (
                must_create_namespace(seen, options),
                plan_crds(seen, wanted, force=options.force),
            ),
        )
        rendered, adoption = self._render(subject, stored, flags, lacks_crds=bool(changes.writes))
        # Until the chart can be rendered on the server, a rendering without the server can only refuse it.
        estimate = rendered or (self._render_offline(name, stored) if stored else Obj())
        manifests = self._manifests(stored, record, estimate)
        looks_for_drift = stored and (previews or options.force)
        drift = gather(cluster, lambda seen: [*find_drift(seen, subject, manifests.old)]) if looks_for_drift else []
        is_unchanged = (
            record.text("status") == "deployed"
            and not (drift and options.force)
            and self._is_as_stored(stored, rendered)
            and not self._lacks_workloads(manifests.old)
        )
        # Without the server, `lookup` finds nothing, and the chart would seem to reset the passwords that it keeps.
        is_exact = bool(rendered) or not chart.may_look_up
        effects: list[Effect] = []
        overwrites = Overwrites()
        if estimate and not is_unchanged:
            effects, overwrites = gather(
                cluster, lambda seen: self._foresee(seen, subject, manifests, stored, estimate, is_exact=is_exact)
            )
        if not self._crd_flags:
            others = replace(manifests, old=[], new=[item for item in first_objects if item not in crds])
            effects += gather(cluster, lambda seen: updated(seen, subject, others))
        if overwrites.may_conflict and self._may_overwrite:
            flags.append("--force-conflicts")
        steps: list[Step] = [new_namespace(options.namespace)] if create_namespace else []
        steps += changes.writes
        if changes.writes and not is_unchanged:  # the chart's templates may use them
            steps.append(RequireServed(changes.results))
        steps += adoption.steps
        if adoption.steps or not rendered or (changes.writes and not is_unchanged):
            steps.append(PlanAgain())  # only then can Helm say exactly what it would delete
        asked_for = (crd for crd in changes.results if chart.asks_for_api(crd.text("spec.group")))
        may_change = bool(stored) and any(not self._has_any([crd]) for crd in asked_for)
        previewed = stored if is_unchanged else Obj() if may_change else rendered
        if not (is_unchanged or previews) and (source := source_of(self._helm, options)):
            flags.append(f"--description={as_description(source)}")
        run = (
            None
            if is_unchanged
            else partial(run_upgrade, subject, number_of(revision), partial(self._upgrade, name, stored, *flags))
        )
        diff = self._diff(name, stored, previewed, chart.version, changes.results, overwrites)
        return ReleasePlan(
            setup=steps,
            main=Upgrade(subject, number_of(revision), f"chart {chart.name} {chart.version}", run, effects),
            effects=adoption.effects,
            is_changing=bool(run or steps),
            diff=with_drift(diff, drift, stays=is_unchanged) if previews else diff,
            warnings=[*managed, *changes.warnings, *adoption.warnings],
        )

    @property
    def _may_overwrite(self) -> bool:
        return bool(self._options.force or self._options.adopt)

    def _manifests(self, stored: Obj, newest_record: Obj, rendered: Obj) -> ReleaseObjects:
        return ReleaseObjects(
            old=objects_in(stored.text("manifest"), "the release"),
            new=objects_in(rendered.text("manifest"), "the rendered chart"),
            namespace=self._options.namespace,
            # Helm keeps the method of the newest revision, even if that has failed.
            is_server_side=self._helm.major >= 4 and (not stored or newest_record.get("isServerSide") is True),
        )

    def _plan_crds_alone(self) -> ReleasePlan:
        """A release's own name asks for nothing new, except the CRDs that its record has and the cluster lacks."""
        options, name = self._options, self._options.package
        revision, record = self._present(name)
        if (
            not revision
            or options.values
            or options.set_values
            or options.version
            or options.release
            or options.reset_values
        ):
            message = f'"{name}" is no chart' + ("" if revision else f", and no release in {options.namespace}")
            advice = "Give REPO/CHART, oci://REGISTRY/CHART, a path such as ./chart, or a name with --repo URL."
            raise Refused(PACKAGE_NOT_FOUND.at(Ref("Chart", name), message, advice=advice))
        subject, version = Ref(RELEASE.name, name, options.namespace), record.text("chart.version")
        wanted = ChartCrds(record.parts("crds"), record.text("chart.name"), version, subject)
        changes = self._plan_crds(wanted)
        return ReleasePlan(
            setup=changes.writes,
            is_changing=bool(changes.writes),
            main=Upgrade(subject, number_of(revision), "", None),
            diff=self._diff(name, Obj(), None, version, changes.results, Overwrites()),
            warnings=changes.warnings,
        )

    def _foresee(
        self, snapshot: Snapshot, release: Ref, manifests: ReleaseObjects, stored: Obj, rendered: Obj, *, is_exact: bool
    ) -> tuple[list[Effect], Overwrites]:
        for crd in (item for item in manifests.new if item.kind == CRD.name):
            check_crd(snapshot, crd)
        command = "upgrade" if stored else "install"
        effects = [
            *dropped(snapshot, release, manifests),
            *of_hooks(snapshot, release, stored, rendered, command, is_server_side=manifests.is_server_side),
            *forgotten_records(snapshot, release.name, release.namespace, most_revisions()),
        ]
        if not is_exact:
            return effects, Overwrites()
        overwrites = find_overwrites(snapshot, manifests, is_forced=self._may_overwrite)
        return [*effects, *updated(snapshot, release, manifests)], overwrites

    def _diff(
        self,
        name: str,
        stored: Obj,
        rendered: Obj | None,
        version: str,
        crds: Sequence[Obj],
        overwrites: Overwrites,
    ) -> Diff:
        """With None for `rendered`, only CRDs change."""
        old = objects_of(stored)
        new: list[Obj] | None = old
        if rendered is not None and rendered is not stored:
            new = objects_of(rendered) if rendered else None
        versions = (version if rendered is None else stored.text("chart.metadata.version"), version)
        namespace = self._options.namespace
        reset = [item for item in overwrites.objects if item.kind == CRD.name and item in old]

        def compare(snapshot: Snapshot) -> Diff:
            preview = Preview(snapshot, name, namespace, NAME)
            preview.found(*overwrites.findings)
            return diff_release(preview, versions, old, new, [*crds, *reset])

        return gather(self._cluster, compare)

    @cached_property
    def _helm(self) -> Program:
        return Program(self._cluster, self._options.namespace, self._values.private)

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
            stored = history(snapshot, namespace, name)
            revision = newest(stored, name)
            record = read_record(snapshot, namespace, name, revision) if revision else stored
            if gap := stored.gap or record.gap:
                message = f"Helm keeps releases in Secrets, and those of {namespace} cannot be listed ({gap.value})"
                raise Refused(CANNOT_CHECK.at(Ref(SECRET.name, "", namespace), message))
            if revision.labels.get("status", "").startswith("pending"):
                raise Refused(pending_release(snapshot, revision, now()))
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

    def _check_values(self, release: Ref, stored: Obj) -> None:
        """A line that someone has deleted from a file may be meant to go, and one given by --set to stay."""
        options = self._options
        is_undecided = options.values and not (options.reset_values or options.reuse_values)
        if is_undecided and (left_out := self._values.left_out(stored)):
            message = f"release {release.name} has settings that these values leave out: {listed(left_out, 20)}"
            advice = "Add --reset-values to return those to the chart's defaults, or --reuse-values to keep them."
            raise Refused(codes.VALUES_LEFT_OUT.at(release, message, advice=advice))

    def _objects_of_crds_folders(self, stored: Obj) -> list[Obj]:
        """The chart's own, and those of its enabled subcharts."""
        chart = self._chart
        try:
            found = objects_of_crds_folders(self._helm, chart, self._values.on_top_of(stored), self._kube_version)
        except HelmFailed as error:
            raise Refused(helm_refuses(Ref("Chart", chart.name), error)) from None
        return list({Ref.to(item): item for item in found}.values())

    def _has_any(self, crds: Sequence[Obj]) -> bool:
        live = gather(self._cluster, lambda seen: seen.list(CRD, metadata_only=True)) if crds else Listing()
        return any(live.named(crd.name) for crd in crds)

    def _plan_crds(self, wanted: ChartCrds) -> CrdChanges:
        return gather(self._cluster, lambda seen: plan_crds(seen, wanted, force=self._options.force))

    @cached_property
    def _kube_version(self) -> str:
        return self._cluster.request("GET", "/version").text("gitVersion")

    def _render_offline(self, name: str, stored: Obj) -> Obj:
        """Empty if its templates need the server for more than its kinds."""
        values, chart = self._values.on_top_of(stored), self._chart
        flags = offline_flags(self._cluster, is_upgrade=bool(stored))
        try:
            manifest = self._helm.run(
                "template", name, chart.argument, *flags, *values.flags, files={**chart.files, **values.files}
            )
        except HelmFailed:
            return Obj()
        return Obj(manifest=manifest)

    def _render(self, release: Ref, stored: Obj, flags: list[str], *, lacks_crds: bool) -> tuple[Obj, Plan]:
        """With the plan to adopt what is in its way. Empty if it can't be rendered before its CRDs are there."""
        try:
            rendered = self._upgrade(release.name, stored, *flags, "--dry-run=server", "--output=json")
            return parse_object(rendered), Plan(steps=())
        except HelmFailed as error:
            if lacks_crds and error.lacks_crds:
                return Obj(), Plan(steps=())
            if error.found_others_objects and (estimate := self._render_offline(release.name, stored)):
                objects, is_allowed = objects_of(estimate), bool(self._options.adopt)
                adoption = gather(
                    self._cluster, lambda seen: plan_adoption(seen, release, objects, is_allowed=is_allowed)
                )
                if adoption.steps:
                    return estimate, adoption
            raise Refused(helm_refuses(release, error)) from None

    def _upgrade(self, name: str, stored: Obj, *flags: str) -> str:
        values = self._values.on_top_of(stored)
        words = [*values.flags, "--install", "--reset-values", *self._helm.time_limit, *flags]
        files = {**self._chart.files, **values.files}
        return self._helm.run("upgrade", name, self._chart.argument, *words, files=files)

    def _upgraded_from(self, name: str) -> Obj:
        """The whole record, with its values. Empty for a first install."""
        revision = gather(self._cluster, lambda seen: upgraded_from(history(seen, self._options.namespace, name), name))
        if not revision:
            return Obj()
        secret = self._cluster.fetch(Query(SECRET, revision.namespace, revision.name)).first
        if not (release := decode_release(secret.text("data.release"))):
            message = f"the record of release {name} cannot be read, so we can't tell what an upgrade would delete"
            raise Refused(CANNOT_CHECK.at(revision, message, advice="Try again."))
        self._helm.hide(release.part("config"))
        return release

    def _is_as_stored(self, stored: Obj, rendered: Obj) -> bool:
        """By chart and values, since a template may make up another password or certificate each time."""
        # A record leaves subcharts out. In a folder those can change with no new version.
        may_hide_a_change = not self._chart.files and self._chart.tree.files_under("charts")
        return (
            bool(rendered)
            and _inputs(stored) == _inputs(rendered)
            and not (may_hide_a_change and stored.get("manifest") != rendered.get("manifest"))
        )

    def _lacks_workloads(self, deployed: Sequence[Obj]) -> bool:
        own = [item for item in deployed if (item.text("apiVersion"), item.kind) in [kind[:2] for kind in WORKLOADS]]
        found, unseen = gather(self._cluster, lambda seen: live_objects(seen, own, self._options.namespace))
        return len(found) + len(unseen) < len(own)


def _inputs(release: Obj) -> str:
    chart = release.part("chart")
    files = {file.text("name"): file.text("data") for key in ("templates", "files") for file in chart.parts(key)}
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

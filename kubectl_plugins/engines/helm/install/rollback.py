"""op-install --rollback on Helm. Pure."""

from __future__ import annotations

import math
import re
from functools import partial

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.helm_records import number_of
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.helm.api import NAME, history, newest
from kubectl_plugins.engines.helm.install.change import ReleasePlan, Upgrade, helm_refuses
from kubectl_plugins.engines.helm.install.diff import diff_release, objects_of
from kubectl_plugins.engines.helm.program import HelmFailed
from kubectl_plugins.engines.helm.record import read_whole
from kubectl_plugins.engines.helm.rollback import effects_of_rollback, run_rollback
from kubectl_plugins.engines.helm.status import pending_release
from kubectl_plugins.model.codes import CANNOT_CHECK, CANNOT_ROLL_BACK, Refused
from kubectl_plugins.model.effects import Deletion
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.safety.data import may_hold_data
from kubectl_plugins.support.errors import NotFound
from kubectl_plugins.upgrades.preview import Preview


def plan_rollback(snapshot: Snapshot, release: Ref, now: float, helm: int) -> ReleasePlan:
    """What the earlier revision lacks stays if it may hold data."""
    stored = history(snapshot, release.namespace, release.name)
    if (latest := newest(stored, release.name)).labels.get("status", "").startswith("pending"):
        raise Refused(pending_release(snapshot, latest, now))
    if stored.absent:
        raise NotFound(f'there is no release "{release.name}" in {release.namespace}')
    present, goal = _read(snapshot, release, latest), _revision_before(snapshot, release, stored)
    versions = present.text("chart.metadata.version"), goal.text("chart.metadata.version")
    effects = effects_of_rollback(snapshot, release, present, goal, helm)
    note = f"rolled back to revision {goal.number('version')}, chart {goal.text('chart.metadata.name')} {versions[1]}"
    run = partial(_roll_back, release, number_of(latest), goal)
    data = {gone.object.uid for gone in effects if isinstance(gone, Deletion) and may_hold_data(gone.kind)}
    *marks, main = Upgrade(release, number_of(latest), note, run, effects).sparing(data).steps
    assert isinstance(main, Upgrade)
    preview = Preview(snapshot, release.name, release.namespace, NAME)
    diff = diff_release(preview, versions, objects_of(present), objects_of(goal), (), kept=data)
    return ReleasePlan(setup=marks, main=main, diff=diff)


def _revision_before(snapshot: Snapshot, release: Ref, stored: Listing) -> Obj:
    """The record of the last that was deployed before the present one.

    A rollback counts as the revision that it went back to, and one that failed doesn't count.
    """
    below = math.inf
    for revision in sorted(stored, key=number_of, reverse=True):
        if (number := number_of(revision)) > below:
            continue
        record = _read(snapshot, release, revision)
        description = record.text("info.description")
        # A failed rollback marks the revision before it as superseded, whatever that was.
        failure = re.match(r'(Rollback|Upgrade|Release) ".*" failed', description)
        if failure and failure[1] == "Rollback":
            continue
        if below in (math.inf, number):
            back_to = re.fullmatch(r"Rollback to (\d+)", description)
            below = int(back_to[1]) if back_to else number
        elif not failure and revision.labels.get("status") in ("deployed", "superseded"):
            return record
    message = f"release {release.name} has no earlier revision that was deployed"
    raise Refused(CANNOT_ROLL_BACK.at(release, message, advice="Install the chart's version and values that you want."))


def _read(snapshot: Snapshot, release: Ref, revision: Obj) -> Obj:
    if not (record := revision and read_whole(snapshot, release.namespace, release.name, revision).first):
        message = f"a record of release {release.name} cannot be read, so we can't tell what a rollback would delete"
        advice = f"That takes permission to list Secrets in {release.namespace}."
        raise Refused(CANNOT_CHECK.at(release, message, advice=advice))
    return record


def _roll_back(release: Ref, previous: int, goal: Obj, cluster: Cluster) -> int:
    try:
        run_rollback(cluster, release, goal)
    except HelmFailed as error:
        stored = gather(cluster, lambda snapshot: history(snapshot, release.namespace, release.name))
        if number_of(newest(stored, release.name)) == previous:
            raise Refused(helm_refuses(release, error)) from None
    return previous + 1

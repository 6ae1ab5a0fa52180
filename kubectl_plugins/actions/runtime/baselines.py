"""Notes how an operator's resources are before a change, and keeps that until a wait has seen them through it."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from kubectl_plugins.cluster.backups import backup_folder
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import parse_object
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.engine import StatusOptions
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.engines.api.verdict import verdict_on
from kubectl_plugins.health.assessment import Detail
from kubectl_plugins.model.baseline import Baseline, Noted
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.model.installation import FindOperators
from kubectl_plugins.support.files import FileError, read_text, write_private

_SECONDS_TO_KEEP = 3600.0  # later, what is broken may well have another cause


def take_baselines(cluster: Cluster, find: FindOperators, *, is_changing: bool) -> list[Baseline]:
    """With what an unfinished change has left, so that running the command again is no way to a success."""
    unfinished = list(filter(None, map(_read, _files(cluster))))
    if not (is_changing or unfinished):
        return []

    def note(snapshot: Snapshot) -> list[Baseline]:
        from kubectl_plugins.actions.verdicts.upgrades import note_resources

        now, options = cluster.now(), StatusOptions(detail=Detail.TROUBLE)
        reports = (
            verdict_on(snapshot, engines(engine)[0], operator, now, options) for engine, operator in find(snapshot)
        )
        return [note_resources(snapshot, report, now) for report in reports]

    baselines = []
    for fresh in gather(cluster, note):
        earlier = {
            noted.uid: noted for each in unfinished if each.operator == fresh.operator for noted in each.resources
        }
        if any(noted.uid in earlier for noted in fresh.resources) or (
            is_changing and (fresh.resources or fresh.unseen)
        ):
            resources = [_the_better(earlier.get(noted.uid, noted), noted) for noted in fresh.resources]
            baselines.append(replace(fresh, resources=resources))
    return baselines


def keep_baselines(cluster: Cluster, baselines: Iterable[Baseline]) -> None:
    for baseline in baselines:
        with suppress(FileError):  # this run has them all the same
            write_private(_file_of(cluster, baseline), json.dumps(asdict(baseline)), durable=False)


def forget_baselines(cluster: Cluster, baselines: Iterable[Baseline]) -> None:
    for baseline in baselines:
        with suppress(FileError):
            _file_of(cluster, baseline).unlink(missing_ok=True)


def _the_better(earlier: Noted, fresh: Noted) -> Noted:
    return earlier if earlier.is_well else fresh


def _file_of(cluster: Cluster, baseline: Baseline) -> Path:
    return backup_folder(cluster) / f".baseline-{baseline.operator.name}.{baseline.operator.namespace}"


def _files(cluster: Cluster) -> Sequence[Path]:
    with suppress(FileError, OSError):
        paths = backup_folder(cluster).glob(".baseline-*")
        return [path for path in paths if time.time() - path.stat().st_mtime < _SECONDS_TO_KEEP]
    return ()


def _read(path: Path) -> Baseline | None:
    with suppress(FileError, KeyError, TypeError):
        stored = parse_object(read_text(path))
        resources = (
            each | {"kind": Kind(*each["kind"]), "object": Ref(**each["object"])} for each in stored["resources"]
        )
        return Baseline(Ref(**stored["operator"]), stored["engine"], [Noted(**each) for each in resources])
    return None

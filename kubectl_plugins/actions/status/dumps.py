"""Dumps: a cluster as files, to judge later or elsewhere."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from kubectl_plugins.cluster.dumps import Dump
from kubectl_plugins.cluster.gathering import Source, gather
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.assessment import Detail


def load_dump(
    *paths: str | os.PathLike[str], namespace: str | None = None, on_skip: Callable[[str], object] = lambda why: None
) -> Dump:
    """Files or folders, which the functions that only read take in place of a cluster.

    `on_skip` is told about each file in a folder that is no text.
    """
    dump = Dump([os.fspath(path) for path in paths], on_skip=on_skip)
    dump.namespace = namespace or dump.namespace
    return dump


def save_dump(
    cluster: Source, path: str | os.PathLike[str], name: str | None = None, *, probe: bool = True, **scope: Any
) -> None:
    """Saves what `status` reads about `name`, or about every operator, with private values masked.

    It takes the keywords of `status`.
    """
    from kubectl_plugins.actions.status.search import Search
    from kubectl_plugins.actions.status.subject import subject_of
    from kubectl_plugins.cluster.client import probing
    from kubectl_plugins.cluster.dumping import write_dump

    search = subject_of(cluster, name, **scope)

    def read(snapshot: Snapshot) -> Snapshot:
        if not isinstance(search, Search):
            search.assess(snapshot, cluster.now())
            return snapshot
        # A report on each operator too, so that the dump answers for any NAME in it, and as a listing.
        listed = replace(search, name="", version=None, detail=Detail.TROUBLE).find(snapshot, cluster.now())
        for one in [search] if name else (replace(search, name=each.name, namespace=each.namespace) for each in listed):
            one.find(snapshot, cluster.now())
        return snapshot

    write_dump(Path(path), gather(probing(cluster, probe), read), search.namespace, cluster.now())

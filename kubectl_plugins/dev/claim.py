"""One op-dev for a project and a cluster at a time, and nothing left over from one that was killed."""

from __future__ import annotations

import contextlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.processes import stop_marked
from kubectl_plugins.dev.records import read_record, write_record
from kubectl_plugins.dev.settings import Narrator
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.private_folders import try_lock

_PREFIX = "op-dev-"


@dataclass(frozen=True)
class ProjectLock:
    mark: str  # in the environment of every process of this run
    scratch: Path  # a private folder that goes when the run ends


@contextlib.contextmanager
def claimed(records: Path, grace: float, say: Narrator) -> Iterator[ProjectLock]:
    records.mkdir(0o700, parents=True, exist_ok=True)
    path = records / "run.json"
    with open(records / "lock", "w") as lock:
        if not try_lock(lock):
            pid = (read_record(path) or Obj()).number("pid")
            raise Error(f"op-dev already runs this project there, as process {pid}", fix="Stop that one first.")
        if count := _clear(read_record(path) or Obj(), grace):
            noun = "processes" if count > 1 else "process"
            say.warning(f"stopped {count} {noun} left by an op-dev that was killed")
        claim = ProjectLock(f"{secrets.token_hex(8)}.", Path(tempfile.mkdtemp(prefix=_PREFIX)))
        record = Obj(pid=os.getpid(), mark=claim.mark, scratch=str(claim.scratch))
        try:
            write_record(path, record)
            yield claim
        finally:
            _clear(record, grace)
            path.unlink(missing_ok=True)


def _clear(record: Obj, grace: float) -> int:
    count = stop_marked(record.text("mark"), min(grace, 2.0)) if record.text("mark") else 0
    if (scratch := Path(record.text("scratch"))).name.startswith(_PREFIX):
        shutil.rmtree(scratch, ignore_errors=True)
    return count

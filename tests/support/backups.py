"""The backups that the present test has made in the state folder."""

import os
from pathlib import Path

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.support.files import read_documents


def backups(pattern="*.yaml"):
    """Those of data, unless the pattern names others, such as `*.release.yml`."""
    return sorted(Path(os.environ["XDG_STATE_HOME"]).glob(f"kubectl-op/backups/*/{pattern}"))


def saved_objects(pattern="*.yaml"):
    return [Obj(item) for path in backups(pattern) for item in read_documents(path)]


def saved():
    return {item.name for item in saved_objects()}

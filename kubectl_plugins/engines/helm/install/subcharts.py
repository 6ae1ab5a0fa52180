"""The CRDs of those subcharts that are turned on. Only Helm knows which those are."""

from __future__ import annotations

import io
import os
import re
import tarfile
from collections.abc import Iterator, Mapping

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.helm.install.chart import Chart
from kubectl_plugins.engines.helm.install.values import Values
from kubectl_plugins.engines.helm.program import Program
from kubectl_plugins.engines.helm.record import objects_in
from kubectl_plugins.support.trees import Tree, unpack

_ARCHIVE = "kubectl-op-crds.tgz"
_SETTINGS = ("Chart.yaml", "requirements.yaml", "values.yaml")


def objects_of_crds_folders(helm: Program, chart: Chart, values: Values, kube_version: str) -> list[Obj]:
    """Helm renders a copy that has no templates, since those may need the cluster or the very CRDs."""
    tree = chart.tree
    if not chart.files and os.path.isdir(os.path.join(chart.argument, "charts")):
        tree = unpack(helm.package(chart.argument), chart.name)  # as Helm sees the folder: with links followed
    files = dict(_without_templates(tree, chart.name))
    if not any(re.match(rf"{re.escape(chart.name)}/charts/.*/crds/", path) for path in files):
        return chart.objects_of_crds_folder
    words = ("template", _ARCHIVE, "--include-crds", f"--kube-version={kube_version}", *values.flags)
    return objects_in(helm.run(*words, files={_ARCHIVE: _packed(files), **values.files}), f"the crds/ of {chart.name}")


def _without_templates(tree: Tree, folder: str) -> Iterator[tuple[str, bytes]]:
    for path in (*_SETTINGS, *tree.files_under("crds")):
        if (data := tree.read(path)) is not None:
            yield f"{folder}/{path}", data
    for name in sorted({path.split("/")[1] for path in tree.files_under("charts")}):
        is_archive = name.endswith(".tgz")
        if is_archive or tree.read(f"charts/{name}/Chart.yaml") is not None:
            yield from _without_templates(tree.at(f"charts/{name}"), f"{folder}/charts/{name.removesuffix('.tgz')}")


def _packed(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, data in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()

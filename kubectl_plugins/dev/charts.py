"""The manifests of a project that is deployed only by a Helm chart."""

from __future__ import annotations

import re
import shutil
import subprocess
from pathlib import Path

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.support.children import child_environment
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.files import FileError, decode, parse_documents, read_document

CHART_FOLDERS = ("chart", "charts", "deploy", "helm", "helm-chart")
_SWITCHES_FOR_CRDS = ("installCRDs", "crds.enabled", "crds.create", "crds.install", "crd.create")


def operator_chart(root: Path) -> Path | None:
    """The one that is named like the project or like an operator, and is nearest to the top."""
    patterns = (f"{folder}/{between}Chart.yaml" for between in ("", "*/", "*/*/") for folder in CHART_FOLDERS)
    charts = [path.parent for pattern in patterns for path in sorted(root.glob(pattern))]
    charts = [chart for chart in charts if not chart.name.endswith("crds")]
    named = (
        chart for chart in charts if chart.name == root.name or re.search("operator|manager|controller", chart.name)
    )
    return next(named, charts[0] if len(charts) == 1 else None)


def render(chart: Path) -> list[Obj]:
    """With its default values, and its CRDs."""
    if not (helm := shutil.which("helm")):
        raise Error(f"helm is not on PATH, and it renders the chart {chart.name}")
    values = Obj(values=read_document(path) if (path := chart / "values.yaml").exists() else None)
    switches = (f"--set={name}=true" for name in _SWITCHES_FOR_CRDS if values.at(f"values.{name}") is False)
    name = re.sub("[^a-z0-9]+", "-", chart.name.lower()).strip("-")
    command = [helm, "template", name, str(chart), "--namespace=default", "--include-crds", "--no-hooks", *switches]
    done = subprocess.run(command, env=child_environment(), stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        raise FileError(chart, f"helm template fails: {done.stderr.decode(errors='replace').strip()}")
    return [Obj(each) for each in parse_documents(decode(done.stdout, chart), chart) if isinstance(each, dict)]

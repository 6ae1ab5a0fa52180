"""Helm operators. Restarting one is what makes it render every release again at once."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.projects.sdk import SdkProject
from kubectl_plugins.dev.projects.watches import COMMON_KEYS, Watch, read_watches
from kubectl_plugins.support.files import FileError, read_document, read_documents


class Helm(SdkProject):
    description = "a Helm operator"
    binary = "helm-operator"
    schema: Mapping[str, type] = {**COMMON_KEYS, "chart": str, "overrideValues": dict, "dryRunOption": str}
    image_home = "/opt/helm"
    default_period = "1m"

    def read(self, environment: Mapping[str, str]) -> list[Watch]:
        return read_watches(self.watches_file, self.schema)

    def localised(self, watch: Watch, environment: Mapping[str, str]) -> tuple[Obj, list[Path]]:
        if not (written := watch.entry.text("chart")):
            raise watch.error("chart", "the entry names no chart")
        chart = self.on_this_machine(written)
        if not (chart / "Chart.yaml").is_file():
            raise watch.error("chart", f"there is no Chart.yaml in {chart}")
        # A chart that can't be loaded stops the operator as it starts.
        about = read_document(chart / "Chart.yaml")
        if not (isinstance(about, dict) and about.get("name") and about.get("version")):
            raise FileError(chart / "Chart.yaml", "it needs a name and a version")
        values = chart / "values.yaml"
        if values.is_file() and not all(isinstance(document, dict) for document in read_documents(values)):
            raise FileError(values, "it must be a mapping")
        return Obj(watch.entry, chart=str(chart)), [chart]

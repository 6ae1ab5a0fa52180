"""The chart and the values that were asked for, read once."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.downloads import download
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.objects import Obj, parse_object
from kubectl_plugins.cluster.resource_types import served_types
from kubectl_plugins.engines.api.install import is_location
from kubectl_plugins.engines.helm.install.options import HelmOptions
from kubectl_plugins.engines.helm.program import HelmFailed, Program
from kubectl_plugins.engines.helm.record import is_crd_file, objects_in
from kubectl_plugins.model.codes import PACKAGE_NOT_FOUND, Refused
from kubectl_plugins.model.finding import Ref, SaidBy
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.files import FileError, decode, parse_document, read_bytes
from kubectl_plugins.support.masking import has_credentials, without_credentials
from kubectl_plugins.support.trees import Tree, open_path, unpack

_ARCHIVE = "kubectl-op-chart.tgz"
_MOST_BYTES = 100 * 2**20  # Helm's own limit for an unpacked chart


@dataclass(frozen=True)
class Chart:
    name: str
    version: str
    argument: str  # for helm: a folder, or the name of the archive among `files`
    files: Mapping[str, bytes]
    tree: Tree

    @property
    def may_look_up(self) -> bool:
        """Whether its templates, or those of a subchart, may read the cluster."""
        templates = (self.tree.read(path) or b"" for path in self.tree.files_under("templates"))
        return bool(self.tree.files_under("charts")) or any(b"lookup" in template for template in templates)

    def asks_for_api(self, group: str) -> bool:
        """Whether its templates may render differently once that group is served."""
        asking = re.compile(rb"APIVersions.*" + re.escape(group.encode()))
        return any(asking.search(self.tree.read(path) or b"") for path in self.tree.files_under("templates"))

    @property
    def objects_of_crds_folder(self) -> list[Obj]:
        """Without those of its subcharts."""
        paths = filter(is_crd_file, self.tree.files_under("crds"))
        texts = ((decode(self.tree.read(path) or b"", path), self.tree.label(path)) for path in paths)
        return [item for text, source in texts for item in objects_in(text, source)]


def is_local(package: str) -> bool:
    return is_location(package) and os.path.exists(package)


def fetch_chart(helm: Program, options: HelmOptions, version: str | None) -> Chart:
    package = options.package
    if is_local(package) and os.path.isdir(package):
        return _chart(open_path(package), os.path.abspath(package), {})
    if is_local(package):
        data = read_bytes(package)
    elif has_credentials(package):  # helm would need them on its command line
        if not package.startswith(("http://", "https://")):
            raise Error(f"{without_credentials(package)} cannot have a login in it", fix="Use helm registry login.")
        data = download(package, _MOST_BYTES, helm.deadline)
    else:
        try:
            data = helm.pull(package, version, options.repo)
        except HelmFailed as error:
            shown = without_credentials(package)
            advice = "Check its name and version. For REPO/CHART, helm repo list has to show REPO."
            raise Refused(
                PACKAGE_NOT_FOUND.at(
                    Ref("Chart", shown),
                    f"helm cannot fetch chart {shown}",
                    evidence=error.message,
                    advice=advice,
                    facts=SaidBy("Helm"),
                )
            ) from None
    return _chart(unpack(data, without_credentials(package)), _ARCHIVE, {_ARCHIVE: data})


def source_of(helm: Program, options: HelmOptions) -> dict[str, str]:
    """Where someone else can get the chart. Empty for a local one, and for an address with a login."""
    chart, repo = options.package, options.repo or ""
    if is_local(chart):
        return {}
    if not (repo or "://" in chart):
        name, _, chart = chart.partition("/")
        repositories = parse_object(f'{{"items": {helm.run("repo", "list", "--output=json")}}}').parts("items")
        if not (repo := next((each.text("url") for each in repositories if each.get("name") == name), "")):
            return {}
    source = {"chart": chart, "repo": repo} if repo else {"chart": chart}
    return source if not any(map(has_credentials, source.values())) else {}


def _chart(tree: Tree, argument: str, files: Mapping[str, bytes]) -> Chart:
    source = tree.label("Chart.yaml")
    about = parse_document(decode(tree.read("Chart.yaml") or b"", source), source, verbatim_numbers=True)
    if not isinstance(about, dict) or not Obj(about).text("name"):
        raise FileError(source, "it is missing, or names no chart")
    return Chart(Obj(about).text("name"), str(Obj(about).text("version")), argument, files, tree)


def offline_flags(cluster: Cluster, *, is_upgrade: bool, with_hooks: bool = False) -> list[str]:
    """For `helm template`, which asks no server what it serves."""
    apis = {
        api for kind in gather(cluster, served_types) for api in (kind.api_version, f"{kind.api_version}/{kind.name}")
    }
    version = cluster.request("GET", "/version").text("gitVersion")
    flags = [f"--no-hooks={not with_hooks}", f"--kube-version={version}", f"--api-versions={','.join(sorted(apis))}"]
    return ["--is-upgrade", *flags] if is_upgrade else flags

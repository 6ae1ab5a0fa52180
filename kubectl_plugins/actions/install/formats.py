"""What a package is, by its content and not by the shape of its name."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable

from kubectl_plugins.cluster.downloads import TooLarge, download
from kubectl_plugins.engines.api.install import is_location
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.files import FileError, decode
from kubectl_plugins.support.masking import without_credentials
from kubectl_plugins.support.trees import MAX_ARCHIVE_BYTES, WHAT_A_PACKAGE_IS, Tree, open_path, unpack

_DOWNLOAD_SECONDS = 60.0


def format_of(package: str, repo: str | None, deadline: float) -> str:
    """`helm` or `kudo`. Empty for a name that only a catalog can explain."""
    deadline = min(deadline, time.monotonic() + _DOWNLOAD_SECONDS)
    if package.startswith("oci://"):
        return "helm"
    if "://" in package:
        return _by_download(package, deadline, lambda data: _of_tree(unpack(data, without_credentials(package))))
    if not is_location(package):
        return _of_repository(repo, deadline) if repo else ""
    if os.path.isdir(package) or os.path.isfile(package):
        return _of_tree(open_path(package))
    if re.fullmatch(r"[\w-]+/[\w.-]+", package) and not package.endswith((".tgz", ".gz")):
        return "helm"
    if re.fullmatch(r"[\w-]+[.:][\w.:-]+/[\w./-]+(:[\w.-]+)?(@sha256:\w+)?", package) and not package.endswith(
        (".tgz", ".gz")
    ):
        fix = f"For a chart in a registry, write oci://{package}. For a catalog image, use op-catalog add. {_BUNDLES}"
        raise Error(f"{package} looks like a container image, such as an OLM bundle's", fix=fix)
    return "kudo"  # a pipe, which can be read only once, or a path that KUDO's reader will report as missing


_BUNDLES = "OLM installs a bundle only from a catalog: make one with opm, or use operator-sdk run bundle."


def _of_tree(tree: Tree) -> str:
    if tree.read("operator.yaml") is not None and tree.read("params.yaml") is not None:
        return "kudo"
    if tree.read("Chart.yaml") is not None:
        return "helm"
    if tree.read("operator.yaml") is not None:
        return "kudo"
    if any(tree.read(path) is not None for path in ("metadata/annotations.yaml", "bundle/metadata/annotations.yaml")):
        raise FileError(tree.label(), "it is an OLM bundle", fix=_BUNDLES)
    raise FileError(tree.label(), "it has no operator.yaml or Chart.yaml", fix=WHAT_A_PACKAGE_IS)


def _of_repository(repo: str, deadline: float) -> str:
    """Both kinds have an index.yaml, and only KUDO's entries an operatorVersion."""
    if not repo.startswith(("http://", "https://")):
        return "kudo"
    base, mark, query = repo.partition("?")
    url = f"{base.removesuffix('/index.yaml').rstrip('/')}/index.yaml{mark}{query}"

    def of_index(data: bytes) -> str:
        text = decode(data, without_credentials(url))
        return "helm" if re.search(r"""\bversion["']?:""", text) and "operatorVersion" not in text else "kudo"

    return _by_download(url, deadline, of_index)


def _by_download(url: str, deadline: float, judge: Callable[[bytes], str]) -> str:
    try:
        data = download(url, MAX_ARCHIVE_BYTES, deadline)
    except TooLarge:
        return "helm"  # whose largest indexes are beyond what we read
    return judge(data)

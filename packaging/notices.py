"""The licences of all that an executable bundles. A part whose licence we can't find stops the build."""

import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path


def notices(modules: list[str], binaries: dict[str, str]) -> str:
    """`binaries` maps each native file's name in the bundle to where it came from."""
    tops = {re.split(r"[./\\]", name)[0] for name in (*modules, *binaries)}
    owners = metadata.packages_distributions()
    packages = sorted({name for top in tops for name in owners.get(top, ())} - {"kubectl-op"} | {"pyinstaller"})
    parts = [(f"Python {sys.version.split()[0]}", _python_licence()), *map(_package, packages)]
    parts += dict(_system_libraries(binaries)).items()
    return "".join(f"{'=' * 78}\n{title}\n{'=' * 78}\n\n{text.strip()}\n\n" for title, text in parts)


def _python_licence() -> str:
    places = (Path(folder, "LICENSE.txt") for folder in (sysconfig.get_path("stdlib"), sys.base_prefix))
    return next(path for path in places if path.exists()).read_text(encoding="utf-8")


def _package(name: str) -> tuple[str, str]:
    distribution = metadata.distribution(name)
    files = (file for file in distribution.files or () if ".dist-info" in str(file) or len(file.parts) == 1)
    texts = [file.read_text(encoding="utf-8") for file in files if re.match("LICEN[CS]E|COPYING|NOTICE", file.name)]
    if not texts:
        raise SystemExit(f"{name} is bundled, and its licence text is not installed")
    return f"{name} {distribution.version}", "\n".join(texts)


def _system_libraries(binaries: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Those that came with Python or a package are covered by its licence file. OpenSSL 3 is Apache-2.0."""
    for name, source in sorted(binaries.items()):
        if re.match("lib(ssl|crypto)", name):
            yield "OpenSSL", "Copyright The OpenSSL Project Authors. Licensed under Apache-2.0: see LICENSE."
        elif not source.startswith((sys.base_prefix, sys.prefix)) and shutil.which("dpkg-query"):
            pattern = f"*/{Path(source).resolve().name}"
            package = subprocess.run(["dpkg-query", "-S", pattern], capture_output=True, text=True).stdout.split(":")[0]
            copyright_file = Path("/usr/share/doc", package, "copyright")
            if not (package and copyright_file.exists()):
                raise SystemExit(f"{source} is bundled, and its licence text is not installed")
            yield package, copyright_file.read_text(encoding="utf-8")

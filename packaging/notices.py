"""The licences of all that an executable bundles. A part whose licence we can't find stops the build."""

import json
import re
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
    parts += dict(_libraries(binaries)).items()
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


def _libraries(binaries: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Those of conda's packages. What came with Python or in a wheel is covered by that one's licence file."""
    records = [json.loads(path.read_bytes()) for path in Path(sys.prefix, "conda-meta").glob("*.json")]
    owners = {Path(sys.prefix, file).resolve(): record for record in records for file in record["files"]}
    for source in sorted(Path(source).resolve() for source in binaries.values()):
        if (record := owners.get(source)) and record["name"] != "python":
            files = Path(record["extracted_package_dir"], "info", "licenses").rglob("*")
            texts = [file.read_text(encoding="utf-8", errors="replace") for file in sorted(files) if file.is_file()]
            yield f"{record['name']} {record['version']}", "\n".join([f"Licence: {record['license']}", *texts])
        elif not source.is_relative_to(Path(sys.prefix).resolve()):
            raise SystemExit(f"{source} is bundled, and is no part of the environment of packaging/environment.yml")

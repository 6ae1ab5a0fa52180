"""What a Go project's files say about how to build and start it."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

_USUAL_PACKAGES = ("cmd", ".", "cmd/manager")  # from the present layout to the oldest
_RECIPES = ("Dockerfile", "build/Dockerfile", "Containerfile", ".goreleaser.y*ml", ".ko.yaml")
_ELECTS_BY = re.compile(r"\bLeaderElection\s*[:=]\s*(!?)\*?([\w.]+)")
_ABOUT_ELECTION = re.compile(r"(?i)leader[-_.]?elect(ion)?([-_.]?enabled?)?$")
# A variable, and the flag or environment variable that sets it.
_SWITCHES = (
    r'BoolVarP?\(\s*&([\w.]+),\s*"([\w.-]+)"',
    r'([\w.]+)\s*:?=\s*[\w.()]*\bBoolP?\(\s*"([\w.-]+)"',
    r'(\w+)\s+bool\s+`[^`]*\b(?:name|long):"([\w.-]+)"',
    r'(\w+)\s+bool\s+`[^`]*\benv(?:config)?:"([A-Z_]+)',
    r'(?m)^\s*([\w.]+)(?:, \w+)?\s*:?=.*Getenv\("([A-Z_]+)"\)',
)


def text_of(file: Path) -> str:
    with contextlib.suppress(OSError):
        return file.read_text("utf-8-sig", "replace")
    return ""


def source_of(package: Path) -> str:
    texts = (text_of(file) for file in sorted(package.glob("*.go")) if not file.name.endswith("_test.go"))
    return "\n".join(text for text in texts if not re.search(r"(?m)^//go:build (ignore|tools)\b", text))


def makefile_of(root: Path) -> str:
    """With all that it includes."""
    files = [root / "Makefile"]
    for file in files:
        patterns = (word for line in re.findall(r"(?m)^[-s]?include (.*)", text_of(file)) for word in line.split())
        found = (path for pattern in patterns if not pattern.startswith(("/", "$")) for path in root.glob(pattern))
        files += (path for path in found if path not in files)
    return "\n".join(map(text_of, files))


def main_packages(root: Path) -> list[str]:
    """One whose main function is empty counts only if there is no other."""
    if not (root / "go.mod").is_file():
        return []
    commands = [folder.relative_to(root).as_posix() for folder in sorted(root.glob("cmd/*"))]
    mains = {
        name: re.search(r"(?m)^func main\(\) *\{\s*(.)", source_of(root / name))
        for name in (*_USUAL_PACKAGES, *commands)
    }
    found = {name: main[1] for name, main in mains.items() if main}
    return [name for name, first in found.items() if first != "}"] or list(found)


def operator_among(packages: list[str], root: Path, build: str) -> list[str]:
    """One, or several if nothing decides. What builds the image counts for more than a package's name."""
    recipes = (text_of(path) for pattern in _RECIPES for path in sorted(root.glob(pattern)))
    for recipe in (build, *recipes, makefile_of(root)):
        lines = re.findall(r"(?m)^[^#\n]*(?:\bbuild\b|\bmain\b|_main_).*", recipe.replace("\\\n", " "))
        if named := [package for package in packages if any(_names(line, package) for line in lines)]:
            packages = named
            break
    usual = [package for package in packages if package in _USUAL_PACKAGES]
    return usual[:1] or [name for name in packages if re.search("operator|manager|controller", name)] or packages


def _names(line: str, package: str) -> bool:
    if package == ".":
        return bool(re.search(r"\s(\./)?main\.go\b|(main:|go build\b.*)\s\./?\s*$", line))
    return bool(re.search(rf"[\s/=]{re.escape(package)}(/|/[\w*]+\.go)?(\s|$)", line))


class Election(NamedTuple):
    """What some source has of leader election."""

    deciders: list[tuple[str, str]]  # the variables that decide on it, each after its "!" if it has one
    switches: list[tuple[str, str]]  # any variable, with the flag or environment variable that sets it

    @classmethod
    def in_source(cls, text: str) -> Election:
        has_switches = "Bool" in text or "Getenv" in text or 'env:"' in text or 'name:"' in text
        switches = [pair for pattern in _SWITCHES if has_switches for pair in re.findall(pattern, text)]
        return cls(_ELECTS_BY.findall(text), switches)


def election_off(sources: Iterable[Election]) -> Iterator[tuple[str, str]]:
    """Each flag or environment variable that switches leader election, with the value that turns it off."""
    sources = list(sources)
    deciders = {_tail(variable): bool(negated) for source in sources for negated, variable in source.deciders}
    for variable, name in (switch for source in sources for switch in source.switches):
        if _tail(variable) in deciders or _ABOUT_ELECTION.search(name):
            is_negated = deciders.get(_tail(variable)) or re.match(r"(?i)disable|no[-_]", name)
            yield name, "true" if is_negated else "false"


def is_about_election(name: str) -> bool:
    return bool(_ABOUT_ELECTION.search(name))


def _tail(variable: str) -> str:
    """A field goes by other receivers in other files. One called Enabled needs the field that it is in."""
    parts = variable.lower().split(".")
    return ".".join(parts[-2:] if parts[-1].startswith("enable") and len(parts[-1]) <= len("enabled") else parts[-1:])

"""Which files and folders can never cause a reload."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from kubectl_plugins.support.errors import Error, InvalidRequest
from kubectl_plugins.support.files import read_text

# What tools leave anywhere in a tree.
LITTER = (
    *(".git", ".hg/", ".svn/", ".idea/", ".vscode/", ".DS_Store"),
    *("*~", "*.sw[a-px]", "4913", ".#*", r"\#*#", "*___jb_*", "*.kate-swp", ".goutputstream-*", "*.crswap"),
    *("*.tmp", "*.tmp.[0-9]*", "*.bak", "*.orig", "*.retry", "*.log", "nohup.out", "cover.out", "__debug_bin*"),
    *("__pycache__/", "*.py[co]", "*.egg-info/", ".*_cache/", ".tox/", ".venv/", "node_modules/"),
)
# Only at the top: deeper down, "build" may well be a Go package or a role.
OUTPUTS = ("/build/", "/bin/", "/testbin/", "/dist/", "/bundle/", "/vendor/", "/venv/", "/target/", "/.ansible/")


class IgnoreRules:
    """In order of strength: the given patterns, the nearest .gitignore that has an opinion, our defaults."""

    def __init__(
        self, root: Path, patterns: Sequence[str] = (), *, defaults: Sequence[str] = LITTER, git: bool = False
    ) -> None:
        self.root = root
        try:
            self._given = GitIgnoreSpec.from_lines(patterns)
        except ValueError as error:
            raise InvalidRequest(f"--ignore: {error}", fix="Write it as a line of a .gitignore file.") from None
        self._defaults = GitIgnoreSpec.from_lines(defaults)
        self._git = git
        self._top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
        self.forget()

    def forget(self) -> None:
        """Reads each .gitignore afresh from now on."""
        self._gitignores: dict[Path, list[tuple[Path, GitIgnoreSpec]]] = {}

    def ignores(self, path: Path, *, is_folder: bool) -> bool:
        """Whether a rule names this very path, which lies under the root. Its parents are the caller's concern."""
        gitignores = self._gitignores_for(path.parent) if self._git else []
        suffix = "/" if is_folder else ""
        for base, spec in ((self.root, self._given), *gitignores, (self.root, self._defaults)):
            verdict = spec.check_file(path.relative_to(base).as_posix() + suffix).include
            if verdict is not None:
                return verdict
        return False

    def _gitignores_for(self, folder: Path) -> list[tuple[Path, GitIgnoreSpec]]:
        if (known := self._gitignores.get(folder)) is not None:
            return known
        at_top = folder == self._top
        files = [folder / ".git" / "info" / "exclude"] if at_top else []
        files.append(folder / ".gitignore")
        inherited = [] if at_top else self._gitignores_for(folder.parent)
        if folder == self.root:
            # A project that its repository ignores as a whole (a scratch folder, say) must still be watched.
            inherited = [
                (base, spec) for base, spec in inherited if not spec.match_file(f"{folder.relative_to(base)}/")
            ]
        patterns = [line for file in files for line in _patterns_in(file)]
        own = [(folder, GitIgnoreSpec.from_lines(patterns))] if patterns else []
        self._gitignores[folder] = own + inherited
        return own + inherited


def _patterns_in(file: Path) -> Iterable[str]:
    """Like git, we pass over a file that can't be read and a line that is no pattern."""
    with contextlib.suppress(Error):
        for line in read_text(file).split("\n"):
            with contextlib.suppress(ValueError):
                GitIgnoreSpec.from_lines([line])
                yield line

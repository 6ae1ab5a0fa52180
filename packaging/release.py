"""The names that a release's files go by."""

import os
import re
from pathlib import Path

from kubectl_plugins import __version__

ROOT = Path(__file__).resolve().parents[1]
DIST = Path(os.environ.get("DIST_DIR") or ROOT / "dist").absolute()
PLUGINS = sorted(path.name.removeprefix("kubectl-op_") for path in (ROOT / "bin").glob("kubectl-op_*"))


def semantic(version: str) -> str:
    """krew wants `v1.0.0-rc.1` where Python writes `1.0.0rc1`."""
    match = re.fullmatch(r"(\d+\.\d+\.\d+)(?:\.?(a|b|rc|dev)(\d+))?", version)
    if not match:
        raise SystemExit(f"version {version} has no semantic form that krew accepts")
    return f"v{match[1]}" + (f"-{match[2]}.{match[3]}" if match[2] else "")


VERSION = semantic(__version__)


def executable_name(plugin: str, system: str) -> str:
    return f"kubectl-op_{plugin}{'.exe' if system == 'windows' else ''}"


def archive_name(plugin: str, system: str, arch: str) -> str:
    return f"kubectl-op_{plugin}-{VERSION}-{system}-{arch}.tar.gz"

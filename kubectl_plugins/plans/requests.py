"""What a user can ask of an install, on any engine. None always means: keep what is there."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True, kw_only=True)
class InstallRequest:
    package: str
    namespace: str
    explicit_namespace: bool = True
    create_namespace: bool = False
    version: str | None = None
    channel: str | None = None
    catalog: str | None = None

    approval: str | None = None
    approve: bool = False
    approve_shared: bool = False
    make_namespace_manual: bool = False
    target_namespaces: Sequence[str] | None = None
    watch_all_namespaces: bool = False
    env: Mapping[str, str | None] | None = None  # a value of None removes the variable
    config: Mapping[str, Any] | None = None

    service_account: str | None = None

    instance: str | None = None
    parameters: Mapping[str, Any] | None = None  # a value of None removes the parameter
    parameter_files: Sequence[str | os.PathLike[str]] | None = None
    app_version: str | None = None
    repo: str | None = None
    skip_instance: bool = False
    plan: str | None = None

    @property
    def label(self) -> str:
        """The package, fit to be shown."""
        return without_credentials(self.package)

    @property
    def options(self) -> set[str]:
        """The names of the options that were given, beyond those that every engine takes."""
        common = ("package", "namespace", "explicit_namespace", "create_namespace")
        return {f.name for f in fields(self) if f.name not in common and getattr(self, f.name) != f.default}


def flag_for(option: str) -> str:
    return {"parameters": "-p", "parameter_files": "-P"}.get(option) or f"--{option.replace('_', '-')}"


def without_credentials(address: str) -> str:
    """A URL without its login, or the query in which a signed one carries its key. Anything else as it is."""
    return re.sub(r"\?.*", "", re.sub(r"://[^/]*@", "://", address)) if "://" in address else address

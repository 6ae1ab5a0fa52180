"""What a user can ask of an install on Helm."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kubectl_plugins.cluster.names import is_object_name
from kubectl_plugins.engines.api.install import InstallOptions
from kubectl_plugins.support.errors import InvalidRequest


@dataclass(frozen=True, kw_only=True)
class HelmOptions(InstallOptions):
    release: str | None = None
    repo: str | None = None
    values: Sequence[str | os.PathLike[str] | Mapping[str, Any]] | None = None  # files, or their content
    set_values: Sequence[str] | None = None  # each as helm's --set takes it
    reset_values: bool | None = None
    reuse_values: bool | None = None
    adopt: bool | None = None
    rollback: bool | None = None

    def __post_init__(self) -> None:
        self.refuse_empty("release", "repo", "version")
        if self.release and not (is_object_name(self.release) and len(self.release) <= 53):
            raise InvalidRequest(
                f'"{self.release}" cannot be the name of a release',
                fix="Use up to 53 lower-case letters, digits and dashes.",
            )
        if self.reset_values and self.reuse_values:
            raise InvalidRequest("--reset-values and --reuse-values don't go together")
        for name in ("values", "set_values"):
            if isinstance(getattr(self, name), str | os.PathLike | Mapping):
                raise InvalidRequest(f"{name} takes a list")

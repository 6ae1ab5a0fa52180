"""What a user can ask of an install on Helm."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

from kubectl_plugins.cluster.names import is_object_name
from kubectl_plugins.engines.api.install import InstallOptions
from kubectl_plugins.support.errors import InvalidRequest


@dataclass(frozen=True, kw_only=True)
class HelmOptions(InstallOptions):
    release: str | None = None
    repo: str | None = None
    values: Sequence[str | os.PathLike[str]] | None = None  # files
    set_values: Sequence[str] | None = None  # each as helm's --set takes it
    adopt: bool | None = None

    def __post_init__(self) -> None:
        self.refuse_empty("release", "repo", "version")
        if self.release and not (is_object_name(self.release) and len(self.release) <= 53):
            raise InvalidRequest(
                f'"{self.release}" cannot be the name of a release',
                fix="Use up to 53 lower-case letters, digits and dashes.",
            )
        for name in ("values", "set_values"):
            if isinstance(getattr(self, name), str | os.PathLike):
                raise InvalidRequest(f"{name} takes a list")

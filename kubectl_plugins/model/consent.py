"""What the user has agreed to lose."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from kubectl_plugins.support.errors import InvalidRequest

Finalizers = Literal["run", "skip"]


@dataclass(frozen=True, kw_only=True)
class Consent:
    force: bool = False
    delete_volumes: bool = False
    finalizers: Finalizers | None = None
    accept_data_loss: bool = False
    is_sandbox: bool = False  # the cluster is our own, and is thrown away with all that is in it

    def __post_init__(self) -> None:
        if self.finalizers not in (None, "run", "skip"):
            raise InvalidRequest(f'"{self.finalizers}" is not what to do about finalizers', fix="Choose run or skip.")

    @property
    def runs_finalizers(self) -> bool:
        return self.finalizers == "run" or (self.delete_volumes and not self.finalizers)

    @property
    def skips_finalizers(self) -> bool:
        return self.finalizers == "skip"

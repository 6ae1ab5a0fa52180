"""What the user asked of --check, and the command that asks for one case of it again."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kubectl_plugins.dev.check.cases import Case
from kubectl_plugins.dev.settings import Settings
from kubectl_plugins.support.durations import format_duration
from kubectl_plugins.support.files import FileError, read_document
from kubectl_plugins.support.masking import masked_object
from kubectl_plugins.support.quoting import ShellCommand

ACCEPTED = ".op-dev-accepted.yaml"
LONGEST_PAUSE = 10.0


@dataclass(frozen=True, kw_only=True)
class CheckOptions:
    deadline: float  # monotonic
    seed: int = 1
    longest_pause: float = LONGEST_PAUSE
    files: Sequence[Path] = ()
    accepted: Path | None = None
    against: str | None = None
    replay: str | None = None
    webhooks: bool | None = None  # None has them on if the project has any

    def read_accepted(self, root: Path) -> dict[str, str]:
        """The reason for each id."""
        path = self.accepted or root / ACCEPTED
        accepted = (read_document(path) if self.accepted or path.exists() else None) or {}
        if not (isinstance(accepted, dict) and all(reason and isinstance(reason, str) for reason in accepted.values())):
            raise FileError(
                path, "it has to map each finding's id to a reason", fix='Write lines like ID: "why it is fine".'
            )
        return {str(name): reason for name, reason in accepted.items()}

    def command_to_replay(self, settings: Settings, case: Case) -> ShellCommand:
        words = [] if settings.root == Path.cwd().resolve() else [os.path.join(".", os.path.relpath(settings.root))]
        variables = (f"{name}={value}" for name, value in masked_object(dict(settings.environment)).items())
        flags = [
            ("--type", settings.type),
            ("--build", settings.build),
            ("--args", shlex.join(masked_object(settings.arguments))),
            *(("--env", variable) for variable in variables),
            ("--patience", self.longest_pause != LONGEST_PAUSE and format_duration(self.longest_pause)),
            ("--against", self.against),
            ("--replay", case.encode()),
        ]
        words += (f"{flag}={value}" for flag, value in flags if value)
        if self.webhooks is not None:
            words.append("--webhooks" if self.webhooks else "--no-webhooks")
        return ShellCommand(
            "kubectl", "op-dev", "--check", *words, *(["--", *settings.command] if settings.command else [])
        )

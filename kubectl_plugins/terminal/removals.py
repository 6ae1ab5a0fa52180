"""What will go and what will stay, to read before saying yes."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from kubectl_plugins.plans.removal import Doomed, Removal, census
from kubectl_plugins.terminal.reports import finding_title, paragraphs
from kubectl_plugins.terminal.text import visible

_MOST_NAMED = 3


def removal_lines(removal: Removal) -> list[str]:
    deleted = [each for stage in removal.stages for each in stage.deletes]
    sections = {
        "Will delete:": _named(deleted),
        "The cluster then deletes:": _named(removal.follows),
        "Will stay:": [each.what + (f" ({each.why})" if each.why else "") for each in removal.kept],
    }
    blocks = [[heading, *(f"  {visible(line)}" for line in lines)] for heading, lines in sections.items() if lines]
    return paragraphs([*blocks, [finding_title(warning, sys.stderr) for warning in removal.warnings]])


def _named(doomed: Sequence[Doomed]) -> list[str]:
    lines = []
    for kind in dict.fromkeys(each.kind for each in doomed):
        objects = [each.object for each in doomed if each.kind == kind]
        saved = any(each.is_data for each in doomed if each.kind == kind)
        if (saved and kind.group != "apiextensions.k8s.io") or len(objects) > _MOST_NAMED:
            lines.append(census(kind.resource, objects) + (" (your data; saved first)" if saved else ""))
        else:
            lines += (f"{kind.name} {each.name}" + (" (saved first)" if saved else "") for each in objects)
    return lines

"""As many operators of OLM as a benchmark asks for."""

import json
import re

from tests.support.recordings import final_state, load


def operators(count, first=0):
    """The recorded states of a healthy operator with a copy in its target, and of a stuck one, renamed."""
    healthy, stuck = final_state(load("group-expands-then-contracts")), final_state(load("stuck-image-pull"))
    yield from (item for item in healthy if item.name in ("olm", "example"))
    for index in range(first, first + count):
        text = json.dumps([item for item in (stuck if index % 5 == 0 else healthy) if _is_its_own(item)])
        text = re.sub(r"demo|team-[ab]|(?i:widget|badimage)", lambda word, index=index: f"{word[0]}{index}x", text)
        yield from json.loads(re.sub(r'"uid": "\w{8}', f'"uid": "{index:08d}', text))


def _is_its_own(item):
    return {item.namespace, item.name} & {"demo", "team-b"} or item.kind == "CustomResourceDefinition"

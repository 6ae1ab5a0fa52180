from kubectl_plugins.engines.olm_v1.api import CATALOG, EXTENSION
from tests.support.programs import ROOT

RECORDINGS = ROOT / "tests/data/olm_v1/recordings"
KINDS = (EXTENSION, CATALOG)


def is_users(event):
    """Whether a client made this write, and not a controller."""
    item, before = event.object, event.before
    if item.kind not in (EXTENSION.name, CATALOG.name) or event.type == "EXISTING":
        return False
    if item.deleting or event.type == "DELETED":
        return not before.deleting
    return item.get("spec") != before.get("spec")

"""An engine is one folder and one line, and may leave capabilities out."""

import pytest

from kubectl_plugins import Error, list_operators, status
from kubectl_plugins.engines.api.registry import catalog_providers, installers, uninstallers
from tests.support.olm import edited
from tests.support.recordings import World, final_state, load

pytestmark = pytest.mark.usefixtures("labelled_engine")
LABELS = {"metadata": {"labels": {"example.com/operator": "yes"}}}


def test_an_engine_with_only_a_status_is_listed_and_judged():
    cluster = World(edited(final_state(load("stuck-image-pull")), "Deployment", "badimage", LABELS))
    assert [report.engine for report in list_operators(cluster)] == ["labelled", "olm"]
    assert status(cluster, "badimage", engine="labelled").cause.code == "ImagePullFailed"


@pytest.mark.parametrize(
    ("role", "find"), [("install", installers), ("uninstall", uninstallers), ("catalog", catalog_providers)]
)
def test_a_capability_that_an_engine_lacks(role, find):
    assert len(find()) == {"install": 4, "uninstall": 5, "catalog": 3}[role]
    with pytest.raises(Error, match=f"engine labelled does not support op-{role}"):
        find("labelled")

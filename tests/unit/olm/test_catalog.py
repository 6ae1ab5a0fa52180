"""What a search makes of the package server's answer."""

import copy

from kubectl_plugins.engines.olm.catalog.packages import offered_packages
from tests.support.olm import manifests_in, world
from tests.support.recordings import final_state, load


def test_a_package_in_two_catalogs_gives_two_rows():
    (mirrored,) = copy.deepcopy(manifests_in("demo", ["widget"]))
    mirrored["status"]["catalogSource"] = "mirror"
    found = offered_packages(world([*final_state(load("install-succeeds")), mirrored]), "demo", "widget", "demo")
    assert {package.catalog: list(package.installed_in) for package in found.items} == {
        "olm/example": ["demo"],
        "olm/mirror": [],
    }

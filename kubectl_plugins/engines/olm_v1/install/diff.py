"""What catalogd knows of the next version. OLM v1 has no plan to read. Pure."""

from __future__ import annotations

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm_v1.api import CATALOG, NAME, selects
from kubectl_plugins.engines.olm_v1.content import read_content
from kubectl_plugins.engines.olm_v1.install.options import OlmV1Options
from kubectl_plugins.engines.olm_v1.install.plan import plan_install
from kubectl_plugins.model.codes import CANNOT_PREVIEW, NOTHING_PENDING
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.support.ranges import Range
from kubectl_plugins.support.versions import is_newer, is_same
from kubectl_plugins.upgrades.preview import Preview, compare


def diff_extension(snapshot: Snapshot, options: OlmV1Options) -> Diff:
    wanted = plan_install(snapshot, options).wanted
    preview = Preview(snapshot, options.package, wanted.text("spec.namespace"), NAME)
    installed, source = wanted.text("status.install.bundle.version"), wanted.part("spec.source.catalog")
    content = read_content(
        preview.snapshot, (catalog for catalog in preview.snapshot.list(CATALOG) if selects(wanted, catalog))
    )
    offers = content.of(options.package)
    allowed = Range.parse(source.text("version"))
    new = Obj()
    for offer in offers:
        for bundle in offer.bundles(*source.texts("channels")):
            version = bundle.text("version")
            if (not allowed or allowed.allows(version)) and (not new or is_newer(version, new.text("version"))):
                new = bundle
    if is_same(new.text("version"), installed) and not content.unread:
        preview.found(NOTHING_PENDING.at(preview.subject, "its catalogs have no later version that it may take"))
        return preview.diff(installed, is_pending=False)
    old = next(
        (bundle for offer in offers for bundle in offer.bundles() if is_same(bundle.text("version"), installed)), Obj()
    )
    if new:
        preview.differences += compare("api", *(dict.fromkeys(bundle.texts("apis"), "") for bundle in (old, new)))
        preview.differences += compare("requirement", _requirements(old), _requirements(new))
    seen = "catalogd knows only versions, APIs and requirements" if new else "no catalog that can be read has it"
    message = f"OLM v1 has no plan to read, and {seen}, so permissions, schemas and images were not compared"
    preview.found(CANNOT_PREVIEW.at(preview.subject, message, advice="OLM v1 checks CRDs by itself as it upgrades."))
    return preview.diff(installed, new.text("version"))


def _requirements(bundle: Obj) -> dict[str, str]:
    modes = ", ".join(mode.text("type") for mode in bundle.parts("installModes") if mode.get("supported"))
    known = {"minKubeVersion": bundle.text("minKubeVersion"), "installModes": modes}
    return {name: value for name, value in known.items() if value}

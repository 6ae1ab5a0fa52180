"""Packages, archives, repositories and parameter files. No cluster."""

import codecs
import gzip
import os
import shutil
import tarfile
from pathlib import Path

import pytest

from kubectl_plugins.engines.kudo.packages.package import differences
from kubectl_plugins.engines.kudo.packages.repositories import COMMUNITY, IndexEntry, find_repository, settings_file
from kubectl_plugins.engines.kudo.packages.sources import PackageSources, Wanted
from kubectl_plugins.engines.kudo.packages.values import given_values
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.support import trees
from kubectl_plugins.support.errors import Error
from tests.support.kudo import PACKAGES, files_of, shop, tgz, write


def resolve(name, *versions, repo=None):
    return PackageSources(repo, float("inf")).resolve(str(name), Wanted(*versions))


def fault(name, *versions, **options):
    with pytest.raises(Error) as raised:
        resolve(name, *versions, **options)
    return f"{raised.value.message} | {raised.value.fix}"


def archive(tmp_path, content):
    (tmp_path / "x.tgz").write_bytes(content)
    return tmp_path / "x.tgz"


def test_numbers_and_versions_keep_their_digits():
    """kudo#1779."""
    (package,) = resolve(PACKAGES / "shop")
    defaults = {each["name"]: each.get("default") for each in package.spec["parameters"]}
    assert package.full_name == "shop-5.10-1.0.0"
    assert (defaults["RETENTION_MS"], defaults["TAGS"], defaults["SCHEDULE"]) == ("432000000", "- new\n- 1.10\n", None)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    ],
    ids=["bom", "crlf", "powershell"],
)
def test_a_package_as_people_save_it(tmp_path, save):
    files = {name: save(text) for name, text in files_of("shop").items()}
    files |= {"templates/._web.yaml": b"\0\5\x16\7\xff", "templates/.web.yaml.swp": b"b0VIM\xff", "README.md": b"\xff"}
    assert resolve(write(tmp_path, files))[0].spec == resolve(PACKAGES / "shop")[0].spec


@pytest.mark.parametrize("prefix", ["", "./", "mall/"])
def test_an_archive_gives_what_its_folder_gives(tmp_path, prefix):
    packed = archive(tmp_path, tgz({prefix + name: text for name, text in files_of("mall").items()}))
    assert [each.spec for each in resolve(packed)] == [each.spec for each in resolve(PACKAGES / "mall")]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("operatorVersion: 1.0.0\n", "", "operator.yaml: operatorVersion is missing"),
        ("kind: Dummy", "kind: Dumy", 'tasks[3].kind is "Dumy"'),
        ("[web.yaml]", "[web.yml]", "tasks[0].spec.resources names web.yml"),
        ("[web.yaml]", "web.yaml", "tasks[0].spec.resources must be a list"),
        ("  deploy:", "  install:", "no plan named deploy"),
        ("name: shop", "name: My Shop", "cannot be the name of an OperatorVersion"),
        ("kudo.dev/v1beta1", "v2", "apiVersion must be kudo.dev/v1beta1"),
        ("name: DISK", "name: MOOD", 'params.yaml: parameters has 2 entries named "MOOD"'),
        ("immutable: true", "immutable: maybe", "parameters[5].immutable must be true or false"),
        ("plans:\n", "plans: [\n", "operator.yaml, line "),
    ],
)
def test_a_broken_package_names_the_file_and_the_field(tmp_path, old, new, words):
    assert words in fault(write(tmp_path, files_of("shop", **{old: new})))


def entry(name, kind=tarfile.REGTYPE, target=""):
    made = tarfile.TarInfo(name)
    made.type, made.linkname = kind, target
    return made


@pytest.mark.parametrize(
    "escape",
    [
        entry("../outside.yaml"),
        entry("templates/../../outside.yaml"),
        entry("/outside.yaml"),
        entry("..\\outside.yaml"),
        entry("templates/link.yaml", tarfile.SYMTYPE, "../../outside"),
        entry("templates/link.yaml", tarfile.LNKTYPE, "/outside"),
    ],
    ids=lambda each: f"{each.name} {each.linkname}",
)
def test_an_entry_that_escapes_is_refused(tmp_path, escape):
    assert "points outside the archive" in fault(archive(tmp_path, tgz(files_of("shop"), escape)))


def test_archives_past_the_limits_are_refused(tmp_path):
    bomb = gzip.compress(bytes(trees.MAX_UNPACKED_BYTES + 1), 1)
    assert "more than the limit of 64 MiB" in fault(archive(tmp_path, bomb))
    assert "larger than the limit of 16 MiB" in fault(archive(tmp_path, bytes(trees.MAX_ARCHIVE_BYTES + 1)))
    crowd = (entry(f"{number}") for number in range(trees.MAX_ENTRIES + 1))
    assert "10,000 entries" in fault(archive(tmp_path, tgz({}, *crowd)))


@pytest.mark.parametrize(
    "content",
    [b"", b"<html>", tgz(files_of("shop"))[:-40], gzip.compress(b"no tar" * 200)],
    ids=["empty", "html", "cut", "no tar"],
)
def test_what_is_no_whole_archive(tmp_path, content):
    assert "not a whole gzipped tar archive" in fault(archive(tmp_path, content))


def test_dependencies_are_found_from_the_package_that_names_them(tmp_path, monkeypatch):
    """kudo#1701."""
    monkeypatch.chdir(write(tmp_path, {"kiosk/operator.yaml": "name: decoy"}))
    kiosk, mall = resolve(PACKAGES / "mall")
    assert kiosk.full_name == "kiosk-2.0.0-0.2.0"
    assert mall.spec["tasks"][0]["spec"] == {
        "package": "kiosk",
        "operatorVersion": "0.2.0",
        "appVersion": "2.0.0",
        "parameterFile": "kiosk.yaml",
    }


def test_dependencies_that_cannot_be(tmp_path):
    assert "mall-0.1.0 needs mall-0.1.0" in fault(write(tmp_path / "a", files_of("mall", **{"./kiosk": "./"})))
    assert "mall needs a package, but" in fault(write(tmp_path / "b", files_of("mall", **{"./kiosk": "kiosk"})))
    for local in ("../shop", str(PACKAGES / "shop")):
        assert "outside the archive" in fault(archive(tmp_path, tgz(files_of("mall", **{"./kiosk": local}))))


def test_a_bare_name_never_means_a_folder(tmp_path, monkeypatch, repository):
    """kudo#1557."""
    monkeypatch.chdir(shutil.copytree(PACKAGES, tmp_path / "here"))
    (package,) = resolve("shop")
    assert (package.version, package.source) == ("1.1.0", f"repository local ({repository.url})")
    assert "For the folder of that name, write ./mall." in fault("mall")


def test_an_unknown_version_is_not_an_unknown_package():
    """kudo#1269."""
    assert "has no shop of version 9.0.0 | It has 1.1.0 (app 5.10), 1.0.0 (app 5.10)." in fault("shop", "9.0.0")
    assert "has no package shoop | Did you mean shop?" in fault("shoop")
    assert "holds shop 1.0.0 (app 5.10), not app version 5.1" in fault(PACKAGES / "shop", "", "5.1")


def test_which_version_is_meant():
    entries = [
        IndexEntry("x", *versions) for versions in [("0.9.0", ""), ("0.10.0", ""), ("1.0.0", "2.0"), ("1.0.0", "10.0")]
    ]
    assert Wanted().choose(entries[:2]) == entries[1]
    assert Wanted().choose(entries) == entries[3]
    assert Wanted("1.0.0", present=IndexEntry("x", "0.9.5", "2.0")).choose(entries) == entries[2], (
        "the app's version stays"
    )


def test_a_removed_version_is_not_on_offer(repository):
    repository.entries["shop"][1]["removed"] = True
    assert resolve("shop")[0].version == "1.0.0"


def test_the_digest_is_verified(repository):
    repository.archives["shop-5.10_1.1.0.tgz"] = tgz(shop("1.1.0") | {"templates/extra.yaml": "kind: Pod"})
    with pytest.raises(Refused) as raised:
        resolve("shop")
    assert raised.value.findings[0].code == "DigestMismatch"

    del repository.entries["shop"][1]["digest"]
    sources = PackageSources(None, float("inf"))
    sources.resolve("shop", Wanted())
    assert [warning.code for warning in sources.warnings] == ["DigestMissing"]


def test_an_index_is_not_trusted_further_than_its_archives(repository, tmp_path):
    repository.add("till", "1.0.0", "5.10", shop("1.0.0"))
    assert "it holds shop 1.0.0 (app 5.10), but the index lists it as till" in fault("till")
    repository.entries["shop"][1]["urls"] = [archive(tmp_path, tgz(shop("1.1.0"))).as_uri()]
    assert "points to a file on this machine" in fault("shop")


def test_an_index_may_have_lost_a_versions_digits(repository):
    repository.entries["shop"][1]["appVersion"] = "5.1"
    assert resolve("shop", "1.1.0")[0].full_name == "shop-5.10-1.1.0"


def test_addresses_are_tried_in_order_and_may_be_relative(repository):
    repository.entries["shop"][1]["urls"] = ["lost.tgz", "shop-5.10_1.1.0.tgz"]
    assert resolve("shop", repo=repository.url + "/")[0].version == "1.1.0"


def test_a_login_in_a_url_is_sent_and_never_shown(repository):
    url = repository.url.replace("://", "://ann:s3cret@")
    assert resolve(f"{url}/shop-5.10_1.0.0.tgz?key=s3cret")[0].source == f"{repository.url}/shop-5.10_1.0.0.tgz"
    assert repository.requests[-1][1] == "Basic YW5uOnMzY3JldA=="
    assert fault(f"{url}/lost.tgz").startswith(f"cannot fetch {repository.url}/lost.tgz: the server answered 404")
    assert "s3cret" not in fault("lost", repo=url) + fault(f"{url}:bad/x.tgz")


def test_broken_settings_never_mean_the_public_repository():
    assert 'no repository named "other" | Give --repo a URL, or one of local.' in fault("shop", repo="other")
    for content, words in [("repositories: [", "repositories.yaml, line"), ("", "names no current repository")]:
        settings_file().write_text(content)
        assert words in fault("shop")
    os.remove(settings_file())
    assert find_repository(None) == COMMUNITY


def test_what_kudos_client_made_of_a_number_is_no_difference():
    (ours,), (theirs,) = resolve(PACKAGES / "shop"), resolve(PACKAGES / "shop")
    theirs.spec["parameters"][2]["default"], theirs.spec["parameters"][7]["default"] = "4.32e+08", "- new\n- 1.1\n"
    assert differences(ours.spec, theirs.spec) == []
    theirs.spec["parameters"][2]["default"] = "5"
    theirs.spec["templates"]["web.yaml"] += "# edited"
    assert differences(ours.spec, theirs.spec) == ["template web.yaml", "parameter RETENTION_MS"]


def test_parameter_files(tmp_path):
    first = 'BIG: 432000000\nV: 1.10\nOCT: 0640\nFLAG: yes\nEMPTY: ""\nA: 1\nMAP: {b: [1.50, "2"], a: é}\n'
    write(tmp_path, {"1.yaml": first.encode("utf-16"), "2.json": '{"A": 2.0, "B": 2}', "3.yaml": "# nothing\n"})
    assert given_values(sorted(tmp_path.iterdir()), {"B": "3", "GONE": None}) == {
        "BIG": "432000000",
        "V": "1.10",
        "OCT": "0640",
        "FLAG": "true",
        "EMPTY": "",
        "A": "2.0",
        "B": "3",
        "MAP": 'a: é\nb:\n- 1.50\n- "2"\n',
        "GONE": None,
    }


@pytest.mark.parametrize(
    ("content", "words"),
    [("A: 1\nB:\n", "p.yaml: parameter B has no value"), ("A=1\n", "not a map"), ("A: 1\nA: 2\n", "p.yaml, line 2")],
    ids=["kudo#1602", "env file", "twice"],
)
def test_a_broken_parameter_file(tmp_path, content, words):
    with pytest.raises(Error, match=words):
        given_values([Path(write(tmp_path, {"p.yaml": content}), "p.yaml")], None)

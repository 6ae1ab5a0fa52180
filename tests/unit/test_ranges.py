import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubectl_plugins.support.ranges import Range

VERSIONS = ["0.0.3", "0.2.0", "0.2.5", "1.0.0", "1.2.0-rc.1", "1.2.0", "1.2.3+build", "1.3.0", "2.0.0"]


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        ("1.2.3", "1.2.3+build"),
        ("v1.2", "1.2.0 1.2.3+build"),
        ("1.x", "1.0.0 1.2.0 1.2.3+build 1.3.0"),
        (">=1.2, <2", "1.2.0 1.2.3+build 1.3.0"),
        (">1.2", "1.3.0 2.0.0"),
        ("<= 0.2", "0.0.3 0.2.0 0.2.5"),
        ("~1.2.1", "1.2.3+build"),
        ("^1.2", "1.2.0 1.2.3+build 1.3.0"),
        ("^0.2.1", "0.2.5"),
        ("^0.0.2", ""),
        (">=1 !=1.2.x || 0.0.3", "0.0.3 1.0.0 1.3.0 2.0.0"),
        (">=1.2.0-0 <1.2.1", "1.2.0-rc.1 1.2.0"),
        ("*", "0.0.3 0.2.0 0.2.5 1.0.0 1.2.0 1.2.3+build 1.3.0 2.0.0"),
    ],
)
def test_what_a_range_allows(text, allowed):
    assert list(filter(Range.parse(text).allows, VERSIONS)) == allowed.split()


@pytest.mark.parametrize("text", ["", "latest", "1.2.3.4", ">=", "1 ||", "1,", "01.2", "1.2.3 - 2"])
def test_what_is_no_range(text):
    assert Range.parse(text) is None


def test_which_ranges_would_be_a_downgrade():
    ranges = ["1.2.2", "1.1.x", "<1.2.3", "~1.0", "1.2.3", "1.2", ">1.2.3", "!=1.2.3", "1.0 || 3", "<2", "1.3.0-rc.1"]
    assert [text for text in ranges if Range.parse(text).lies_below("1.2.3")] == ranges[:4]


@given(st.text("0123.x*-+<>=!~^|, va", max_size=20), st.sampled_from([*VERSIONS, "", "junk"]))
def test_a_range_never_lies_below_a_version_that_it_allows(text, version):
    parsed = Range.parse(text)
    assert not (parsed and parsed.allows(version) and parsed.lies_below(version))

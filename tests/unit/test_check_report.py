"""What op-dev --check concludes from finding no bug."""

from collections import Counter

import pytest

from kubectl_plugins.dev.check.cases import Check
from kubectl_plugins.dev.check.result import CheckReport, Coverage
from kubectl_plugins.terminal.check import print_check_report


def report_of(covered, refused):
    fields = [f"spec.field{number}" for number in range(200)]
    coverage = Coverage("Thing", ["one"], set(fields), set(fields[:covered]), set(fields[200 - refused :]))
    return CheckReport(1, (Check.CRASH,), cases=Counter([Check.CRASH]), coverage={"Thing": coverage})


@pytest.mark.parametrize(("covered", "refused", "code"), [(0, 0, 4), (19, 0, 4), (20, 0, 0), (200, 0, 0), (0, 200, 4)])
def test_next_to_no_coverage_is_no_success(covered, refused, code, capsys):
    report = report_of(covered, refused)
    assert report.exit_code == code
    print_check_report(report, None)
    last = capsys.readouterr().out.splitlines()[-1]
    assert (last.startswith("Cannot tell"), last.endswith(f"Covered {covered} of 200 fields.")) == (code == 4, True)
    print_check_report(report, "junit")
    assert ("<error" in capsys.readouterr().out) == (code == 4)

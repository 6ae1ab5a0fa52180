"""The CEL that Flux takes in healthCheckExprs."""

import pytest

from kubectl_plugins.support.cel import CelError, evaluate

RESOURCE = {"status": {"phase": " Ready ", "zones": ["a", "b"], "sync": {"state": "done"}, "token": "aGk="}}


@pytest.mark.parametrize(
    "expression",
    [
        "status.?sync.state.orValue('') == 'done'",
        "status.?absent.state.orValue('none') == 'none'",
        "!status.?absent.?deeper.hasValue() && status.?phase.hasValue()",
        "status.zones[?1].value() == 'b' && !status.zones[?2].hasValue()",
        "status[?'absent'].or(status.?token).value() == 'aGk='",
        "status.?absent.orValue([]).all(each, false) && status.?zones.orValue([]).exists(zone, zone == 'a')",
        "status.phase.trim().lowerAscii() == 'ready' && 'a.?b sets.c('.size() == 12",
        "status.zones.join(',').split(',') == status.zones && 'abc'.substring(1) == 'bc' && 'abc'.indexOf('c') == 2",
        "sets.contains(status.zones, ['a']) && !sets.intersects(status.zones, ['c'])",
        "sets.equivalent(status.zones, ['b', 'a']) && string(base64.decode(status.token)) == 'hi'",
    ],
)
def test_what_holds(expression):
    assert evaluate(expression, RESOURCE)
    assert not evaluate(f"!({expression})", RESOURCE)


@pytest.mark.parametrize("expression", ["status.?absent.value() == 1", "status.zones.trim() == ''"])
def test_what_cannot_be_evaluated(expression):
    with pytest.raises(CelError):
        evaluate(expression, RESOURCE)

"""Each program in tests/cases prints the same in every tier as in plain CPython."""

from pathlib import Path

import pytest

CASES = Path(__file__).with_name("cases")
TIERS = {
    "default": {"BACKEDGE": "jit"},
    "early": {"BACKEDGE": "jit", "BACKEDGE_THRESHOLD": "1000"},
    "eager": {"BACKEDGE": "jit", "BACKEDGE_THRESHOLD": "2", "PYTHONMALLOC": "debug"},
    "interp": {"BACKEDGE": "interp", "BACKEDGE_THRESHOLD": "2"},
}


@pytest.mark.parametrize("name", sorted(str(p.relative_to(CASES)) for p in CASES.rglob("*.py")))
def test_case(shell, name):
    expected = shell.python(CASES / name)
    assert expected.returncode == 0, expected.stderr

    for tier, variables in TIERS.items():
        result = shell.python(CASES / name, BACKEDGE_REPORT=tier, **variables)
        assert result.returncode == 0, f"{tier}: {result.stderr}"
        assert result.stdout == expected.stdout, tier

    def own_loops(tier):
        return [loop for loop in shell.json(tier)["loops"] if loop["file"] == str(CASES / name)]

    assert any(loop["entries"] for loop in own_loops("early") + own_loops("eager"))
    assert own_loops("interp")
    assert shell.json("interp")["totals"]["compiled"] == 0

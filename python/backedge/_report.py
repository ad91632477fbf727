"""The report's data, shaped like its JSON."""

import json
from dataclasses import dataclass
from typing import Any, Literal, Self


@dataclass(frozen=True, slots=True)
class Site:
    """Something that happened `count` times on a source line."""

    file: str
    line: int
    what: str
    count: int


@dataclass(frozen=True, slots=True)
class Loop:
    """One hot loop, function or generator. Tier "off" means that it went back to CPython."""

    file: str
    line: int
    function: str
    kind: Literal["loop", "function", "generator"]
    iterators: list[str]
    tier: Literal["jit", "interp", "off"]
    compiled: int
    entries: int
    seconds: float
    exits: dict[str, int]
    exit_sites: list[Site]
    generic: list[Site]
    not_compiled: str | None
    dump: str | None


@dataclass(frozen=True, slots=True)
class Totals:
    """Sums over the whole process."""

    compiled: int = 0
    entries: int = 0
    exits: int = 0
    compile_seconds: float = 0.0
    code_bytes: int = 0


@dataclass(frozen=True, slots=True)
class Report:
    """What backedge has done in a process. Its loops come most costly first."""

    totals: Totals
    loops: list[Loop]

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Read a report as BACKEDGE_REPORT writes it."""
        data = json.loads(text)
        return cls(Totals(**data["totals"]), [_loop(fields) for fields in data["loops"]])


def _loop(fields: dict[str, Any]) -> Loop:
    for name in "exit_sites", "generic":
        fields[name] = [Site(**site) for site in fields[name]]
    return Loop(**fields)

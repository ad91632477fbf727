"""Reads `rules/*.rules`, the templates that programs are made from. Each file is one subject.

A section names what its rules produce:

    [int]            an expression, or for `statement`, `simple` and `loop`, whole statements
    [int leaf]       the same, used where an expression must not get deeper
    [count outer]    replaces `[count]` in the header of an outermost loop
    [LIST]           statements that set up a new variable, `$NAME`, of that kind
    [CLASS module]   the same, for a kind that only lives at module level

A rule is a weight, flags, a space and a template. Further lines are indented by four spaces.

    !   may raise at any time, so it is rare outside `try`
    *   repeats its inner holes, so it needs some of the step budget
    ^   needs a loop around it
    <   needs a scenario function to return from

Holes:

    $int        an expansion of that section
    $LIST       a variable of that kind, the same one throughout the rule; `$LIST2` may be another
    $new_int    a fresh name, which inner holes can use as an `$INT`
    $tmp        a fresh name that nothing else uses
    $int_       a trailing underscore makes a hole inner: in the loop body or the new function
    $block      a few statements, always inner; `$guarded` is the same under a handler
    $locals     makes the rule a function, and marks the place for its variables
    $(+ - *)    one of these words

Rules keep three promises. Lists keep at least 8 items. Whatever is stored is bounded in size.
Nothing depends on an address or on when the cycle collector runs.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

CORE = "core"
HOLE = re.compile(
    r"\$(?:\((?P<words>[^)]*)\)|(?P<name>(?:new_)?[A-Za-z]+)(?P<tag>\d?)(?P<inner>_?))"
)
RULE = re.compile(r"(?P<weight>[\d.]+)(?P<flags>[!*^<]*) (?P<template>.+)", re.DOTALL)


@dataclass(frozen=True)
class Rule:
    subject: str
    weight: float
    flags: str
    template: str


@cache
def sections() -> dict[str, list[Rule]]:
    """The rules of all subjects, by section."""
    found = defaultdict(list)
    for path in sorted(Path(__file__).with_name("rules").glob("*.rules")):
        section = None
        for entry in re.split(r"\n+(?=\S)", path.read_text(encoding="utf-8").strip()):
            if entry.startswith("["):
                section = entry.strip("[]")
            elif section and (rule := RULE.fullmatch(entry)):
                template = rule["template"].replace("\n    ", "\n")
                found[section].append(
                    Rule(path.stem, float(rule["weight"]), rule["flags"], template)
                )
            elif not entry.startswith("#"):
                raise ValueError(f"{path.name}: not a rule: {entry!r}")
    return dict(found)


def subjects() -> list[str]:
    """The subjects that a program may add to the core."""
    return sorted({rule.subject for rules in sections().values() for rule in rules} - {CORE})

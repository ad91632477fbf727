"""Turns a seed into a self-contained program that prints everything it computed.

Each program draws on the core rules and a few subjects only. With all subjects at once, nearly
every loop would hold an opaque call, and the optimizations that need a clean body would never fire.
"""

import ast
import random
import re
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from textwrap import indent

from . import grammar
from .grammar import HOLE, Rule

BUDGET = 8000
OUTER_TRIPS, INNER_TRIPS = 100, 8
MAX_DEPTH, MAX_NESTING, MAX_STATEMENTS = 3, 3, 24
STATEMENT_KINDS = {"statement", "simple", "loop", "observe", "change"}
# Kinds that run generated code, so that using one spends from the step budget.
CALLABLE_KINDS = {"FUNC", "UNARY", "GEN", "CLASS", "STEPPER"}
# Python does not say when equal immutable values are one object, so their counts prove nothing.
UNCOUNTED_KINDS = {
    "INT",
    "SUM",
    "STEP",
    "CONSTANT",
    "FLOAT",
    "NUM",
    "COMPLEX",
    "STR",
    "TEXT",
    "TUPLE",
    "HELD",
}


@dataclass(frozen=True)
class Variable:
    name: str
    kind: str
    owner: Frame
    cost: int = 0


@dataclass(eq=False)
class Frame:
    """The module or a function. Its variables are made on first use and set up at its top."""

    parent: Frame | None = None
    is_scenario: bool = False
    variables: list[Variable] = field(default_factory=list)
    declarations: set[str] = field(default_factory=set)
    setup: list[str] = field(default_factory=list)

    def chain(self) -> list[Frame]:
        return [self, *(self.parent.chain() if self.parent else [])]

    def preamble(self) -> str:
        return "\n".join([*sorted(self.declarations), *self.setup])

    def reference_counts(self) -> str:
        counted = (v.name for v in self.variables if v.kind not in UNCOUNTED_KINDS)
        return "\n".join(
            f"print('references to {name}', sys.getrefcount({name}))" for name in counted
        )


@dataclass(frozen=True)
class Place:
    """What is allowed where a hole stands."""

    frame: Frame
    budget: int
    targets: tuple[Variable, ...] = ()
    depth: int = MAX_DEPTH
    nesting: int = 0
    outer: bool = False
    in_loop: bool = False
    guarded: bool = False


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        count = self.random.choice([1, 1, 2, 2, 3, 3, 4, 6])
        self.subjects = {grammar.CORE, *self.random.sample(grammar.subjects(), count)}
        self.module = Frame()
        self.names = 0
        self.statements = 0

    def program(self) -> str:
        scenarios = [self.scenario() for _ in range(self.random.choice([1, 1, 2]))]
        parts = [
            self.module.preamble(),
            *scenarios,
            self.module.reference_counts(),
            "finish(globals())",
        ]
        return ast.unparse(with_library(ast.parse("\n".join(parts)))) + "\n"

    def scenario(self) -> str:
        """One outermost loop, at module level or in a function that is called once or twice."""
        self.statements = 0
        frame = Frame(self.module, is_scenario=True) if self.random.random() < 0.7 else self.module
        place = Place(frame, BUDGET, outer=True)
        if self.random.random() < 0.7:
            self.create("STEP", frame, place)
        loop = f"{self.variable('STEP', place)} = 0\n{self.expand('loop', place)}"
        if frame is self.module:
            return attempt(loop)
        name = self.fresh("scenario")
        body = "\n".join([frame.preamble(), loop, frame.reference_counts(), "return locals()"])
        calls = [attempt(f"show({name}())")] * self.random.choice([1, 1, 2])
        return "\n".join([f"def {name}():", indent(body, "    "), *calls])

    def fresh(self, stem: str) -> str:
        self.names += 1
        return f"{stem.lower()}{self.names}"

    def expand(self, kind: str, place: Place) -> str:
        sections = grammar.sections()
        if kind == "statement":
            self.statements += 1
            crowded = place.nesting >= MAX_NESTING or self.statements > MAX_STATEMENTS
            kind = "simple" if crowded or self.random.random() < 0.6 else kind
        section = kind
        if place.outer and f"{kind} outer" in sections:
            section = f"{kind} outer"
        elif f"{kind} leaf" in sections:
            if self.random.random() < (1, 0.6, 0.4, 0.15)[max(place.depth, 0)]:
                section = f"{kind} leaf"
            place = replace(place, depth=place.depth - 1)
        text = self.fill(self.choose(section, place), place)
        return text if kind in STATEMENT_KINDS else f"({text})"

    def choose(self, section: str, place: Place) -> Rule:
        """A rule of this program's subjects, or of any subject if they have none that fits."""
        fitting = [rule for rule in grammar.sections()[section] if fits(rule, place)]
        rules = [rule for rule in fitting if rule.subject in self.subjects] or fitting
        risk = 1 if place.guarded else 0.02
        return self.random.choices(
            rules, [r.weight * (risk if "!" in r.flags else 1) for r in rules]
        )[0]

    def fill(self, rule: Rule, place: Place, name: str = "") -> str:
        inner = place
        if "$locals" in rule.template:
            inner = Place(Frame(place.frame), place.budget, nesting=MAX_NESTING - 2, depth=2)
        if "*" in rule.flags:
            trips = OUTER_TRIPS if inner.outer else INNER_TRIPS
            inner = replace(inner, budget=inner.budget // trips, outer=False, in_loop=True)

        bound = {"NAME": name}
        for hole in HOLE.finditer(rule.template):
            key = f"{hole['name']}{hole['tag']}"
            if key.startswith(("new_", "tmp")) and key not in bound:
                kind = hole["name"].removeprefix("new_")
                bound[key] = self.fresh(kind)
                target = Variable(bound[key], kind.upper(), inner.frame)
                inner = replace(inner, targets=(*inner.targets, target))

        def substitute(hole: re.Match[str]) -> str:
            if hole["words"]:
                return self.random.choice(hole["words"].split())
            kind, key = hole["name"], hole["name"] + hole["tag"]
            here = inner if hole["inner"] else place
            if kind.isupper() and key not in bound:
                bound[key] = self.variable(kind, here)
            if key in bound:
                return bound[key]
            if kind == "locals":
                return hole[0]
            if kind in ("block", "guarded"):
                return aligned(self.block(inner, guarded=kind == "guarded"), hole)
            return aligned(self.expand(kind, here), hole)

        text = HOLE.sub(substitute, rule.template)
        return re.sub(r"\$locals", lambda hole: aligned(inner.frame.preamble(), hole), text)

    def block(self, place: Place, guarded: bool) -> str:
        size = self.random.randint(2, 6) if place.nesting == 0 else self.random.randint(1, 3)
        guarded = guarded or place.guarded
        inside = replace(place, nesting=place.nesting + 1, depth=MAX_DEPTH, guarded=guarded)
        return "\n".join(self.expand("statement", inside) for _ in range(size))

    def variable(self, kind: str, place: Place) -> str:
        frames = place.frame.chain()
        visible = [v for frame in frames for v in frame.variables] + [*place.targets] * 2
        known = [v for v in visible if v.kind == kind and v.cost <= place.budget]
        if known and kind == "STEP":
            chosen = known[0]
        elif known and self.random.random() > 0.4 ** len(known):
            chosen = self.random.choice(known)
        else:
            owner = place.frame if self.random.random() < 0.75 else self.random.choice(frames)
            chosen = self.create(kind, self.module if kind == "STEP" else owner, place)
        if chosen.owner is not place.frame:
            keyword = "global" if chosen.owner is self.module else "nonlocal"
            place.frame.declarations.add(f"{keyword} {chosen.name}")
        return chosen.name

    def create(self, kind: str, owner: Frame, place: Place) -> Variable:
        section = kind
        if section not in grammar.sections():
            section, owner = f"{kind} module", self.module
        cost = min(place.budget // 2, 30) if kind in CALLABLE_KINDS else 0
        variable = Variable(self.fresh(kind), kind, owner, cost)
        home = Place(owner, cost, depth=1)
        owner.setup.append(self.fill(self.choose(section, home), home, variable.name))
        owner.variables.append(variable)
        return variable


def fits(rule: Rule, place: Place) -> bool:
    return (
        ("*" not in rule.flags or place.budget >= INNER_TRIPS)
        and ("^" not in rule.flags or place.in_loop)
        and ("<" not in rule.flags or place.frame.is_scenario)
        # Calls halve the budget, so this is what ends a chain of generated functions.
        and (place.budget > 1 or "$locals" not in rule.template)
    )


def aligned(text: str, hole: re.Match[str]) -> str:
    """Indents the later lines of `text` to the column of the hole that it fills."""
    column = hole.start() - hole.string.rfind("\n", 0, hole.start()) - 1
    return text.replace("\n", "\n" + " " * column)


def attempt(statements: str) -> str:
    return f"try:\n{indent(statements, '    ')}\nexcept Exception as error:\n    explain(error)"


def mentioned(node: ast.AST) -> set[str]:
    return {child.id for child in ast.walk(node) if isinstance(child, ast.Name)}


@cache
def library() -> list[tuple[str, set[str], ast.stmt]]:
    """Each statement of `library.py`, with the name that it defines and the names that it uses."""
    pieces: list[tuple[str, ast.stmt]] = []
    for node in ast.parse(Path(__file__).with_name("library.py").read_text(encoding="utf-8")).body:
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                pieces.append((name, node))
            case ast.Assign([ast.Name(name)]):
                pieces.append((name, node))
            case ast.Import([alias]):
                pieces.append((alias.name, node))
    return [(name, mentioned(node), node) for name, node in pieces]


def with_library(program: ast.Module) -> ast.Module:
    """Copies in what the program uses, so that it shares no code object with the next one."""
    needed = mentioned(program)
    for name, uses, node in reversed(library()):
        if name in needed:
            needed |= uses
            program.body.insert(0, node)
    return program


def generate(seed: int) -> str:
    return Generator(seed).program()

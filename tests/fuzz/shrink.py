"""Cuts a failing program down by edits to its syntax tree, keeping the kind of fault."""

import ast
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from .runner import PLAIN, Runner, Tier

MAX_BATCH = 24


def blocks(tree: ast.AST) -> Iterator[list[ast.stmt]]:
    for node in ast.walk(tree):
        for name in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, name, None), list) and block:
                yield block


def with_slice[T](tree: ast.AST, items: list[T], start: int, stop: int, new: list[T]) -> str:
    """The source of `tree` with one slice of one of its lists replaced."""
    saved = items[:]
    items[start:stop] = new
    source = ast.unparse(tree) + "\n"
    items[:] = saved
    return source


def without_statements(tree: ast.AST) -> Iterator[str]:
    """Later statements go first, since they are what keeps the earlier ones in use."""
    for block in blocks(tree):
        for size in (size for size in (8, 3, 1) if size <= len(block)):
            for start in range(len(block) - size, -1, -size):
                filler: list[ast.stmt] = [ast.Pass()] if size == len(block) else []
                yield with_slice(tree, block, start, start + size, filler)


def without_nesting(tree: ast.AST) -> Iterator[str]:
    for block in blocks(tree):
        for index, statement in enumerate(block):
            for name in ("body", "orelse"):
                if inner := getattr(statement, name, None):
                    yield with_slice(tree, block, index, index + 1, inner)


def simpler(node: object) -> list[ast.expr]:
    if not isinstance(node, ast.expr) or not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
        return []
    if isinstance(node, ast.Constant):
        return []
    return [
        ast.Constant(1),
        *(child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)),
    ]


def with_simpler_expressions(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr | ast.pattern):
            continue
        for name, value in ast.iter_fields(node):
            if isinstance(value, list):
                for index, item in enumerate(value):
                    for new in simpler(item):
                        yield with_slice(tree, value, index, index + 1, [new])
            elif name not in ("func", "format_spec"):
                for new in simpler(value):
                    setattr(node, name, new)
                    source = ast.unparse(tree) + "\n"
                    setattr(node, name, value)
                    yield source


def is_valid(source: str) -> bool:
    try:
        ast.parse(source)
    except SyntaxError:
        return False
    return True


class Shrinker:
    def __init__(self, runner: Runner, tier: Tier, fault: str, seconds: float) -> None:
        self.runner = runner
        self.tier = tier
        self.fault = fault
        self.deadline = time.monotonic() + seconds
        self.tried: set[str] = set()
        # Which guards fail depends on the programs that ran before.
        self.max_batch = 1 if "BACKEDGE_FAIL_GUARDS" in tier else MAX_BATCH

    def shrink(self, program: str) -> str:
        while True:
            before = program
            for edits in (
                without_statements,
                without_statements,
                without_nesting,
                with_simpler_expressions,
            ):
                program = self.apply(edits, program)
            if program == before:
                return program

    def apply(self, edits: Callable[[ast.AST], Iterator[str]], program: str) -> str:
        """One sweep. Batches grow while no edit is kept, which saves most process starts."""
        position, size = 0, 1
        candidates = edits(ast.parse(program))
        while time.monotonic() < self.deadline and (batch := list(islice(candidates, size))):
            fresh = [
                c for c in batch if len(c) < len(program) and c not in self.tried and is_valid(c)
            ]
            if found := self.first_failing(fresh):
                program, position, size = found, position + batch.index(found), 1
                candidates = islice(edits(ast.parse(program)), position, None)
            else:
                self.tried.update(fresh)
                position, size = position + size, min(size * 2, self.max_batch)
        return program

    def first_failing(self, candidates: list[str]) -> str | None:
        plain = zip(candidates, self.runner.run(candidates, PLAIN), strict=True)
        usable = [(candidate, expected) for candidate, expected in plain if expected.usable]
        while usable:
            outcomes = self.runner.run_until_death(
                [candidate for candidate, _ in usable], self.tier
            )
            for (candidate, expected), got in zip(usable, outcomes, strict=False):
                if got.fault(expected) == self.fault == self.runner.fault([candidate], self.tier):
                    return candidate
            del usable[: len(outcomes)]
        return None

    def needed_predecessors(self, programs: Sequence[str]) -> list[str]:
        """For a fault that needs earlier programs in its process: drops the other ones."""
        kept = list(programs)
        for index in reversed(range(len(kept) - 1)):
            fewer = kept[:index] + kept[index + 1 :]
            if (
                time.monotonic() < self.deadline
                and self.runner.fault(fewer, self.tier) == self.fault
            ):
                kept = fewer
        return kept

"""The functions that the package offers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType
from typing import TYPE_CHECKING, Any, Literal, get_args

from . import _engine, _settings

if TYPE_CHECKING:
    from ._report import Report

Tier = Literal["jit", "interp", "off"]

__version__: str = _engine.native.VERSION if _engine.loaded else "unknown"


def enable(tier: Tier | None = None, threshold: int | None = None) -> bool:
    """Switch backedge on, for every thread and for worker processes started from now on.

    `tier` is the highest tier that a hot loop may reach. With a `threshold`, a loop leaves CPython
    after that many iterations whether or not compiling pays. The defaults come from BACKEDGE and
    BACKEDGE_THRESHOLD, and are otherwise "jit" and backedge's own judgement.

    Returns whether backedge is on. Where it cannot run, one line on stderr says why.
    """
    variables = dict(_settings.INHERITED)
    if tier is not None:
        if tier not in get_args(Tier):
            raise ValueError(f"tier must be 'jit', 'interp' or 'off', not {tier!r}")
        variables["BACKEDGE"] = tier
    if threshold is not None:
        if type(threshold) is not int:
            raise TypeError(f"threshold must be an int, not {type(threshold).__name__}")
        if not 0 < threshold < 2**32:
            raise ValueError(f"threshold must be from 1 to {2**32 - 1}, not {threshold}")
        variables["BACKEDGE_THRESHOLD"] = str(threshold)
    return _settings.apply(variables)


def disable() -> None:
    """Switch backedge off. Running loops go back to CPython, and the report is kept."""
    _settings.apply({"BACKEDGE": "off"})


def is_enabled() -> bool:
    """Return whether backedge is on."""
    return _settings.in_force()["BACKEDGE"] != "off"


@contextmanager
def enabled(tier: Tier | None = None, threshold: int | None = None) -> Iterator[None]:
    """Call `enable()` for the length of a `with` block, then restore the earlier settings."""
    with _restored():
        enable(tier, threshold)
        yield


@contextmanager
def paused() -> Iterator[None]:
    """Call `disable()` for the length of a `with` block, then restore the earlier settings."""
    with _restored():
        disable()
        yield


@contextmanager
def _restored() -> Iterator[None]:
    earlier = _settings.in_force()
    try:
        yield
    finally:
        _settings.apply(earlier)


def accelerate[F: Callable[..., Any]](function: F) -> F:
    """Accelerate one function, and what its hot loops call, even while backedge is off.

    The function is returned as it is, with no wrapper. BACKEDGE=off overrides this.
    """
    code = _code_of(function)
    if _engine.loaded and _settings.INHERITED["BACKEDGE"] != "off":
        _engine.native.accelerate(code)
    return function


def exclude[F: Callable[..., Any]](function: F) -> F:
    """Leave one function, and the code nested in it, to CPython. It is returned as it is."""
    code = _code_of(function)
    if _engine.loaded:
        _engine.native.exclude(code)
    return function


def _code_of(function: Callable[..., Any]) -> CodeType:
    """Find the user's code under any decorators, whose own code other functions share."""
    from inspect import unwrap

    code = getattr(unwrap(function), "__code__", None)
    if not isinstance(code, CodeType):
        raise TypeError(f"expected a function written in Python, not {function!r}")
    return code


def report() -> Report:
    """Return what backedge has done in this process so far."""
    # Taken first, so that the loops of the imports below are not in it.
    text = _engine.loaded and _engine.native.report()
    from ._report import Report, Totals

    return Report.from_json(text) if text else Report(Totals(), [])

"""Changes the settings, for this process and for the workers that it starts from now on.

Settings travel as BACKEDGE* variables, where None stands for unset.
"""

import os
import sys
from collections.abc import Callable

from . import _engine

type Variables = dict[str, str | None]


def in_force() -> Variables:
    return _engine.native.variables() if _engine.loaded else {"BACKEDGE": "off"}


INHERITED: Variables = {name: os.environ.get(name) for name in in_force()}
"""What the environment asked for, before any call changed it."""


def apply(variables: Variables) -> bool:
    """Put the variables in force, and return whether backedge is on now."""
    if not _engine.loaded:
        _engine.say_why_not()
        return False
    on = _engine.native.apply(variables)
    # An inherited BACKEDGE=off would override a child's own enable(), so pass it on only if the
    # user set it.
    resting = INHERITED if INHERITED["BACKEDGE"] == "off" else INHERITED | {"BACKEDGE": None}
    for name, value in (variables if on else resting).items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    # A fork server that is already running keeps its old environment. But every new Process copies
    # this dictionary and is pickled on the way to its worker.
    if process := sys.modules.get("multiprocessing.process"):
        process.current_process()._config["backedge"] = _AppliedOnArrival()
    return on


class _AppliedOnArrival:
    """Carries the settings of the process that pickles it to the one that unpickles it."""

    def __reduce__(self) -> tuple[Callable[[Variables], object], tuple[Variables]]:
        return _arrive, (in_force(),)


def _arrive(variables: Variables) -> _AppliedOnArrival:
    apply(variables)
    return _AppliedOnArrival()

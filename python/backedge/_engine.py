"""The extension module, as `native`, if this interpreter has `loaded` it."""

import sys

__all__ = ["loaded", "native", "say_why_not"]

_unsaid: list[object] = []


def say_why_not() -> None:
    """Says, once, why the extension is not loaded."""
    while _unsaid:
        print(f"backedge: {_unsaid.pop()}; running plain CPython", file=sys.stderr)


try:
    from . import _native as native
except ImportError as error:
    import _interpreters

    loaded = False
    if _interpreters.get_current() == _interpreters.get_main():
        _unsaid.append(error)
        say_why_not()
    else:
        # Each subinterpreter inherits BACKEDGE. Only one that asks for itself gets an answer.
        _unsaid.append("subinterpreters are not supported")
else:
    loaded = True

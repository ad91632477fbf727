"""The extension module, as `native`, if this interpreter has `loaded` it."""

import sys

__all__ = ["loaded", "native"]

try:
    from . import _native as native
except ImportError as error:
    import _interpreters

    in_main = _interpreters.get_current() == _interpreters.get_main()
    reason = error if in_main else "subinterpreters are not supported"
    print(f"backedge: {reason}; running plain CPython", file=sys.stderr)
    loaded = False
else:
    loaded = True

"""The extension module, as `native`. It is None where this interpreter cannot load it."""

import sys

try:
    from . import _native
except ImportError as error:
    import _interpreters

    in_main = _interpreters.get_current() == _interpreters.get_main()
    reason = error if in_main else "subinterpreters are not supported"
    print(f"backedge: {reason}; running plain CPython", file=sys.stderr)
    native = None
else:
    native = _native

"""A JIT loop accelerator that lives inside stock CPython.

Call `enable()` once, or set `BACKEDGE=jit`, and hot loops run as native code.
"""

# Every process with BACKEDGE set imports this file, so the API is loaded on first use.
_HOMES = {
    "__version__": "_api",
    "Tier": "_api",
    "accelerate": "_api",
    "disable": "_api",
    "enable": "_api",
    "enabled": "_api",
    "exclude": "_api",
    "is_enabled": "_api",
    "paused": "_api",
    "report": "_api",
    "Loop": "_report",
    "Report": "_report",
    "Site": "_report",
    "Totals": "_report",
    "load_ipython_extension": "_notebook",
    "unload_ipython_extension": "_notebook",
}
__all__ = [name for name, home in _HOMES.items() if home != "_notebook" and name[0] != "_"]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = __import__(f"{__name__}.{_HOMES[name]}", fromlist=[name])
    globals()[name] = value = getattr(home, name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

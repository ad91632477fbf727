"""Obeys the BACKEDGE variable. backedge_autoload.pth imports this at start-up."""

from . import _engine

if _engine.loaded:
    _engine.native.autoload()

"""Obeys the BACKEDGE variable. backedge_autoload.pth imports this at start-up."""

from ._engine import native

if native:
    native.autoload()

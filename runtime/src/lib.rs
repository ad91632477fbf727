//! The part of backedge that knows CPython.

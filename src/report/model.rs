//! The report's data, shaped like its JSON.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Tier;

/// What backedge has done in this process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// Sums over the whole process.
    pub totals: Totals,
    /// Every loop and function that became hot, most costly first.
    pub loops: Vec<Loop>,
}

/// Sums over the whole process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// Regions compiled, recompiles included.
    pub compiled: u64,
    /// Times that native code was entered.
    pub entries: u64,
    /// Times that native code was left before its region's end.
    pub exits: u64,
    /// Time spent compiling.
    pub compile_seconds: f64,
    /// Machine code that is alive now.
    pub code_bytes: u64,
}

/// Where a region starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// At the header of a loop.
    #[default]
    Loop,
    /// At the start of a function.
    Function,
    /// Where a generator resumes.
    Generator,
}

/// One hot loop, function or generator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Loop {
    /// The code object's `co_filename`.
    pub file: String,
    /// The line on which it starts.
    pub line: u32,
    /// The code object's `co_qualname`.
    pub function: String,
    /// Where the region starts.
    pub kind: Kind,
    /// The names of the iterator types seen at its `for`.
    pub iterators: Vec<String>,
    /// What runs it now. `Off` means that it went back to CPython.
    pub tier: Tier,
    /// Times that it was compiled as a region of its own. It is 0 for a loop that is native as
    /// part of an enclosing loop or of a caller.
    pub compiled: u64,
    /// Times that its native code was entered.
    pub entries: u64,
    /// Time spent in it and in what it calls, if [`Config::timing`](crate::Config::timing) is set.
    pub seconds: f64,
    /// Exits from native code, counted by reason.
    pub exits: BTreeMap<String, u64>,
    /// The same exits by line.
    pub exit_sites: Vec<Site>,
    /// Operations that native code leaves to CPython's general routines, with how often each ran
    /// while it was profiled.
    pub generic: Vec<Site>,
    /// Why it is not compiled.
    pub not_compiled: Option<String>,
    /// The form asked for by [`Config::dump`](crate::Config::dump).
    pub dump: Option<String>,
}

/// Something that happened on a source line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    /// The file, which differs from the loop's in an inlined function.
    pub file: String,
    /// The line.
    pub line: u32,
    /// What happened, in plain words.
    pub what: String,
    /// How often.
    pub count: u64,
}

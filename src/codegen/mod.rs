//! Turns a graph into machine code, with Cranelift.

mod arithmetic;
mod exits;
mod lower;
mod machine;
mod objects;
mod placement;
mod stubs;

use backedge_runtime::Address;

use crate::Stage;
use crate::ir::{ExitId, Graph};
pub use machine::{Executable, Function};

/// The low bit of a region's result is set if the rest is the index of an exit.
pub const EXITED: usize = 1;
/// Otherwise it is an object, with this bit set if it was yielded.
pub const YIELDED: u8 = 2;
/// And this one if by a `yield from`.
pub const DELEGATED: u8 = 4;

/// Where an exit finds one of its values.
#[derive(Clone, Copy)]
pub enum Source {
    Fixed(u64),
    /// At this index of `EXIT_VALUES`, with this added.
    Saved(u32, i32),
}

/// Where an exit finds the values of its frame state, and the references that it must release.
#[derive(Clone, Default)]
pub struct Handover {
    /// How many of them are in `EXIT_VALUES`.
    pub saved: usize,
    pub values: Vec<Source>,
    pub owned: Vec<Source>,
}

pub struct Options {
    /// The address of the region's `Validity`.
    pub validity: Address,
    /// For a function with no frame: a helper and its first operand. It takes the result of an exit, and gives another.
    pub after_exit: Option<[Address; 2]>,
    /// Makes every Nth guard fail.
    pub fail_guards: Option<u32>,
    pub dump: Option<Stage>,
    pub shared: Shared,
}

/// What all regions use, and what only the holder of the GIL can find out.
#[derive(Clone, Copy)]
pub struct Shared {
    stubs: stubs::Stubs,
    /// The address of the int 0.
    zero: Address,
}

impl Shared {
    pub fn get() -> Result<Self, String> {
        Ok(Self { stubs: stubs::get()?, zero: backedge_runtime::numbers::small_int(0).address() })
    }
}

/// Describes the graph in `function`, and gives its exits in the order of the indices that it returns.
pub fn lower(graph: &Graph, options: &Options, function: &mut Function) -> Vec<(ExitId, Handover)> {
    function.describe(lower::signature(), |builder| lower::lower(graph, options, builder))
}

//! How native code calls a function with no frame.
//!
//! The caller passes an array: the room that is left for recursion, the function, and each parameter.
//! The callee takes over the references to the parameters. A parameter that is usually a number has two words: its
//! object or the `unboxed` marker, and then its value. Such a result leaves its value in `RETURNED`.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Weak;

use backedge_runtime::{Address, types};

use super::{Code, Observed};
use crate::bytecode::{Op, Pc};
use crate::tiering::Unit;

#[derive(Clone, Copy, PartialEq)]
pub enum Passed {
    Object,
    Int,
    Float,
}

pub struct Convention {
    pub parameters: Vec<Passed>,
    pub result: Passed,
}

#[derive(Default)]
pub struct Linkage {
    /// The machine code to call, or null while there is none, and the unit that it belongs to.
    entry: Cell<usize>,
    pub unit: RefCell<Weak<Unit>>,
    /// Whether the function has been found to need a frame.
    pub needs_frame: Cell<bool>,
    /// Whether machine code is being made for it.
    pub is_promised: Cell<bool>,
    convention: OnceCell<Convention>,
}

impl Linkage {
    /// Whether there is machine code, or will be before that of any region which is built now.
    pub fn is_open(&self) -> bool {
        self.entry.get() != 0 || self.is_promised.get()
    }

    pub fn open(&self, entry: Address, unit: Weak<Unit>) {
        self.entry.set(entry.0);
        self.unit.replace(unit);
    }

    pub fn close(&self) {
        self.entry.set(0);
    }

    /// Where callers find the entry.
    pub fn address(&self) -> Address {
        Address::of(&self.entry)
    }
}

impl Code {
    /// It is chosen once, so that callers need not be compiled again when the function is.
    pub fn convention(&self) -> &Convention {
        let seen_at = |op: Op| {
            let sites = (0..self.bytecode.instructions.len() as Pc).filter(|&pc| self.bytecode[pc].op == op);
            let seen: Vec<Observed> = sites.filter_map(|pc| Some(self.site(pc).result()?.clone())).collect();
            let all_are = |class| !seen.is_empty() && seen.iter().all(|observed| observed.only_type() == Some(class));
            match () {
                _ if all_are(types::int()) => Passed::Int,
                _ if all_are(types::float()) => Passed::Float,
                _ => Passed::Object,
            }
        };
        self.linkage.convention.get_or_init(|| Convention {
            parameters: (0..self.object.parameters() as u32).map(|local| seen_at(Op::Load(local))).collect(),
            result: seen_at(Op::Return),
        })
    }
}

//! A quick guess at what a region's graph would contain, from the profile alone.

use std::ops::Range;
use std::rc::Rc;

use super::inlining::MAX_CALLEE;
use super::{MAX_INLINING_DEPTH, Start};
use crate::bytecode::Pc;
use crate::code::Code;

/// The fewest operations that an instruction gives, on average.
const OPERATIONS_PER_INSTRUCTION: usize = 6;
/// A region is not looked into further once it has this many.
const ENOUGH: usize = 10_000;

#[derive(Default)]
pub struct Extent {
    /// The instructions of the region, and those of each function that it may inline.
    pub codes: Vec<(Rc<Code>, Range<Pc>)>,
    pub operations: usize,
}

pub fn extent(start: &Start) -> Extent {
    let around = start.code.bytecode.loop_at(start.pc).filter(|_| start.is_loop);
    let mut extent = Extent::default();
    extent.add(start.code, around.map_or_else(|| whole(start.code), |found| found.header..found.latch + 1), 0);
    extent
}

fn whole(code: &Code) -> Range<Pc> {
    0..code.bytecode.instructions.len() as Pc
}

impl Extent {
    fn add(&mut self, code: &Rc<Code>, range: Range<Pc>, depth: usize) {
        self.codes.push((code.clone(), range.clone()));
        for site in range.map(|pc| code.site(pc)).filter(|site| site.count.get() > 0) {
            self.operations += OPERATIONS_PER_INSTRUCTION;
            for callee in site.callees() {
                let is_new = !self.codes.iter().any(|(known, _)| Rc::ptr_eq(known, &callee));
                let has_room = depth < MAX_INLINING_DEPTH && self.operations < ENOUGH;
                if is_new && has_room && !callee.has_long_loop.get() && callee.profiled_size() <= MAX_CALLEE {
                    self.add(&callee, whole(&callee), depth + 1);
                }
            }
        }
    }
}

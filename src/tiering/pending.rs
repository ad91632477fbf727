//! Regions whose machine code is being made in the background, while the program goes on.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use backedge_runtime::{Global, background, reserve};

use super::ledger::Nanoseconds;
use super::payoff::INSTRUCTION_TIME;
use super::settings::{config, instructions, is_judging};
use super::unfinished::Unfinished;
use super::{Region, budget};

/// In the mode for tests, code waits for this many instructions, during which anything may change.
const TEST_DELAY: u64 = 60;

/// A region's unit, and those of the functions that it calls with no frame.
struct Pending {
    units: Vec<Unfinished>,
    /// The value of `clock` at which the program stops to wait for it.
    deadline: u64,
}

/// The oldest first. A later one may call the functions of an earlier one.
static PENDING: Global<RefCell<VecDeque<Pending>>> = Global::new(RefCell::new(VecDeque::new()));
static INSTALLED: Global<Cell<usize>> = Global::new(Cell::new(0));
static LOOKS: Global<Cell<u64>> = Global::new(Cell::new(0));

/// The instructions that have been interpreted, and the times that the queue has been looked at.
fn clock() -> u64 {
    instructions() + LOOKS.get()
}

/// Whether machine code is made in the background. A thread takes much address space, which may be limited.
pub fn is_apart() -> bool {
    is_judging() && background::is_available() && !reserve::is_limited()
}

/// Queues units that should take this long. The program interprets for no longer than that meanwhile.
pub fn add(units: Vec<Unfinished>, cost: Nanoseconds) {
    let patience = if is_apart() { cost / INSTRUCTION_TIME } else { config().fail_guards.map_or(0, |_| TEST_DELAY) };
    let start = PENDING.borrow().back().map_or(0, |earlier| earlier.deadline).max(clock());
    units.iter().for_each(|Unfinished { unit, .. }| Region::at(&unit.code, unit.pc, unit.is_loop).await_unit(unit));
    PENDING.borrow_mut().push_back(Pending { units, deadline: start + patience });
}

/// A number for the units that are queued next.
pub fn next_ticket() -> usize {
    INSTALLED.get() + PENDING.borrow().len() + 1
}

/// Whether the units with this number are still on their way.
pub fn is_queued(ticket: usize) -> bool {
    ticket > INSTALLED.get() && !PENDING.borrow().is_empty()
}

/// Makes some of the machine code that has to wait its turn, since interpreting meanwhile would achieve little.
pub fn help() {
    if PENDING.borrow().iter().map(|pending| pending.units.len()).sum::<usize>() > 1 {
        background::help();
    }
}

/// Installs the code that is ready, or overdue.
#[inline]
pub fn install_ready() {
    if !PENDING.borrow().is_empty() {
        install_oldest();
    }
}

#[inline(never)]
fn install_oldest() {
    LOOKS.set(LOOKS.get() + 1);
    let is_due = |pending: &mut Pending| {
        clock() >= pending.deadline || is_judging() && pending.units.iter_mut().all(Unfinished::is_ready)
    };
    let next = || PENDING.borrow_mut().pop_front_if(is_due);
    while let Some(Pending { units, .. }) = next() {
        INSTALLED.update(|count| count + 1);
        for unfinished in units {
            let (code, pc, is_loop) = (unfinished.unit.code.clone(), unfinished.unit.pc, unfinished.unit.is_loop);
            Region::at(&code, pc, is_loop).receive(&code, unfinished.finish().map(Rc::new));
        }
        budget::review();
    }
}

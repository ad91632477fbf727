//! Runs a short `except` clause without making its exception.
//!
//! From the raise to the end of the clause, the only state that an exit may use is one from before
//! the raise, so that the interpreter raises for real. If anything needs a later state, or could
//! see the exception, the instruction is noted and the next attempt raises it in earnest.

use std::rc::Rc;

use backedge_runtime::Type;

use super::value::Val;
use super::{Builder, Position};
use crate::bytecode::{Handler, Operation};
use crate::code::Link;
use crate::ir::Kind;

/// A clause of more instructions than this is not worth a copy for each place that raises.
const MAX_CLAUSE: u32 = 80;

/// An exception that is being handled and has not been made.
#[derive(Clone, Copy)]
pub struct Pretence {
    exception: Val,
    raised_at: Position,
    instructions: u32,
}

impl Builder<'_> {
    /// The frame whose `except` would get an exception from the current instruction, and its handler.
    pub(super) fn catching_frame(&self) -> Option<(usize, Handler)> {
        let is_possible =
            self.state.pretence.is_none() && !self.learnt.raised_in_earnest.contains(&self.position_now());
        let passes_on = |depth: &usize| {
            let frame = &self.state.frames[*depth];
            *depth > 0 && frame.instruction().handler.is_none() && frame.link == Link::Call && !frame.code.is_hidden()
        };
        let depth = (0..=self.depth()).rev().find(|depth| !passes_on(depth)).filter(|_| is_possible)?;
        let frame = &self.state.frames[depth];
        let handler = frame
            .instruction()
            .handler
            .filter(|handler| !handler.pushes_position && handler.depth as usize >= frame.kept)?;
        let is_except =
            frame.code.bytecode[handler.target].op == crate::bytecode::Op::Operation(Operation::BeginHandling);
        (is_except && (depth > 0 || self.is_in_region(handler.target))).then_some((depth, handler))
    }

    fn position_now(&self) -> Position {
        (Rc::as_ptr(&self.current.0), self.current.1)
    }

    /// Goes to the handler as if the current instruction had raised an exception of this class.
    pub(super) fn pretend_to_raise(&mut self, class: Type) -> Option<()> {
        let (depth, handler) = self.catching_frame()?;
        self.snapshot();
        let exception = self.new_virtual(Kind::Exception(class), class, &[]);
        self.state.pretence = Some(Pretence { exception, raised_at: self.position_now(), instructions: 0 });
        while self.depth() > depth {
            self.pop_frame();
        }
        self.discard(self.state.top().slots.len() - self.state.top().locals() - handler.depth as usize);
        self.push(exception);
        self.goto(handler.target);
        Some(())
    }

    /// Ends the path if it is in such a clause, which cannot be built this way after all.
    pub(super) fn give_up_pretending(&mut self) {
        if let Some(pretence) = self.state.pretence.take() {
            self.learnt.raised_in_earnest.insert(pretence.raised_at);
            self.must_restart = true;
            self.end();
        }
    }

    /// Whether the path is in such a clause, where it meets no other and lets go of nothing.
    pub(super) fn goes_on_pretending(&mut self) -> bool {
        let Some(pretence) = &mut self.state.pretence else { return false };
        pretence.instructions += 1;
        if pretence.instructions > MAX_CLAUSE {
            self.give_up_pretending();
        }
        true
    }

    /// Builds one of the instructions with which a clause begins and ends.
    pub(super) fn handle(&mut self, operation: Operation) -> Option<()> {
        let Pretence { exception, .. } = self.state.pretence?;
        let class = self.as_virtual(exception)?.class;
        match operation {
            Operation::BeginHandling => self.give(0, self.none()),
            Operation::ExceptionMatches => {
                let pattern = self.peek(0);
                let classes = self.items_of(pattern).unwrap_or_else(|| [pattern].into_iter().collect());
                let classes: Vec<Type> = classes
                    .into_iter()
                    .map(|class| class.constant()?.as_type().filter(|class| class.is_exception()))
                    .collect::<Option<_>>()?;
                self.give(1, Val::Bool(self.flag(classes.into_iter().any(|base| class.is_subtype(base)))))
            }
            _ => {
                (!self.state.holds(|val| val == exception)).then_some(())?;
                (self.state.pretence, self.state.snapshot) = (None, None);
                self.state.pending.has_siblings = true;
                self.done(1)
            }
        }
    }
}

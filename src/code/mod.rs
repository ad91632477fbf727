//! What backedge knows about each code object: its instructions, profile, namespaces and regions.

mod dependents;
mod entries;
mod linkage;
mod namespace;
mod observed;
pub mod prelude;
mod profile;
mod replacements;
mod special;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::{Rc, Weak};

use backedge_runtime::code::{Attachment, CodeObject};
use backedge_runtime::layout::{FUNCTION_BUILTINS, FUNCTION_GLOBALS};
use backedge_runtime::{Frame, Object};

use crate::bytecode::{self, Bytecode, Op, Operation, Pc};
use crate::tiering::{Heat, Terms, charge};
pub use dependents::{Dependents, Validity};
pub use linkage::{Linkage, Passed};
pub use namespace::Namespace;
pub use observed::{Detail, Observed, Seen};
use prelude::Routine;
pub use profile::{Site, changes};
pub use replacements::{Argument, Items, Replacement};
pub use special::{Link, Special, comparison_names, operator_names, remaining_methods};

/// Code with more instructions than this stays in CPython.
pub const MAX_INSTRUCTIONS: usize = 50_000;

/// What is attached to every code object that has reported an event. It is small until that is hot.
#[derive(Default)]
pub struct Record {
    /// By the code unit of each loop's header, in order. That of its calls is at 0.
    heats: RefCell<Vec<(u32, Rc<Heat>)>>,
    /// The instructions whose events are switched off for a while.
    pub napping: RefCell<Vec<u32>>,
    /// Whether a builtin has consumed one of its generators.
    pub was_consumed: Cell<bool>,
    /// Whether the user has asked for this code alone, or asked that it be left alone.
    pub wanted: Cell<Option<bool>>,
    undecodable: Cell<bool>,
    code: RefCell<Option<Rc<Code>>>,
}

pub static RECORDS: Attachment<Record> = Attachment::unregistered();

impl Record {
    pub fn is_wanted(&self) -> bool {
        !self.undecodable.get() && self.wanted.get() != Some(false)
    }

    #[inline]
    pub fn heat(&self, unit: u32, globals: Object) -> Rc<Heat> {
        let mut heats = self.heats.borrow_mut();
        let index = heats.partition_point(|&(known, _)| known < unit);
        if heats.get(index).is_none_or(|&(known, _)| known != unit) {
            heats.insert(index, (unit, Heat::new(Terms::of(globals))));
        }
        heats[index].1.clone()
    }

    pub fn decoded(&self) -> Option<Rc<Code>> {
        self.code.borrow().clone()
    }

    /// Forgets the profile and native code.
    pub fn reset(&self) {
        if let Some(code) = self.code.take() {
            code.retire();
        }
    }

    /// The code as a frame of it runs it.
    #[inline]
    pub fn code_of(&self, frame: Frame) -> Option<Rc<Code>> {
        self.code(frame.code(), frame.globals(), frame.builtins(), frame.namespace() == Some(frame.globals()))
    }

    /// The code as it runs in these namespaces. One pair of them is served at a time.
    #[inline]
    fn code(&self, object: CodeObject, globals: Object, builtins: Object, names_are_global: bool) -> Option<Rc<Code>> {
        match self.decoded() {
            Some(code)
                if code.globals.is(globals)
                    && code.builtins.is(builtins)
                    && code.names_are_global == names_are_global =>
            {
                (!code.is_watched.get()).then_some(code)
            }
            Some(code) if code.globals.is_alive() && code.builtins.is_alive() => None,
            _ => self.decode(object, globals, builtins, names_are_global),
        }
    }

    #[cold]
    fn decode(
        &self,
        object: CodeObject,
        globals: Object,
        builtins: Object,
        names_are_global: bool,
    ) -> Option<Rc<Code>> {
        self.reset();
        if !self.is_wanted() || object.is_watched() {
            return None;
        }
        let (globals, builtins) = (Namespace::of(globals)?, Namespace::of(builtins)?);
        let code = charge(|| Code::new(object, None, globals, builtins, names_are_global));
        self.undecodable.set(code.is_none());
        self.code.replace(code.clone());
        code
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        self.reset();
    }
}

/// Each copy of a routine of the prelude counts its own runs.
fn heat(object: CodeObject, is_hidden: bool, unit: u32, globals: Object) -> Rc<Heat> {
    (!is_hidden).then(|| RECORDS.get(object)).flatten().map(|record| record.heat(unit, globals)).unwrap_or_default()
}

/// A decoded code object. It keeps no Python object alive.
pub struct Code {
    pub object: CodeObject,
    pub bytecode: Bytecode,
    /// Much code is decoded only to be told apart from other code, and never gets these.
    sites: OnceCell<Box<[Site]>>,
    pub globals: Rc<Namespace>,
    pub builtins: Rc<Namespace>,
    /// Whether this is a module body whose variables are its globals.
    pub names_are_global: bool,
    /// For code of the prelude, whose frames Python never sees: the routine, and how deeply nested.
    pub routine: Option<(&'static Routine, u8)>,
    /// For such code, the instruction that it runs for.
    pub caller: OnceCell<(Weak<Code>, Pc)>,
    /// Whether another tool wants events from this code, or it has been retired.
    pub is_watched: Cell<bool>,
    /// Whether the program has been seen to get hold of its frame objects.
    pub is_exposed: Cell<bool>,
    pub has_native_loop: Cell<bool>,
    /// Whether a loop in it runs so long that inlining it would gain nothing.
    pub has_long_loop: Cell<bool>,
    /// How often it has been started or resumed without native code, and whether it has had any for that.
    pub calls: Rc<Heat>,
    pub has_native_entry: Cell<bool>,
    /// How often the interpreter has resumed its generators.
    pub resumptions: Cell<u32>,
    /// How many of its generators the interpreter is running now, and the most that it has at once.
    pub nesting: Cell<(u32, u32)>,
    /// Whether its calls have gone back to CPython for good.
    pub is_unprofitable: Cell<bool>,
    pub linkage: Rc<Linkage>,
    /// Native code that contains this code.
    pub dependents: Rc<Dependents>,
}

impl Code {
    fn new(
        object: CodeObject,
        routine: Option<(&'static Routine, u8)>,
        globals: Rc<Namespace>,
        builtins: Rc<Namespace>,
        names_are_global: bool,
    ) -> Option<Rc<Self>> {
        let mut bytecode = bytecode::decode(object, routine.is_some())
            .filter(|bytecode| bytecode.instructions.len() <= MAX_INSTRUCTIONS)?;
        for instruction in &mut bytecode.instructions {
            match instruction.op {
                Op::Operation(Operation::LoadGlobal(name)) if routine.is_some() => {
                    instruction.op = Op::Constant(prelude::global(name)?)
                }
                Op::Operation(Operation::StoreName(name)) if instruction.in_loop && names_are_global => {
                    globals.make_variable(name)
                }
                Op::Operation(Operation::StoreGlobal(name)) => globals.make_variable(name),
                _ => {}
            }
        }
        Some(Rc::new(Self {
            object,
            sites: OnceCell::new(),
            bytecode,
            calls: heat(object, routine.is_some(), 0, globals.dict),
            globals,
            builtins,
            names_are_global,
            routine,
            caller: OnceCell::new(),
            is_watched: Cell::new(false),
            is_exposed: Cell::new(false),
            resumptions: Cell::new(0),
            nesting: Cell::new((0, 0)),
            has_native_entry: Cell::new(false),
            has_native_loop: Cell::new(false),
            has_long_loop: Cell::new(false),
            is_unprofitable: Cell::new(false),
            linkage: Rc::default(),
            dependents: Rc::default(),
        }))
    }

    /// The code that a frame is running, if backedge can take it over.
    #[inline]
    pub fn of_frame(frame: Frame) -> Option<Rc<Self>> {
        RECORDS.get(frame.code())?.code_of(frame)
    }

    /// The code of a Python function, if backedge can run its calls.
    #[inline]
    pub fn of_function(function: Object) -> Option<Rc<Self>> {
        let object = CodeObject::of_function(function);
        if object.is_async() || !object.is_function() || !backedge_runtime::code::is_called_normally(function) {
            return None;
        }
        RECORDS.get(object)?.code(object, function.read(FUNCTION_GLOBALS), function.read(FUNCTION_BUILTINS), false)
    }

    #[inline(always)]
    pub fn site(&self, pc: Pc) -> &Site {
        &self.sites()[pc as usize]
    }

    #[inline(always)]
    pub fn sites(&self) -> &[Site] {
        self.sites.get_or_init(|| self.bytecode.instructions.iter().map(|_| Site::default()).collect())
    }

    /// The same, but empty if they have not been needed yet.
    pub fn known_sites(&self) -> &[Site] {
        self.sites.get().map_or(&[], |sites| sites)
    }

    pub fn is_hidden(&self) -> bool {
        self.routine.is_some()
    }

    pub fn loop_heat(&self, header: Pc) -> Rc<Heat> {
        let unit = self.bytecode[header].entry.unwrap_or(self.bytecode[header].unit);
        heat(self.object, self.is_hidden(), unit, self.globals.dict)
    }

    /// An instruction of the program's own that this one belongs to.
    pub fn visible(self: &Rc<Self>, pc: Pc) -> Option<(Rc<Self>, Pc)> {
        match self.caller.get() {
            Some((caller, pc)) => caller.upgrade()?.visible(*pc),
            None => self.is_alive().then(|| (self.clone(), pc)),
        }
    }

    pub fn is_alive(&self) -> bool {
        !self.is_watched.get() && self.globals.is_alive() && self.builtins.is_alive()
    }

    /// How many of its instructions have run in the interpreter.
    pub fn profiled_size(&self) -> usize {
        self.known_sites().iter().filter(|site| site.count.get() > 0).count()
    }

    /// Where the interpreter has resumed generators of this code.
    pub fn resumption_points(&self) -> impl Iterator<Item = Pc> {
        (0..).zip(self.known_sites()).filter(|(_, site)| site.height.get().is_some()).map(|(pc, _)| pc)
    }

    /// How often the interpreter has started it, or resumed it.
    pub fn runs(&self) -> u32 {
        self.site(self.bytecode.body).count.get().saturating_add(self.resumptions.get())
    }

    /// How often the interpreter has entered a loop: each run comes to the header once more than it jumps back to it.
    pub fn earlier_runs(&self, header: Pc) -> u32 {
        let end = self.bytecode.loop_at(header).map_or(header, |found| found.latch);
        let back_edges = (header..=end).filter(|&pc| self.bytecode[pc].op == Op::BackEdge(header));
        self.site(header).count.get().saturating_sub(back_edges.map(|pc| self.site(pc).count.get()).sum())
    }

    /// The instructions of a loop, or all of them, with their profile.
    pub fn listing(&self, header: Option<Pc>) -> String {
        let region = header.and_then(|header| self.bytecode.loop_at(header));
        let shown = (0..self.sites().len() as Pc).filter(|&pc| region.is_none_or(|region| region.contains(pc)));
        shown
            .map(|pc| {
                format!(
                    "{pc:5}  line {:<5} {:<44} {}\n",
                    self.line(pc),
                    self.bytecode[pc].op.to_string(),
                    self.site(pc)
                )
            })
            .collect()
    }

    /// The source line of an instruction, or of the nearest one before it that has a line.
    pub fn line(&self, pc: Pc) -> u32 {
        (0..=pc).rev().map(|pc| self.object.line(self.bytecode[pc].unit)).find(|&line| line != 0).unwrap_or(0)
    }

    /// Ends all native code that contains this code, which is about to be freed or watched.
    fn retire(&self) {
        self.is_watched.set(true);
        self.dependents.invalidate();
        self.known_sites().iter().for_each(Site::retire);
    }
}

//! What is counted for the report. It outlives the code that it is about.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use backedge_runtime::Global;

use super::unit::Exit;
use crate::Tier;
use crate::bytecode::{Op, Pc};
use crate::code::Code;
use crate::codegen::Executable;
use crate::report::{self, Kind, Loop, Report, Site};

pub type Nanoseconds = u64;
pub const MILLISECOND: Nanoseconds = 1_000_000;

/// The report lists this many regions. Later ones count only in its totals.
const MAX_LISTED: usize = 5000;

pub struct Totals {
    pub compiled: Cell<u64>,
    pub entries: Cell<u64>,
    pub exits: Cell<u64>,
    pub compile_time: Cell<Nanoseconds>,
    /// The part of that during which the program went on.
    pub overlapped: Cell<Nanoseconds>,
    /// An estimate of the time that native code has saved.
    pub saved: Cell<Nanoseconds>,
}

pub static TOTALS: Global<Totals> = Global::new(Totals {
    compiled: Cell::new(0),
    entries: Cell::new(0),
    exits: Cell::new(0),
    compile_time: Cell::new(0),
    overlapped: Cell::new(0),
    saved: Cell::new(0),
});

/// By file, line, function and instruction, so that code which is compiled again shares its ledger.
type Ledgers = BTreeMap<(String, u32, String, [Pc; 2], bool), Rc<Ledger>>;

static LEDGERS: Global<RefCell<Ledgers>> = Global::new(RefCell::new(BTreeMap::new()));

pub struct Ledger {
    entry: RefCell<Loop>,
    source: RefCell<(Weak<Code>, Pc)>,
    pub entries: Cell<u64>,
    exits: RefCell<Vec<(Site, Rc<Cell<u64>>)>>,
    is_being_timed: Cell<bool>,
}

fn site(code: &Code, pc: Pc, what: &str, count: u64) -> Site {
    Site { file: code.object.file(), line: code.line(pc), what: what.into(), count }
}

impl Ledger {
    pub fn open(code: &Rc<Code>, pc: Pc, kind: Kind) -> Rc<Self> {
        // The loop of a builtin is listed where the builtin is called.
        let (place, at) = code.visible(pc).unwrap_or((code.clone(), pc));
        let (file, function) = (place.object.file(), place.object.qualified_name());
        let line = place.line(if kind == Kind::Function { place.bytecode.body - 1 } else { at });
        let key = (file.clone(), line, function.clone(), [at, pc], kind == Kind::Loop);
        let mut ledgers = LEDGERS.borrow_mut();
        let ledger = ledgers.get(&key).cloned().unwrap_or_else(|| {
            let entry = Loop { file, line, function, kind, tier: Tier::Interp, ..Loop::default() };
            Rc::new(Self {
                entry: entry.into(),
                source: RefCell::default(),
                entries: Cell::new(0),
                exits: RefCell::default(),
                is_being_timed: Cell::new(false),
            })
        });
        ledger.source.replace((Rc::downgrade(code), pc));
        if ledgers.len() < MAX_LISTED {
            ledgers.insert(key, ledger.clone());
        }
        ledger
    }

    pub fn name(&self) -> String {
        let entry = self.entry.borrow();
        format!("{}:{}:{}", entry.function, entry.file, entry.line)
    }

    #[cold]
    pub fn timed<T>(&self, run: impl FnOnce() -> T) -> T {
        if self.is_being_timed.replace(true) {
            return run();
        }
        let (started, result) = (Instant::now(), run());
        self.entry.borrow_mut().seconds += started.elapsed().as_secs_f64();
        self.is_being_timed.set(false);
        result
    }

    fn note_iterators(&self) {
        let (code, pc) = self.source.borrow().clone();
        let Some(code) = code.upgrade().filter(|code| matches!(code.bytecode[pc].op, Op::ForIter(_))) else { return };
        let iterators = &mut self.entry.borrow_mut().iterators;
        for name in code
            .site(pc)
            .operand(0)
            .iter()
            .flat_map(|observed| &observed.cases)
            .filter_map(|seen| Some(seen.class.get()?.name()))
        {
            if !iterators.contains(&name) {
                iterators.push(name);
            }
        }
    }

    fn set_tier(&self, tier: Tier, not_compiled: Option<String>) {
        self.note_iterators();
        let mut entry = self.entry.borrow_mut();
        (entry.tier, entry.not_compiled) = (tier, not_compiled);
    }

    pub fn note_native(&self) {
        self.set_tier(Tier::Jit, None);
    }

    pub fn note_compiled(&self, dump: Option<String>) {
        TOTALS.compiled.set(TOTALS.compiled.get() + 1);
        self.note_native();
        let mut entry = self.entry.borrow_mut();
        (entry.compiled, entry.dump) = (entry.compiled + 1, dump);
    }

    pub fn note_given_up(&self, reason: String) {
        self.set_tier(Tier::Off, Some(reason));
    }

    pub fn note_dump(&self, dump: String) {
        self.entry.borrow_mut().dump = Some(dump);
    }

    /// It may still be native as part of its callers.
    pub fn note_too_short(&self) {
        if self.entry.borrow().tier != Tier::Jit {
            self.note_given_up("each run of it is too short to pay for leaving CPython".into());
        }
    }

    pub fn note_generic(&self, operations: &[(Rc<Code>, Pc, &str)]) {
        let mut sites: Vec<Site> = Vec::new();
        for (code, pc, what) in operations {
            let site = site(code, *pc, what, code.site(*pc).count.get().into());
            match sites.iter_mut().find(|known| known.is_at_same_place(&site)) {
                Some(known) => known.count = known.count.max(site.count),
                None => sites.push(site),
            }
        }
        self.entry.borrow_mut().generic = sites;
    }

    /// The count of exits for this reason from this line.
    pub fn exit_counter(&self, exit: &Exit) -> Rc<Cell<u64>> {
        let Some((code, pc)) = exit.site.0.visible(exit.site.1) else { return Rc::default() };
        let (site, mut exits) = (site(&code, pc, exit.reason.describe(), 0), self.exits.borrow_mut());
        let index = exits
            .iter()
            .position(|(known, _)| known.is_at_same_place(&site))
            .unwrap_or_else(|| (exits.len(), exits.push((site, Rc::default()))).0);
        exits[index].1.clone()
    }

    fn to_loop(&self) -> Loop {
        self.note_iterators();
        let mut entry = Loop { entries: self.entries.get(), ..self.entry.borrow().clone() };
        for (site, count) in &*self.exits.borrow() {
            *entry.exits.entry(site.what.clone()).or_default() += count.get();
            entry.exit_sites.push(Site { count: count.get(), ..site.clone() });
        }
        if entry.tier == Tier::Interp {
            let is_allowed = super::settings::config().tier == Tier::Jit;
            entry.not_compiled = Some(
                if is_allowed { "it has not run often enough to pay for compiling" } else { "the tier is `interp`" }
                    .into(),
            );
        }
        entry
    }
}

pub fn report() -> Report {
    let totals = report::Totals {
        compiled: TOTALS.compiled.get(),
        entries: TOTALS.entries.get(),
        exits: TOTALS.exits.get(),
        compile_seconds: Duration::from_nanos(TOTALS.compile_time.get()).as_secs_f64(),
        code_bytes: Executable::total_bytes() as u64,
    };
    Report { totals, loops: LEDGERS.borrow().values().map(|ledger| ledger.to_loop()).collect() }.sorted()
}

/// A clock that stands still while backedge compiles.
pub fn running_time() -> Nanoseconds {
    static START: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
    since(*START).saturating_sub(TOTALS.compile_time.get() - TOTALS.overlapped.get())
}

pub fn since(start: Instant) -> Nanoseconds {
    start.elapsed().as_nanos() as u64
}

//! Keeps the cost of counting small, by switching off for a while the events of what is not yet hot.
//!
//! CPython takes longer to report a back edge than to run a small loop's body. There is no timer, so
//! only another event can end a nap. A loop may therefore nap only if something around it has been
//! seen to report, or if it is about to end. The outermost loop stays awake, unless many such
//! loops have come and gone without becoming hot.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use backedge_runtime::code::CodeObject;
use backedge_runtime::{Frame, Global, Thread, monitoring};

use super::budget::Terms;
use super::heat::Heat;
use super::ledger::{Nanoseconds, running_time};
use crate::code::RECORDS;

/// Events that only count are allowed one in this much time, which makes them half a percent of it, and this many more.
const EVENT_INTERVAL: Nanoseconds = 14_000;
const ADVANCE: u64 = 5000;
/// The same advance for the events of loops that are not known to end.
const SLEEPLESS_ADVANCE: u64 = 100_000;
/// Naps end when this many events can be afforded again, and as many more as the sleepers will use at once.
const WAKING_EVENTS: u64 = 300;
/// Each event that is counted before a nap stands for this many runs during it. That doubles, up to
/// this many times, each time in a row that the loop has had most of a waking's events to itself.
const NAP_CREDIT: u64 = 7;
const MAX_STREAK: u8 = 5;
/// A loop that will end within this time may nap without having been seen to end.
const SOON: Nanoseconds = 2_000_000;
/// A loop is looked at after this many events, and then with this period.
const FIRST_REVIEW: u32 = 3;
const REVIEW_PERIOD: u32 = 16;
/// But every time if it has never been seen to end, and goes round more slowly than this.
const SLOW: Nanoseconds = 30_000;

/// What is known of a loop since it last woke.
#[derive(Default)]
pub struct Watch {
    has_napped: Cell<bool>,
    streak: Cell<u8>,
    is_slow: Cell<bool>,
    events: Cell<u32>,
    first_event: Cell<Nanoseconds>,
    /// The most recursion that its thread had left at any of its events.
    shallowest: Cell<i32>,
    has_ended: Cell<bool>,
}

impl Watch {
    /// The time since its first event, and how long that makes `iterations` more.
    fn times(&self, now: Nanoseconds, iterations: u64) -> (Nanoseconds, Nanoseconds) {
        let age = now.saturating_sub(self.first_event.get());
        (age, (age / u64::from(self.events.get().saturating_sub(1).max(1))).saturating_mul(iterations))
    }

    /// How long the loop has been running, if it has never been seen to end. It is then what drives the program.
    pub fn unbroken_time(&self, now: Nanoseconds) -> Option<Nanoseconds> {
        (!self.has_ended.get() && !self.has_napped.get()).then(|| self.times(now, 0).0)
    }

    /// Whether the loop has been reporting for this long, or will have been if it goes round `remaining` more times.
    pub fn lasts(&self, time: Nanoseconds, now: Nanoseconds, remaining: u64) -> bool {
        let (age, rest) = self.times(now, remaining);
        self.has_napped.get() || age.saturating_add(rest) >= time
    }
}

/// Where an event came from: the code, and the units from the loop's header to its back edge.
#[derive(Clone, Copy)]
pub struct Span(pub CodeObject, pub u32, pub u32);

type Event = (Rc<Heat>, Span);

static EVENTS: Global<Cell<u64>> = Global::new(Cell::new(0));
static SLEEPLESS: Global<Cell<u64>> = Global::new(Cell::new(0));
static LAST: Global<RefCell<Option<Event>>> = Global::new(RefCell::new(None));
/// The code that has napping instructions. Its record lists them, and so goes when it does.
static NAPPING: Global<RefCell<Vec<CodeObject>>> = Global::new(RefCell::new(Vec::new()));

fn can_afford(events: u64, now: Nanoseconds) -> bool {
    EVENTS.get() + events <= ADVANCE + earned_events(now)
}

fn earned_events(now: Nanoseconds) -> u64 {
    Terms::Library.on_trust(now) / EVENT_INTERVAL
}

/// Notes an event, which shows that the loop of the one before has ended unless it lies inside that.
#[inline]
pub fn note_event(thread: Thread, heat: &Rc<Heat>, span: Span) {
    let (depth, mut last) = (thread.recursion_left(), LAST.borrow_mut());
    heat.watch.shallowest.set(heat.watch.shallowest.get().max(depth));
    if last.as_ref().is_some_and(|(last, _)| Rc::ptr_eq(last, heat)) {
        return;
    }
    if let Some((earlier, Span(code, header, end))) = last.replace((heat.clone(), span)) {
        let is_inside = code == span.0 && (header..=end).contains(&span.1);
        if depth >= earlier.watch.shallowest.get() + i32::from(is_inside) {
            earlier.watch.has_ended.set(true);
        }
    }
}

/// Charges for an event that CPython goes on from, and says whether it is time to look at its loop.
#[inline]
pub fn is_review_due(Heat { watch, .. }: &Heat) -> bool {
    EVENTS.set(EVENTS.get() + 1);
    let events = watch.events.get().wrapping_add(1);
    watch.events.set(events);
    if events == 1 {
        watch.first_event.set(running_time());
    }
    events == FIRST_REVIEW || events.is_multiple_of(REVIEW_PERIOD) || watch.is_slow.get() && !watch.has_ended.get()
}

/// Whether the instruction that `frame` is at begins a nap. Its loop has `remaining` iterations to go.
pub fn begin(frame: Frame, heat: &Heat, remaining: Option<u64>, now: Nanoseconds) -> bool {
    let watch = &heat.watch;
    watch.is_slow.set(watch.times(now, 1).1 > SLOW);
    let ends_soon = || remaining.is_some_and(|rest| !watch.is_slow.get() && watch.times(now, rest).1 <= SOON);
    let is_safe = watch.has_ended.get() || ends_soon();
    // The others have an account of their own. If it has been overdrawn by many, this is probably one more.
    if !is_safe && !watch.is_slow.get() && watch.events.get() > FIRST_REVIEW {
        EVENTS.set(EVENTS.get().saturating_sub(REVIEW_PERIOD.into()));
        SLEEPLESS.set(SLEEPLESS.get() + u64::from(REVIEW_PERIOD));
    }
    let is_one_of_many = SLEEPLESS.get().saturating_sub(heat.runs.get()) > SLEEPLESS_ADVANCE + earned_events(now);
    let may_nap = if is_safe {
        !can_afford(0, now)
    } else {
        is_one_of_many && !watch.is_slow.get() && heat.runs.get() < u64::from(4 * REVIEW_PERIOD)
    };
    let Some(record) = may_nap.then(|| RECORDS.get(frame.code())).flatten() else { return false };
    let events = u64::from(watch.events.take());
    heat.add(events * (NAP_CREDIT << watch.streak.get()) + remaining.unwrap_or(0));
    watch.streak.set(if events > WAKING_EVENTS / 2 { MAX_STREAK.min(watch.streak.get() + 1) } else { 0 });
    watch.has_napped.set(true);
    watch.is_slow.set(false);
    watch.has_ended.set(false);
    watch.shallowest.set(0);
    record.napping.borrow_mut().push(frame.unit());
    NAPPING.borrow_mut().push(frame.code());
    // A burst of new code should not keep every loop asleep for long.
    EVENTS.set(EVENTS.get().min(ADVANCE + 4 * WAKING_EVENTS + earned_events(now)));
    true
}

/// Notes that counting a loop was worth it.
pub fn forgive(heat: &Heat) {
    SLEEPLESS.set(SLEEPLESS.get().saturating_sub(heat.watch.events.get().into()));
}

pub fn wake_if_due(now: Nanoseconds) {
    let sleepers = NAPPING.borrow().len() as u64;
    if sleepers > 0 && can_afford(WAKING_EVENTS + sleepers.min(WAKING_EVENTS) * u64::from(FIRST_REVIEW), now) {
        wake();
    }
}

/// Ends every nap.
pub fn wake() {
    NAPPING.take().into_iter().for_each(wake_code);
}

/// Ends those in one code object.
pub fn wake_code(code: CodeObject) {
    let units = RECORDS.existing(code).map(|record| record.napping.take());
    units.into_iter().flatten().for_each(|unit| monitoring::report_again(code, unit));
}

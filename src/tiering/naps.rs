//! Keeps the cost of counting small, by switching off for a while the events of what is not yet hot.
//!
//! CPython takes longer to report a back edge than to run a small loop's body. There is no timer, so
//! only another event can end a nap. A loop may therefore nap only if something around it has been
//! seen to report, or if it is about to end. The outermost loop stays awake.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use backedge_runtime::code::CodeObject;
use backedge_runtime::{Frame, Global, Thread, monitoring};

use super::heat::Heat;
use super::ledger::running_time;
use crate::code::RECORDS;

/// An event that only counts takes this long. Such events get this advance, and this share of the time.
const EVENT_TIME: Duration = Duration::from_nanos(35);
const ADVANCE: Duration = Duration::from_micros(300);
const SHARE: f32 = 0.007;
/// Naps end when this many events can be afforded again.
const WAKING_EVENTS: u64 = 1000;
/// Each event that is counted before a nap stands for this many runs during it.
const NAP_CREDIT: u64 = 3;
/// A loop that will end within this time may nap without having been seen to end.
const SOON: Duration = Duration::from_millis(2);
/// A loop is brisk if this many events or more have come at this pace. It is then looked at with this period.
const LEAST_EVENTS: u32 = 4;
const BRISK: Duration = Duration::from_micros(20);
const REVIEW_PERIOD: u32 = 16;

/// What is known of a loop since it last woke.
#[derive(Default)]
pub struct Watch {
    has_napped: Cell<bool>,
    /// Whether it goes round so often that reporting costs much. Otherwise it is looked at every time.
    is_brisk: Cell<bool>,
    events: Cell<u32>,
    first_event: Cell<Duration>,
    /// The most recursion that its thread had left at any of its events.
    shallowest: Cell<i32>,
    has_ended: Cell<bool>,
}

/// Where an event came from: the code, and the units from the loop's header to its back edge.
#[derive(Clone, Copy)]
pub struct Span(pub CodeObject, pub u32, pub u32);

static EVENTS: Global<Cell<u64>> = Global::new(Cell::new(0));
static LAST: Global<RefCell<Option<(Rc<Heat>, Span)>>> = Global::new(RefCell::new(None));
/// The code that has napping instructions. Its record lists them, and so goes when it does.
static NAPPING: Global<RefCell<Vec<CodeObject>>> = Global::new(RefCell::new(Vec::new()));

fn affordable_events(now: Duration) -> u64 {
    (ADVANCE + now.mul_f32(SHARE)).div_duration_f32(EVENT_TIME) as u64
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
pub fn is_review_due(heat: &Heat) -> bool {
    EVENTS.set(EVENTS.get() + 1);
    let events = heat.watch.events.get().wrapping_add(1);
    heat.watch.events.set(events);
    if events == 1 {
        heat.watch.first_event.set(running_time());
    }
    events.is_multiple_of(REVIEW_PERIOD) || events > 1 && !heat.watch.is_brisk.get()
}

/// How long a loop has been running, if it has never been seen to end. It is then what drives the program.
pub fn unbroken_time(heat: &Heat) -> Option<Duration> {
    let is_unbroken = !heat.watch.has_ended.get() && !heat.watch.has_napped.get();
    is_unbroken.then(|| running_time().saturating_sub(heat.watch.first_event.get()))
}

/// How long a loop has been reporting, and will be if it goes round `remaining` more times.
pub fn lifetime(heat: &Heat, remaining: u64) -> Duration {
    let (watch, age) = (&heat.watch, running_time().saturating_sub(heat.watch.first_event.get()));
    let so_far = if watch.has_napped.get() { Duration::from_secs(1) } else { age };
    so_far + age.mul_f64(remaining.min(1 << 20) as f64 / f64::from(watch.events.get().max(1)))
}

/// Whether the instruction that `frame` is at begins a nap. Its loop has `remaining` iterations to go.
pub fn begin(frame: Frame, heat: &Heat, remaining: Option<u64>) -> bool {
    let (now, watch) = (running_time(), &heat.watch);
    let pace = now.saturating_sub(watch.first_event.get()) / watch.events.get().max(1);
    let ends_soon = remaining.is_some_and(|rest| pace.as_secs_f64() * rest as f64 <= SOON.as_secs_f64());
    watch.is_brisk.set(watch.events.get() >= LEAST_EVENTS && pace < BRISK);
    let is_costly = watch.is_brisk.get() && EVENTS.get() > affordable_events(now);
    let Some(record) = RECORDS.get(frame.code()).filter(|_| is_costly && (watch.has_ended.get() || ends_soon)) else {
        return false;
    };
    heat.add(u64::from(watch.events.take()) * NAP_CREDIT + remaining.unwrap_or(0));
    watch.has_napped.set(true);
    watch.is_brisk.set(false);
    watch.has_ended.set(false);
    watch.shallowest.set(0);
    record.napping.borrow_mut().push(frame.unit());
    NAPPING.borrow_mut().push(frame.code());
    true
}

pub fn wake_if_due(now: Duration) {
    if EVENTS.get() + WAKING_EVENTS <= affordable_events(now) {
        wake();
    }
}

/// Ends every nap.
pub fn wake() {
    for code in NAPPING.take() {
        let units = RECORDS.existing(code).map(|record| record.napping.take());
        units.into_iter().flatten().for_each(|unit| monitoring::report_again(code, unit));
    }
}

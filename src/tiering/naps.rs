//! Keeps the cost of counting small, by switching off for a while the events of what is not yet hot.
//!
//! CPython takes longer to report a back edge than to run a small loop's body. There is no timer, so
//! only another event can end a nap. A loop may therefore nap only if something around it has been
//! seen to report, or if it is about to end. The outermost loop stays awake, unless a slower
//! one, the sentry, reports beside it, or many such loops have come and gone without becoming hot.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use backedge_runtime::code::CodeObject;
use backedge_runtime::{Frame, Global, Thread, monitoring};

use super::budget::Terms;
use super::heat::Heat;
use super::ledger::{Nanoseconds, running_time};
use crate::code::RECORDS;

/// Events that only count are allowed one in this much time, which makes them half a percent of it, and this many more.
/// In a large program each costs more, so there are fewer, and each stands for more runs.
const EVENT_INTERVAL: Nanoseconds = 14_000;
const ADVANCE: u64 = 5000;
/// The same advance for the events of loops that are not known to end.
const SLEEPLESS_ADVANCE: u64 = 100_000;
/// What it costs to begin and end a nap, in events.
const NAP_EVENTS: u64 = 12;
/// Naps end when this many events can be afforded again, and as many more as the sleepers will use at once.
const WAKING_EVENTS: u64 = 300;
/// Each event that is counted before a nap stands for this many runs during it. That doubles, up to this
/// many times, each time in a row that the loop has had most of a waking's events, or has passed a probe.
const NAP_CREDIT: f32 = 7.0;
const MAX_STREAK: u8 = 5;
/// After this many such times it gets a profile, whatever the debt.
const TELLING_STREAK: u8 = 3;
/// At one waking in so many, a loop stays awake for a probe of this many events if they keep coming this densely.
const PROBE_PERIOD: u8 = 4;
const PROBE: u32 = 48;
const DENSE: Nanoseconds = 1500;
/// A loop is trusted to end again after this many endings, or to be woken by the sentry after this many events.
const TELLING_ENDINGS: u8 = 2;
const LONG_WATCH: u32 = 500;
/// A loop that will end within this time may nap without having been seen to end.
const SOON: Nanoseconds = 2_000_000;
/// A loop is looked at after this many events, and then with this period.
const FIRST_REVIEW: u32 = 3;
const REVIEW_PERIOD: u32 = 16;
/// But every time if it has never been seen to end, and goes round more slowly than this.
const SLOW: Nanoseconds = 30_000;
/// A sentry reports at most this often, and is replaced if it has not been looked at for this long.
const SELDOM: Nanoseconds = 200_000;
const SILENCE: Nanoseconds = 50_000_000;

/// What is known of a loop since it last woke.
#[derive(Default)]
pub struct Watch {
    has_napped: Cell<bool>,
    naps: Cell<u8>,
    streak: Cell<u8>,
    is_slow: Cell<bool>,
    events: Cell<u32>,
    first_event: Cell<Nanoseconds>,
    /// The most recursion that its thread had left at any of its events.
    shallowest: Cell<i32>,
    has_ended: Cell<bool>,
    /// How many of its naps have come after it was seen to end.
    endings: Cell<u8>,
}

impl Watch {
    /// The time since its first event, and how long that makes `iterations` more.
    fn times(&self, now: Nanoseconds, iterations: u64) -> (Nanoseconds, Nanoseconds) {
        let age = now.saturating_sub(self.first_event.get());
        (age, (age / u64::from(self.events.get().saturating_sub(1).max(1))).saturating_mul(iterations))
    }

    /// The time from one of its events to the next.
    fn pace(&self, now: Nanoseconds) -> Nanoseconds {
        self.times(now, 1).1
    }

    fn start_nap(&self) {
        self.has_napped.set(true);
        self.naps.update(|naps| naps.wrapping_add(1));
        self.endings.update(|endings| endings.saturating_add(self.has_ended.take().into()));
        self.is_slow.set(false);
        self.shallowest.set(0);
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

/// The events of the code that has certain `Terms`, so that libraries cannot put a script's loops to sleep.
struct Account {
    terms: Terms,
    events: Cell<u64>,
    /// The code that has napping instructions. Its record lists them, and so goes when it does.
    napping: RefCell<Vec<CodeObject>>,
}

impl Account {
    const fn new(terms: Terms) -> Self {
        Self { terms, events: Cell::new(0), napping: RefCell::new(Vec::new()) }
    }

    fn of(heat: &Heat) -> &'static Self {
        &ACCOUNTS[heat.terms as usize]
    }

    fn earned(&self, now: Nanoseconds) -> u64 {
        (now as f32 / self.terms.thrift()) as u64 / EVENT_INTERVAL
    }

    fn can_afford(&self, events: u64, now: Nanoseconds) -> bool {
        self.events.get() + events <= ADVANCE + self.earned(now)
    }

    fn wake(&self) {
        self.napping.take().into_iter().for_each(wake_code);
    }
}

static ACCOUNTS: Global<[Account; 2]> = Global::new([Account::new(Terms::Script), Account::new(Terms::Library)]);
static SLEEPLESS: Global<Cell<u64>> = Global::new(Cell::new(0));
/// A loop that reports seldom enough to stay awake and wake the others, and when it was last looked at.
static SENTRY: Global<RefCell<(Weak<Heat>, Nanoseconds)>> = Global::new(RefCell::new((Weak::new(), 0)));
static LAST: Global<RefCell<Option<Event>>> = Global::new(RefCell::new(None));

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
pub fn is_review_due(heat @ Heat { watch, .. }: &Heat) -> bool {
    Account::of(heat).events.update(|events| events + 1);
    let events = watch.events.get().wrapping_add(1);
    watch.events.set(events);
    if events == 1 {
        watch.first_event.set(running_time());
    }
    events == FIRST_REVIEW || events.is_multiple_of(REVIEW_PERIOD) || watch.is_slow.get() && !watch.has_ended.get()
}

/// Whether the instruction that `frame` is at begins a nap. Its loop has `remaining` iterations to go.
pub fn begin(frame: Frame, heat: &Rc<Heat>, remaining: Option<u64>, now: Nanoseconds) -> bool {
    let (watch, account) = (&heat.watch, Account::of(heat));
    let pace = watch.pace(now);
    watch.is_slow.set(pace > SLOW);
    if remaining == Some(0) {
        note_end(heat);
    }
    let is_probed = pace < DENSE && (watch.streak.get() > 0 || watch.naps.get().is_multiple_of(PROBE_PERIOD));
    if keeps_watch(heat, now) || !may_nap(heat, remaining, now) || is_probed && watch.events.get() < PROBE {
        return false;
    }
    let Some(record) = RECORDS.get(frame.code()) else { return false };
    let (events, streak) = (watch.events.take(), watch.streak.get());
    let credit = (NAP_CREDIT * heat.terms.thrift()) as u64;
    heat.add(u64::from(events) * (credit << streak) + remaining.unwrap_or(0));
    let was_busy = u64::from(events) > WAKING_EVENTS / 2 || pace < DENSE && events >= PROBE;
    watch.streak.set(if was_busy { MAX_STREAK.min(streak + 1) } else { 0 });
    if watch.streak.get() >= TELLING_STREAK {
        heat.credit(heat.terms.runs_needed());
    }
    watch.start_nap();
    record.napping.borrow_mut().push(frame.unit());
    account.napping.borrow_mut().push(frame.code());
    // A burst of new code should not keep every loop asleep for long.
    account.events.update(|events| (events + NAP_EVENTS).min(ADVANCE + 4 * WAKING_EVENTS + account.earned(now)));
    true
}

/// Whether its events cannot be afforded, and something is likely to wake it.
fn may_nap(heat: &Heat, remaining: Option<u64>, now: Nanoseconds) -> bool {
    let (watch, is_slow, account) = (&heat.watch, heat.watch.is_slow.get(), Account::of(heat));
    let ends_soon = !is_slow && remaining.is_some_and(|rest| watch.times(now, rest).1 <= SOON);
    // The events of a dense loop are cheap, and soon have it taken over.
    let has_company = watch.events.get() > LONG_WATCH && SENTRY.borrow().1 > watch.first_event.get();
    let is_trusted = !is_slow
        && watch.pace(now) >= DENSE
        && SENTRY.borrow().0.strong_count() > 0
        && (has_company || watch.endings.get() >= TELLING_ENDINGS);
    if watch.has_ended.get() || ends_soon || is_trusted {
        return !account.can_afford(0, now);
    }
    // The others have an account of their own. If it has been overdrawn by many, this is probably one more.
    if !is_slow && watch.events.get() > FIRST_REVIEW {
        account.events.update(|events| events.saturating_sub(REVIEW_PERIOD.into()));
        SLEEPLESS.set(SLEEPLESS.get() + u64::from(REVIEW_PERIOD));
    }
    let is_one_of_many = SLEEPLESS.get().saturating_sub(heat.runs.get()) > SLEEPLESS_ADVANCE + account.earned(now);
    is_one_of_many && !is_slow && heat.runs.get() < u64::from(4 * REVIEW_PERIOD)
}

/// Whether this loop is the sentry, which it becomes if one is needed.
fn keeps_watch(heat: &Rc<Heat>, now: Nanoseconds) -> bool {
    let (was_sentry, mut sentry) = (is_sentry(heat), SENTRY.borrow_mut());
    let is_chosen = (was_sentry || sentry.1 == 0 || now > sentry.1 + SILENCE) && heat.watch.pace(now) > SELDOM;
    if is_chosen || was_sentry {
        *sentry = if is_chosen { (Rc::downgrade(heat), now) } else { (Weak::new(), 0) };
    }
    if is_chosen {
        heat.watch.has_ended.set(false);
    }
    is_chosen
}

fn is_sentry(heat: &Rc<Heat>) -> bool {
    SENTRY.borrow().0.as_ptr() == Rc::as_ptr(heat)
}

/// Wakes all loops at the end of one that they may have counted on for that.
fn note_end(heat: &Rc<Heat>) {
    let was_sentry = is_sentry(heat);
    if was_sentry {
        SENTRY.borrow_mut().0 = Weak::new();
    }
    if was_sentry || matches!(heat.terms, Terms::Script) && heat.watch.unbroken_time(0).is_some() {
        wake();
    }
}

/// Notes that counting a loop was worth it.
pub fn forgive(heat: &Heat) {
    SLEEPLESS.set(SLEEPLESS.get().saturating_sub(heat.watch.events.get().into()));
}

pub fn wake_if_due(now: Nanoseconds) {
    for account in &*ACCOUNTS {
        let sleepers = account.napping.borrow().len() as u64;
        if sleepers > 0
            && account.can_afford(WAKING_EVENTS + sleepers.min(WAKING_EVENTS) * u64::from(FIRST_REVIEW), now)
        {
            account.wake();
        }
    }
}

/// Ends every nap.
pub fn wake() {
    ACCOUNTS.iter().for_each(Account::wake);
}

/// Ends those in one code object.
pub fn wake_code(code: CodeObject) {
    let units = RECORDS.existing(code).map(|record| record.napping.take());
    units.into_iter().flatten().for_each(|unit| monitoring::report_again(code, unit));
}

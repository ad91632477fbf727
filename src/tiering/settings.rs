//! The settings in force, and whether backedge may run at all just now.

use std::cell::Cell;

use backedge_runtime::{Global, Thread, hooks};

use crate::{Config, Tier};

const DEFAULT: Config =
    Config { tier: Tier::Jit, threshold: None, timing: false, dump: None, perf_map: false, fail_guards: None };
/// No instrumentation version has these low bits.
const NO_VERSION: usize = 1;

struct Settings {
    config: Cell<Config>,
    is_on: Cell<bool>,
    /// Whether some code has asked to be accelerated while backedge is off.
    has_chosen_code: Cell<bool>,
    /// The instrumentation versions that were last found free of other tools, and not.
    allowed: Cell<usize>,
    denied: Cell<usize>,
    instructions: Cell<u64>,
}

static SETTINGS: Global<Settings> = Global::new(Settings {
    config: Cell::new(DEFAULT),
    is_on: Cell::new(false),
    has_chosen_code: Cell::new(false),
    allowed: Cell::new(NO_VERSION),
    denied: Cell::new(NO_VERSION),
    instructions: Cell::new(0),
});

#[inline(always)]
pub fn config() -> Config {
    SETTINGS.config.get()
}

/// Whether backedge weighs what things cost, and does not just do as it was told.
#[inline(always)]
pub fn is_judging() -> bool {
    config().threshold.is_none() && config().tier == Tier::Jit
}

pub fn in_force() -> Option<Config> {
    SETTINGS.is_on.get().then(config)
}

fn change(config: Config, is_on: bool) {
    SETTINGS.config.set(config);
    SETTINGS.is_on.set(is_on);
    SETTINGS.allowed.set(NO_VERSION);
    SETTINGS.denied.set(NO_VERSION);
}

pub fn switch_on(config: &Config) {
    change(*config, true);
}

pub fn switch_off() {
    change(DEFAULT, false);
}

pub fn allow_while_off() {
    SETTINGS.has_chosen_code.set(true);
    change(config(), SETTINGS.is_on.get());
}

/// Whether backedge is on, and no debugger, tracer, profiler, coverage tool or frame evaluator is watching.
#[inline(always)]
pub fn may_run(thread: Thread) -> bool {
    let version = thread.instrumentation_version();
    (version == SETTINGS.allowed.get() || version != SETTINGS.denied.get() && reconsider(version))
        && !hooks::has_other_evaluator()
}

#[cold]
fn reconsider(version: usize) -> bool {
    let is_allowed = (SETTINGS.is_on.get() || SETTINGS.has_chosen_code.get()) && !hooks::others_are_watching();
    if is_allowed { &SETTINGS.allowed } else { &SETTINGS.denied }.set(version);
    is_allowed
}

#[inline(always)]
pub fn count_instruction() {
    SETTINGS.instructions.set(SETTINGS.instructions.get() + 1);
}

/// How many instructions backedge's interpreter has run.
pub fn instructions() -> u64 {
    SETTINGS.instructions.get()
}

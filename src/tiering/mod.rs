//! Decides which tier runs each loop.

mod admission;
mod budget;
mod callbacks;
mod compile;
mod direct;
mod earnings;
mod heat;
mod installing;
mod ledger;
mod materialize;
mod naps;
mod payoff;
mod pending;
mod rebuild;
mod region;
mod settings;
mod unfinished;
mod unit;

use backedge_runtime::code::CodeObject;
use backedge_runtime::{Object, check, consumers, hooks, types};
use pyo3::prelude::*;
use pyo3::types::PyCode;

use crate::code::RECORDS;
use crate::report::Report;
use crate::{Config, Tier};
pub use budget::{Terms, charge};
pub use direct::unit_for;
pub use heat::Heat;
pub(crate) use materialize::materialize;
pub use region::Region;
pub use settings::{count_instruction, may_run};
pub use unit::{Ending, Unit};

/// Why backedge cannot run in this interpreter, in one line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(String);

fn install() -> Result<(), Unavailable> {
    check::layouts().map_err(Unavailable)?;
    if !RECORDS.register() {
        return Err(Unavailable("other extensions have taken every watcher of code objects".into()));
    }
    hooks::install(callbacks::LISTENER)
        .then_some(())
        .ok_or_else(|| Unavailable("another tool has the optimizer's id in sys.monitoring".into()))
}

/// Switches backedge on for the whole process, or changes its settings. Profiles, compiled code
/// and the report carry over. [`Tier::Off`] is the same as [`disable`].
pub fn enable(py: Python<'_>, config: &Config) -> Result<(), Unavailable> {
    if config.tier == Tier::Off {
        disable(py);
        return Ok(());
    }
    install()?;
    settings::switch_on(config);
    budget::renew();
    hooks::listen(true);
    consumers::install(callbacks::consume);
    Ok(())
}

/// Switches backedge off. Running loops go back to CPython.
pub fn disable(py: Python<'_>) {
    if enabled_with(py).is_some() {
        settings::switch_off();
        hooks::listen(false);
    }
}

/// The settings in force, or `None` while backedge is off.
pub fn enabled_with(_py: Python<'_>) -> Option<Config> {
    check::is_main_interpreter().then(settings::in_force)?
}

/// Visits `code` and the code nested in it.
fn mark(code: CodeObject, wanted: bool) {
    if let Some(record) = RECORDS.get(code) {
        record.wanted.set(Some(wanted));
        if wanted { hooks::listen_to(code) } else { record.reset() }
    }
    code.constants()
        .iter()
        .filter(|constant| constant.ty() == types::code())
        .for_each(|&nested| mark(CodeObject(nested), wanted));
}

/// Accelerates this code, and what it calls from its hot loops, even while backedge is off.
pub fn accelerate(code: &Bound<'_, PyCode>) -> Result<(), Unavailable> {
    install()?;
    settings::allow_while_off();
    mark(CodeObject(Object::of(code)), true);
    Ok(())
}

/// Leaves this code, and the code nested in it, to CPython.
pub fn exclude(code: &Bound<'_, PyCode>) {
    if check::layouts().is_ok() && RECORDS.register() {
        mark(CodeObject(Object::of(code)), false);
    }
}

/// What backedge has done so far.
pub fn report(_py: Python<'_>) -> Report {
    if check::is_main_interpreter() { ledger::report() } else { Report::default() }
}

//! Starts Python with given settings, and gathers the reports that its processes leave.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};
use pyo3::prelude::*;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use crate::environment::{REPORT, variant};
use crate::report::Report;
use crate::{BadVariable, Config, Stage, Tier};

/// The option that every command shares.
#[derive(Args)]
pub(super) struct Threshold {
    /// Take a loop from CPython after N iterations, whether or not compiling pays
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    threshold: Option<u32>,
}

impl Threshold {
    /// The environment's settings, overridden by the options that were given.
    pub(super) fn config(&self, tier: Option<Tier>) -> Result<Config, BadVariable> {
        let inherited = Config::from_env()?;
        Ok(Config {
            tier: tier.unwrap_or(inherited.tier),
            threshold: self.threshold.or(inherited.threshold),
            ..inherited
        })
    }
}

pub(super) fn a_tier() -> impl TypedValueParser<Value = Tier> {
    one_of(["jit", "interp", "off"])
}

pub(super) fn a_stage() -> impl TypedValueParser<Value = Stage> {
    one_of(["bytecode", "ir", "clif", "asm"])
}

fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    names: impl Into<PossibleValuesParser>,
) -> impl TypedValueParser<Value = T> {
    names.into().try_map(|name| variant(&name).ok_or("unknown name"))
}

/// The interpreter that this command is installed in, ready to run with these settings.
pub(super) fn python(py: Python<'_>, config: &Config, arguments: &[OsString]) -> PyResult<Command> {
    let executable: PathBuf = py.import("sys")?.getattr("executable")?.extract()?;
    let mut command = Command::new(executable);
    command.args(arguments);
    configure(&mut command, config);
    Ok(command)
}

pub(super) fn configure(command: &mut Command, config: &Config) {
    for (name, value) in config.to_variables() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    if locale_was_coerced() {
        command.env_remove("LC_CTYPE");
    }
}

/// In the C locale Python sets `LC_CTYPE` for itself (PEP 538). A child that inherited it would not
/// turn on UTF-8 mode, as it does when the user starts it.
fn locale_was_coerced() -> bool {
    fs::read("/proc/self/environ")
        .is_ok_and(|original| !original.split(|&byte| byte == 0).any(|entry| entry.starts_with(b"LC_CTYPE=")))
}

/// An exit status as a shell reports it.
pub(super) fn shell_status(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}

/// A temporary folder in which a program and its child processes each leave a report.
pub(super) struct Reports(TempDir);

impl Reports {
    pub(super) fn ask_of(command: &mut Command) -> Result<Self> {
        let folder = scratch_folder()?;
        command.env(REPORT, folder.path().join("{pid}.json"));
        Ok(Self(folder))
    }

    /// All the reports as one, or `None` if no process left any.
    pub(super) fn gather(self) -> Result<Option<Report>> {
        let mut reports = Vec::new();
        for entry in fs::read_dir(self.0.path())? {
            match serde_json::from_slice::<Report>(&fs::read(entry?.path())?) {
                Ok(report) => reports.push(report),
                // Its process has outlived the program and is still writing.
                Err(error) if error.is_eof() => {}
                Err(error) => return Err(error).context("cannot read the program's report"),
            }
        }
        Ok(reports.into_iter().reduce(Report::merged))
    }
}

pub(super) fn scratch_folder() -> Result<TempDir> {
    TempDir::with_prefix("backedge-").context("cannot make a temporary folder")
}

//! `backedge run`: replaces this process with the real `python`, so nothing about it is imitated.

use std::convert::Infallible;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use pyo3::prelude::*;

use super::launch::{self, Threshold};
use crate::environment::REPORT;
use crate::extension::run_plain;
use crate::{Config, Tier};

#[derive(Args)]
#[command(override_usage = "backedge run [OPTIONS] [SCRIPT | -m MODULE | -c CODE | -] [ARGS]...")]
pub(super) struct Options {
    /// The highest tier that a hot loop may reach [default: $BACKEDGE, or jit]
    #[arg(long, value_parser = launch::a_tier())]
    tier: Option<Tier>,
    #[command(flatten)]
    threshold: Threshold,
    /// Write a JSON report at exit; {pid} stands for the process id
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Passed to `python` as they are
    #[arg(value_name = "ARGS", trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub(super) fn run(py: Python<'_>, options: &Options) -> Result<Infallible> {
    let config = options.threshold.config(options.tier).unwrap_or_else(|bad| {
        run_plain(bad);
        Config::off()
    });
    let mut python = launch::python(py, &config, &options.arguments)?;
    if let Some(report) = &options.report {
        python.env(REPORT, report);
    }
    Err(python.exec()).with_context(|| format!("cannot run {:?}", python.get_program()))
}

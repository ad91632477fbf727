//! `backedge explain`: runs a program, then puts its report into words.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::fmt::Write as _;
use std::io::{self, Write as _};

use anyhow::{Context, Result};
use clap::Args;
use console::style;
use pyo3::prelude::*;

use super::launch::{self, Reports, Threshold};
use super::text::{counted, duration, place, printable, source_line, times};
use crate::environment::name_of;
use crate::extension::complain;
use crate::report::{Kind, Loop, Report, Site};
use crate::{Config, Stage, Tier};

/// How many exits, and how many generic operations, are listed for one loop.
const SITES_SHOWN: usize = 8;

#[derive(Args)]
#[command(override_usage = "backedge explain [OPTIONS] <SCRIPT | -m MODULE | -c CODE | -> [ARGS]...")]
pub(super) struct Options {
    #[command(flatten)]
    view: View,
    /// Passed to `python` as they are
    #[arg(value_name = "ARGS", required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

/// What to measure and show, on the command line and in a notebook.
#[derive(Args)]
pub(super) struct View {
    /// Also show each loop at this stage of compilation
    #[arg(long, value_name = "STAGE", value_parser = launch::a_stage())]
    dump: Option<Stage>,
    /// Show the N most costly loops
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    #[command(flatten)]
    threshold: Threshold,
}

pub(super) fn explain(py: Python<'_>, options: &Options) -> Result<i32> {
    let mut python = launch::python(py, &options.view.config()?, &options.arguments)?;
    let reports = Reports::ask_of(&mut python)?;
    let status = python.status().with_context(|| format!("cannot run {:?}", python.get_program()))?;
    // Ctrl-C was meant for the program. What it did until then is still worth explaining.
    let _interrupt = py.check_signals();

    match reports.gather()? {
        // Python has said why it failed, and there is nothing to add.
        Some(report) if report.loops.is_empty() && !status.success() => {}
        Some(report) => write!(io::stdout(), "\n{}", options.view.describe(py, &report)?)?,
        None => complain(format_args!(
            "the program left no report ({status}): it was killed, called os._exit() or ran with -S"
        )),
    }
    Ok(launch::shell_status(status))
}

impl View {
    pub(super) fn config(&self) -> Result<Config> {
        let config = self.threshold.config(Some(Tier::Jit))?;
        Ok(Config { timing: true, dump: self.dump, ..config })
    }

    pub(super) fn describe(&self, py: Python<'_>, report: &Report) -> Result<String> {
        let Report { totals, loops } = report;
        if loops.is_empty() {
            return Ok("No loop ran long enough to become hot. The time goes elsewhere: to \
                       start-up, imports, input and output, or code written in C.\n"
                .to_owned());
        }
        let mut out = String::new();
        let native = loops.iter().filter(|hot| hot.tier == Tier::Jit).count();
        writeln!(
            out,
            "{}, {native} in native code. Compiling took {}.",
            counted(loops.len() as u64, "hot loop"),
            duration(totals.compile_seconds),
        )?;
        for hot in loops.iter().take(self.top) {
            self.describe_loop(py, hot, &mut out)?;
        }
        if loops.len() > self.top {
            writeln!(out, "\nAnd {} more; --top shows them.", loops.len() - self.top)?;
        }
        Ok(out)
    }

    fn describe_loop(&self, py: Python<'_>, hot: &Loop, out: &mut String) -> Result<()> {
        let kind = match hot.kind {
            Kind::Loop => "loop in",
            Kind::Function => "function",
            Kind::Generator => "generator",
        };
        let place = style(place(&hot.file, hot.line)).bold();
        write!(out, "\n{place}  {kind} {}", printable(&hot.function))?;
        if hot.seconds > 0.0 {
            write!(out, "  {}", duration(hot.seconds))?;
        }
        writeln!(out)?;
        quote(py, &hot.file, hot.line, 4, out)?;
        writeln!(out, "  Runs in: {}", tier_in_words(hot))?;
        if let Some(reason) = &hot.not_compiled {
            writeln!(out, "  Not compiled: {}", printable(reason))?;
        }
        if !hot.iterators.is_empty() {
            writeln!(out, "  Iterates over: {}", printable(&hot.iterators.join(", ")))?;
        }
        list_sites(py, "Leaves native code at", &hot.exit_sites, hot, out)?;
        list_sites(py, "Generic operations, which are no faster than in CPython", &hot.generic, hot, out)?;
        if let (Some(stage), Some(dump)) = (self.dump, &hot.dump) {
            writeln!(out, "  As {}:", name_of(stage))?;
            for line in dump.lines() {
                writeln!(out, "    {}", printable(&line.replace('\t', "    ")))?;
            }
        }
        Ok(())
    }
}

pub(super) fn tier_in_words(hot: &Loop) -> String {
    match hot.tier {
        Tier::Off => "CPython".to_owned(),
        Tier::Interp => "backedge's interpreter".to_owned(),
        Tier::Jit if hot.compiled == 0 => "native code, as part of an outer loop or a caller".to_owned(),
        Tier::Jit => format!("native code, compiled {} and entered {}", times(hot.compiled), times(hot.entries),),
    }
}

/// Lists the most frequent sites in source order, grouped under their lines.
fn list_sites(py: Python<'_>, title: &str, sites: &[Site], hot: &Loop, out: &mut String) -> Result<()> {
    if sites.is_empty() {
        return Ok(());
    }
    let mut shown: Vec<&Site> = sites.iter().collect();
    shown.sort_by_key(|site| Reverse(site.count));
    shown.truncate(SITES_SHOWN);
    shown.sort_by_key(|&site| (site.file != hot.file, &site.file, site.line));

    writeln!(out, "  {title}:")?;
    for line in shown.chunk_by(|a, b| (&a.file, a.line) == (&b.file, b.line)) {
        let Site { file, line: number, .. } = line[0];
        if *file == hot.file {
            write!(out, "    line {number}")?;
        } else {
            write!(out, "    {}", place(file, *number))?;
        }
        if !quote(py, file, *number, 2, out)? {
            writeln!(out)?;
        }
        for site in line {
            writeln!(out, "      {} ({})", printable(&site.what), times(site.count))?;
        }
    }
    if sites.len() > SITES_SHOWN {
        writeln!(out, "    and {} less frequent", sites.len() - SITES_SHOWN)?;
    }
    Ok(())
}

/// Writes a source line and ends the line of output. Returns false if there is no source.
fn quote(py: Python<'_>, file: &str, line: u32, indent: usize, out: &mut String) -> Result<bool> {
    let source = source_line(py, file, line)?;
    if !source.is_empty() {
        writeln!(out, "{:indent$}{}", "", style(&source).cyan())?;
    }
    Ok(!source.is_empty())
}

//! `backedge compare`: runs programs in each tier, in fresh processes, and reports on them.

pub(super) mod measure;
mod page;
pub(super) mod results;
pub(super) mod table;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, value_parser};
use indicatif::{ProgressBar, ProgressStyle};
use pyo3::prelude::*;
use wait4::Wait4;
use walkdir::{DirEntry, WalkDir};

use self::measure::{Capture, Run, TIERS};
use self::results::{Comparison, Program};
use super::launch::{self, Reports, Threshold};
use super::text::printable;
use crate::Tier;
use crate::environment::REPORT;
use crate::extension::complain;

#[derive(Args)]
#[command(override_usage = "backedge compare [OPTIONS] <SCRIPT | FOLDER | -m MODULE | -c CODE> [ARGS]...")]
pub(super) struct Options {
    #[command(flatten)]
    rounds: Rounds,
    /// Also run another interpreter, as in --with 'pypy=pypy3 -O'
    #[arg(long = "with", value_name = "NAME=COMMAND", value_parser = Peer::parse)]
    peers: Vec<Peer>,
    /// Give every run this file as its standard input [default: none]
    #[arg(long, value_name = "FILE")]
    stdin: Option<PathBuf>,
    /// Write the results as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the results as one self-contained page with charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Passed to `python` as they are; a folder stands for each script in it
    #[arg(value_name = "ARGS", required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

/// How to run the tiers, on the command line and in a notebook.
#[derive(Args)]
pub(super) struct Rounds {
    /// How many times each tier runs
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    pub(super) runs: u32,
    #[command(flatten)]
    pub(super) threshold: Threshold,
}

/// Another interpreter.
#[derive(Clone)]
struct Peer {
    name: String,
    program: String,
    arguments: Vec<String>,
}

impl Peer {
    fn parse(text: &str) -> Result<Self> {
        let (name, command) = text.split_once('=').context("expected NAME=COMMAND")?;
        let mut words = shlex::split(command).context("the command has an unclosed quote")?.into_iter();
        ensure!(!name.is_empty(), "the name is empty");
        Ok(Self {
            name: printable(name),
            program: words.next().context("the command is empty")?,
            arguments: words.collect(),
        })
    }
}

/// A program's name, and the arguments that make an interpreter run it.
struct Target {
    name: String,
    arguments: Vec<OsString>,
}

pub(super) fn compare(py: Python<'_>, options: &Options) -> Result<i32> {
    let targets = targets(&options.arguments)?;
    let runners = options.runners()?;
    // A file that cannot be written should be found out before the runs, not after them.
    for path in options.json.iter().chain(&options.html) {
        File::options().create(true).append(true).open(path).with_context(|| cannot_write(path))?;
    }

    let steps = targets.len() as u64 * runners.len() as u64 * u64::from(options.rounds.runs);
    let progress = ProgressBar::new(steps).with_style(ProgressStyle::with_template("{bar:24} {pos}/{len} {wide_msg}")?);
    let mut programs = Vec::new();
    for target in targets {
        let capture = Capture::new()?;
        let program = measure::measure(py, &target.name, &runners, options.rounds.runs, &capture, |index| {
            progress.set_message(format!("{} in {}", target.name, runners[index]));
            let run = options.run(py, index, &target, &capture);
            progress.inc(1);
            run
        })?;
        progress.suspend(|| show(&program, &capture))?;
        programs.push(program);
    }
    progress.finish_and_clear();

    let comparison = Comparison::new(py, options.rounds.runs, programs);
    if comparison.programs.len() > 1 {
        write!(io::stdout(), "{}", table::summary(&comparison))?;
    }
    if let Some(path) = &options.json {
        fs::write(path, serde_json::to_string_pretty(&comparison)? + "\n").with_context(|| cannot_write(path))?;
    }
    if let Some(path) = &options.html {
        fs::write(path, page::render(&comparison)?).with_context(|| cannot_write(path))?;
    }
    if let Some(difference) = comparison.programs.iter().find_map(Program::first_difference) {
        bail!(difference);
    }
    Ok(comparison.programs.iter().find_map(|program| program.failed_with).unwrap_or(0))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// Prints a program's table, or what Python printed if it failed.
fn show(program: &Program, capture: &Capture) -> io::Result<()> {
    let Some(status) = program.failed_with else {
        return writeln!(io::stdout(), "{}", table::program(program));
    };
    io::copy(&mut File::open(capture.stdout())?, &mut io::stdout())?;
    io::stdout().flush()?;
    io::copy(&mut File::open(capture.stderr())?, &mut io::stderr())?;
    complain(format_args!("{} fails in plain CPython, with status {status}", program.name));
    Ok(())
}

/// One target, or one for each script if the first argument is a folder that Python cannot run.
fn targets(arguments: &[OsString]) -> Result<Vec<Target>> {
    let target = |arguments: Vec<OsString>| {
        let words: Vec<_> = arguments.iter().map(|word| word.to_string_lossy()).collect();
        Target { name: printable(&words.join(" ")), arguments }
    };
    let folder = Path::new(&arguments[0]);
    if !folder.is_dir() || folder.join("__main__.py").exists() {
        return Ok(vec![target(arguments.to_vec())]);
    }
    let public = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with(['.', '_']);
    let mut targets = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(public) {
        let script = entry?.into_path();
        if script.extension().is_some_and(|extension| extension == "py") && script.is_file() {
            targets.push(target([&[script.into()], &arguments[1..]].concat()));
        }
    }
    ensure!(!targets.is_empty(), "there are no .py files in {}", folder.display());
    Ok(targets)
}

impl Options {
    /// The tiers, then the peers.
    fn runners(&self) -> Result<Vec<String>> {
        let mut runners = measure::tier_names();
        for Peer { name, .. } in &self.peers {
            ensure!(!runners.contains(name), "--with: the name {name} is taken");
            runners.push(name.clone());
        }
        Ok(runners)
    }

    /// Runs the target once, with the runner at this index.
    fn run(&self, py: Python<'_>, index: usize, target: &Target, capture: &Capture) -> Result<Run> {
        let tier = TIERS.get(index).copied().unwrap_or(Tier::Off);
        let config = self.rounds.threshold.config(Some(tier))?;
        let mut command = match index.checked_sub(TIERS.len()) {
            None => launch::python(py, &config, &target.arguments)?,
            Some(peer) => {
                let mut command = Command::new(&self.peers[peer].program);
                launch::configure(&mut command, &config);
                command.args(&self.peers[peer].arguments).args(&target.arguments);
                command
            }
        };
        command.env_remove(REPORT);
        let reports = (tier != Tier::Off).then(|| Reports::ask_of(&mut command)).transpose()?;
        // Otherwise a program that prints a set of strings could not be checked.
        if std::env::var_os("PYTHONHASHSEED").is_none() {
            command.env("PYTHONHASHSEED", "1");
        }
        let stdin = match &self.stdin {
            Some(path) => File::open(path).with_context(|| format!("cannot read {}", path.display()))?.into(),
            None => Stdio::null(),
        };
        command.stdin(stdin).stdout(File::create(capture.stdout())?).stderr(File::create(capture.stderr())?);

        let start = Instant::now();
        let child = command.spawn().with_context(|| format!("cannot run {:?}", command.get_program()))?;
        let ended = child.wait4()?;
        let seconds = start.elapsed().as_secs_f64();
        py.check_signals()?;
        Ok(Run {
            seconds,
            status: launch::shell_status(ended.status),
            peak_bytes: Some(ended.rusage.maxrss),
            report: reports.map(Reports::gather).transpose()?.flatten(),
        })
    }
}

//! Runs one program in interleaved rounds, and checks each run against the first plain one.
//!
//! Output stays in files. A child's peak memory starts from its parent's, so a large output held
//! here would be charged to every later run.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::Result;
use pyo3::prelude::*;
use tempfile::TempDir;

use super::results::{HotLoop, Program, Timing};
use crate::Tier;
use crate::cli::launch::scratch_folder;
use crate::cli::text::excerpt;
use crate::environment::name_of;
use crate::report::Report;

/// The first runners of every comparison. Plain CPython is the reference for the rest.
pub(in crate::cli) const TIERS: [Tier; 3] = [Tier::Off, Tier::Interp, Tier::Jit];
const PLAIN: usize = 0;
pub(super) const JIT: usize = 2;

/// How many of the JIT's loops the results name.
const LOOPS_KEPT: usize = 5;

/// The names of [`TIERS`] as runners.
pub(in crate::cli) fn tier_names() -> Vec<String> {
    TIERS.map(|tier| if tier == Tier::Off { "cpython".to_owned() } else { name_of(tier) }).into()
}

/// What one run did, apart from its output.
pub(in crate::cli) struct Run {
    pub(in crate::cli) seconds: f64,
    pub(in crate::cli) status: i32,
    pub(in crate::cli) peak_bytes: Option<u64>,
    pub(in crate::cli) report: Option<Report>,
}

/// The files into which each run writes.
pub(in crate::cli) struct Capture(TempDir);

impl Capture {
    pub(in crate::cli) fn new() -> Result<Self> {
        scratch_folder().map(Self)
    }

    pub(in crate::cli) fn stdout(&self) -> PathBuf {
        self.0.path().join("stdout")
    }

    pub(super) fn stderr(&self) -> PathBuf {
        self.0.path().join("stderr")
    }

    fn reference(&self) -> PathBuf {
        self.0.path().join("reference")
    }
}

/// One runner's runs, and the first way in which they departed from the reference.
#[derive(Default)]
struct Record {
    runs: Vec<Run>,
    wrong_status: Option<String>,
    wrong_output: Option<String>,
}

impl Record {
    fn check(&mut self, run: &Run, capture: &Capture) -> io::Result<()> {
        if run.status != 0 && self.wrong_status.is_none() {
            let stderr = fs::read(capture.stderr())?;
            let stderr = String::from_utf8_lossy(&stderr);
            let last_words = stderr.trim_end().lines().next_back();
            let last_words = last_words.map_or(String::new(), |line| format!(" ({})", excerpt(line)));
            self.wrong_status = Some(format!("exit status is {}, not 0{last_words}", run.status));
        }
        if self.wrong_output.is_none() {
            self.wrong_output = first_difference(&capture.reference(), &capture.stdout())?;
        }
        Ok(())
    }
}

/// Calls `run` with the index of each runner, `rounds` times over. It must leave its output in
/// `capture`. If the first plain run fails, that is the only run.
pub(in crate::cli) fn measure(
    py: Python<'_>,
    name: &str,
    runners: &[String],
    rounds: u32,
    capture: &Capture,
    mut run: impl FnMut(usize) -> Result<Run>,
) -> Result<Program> {
    let mut program = Program { name: name.to_owned(), ..Program::default() };
    let mut records: Vec<Record> = runners.iter().map(|_| Record::default()).collect();
    for round in 0..rounds {
        for (index, record) in records.iter_mut().enumerate() {
            let run = run(index)?;
            if (round, index) != (0, PLAIN) {
                record.check(&run, capture)?;
            } else if run.status == 0 {
                fs::rename(capture.stdout(), capture.reference())?;
            } else {
                return Ok(Program { failed_with: Some(run.status), ..program });
            }
            record.runs.push(run);
        }
    }
    // Nobody is blamed before plain CPython has been seen to agree with itself.
    if rounds == 1 && records.iter().any(|record| record.wrong_output.is_some()) {
        records[PLAIN].check(&run(PLAIN)?, capture)?;
    }

    let plain = &records[PLAIN];
    let (status_varies, output_varies) = (plain.wrong_status.is_some(), plain.wrong_output.is_some());
    program.varies = plain.wrong_status.clone().or(plain.wrong_output.clone());
    for (runner, record) in runners.iter().zip(&records) {
        let status = record.wrong_status.clone().filter(|_| !status_varies);
        let output = record.wrong_output.clone().filter(|_| !status_varies && !output_varies);
        program.timings.push(Timing::new(runner, &record.runs, &plain.runs, status.or(output)));
    }
    if let Some(report) = records[JIT].runs.last().and_then(|run| run.report.as_ref()) {
        let loops = report.loops.iter().take(LOOPS_KEPT);
        program.loops = loops.map(|hot| HotLoop::new(py, hot)).collect::<PyResult<_>>()?;
    }
    Ok(program)
}

/// Describes the first line on which two outputs differ.
fn first_difference(expected: &Path, actual: &Path) -> io::Result<Option<String>> {
    let mut files = [BufReader::new(File::open(expected)?), BufReader::new(File::open(actual)?)];
    let mut lines = [Vec::new(), Vec::new()];
    for number in 1_u64.. {
        for (file, line) in files.iter_mut().zip(&mut lines) {
            line.clear();
            file.read_until(b'\n', line)?;
        }
        let [expected, actual] = &lines;
        if expected != actual {
            return Ok(Some(describe(number, expected, actual)));
        }
        if expected.is_empty() {
            break;
        }
    }
    Ok(None)
}

fn describe(number: u64, expected: &[u8], actual: &[u8]) -> String {
    // Start near the difference, which may lie far into a long line.
    let shared = expected.iter().zip(actual).take_while(|(a, b)| a == b).count();
    let skipped = shared.saturating_sub(40);
    let both_end = expected.ends_with(b"\n") && actual.ends_with(b"\n");
    let quoted = |line: &[u8]| {
        if line.is_empty() {
            return "the end of the output".to_owned();
        }
        let text = String::from_utf8_lossy(&line[skipped..line.len() - usize::from(both_end)]);
        format!("\"{}{}\"", if skipped > 0 { "…" } else { "" }, excerpt(&text))
    };
    format!("output line {number} is {}, not {}", quoted(actual), quoted(expected))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_is_shown_even_when_it_is_far_along_or_invisible() {
        let long = |end: &str| format!("{}{end}\n", "x".repeat(500)).into_bytes();
        let far = describe(1, &long("a"), &long("b"));
        assert!(far.contains("xb\", not \"…x") && far.ends_with("xa\""), "{far}");
        assert_eq!(describe(2, b"a\n", b"a"), r#"output line 2 is "a", not "a\n""#);
        assert_eq!(describe(3, b"", b"a\n"), r#"output line 3 is "a\n", not the end of the output"#);
    }
}

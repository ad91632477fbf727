//! What a comparison found. This is the shape of `--json`, and the table and the page show it.

use pyo3::prelude::*;
use serde::Serialize;

use super::measure::{JIT, Run};
use crate::Tier;
use crate::cli::explain::tier_in_words;
use crate::cli::text::{duration, place, source_line};
use crate::report::Loop;

#[derive(Serialize)]
pub(super) struct Comparison {
    pub(super) backedge: &'static str,
    pub(super) python: String,
    pub(super) runs: u32,
    pub(super) programs: Vec<Program>,
    /// Over the programs on which each runner agreed with plain CPython.
    pub(super) geometric_means: Vec<Mean>,
}

#[derive(Serialize)]
pub(super) struct Mean {
    pub(super) runner: String,
    pub(super) speedup: Option<f64>,
}

#[derive(Default, Serialize)]
pub(in crate::cli) struct Program {
    pub(super) name: String,
    /// The exit status, if it failed in plain CPython. Then it has no timings.
    pub(super) failed_with: Option<i32>,
    /// How two plain runs differed. Then its output could not be checked.
    pub(super) varies: Option<String>,
    /// Plain CPython's first.
    pub(super) timings: Vec<Timing>,
    /// The first few loops of the JIT's report.
    pub(super) loops: Vec<HotLoop>,
}

#[derive(Serialize)]
pub(super) struct Timing {
    pub(super) runner: String,
    pub(super) seconds: Vec<f64>,
    pub(super) median: f64,
    pub(super) fastest: f64,
    pub(super) slowest: f64,
    /// Plain CPython's median over this one.
    pub(super) speedup: f64,
    /// Whether the times overlap plain CPython's.
    pub(super) within_noise: bool,
    pub(super) compiled: Option<u64>,
    pub(super) compile_seconds: Option<f64>,
    pub(super) peak_bytes: Option<u64>,
    /// How it disagreed with plain CPython.
    pub(super) differs: Option<String>,
}

#[derive(Serialize)]
pub(super) struct HotLoop {
    pub(super) place: String,
    pub(super) source: String,
    pub(super) tier: Tier,
    pub(super) runs_in: String,
    pub(super) not_compiled: Option<String>,
}

impl Comparison {
    pub(super) fn new(py: Python<'_>, runs: u32, programs: Vec<Program>) -> Self {
        let measured = || programs.iter().filter(|program| program.failed_with.is_none());
        let runners = measured().next().map_or(&[][..], |program| &program.timings);
        let mean = |(index, timing): (usize, &Timing)| {
            let agreed = measured().map(|program| &program.timings[index]).filter(|timing| timing.differs.is_none());
            let logs: Vec<f64> = agreed.map(|timing| timing.speedup.ln()).collect();
            Mean {
                runner: timing.runner.clone(),
                speedup: (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp()),
            }
        };
        let version = py.version_info();
        Self {
            backedge: env!("CARGO_PKG_VERSION"),
            python: format!("{}.{}.{}", version.major, version.minor, version.patch),
            runs,
            geometric_means: runners.iter().enumerate().skip(1).map(mean).collect(),
            programs,
        }
    }
}

impl Mean {
    pub(super) fn cell(&self) -> String {
        self.speedup.map_or("-".to_owned(), ratio)
    }
}

impl Program {
    pub(in crate::cli) fn first_difference(&self) -> Option<String> {
        Some(format!("{}: {}", self.name, self.differences().next()?))
    }

    fn differences(&self) -> impl Iterator<Item = String> {
        self.timings.iter().filter_map(|timing| {
            Some(format!("{} differs from plain CPython: {}", timing.runner, timing.differs.as_ref()?))
        })
    }

    /// What a reader should know beside the numbers, a sentence each.
    pub(super) fn remarks(&self) -> Vec<String> {
        if let Some(status) = self.failed_with {
            return vec![format!("It fails in plain CPython, with status {status}.")];
        }
        let mut remarks: Vec<_> = self.differences().map(|difference| difference + ".").collect();
        if let Some(how) = &self.varies {
            remarks.push(format!("Its output varies between plain runs, so it was not checked: {how}."));
        } else if remarks.is_empty() {
            remarks.push("Output and exit status agree.".to_owned());
        }
        if self.timings[JIT].compiled == Some(0) && self.loops.iter().all(|hot| hot.tier != Tier::Jit) {
            remarks.push("The JIT compiled nothing; `backedge explain` says why.".to_owned());
        }
        remarks
    }
}

/// The headings of [`Timing::cells`].
pub(super) const COLUMNS: [&str; 6] = ["", "median", "spread", "speed-up", "compile time", "peak memory"];

impl Timing {
    pub(super) fn new(runner: &str, runs: &[Run], plain: &[Run], differs: Option<String>) -> Self {
        let times = |runs: &[Run]| runs.iter().map(|run| run.seconds).collect::<Vec<_>>();
        let ([fastest, median, slowest], base) = (spread(times(runs)), spread(times(plain)));
        let totals: Vec<_> = runs.iter().filter_map(|run| Some(&run.report.as_ref()?.totals)).collect();
        let compile_times: Vec<_> = totals.iter().map(|totals| totals.compile_seconds).collect();
        Self {
            runner: runner.to_owned(),
            seconds: times(runs),
            median,
            fastest,
            slowest,
            speedup: base[1] / median,
            within_noise: !std::ptr::eq(runs, plain) && fastest <= base[2] && base[0] <= slowest,
            compiled: totals.iter().map(|totals| totals.compiled).max(),
            compile_seconds: (!totals.is_empty()).then(|| spread(compile_times)[1]),
            peak_bytes: runs.iter().filter_map(|run| run.peak_bytes).max(),
            differs,
        }
    }

    pub(super) fn speedup_cell(&self) -> String {
        match (&self.differs, self.within_noise) {
            (Some(_), _) => "differs".to_owned(),
            (None, true) => "within noise".to_owned(),
            (None, false) => ratio(self.speedup),
        }
    }

    pub(super) fn cells(&self) -> [String; 6] {
        let half_range = (self.slowest - self.fastest) / 2.0 / self.median;
        let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".to_owned());
        [
            self.runner.clone(),
            duration(self.median),
            or_dash((self.seconds.len() > 1).then(|| format!("±{:.1}%", half_range * 100.0))),
            self.speedup_cell(),
            or_dash(self.compile_seconds.filter(|&seconds| seconds > 0.0).map(duration)),
            or_dash(self.peak_bytes.map(|bytes| format!("{:.1} MB", bytes as f64 / 1e6))),
        ]
    }
}

impl HotLoop {
    pub(super) fn new(py: Python<'_>, hot: &Loop) -> PyResult<Self> {
        Ok(Self {
            place: place(&hot.file, hot.line),
            source: source_line(py, &hot.file, hot.line)?,
            tier: hot.tier,
            runs_in: tier_in_words(hot),
            not_compiled: hot.not_compiled.clone(),
        })
    }
}

fn ratio(speedup: f64) -> String {
    format!("{speedup:.*}x", if speedup < 10.0 { 2 } else { 1 })
}

/// The least, the median and the greatest of at least one value.
fn spread(mut values: Vec<f64>) -> [f64; 3] {
    values.sort_by(f64::total_cmp);
    let last = values.len() - 1;
    [values[0], values[last / 2].midpoint(values[last.div_ceil(2)]), values[last]]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(times: &[f64]) -> Vec<Run> {
        times.iter().map(|&seconds| Run { seconds, status: 0, peak_bytes: None, report: None }).collect()
    }

    #[test]
    fn the_speedup_is_a_ratio_of_medians() {
        let timing = Timing::new("jit", &runs(&[3.0, 1.0, 2.0, 2.0]), &runs(&[9.0, 50.0, 7.0, 11.0]), None);
        assert_eq!(timing.cells(), ["jit", "2.00 s", "±50.0%", "5.00x", "-", "-"]);
    }

    #[test]
    fn overlapping_times_are_called_noise() {
        let plain = runs(&[1.0, 1.1, 1.2]);
        let cell = |runs: &[Run]| Timing::new("x", runs, &plain, None).speedup_cell();
        assert_eq!(cell(&runs(&[0.8, 0.9, 1.05])), "within noise");
        assert_eq!(cell(&runs(&[2.1, 2.2, 2.3])), "0.50x");
        assert_eq!(cell(&plain), "1.00x");
    }
}

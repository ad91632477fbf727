//! The results as one page with no scripts and no links. The template escapes every value.

use askama::Template;

use super::results::{COLUMNS, Comparison, Program, Timing};
use crate::cli::text::{counted, duration};

/// The share of a chart's width, in percent, that its longest bar takes. Labels use the rest.
const LONGEST_BAR: f64 = 80.0;
/// How many runners the style sheet has colours for.
const COLOURS: usize = 7;

#[derive(Template)]
#[template(path = "compare.html")]
struct Page<'a> {
    comparison: &'a Comparison,
    /// Speed-ups on one scale, if there are several programs.
    overview: Vec<(&'a Program, Vec<Bar>)>,
}

/// A bar, with positions in percent of the chart's width.
struct Bar {
    colour: usize,
    length: f64,
    /// The ends of its whisker.
    range: (f64, f64),
    label: String,
}

pub(super) fn render(comparison: &Comparison) -> askama::Result<String> {
    let programs = &comparison.programs;
    let counts = |timing: &&Timing| timing.differs.is_none();
    let timings = programs.iter().flat_map(|program| &program.timings).filter(counts);
    let scale = LONGEST_BAR / timings.map(|timing| timing.speedup).fold(1.0, f64::max);
    let speedup_bar = |(index, timing): (usize, &Timing)| {
        let length = if counts(&timing) { timing.speedup * scale } else { 0.0 };
        let label = format!("{} {}", timing.runner, timing.speedup_cell());
        Bar { colour: index % COLOURS, length, range: (length, length), label }
    };
    let overview = programs
        .iter()
        .filter(|_| programs.len() > 1)
        .map(|program| (program, program.timings.iter().enumerate().map(speedup_bar).collect()))
        .collect();
    Page { comparison, overview }.render()
}

fn time_bars(program: &Program) -> Vec<Bar> {
    let scale = LONGEST_BAR / program.timings.iter().map(|timing| timing.slowest).fold(0.0, f64::max);
    let bar = |(index, timing): (usize, &Timing)| Bar {
        colour: index % COLOURS,
        length: timing.median * scale,
        range: (timing.fastest * scale, timing.slowest * scale),
        label: format!("{} {}", timing.runner, duration(timing.median)),
    };
    program.timings.iter().enumerate().map(bar).collect()
}

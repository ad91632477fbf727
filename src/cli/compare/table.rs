//! The results as text.

use std::iter;

use comfy_table::{CellAlignment, Table, presets};
use console::style;

use super::results::{COLUMNS, Comparison, Mean, Program, Timing};

/// One row for each runner, then the remarks.
pub(in crate::cli) fn program(program: &Program) -> String {
    let table = table(COLUMNS, program.timings.iter().map(Timing::cells));
    format!("{}\n{table}\n{}\n", style(&program.name).bold(), program.remarks().join("\n"))
}

/// One row of speed-ups for each program, then their means.
pub(super) fn summary(comparison: &Comparison) -> String {
    let means = &comparison.geometric_means;
    let row = |name: &str, cells: Vec<String>| iter::once(name.to_owned()).chain(cells).collect::<Vec<_>>();
    let programs = comparison.programs.iter().map(|program| match program.timings.split_first() {
        Some((_, others)) => row(&program.name, others.iter().map(Timing::speedup_cell).collect()),
        None => row(&program.name, vec!["fails".to_owned()]),
    });
    let table = table(
        row("", means.iter().map(|mean| mean.runner.clone()).collect()),
        programs.chain([row("geometric mean", means.iter().map(Mean::cell).collect())]),
    );
    format!("{}\n{table}\n", style("Speed-up over plain CPython").bold())
}

fn table(header: impl Into<comfy_table::Row>, rows: impl Iterator<Item: Into<comfy_table::Row>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    for column in table.column_iter_mut().skip(1) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table.trim_fmt()
}

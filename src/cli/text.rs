//! Numbers and users' text, as the commands show them.

use std::env;
use std::path::Path;

use indicatif::HumanCount;
use pyo3::prelude::*;

/// Escapes control characters, so that a file name or a line cannot command the terminal.
pub(super) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// The start of a line that may be too long to show.
pub(super) fn excerpt(line: &str) -> String {
    console::truncate_str(&printable(line), 120, "…").into_owned()
}

/// `file:line`, relative to the working directory if the file is inside it.
pub(super) fn place(file: &str, line: u32) -> String {
    let here = env::current_dir().unwrap_or_default();
    let file = Path::new(file).strip_prefix(here).unwrap_or(Path::new(file));
    format!("{}:{line}", printable(&file.to_string_lossy()))
}

/// A line of source without its indentation, or nothing if it cannot be read. Python decodes it,
/// which honours coding lines and finds notebook cells.
pub(super) fn source_line(py: Python<'_>, file: &str, line: u32) -> PyResult<String> {
    // The line cache would answer with this command's own `-c` text or input.
    if matches!(file, "<string>" | "<stdin>") {
        return Ok(String::new());
    }
    let text = py.import("linecache")?.call_method1("getline", (file, line))?;
    Ok(excerpt(text.str()?.to_string_lossy().trim()))
}

/// A time, to about three figures.
pub(super) fn duration(seconds: f64) -> String {
    match seconds {
        ..0.01 => format!("{:.2} ms", seconds * 1e3),
        ..0.1 => format!("{:.1} ms", seconds * 1e3),
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        _ => format!("{seconds:.2} s"),
    }
}

/// "1 loop" or "1,200 loops".
pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

/// "once" or "1,200 times".
pub(super) fn times(count: u64) -> String {
    if count == 1 { "once".to_owned() } else { counted(count, "time") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_text() {
        assert_eq!(printable("é\x1b[2J\n"), r"é\u{1b}[2J\n");
    }

    #[test]
    fn durations_keep_three_figures() {
        let shown = [0.001_234, 0.012_34, 0.123_4, 1.234].map(duration);
        assert_eq!(shown, ["1.23 ms", "12.3 ms", "123 ms", "1.23 s"]);
    }
}

//! Sums and differences of reports.

use std::collections::HashMap;

use super::{Loop, Report, Site};

impl Site {
    /// Whether the two differ only in their counts.
    pub(crate) fn is_at_same_place(&self, other: &Self) -> bool {
        (&self.file, self.line, &self.what) == (&other.file, other.line, &other.what)
    }
}

impl Loop {
    /// What identifies a loop across reports. Loops that share a line also share a key.
    fn key(&self) -> (String, u32, String) {
        (self.file.clone(), self.line, self.function.clone())
    }

    /// Replaces each count `n` with `combine(n, the same count in other)`.
    fn combine(&mut self, other: &Self, combine: fn(u64, u64) -> u64) {
        self.compiled = combine(self.compiled, other.compiled);
        self.entries = combine(self.entries, other.entries);
        for (reason, &count) in &other.exits {
            let own = self.exits.entry(reason.clone()).or_default();
            *own = combine(*own, count);
        }
        self.exits.retain(|_, count| *count > 0);
        for site in &other.exit_sites {
            match self.exit_sites.iter_mut().find(|own| own.is_at_same_place(site)) {
                Some(own) => own.count = combine(own.count, site.count),
                None => self.exit_sites.push(Site { count: combine(0, site.count), ..site.clone() }),
            }
        }
        self.exit_sites.retain(|site| site.count > 0);
    }
}

impl Report {
    /// This report and another process's, with a loop that both ran listed once.
    #[must_use]
    pub fn merged(mut self, other: Self) -> Self {
        self.totals.compiled += other.totals.compiled;
        self.totals.entries += other.totals.entries;
        self.totals.exits += other.totals.exits;
        self.totals.compile_seconds += other.totals.compile_seconds;
        self.totals.code_bytes += other.totals.code_bytes;

        let mut unmatched = self.positions();
        for hot in other.loops {
            match unmatched.get_mut(&hot.key()).and_then(Vec::pop) {
                Some(index) => {
                    self.loops[index].combine(&hot, u64::saturating_add);
                    self.loops[index].seconds += hot.seconds;
                }
                None => self.loops.push(hot),
            }
        }
        self.sorted()
    }

    /// What has happened since an earlier report of the same process. Loops that did nothing in
    /// between are left out. Counts of compiles and of code bytes that describe the loops' present
    /// state are kept.
    #[must_use]
    pub fn since(mut self, earlier: &Self) -> Self {
        self.totals.compiled -= earlier.totals.compiled.min(self.totals.compiled);
        self.totals.entries -= earlier.totals.entries.min(self.totals.entries);
        self.totals.exits -= earlier.totals.exits.min(self.totals.exits);
        self.totals.compile_seconds -= earlier.totals.compile_seconds;

        // Source that is run again makes new loops with the old keys, so pair equal loops first.
        let mut unmatched = earlier.positions();
        self.loops.retain(|hot| {
            let Some(twins) = unmatched.get_mut(&hot.key()) else {
                return true;
            };
            let idle = twins.iter().position(|&index| earlier.loops[index] == *hot);
            idle.map(|position| twins.remove(position)).is_none()
        });
        for hot in &mut self.loops {
            if let Some(index) = unmatched.get_mut(&hot.key()).and_then(Vec::pop) {
                let (before, compiled) = (&earlier.loops[index], hot.compiled);
                if before.entries <= hot.entries && before.seconds <= hot.seconds {
                    hot.combine(before, u64::saturating_sub);
                    hot.seconds -= before.seconds;
                    hot.compiled = compiled;
                }
            }
        }
        self.sorted()
    }

    /// The indices of the loops with each key, the first loop's last.
    fn positions(&self) -> HashMap<(String, u32, String), Vec<usize>> {
        let mut positions: HashMap<_, Vec<_>> = HashMap::new();
        for (index, hot) in self.loops.iter().enumerate().rev() {
            positions.entry(hot.key()).or_default().push(index);
        }
        positions
    }

    pub(crate) fn sorted(mut self) -> Self {
        self.loops.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        self
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A report of loops given as (line, seconds, exits).
    fn report(loops: &[(u32, f64, u64)]) -> Report {
        let loops = loops.iter().map(|&(line, seconds, exits)| {
            let site = json!({"file": "a.py", "line": line, "what": "overflow", "count": exits});
            serde_json::from_value(json!({
                "file": "a.py", "line": line, "function": "f", "kind": "loop", "iterators": [],
                "tier": "jit", "compiled": 1, "entries": exits, "seconds": seconds,
                "exits": {"overflow": exits}, "exit_sites": [site], "generic": [],
            }))
            .unwrap()
        });
        Report { loops: loops.collect(), ..Report::default() }
    }

    fn summary(report: &Report) -> Vec<(u32, f64, u64)> {
        let row = |hot: &Loop| {
            assert_eq!(hot.exits["overflow"], hot.exit_sites[0].count);
            (hot.line, hot.seconds, hot.exit_sites[0].count)
        };
        report.loops.iter().map(row).collect()
    }

    #[test]
    fn a_loop_that_two_processes_ran_is_summed() {
        let merged = report(&[(1, 3.0, 1), (2, 2.0, 1)]).merged(report(&[(2, 2.0, 4), (3, 1.0, 1)]));
        assert_eq!(summary(&merged), [(2, 4.0, 5), (1, 3.0, 1), (3, 1.0, 1)]);
    }

    #[test]
    fn a_difference_leaves_out_idle_loops() {
        let earlier = report(&[(1, 9.0, 1), (2, 8.0, 2)]);
        let later = report(&[(1, 9.0, 1), (2, 9.0, 5), (1, 2.0, 1)]);
        assert_eq!(summary(&later.since(&earlier)), [(1, 2.0, 1), (2, 1.0, 3)]);
    }
}

//! The passes between the builder and Cranelift.

#![forbid(unsafe_code)]

mod counters;
mod dead_code;
mod numbering;
mod params;
mod references;
mod selects;
mod strips;

use crate::ir::{Graph, verify};

type Pass = fn(&mut Graph);

const PASSES: [(&str, Pass); 11] = [
    ("params", params::simplify),
    ("numbering", numbering::run),
    ("params", params::simplify),
    ("dead code", dead_code::remove),
    ("selects", selects::run),
    ("params", params::simplify),
    ("strips", strips::run),
    ("counters", counters::run),
    ("dead code", dead_code::remove),
    ("references", references::insert),
    ("dead code", dead_code::remove),
];

/// Runs every pass, verifying the graph after each if asked to.
pub fn optimize(graph: &mut Graph, verifying: bool) {
    let check = |graph: &Graph, after: &str| {
        if verifying && let Err(fault) = verify(graph) {
            panic!("after {after}: {fault}\n{graph}");
        }
    };
    check(graph, "building");
    for (name, pass) in PASSES {
        pass(graph);
        check(graph, name);
    }
}

//! The tiers side by side, the cost of crossing into native code, and compile time.

mod support;

use backedge::Tier;
use criterion::{BenchmarkId, Criterion, SamplingMode, criterion_group, criterion_main};
use support::{Nanoseconds, TIERS};

const KERNELS: &str = include_str!("kernels/tiers.py");

/// Makes a loop leave CPython at once, and compiles it whether or not that pays.
const FORCED: Option<u32> = Some(2);

/// Times one step of `kernel` in each tier.
fn in_each_tier(criterion: &mut Criterion<Nanoseconds>, group: &str, kernel: &str, threshold: Option<u32>) {
    let mut group = criterion.benchmark_group(group);
    for (name, tier) in TIERS {
        let (_, script) = support::load(KERNELS, tier, threshold);
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|steps| support::time(&script, kernel, steps));
        });
    }
    group.finish();
}

fn per_iteration(criterion: &mut Criterion<Nanoseconds>) {
    for kernel in ["integers", "floats", "lists", "dicts", "methods", "generators"] {
        in_each_tier(criterion, &format!("per_iteration/{kernel}"), kernel, None);
    }
}

/// One call of a loop that does next to nothing. The excess over `cpython` is the crossing.
fn enter_and_leave(criterion: &mut Criterion<Nanoseconds>) {
    in_each_tier(criterion, "enter_and_leave", "crossings", FORCED);
}

/// The compile time, by backedge's own report, of one loop of 1, 10 and 100 statements.
fn compile_time(criterion: &mut Criterion<Nanoseconds>) {
    let mut group = criterion.benchmark_group("compile_time");
    group.sampling_mode(SamplingMode::Flat);
    let (engine, script) = support::load(KERNELS, Tier::Jit, Some(200));
    for statements in [1, 10, 100] {
        group.bench_function(BenchmarkId::new("statements", statements), |bencher| {
            bencher.iter_custom(|loops| {
                let before = engine.report().totals;
                for _ in 0..loops {
                    script.call::<Option<bool>>("compile_one", (statements,)).expect("the loop should run");
                }
                let after = engine.report().totals;
                assert!(after.compiled - before.compiled >= loops, "a loop was not compiled");
                (after.compile_seconds - before.compile_seconds) * 1e9
            });
        });
    }
    group.finish();
}

criterion_group!(name = benches; config = support::criterion(); targets = per_iteration, enter_and_leave, compile_time);
criterion_main!(benches);

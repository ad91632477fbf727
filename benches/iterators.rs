//! Nanoseconds per item for each kind of iterator, in each tier, at three lengths.
//!
//! The time includes making the iterator, which is most of it at four items.
//! Choose with a filter, as in `cargo bench --bench iterators -- generator/jit`.

mod support;

use std::cell::LazyCell;

use backedge::Tier;
use criterion::{BenchmarkId, Criterion, SamplingMode, criterion_group, criterion_main};
use support::{Nanoseconds, TIERS};

const KERNELS: &str = include_str!("kernels/iterators.py");
const SIZES: [u32; 3] = [4, 100, 1_000_000];

fn per_item(criterion: &mut Criterion<Nanoseconds>) {
    let (_, script) = support::load(KERNELS, Tier::Off, None);
    let kinds: Vec<String> = script.get("NAMES").expect("the kinds should be listed");
    for kind in kinds {
        let mut group = criterion.benchmark_group(format!("per_item/{kind}"));
        group.sampling_mode(SamplingMode::Flat);
        for size in SIZES {
            for (name, tier) in TIERS {
                // A benchmark that the filter leaves out should not build its million items.
                let script = LazyCell::new(|| {
                    let (_, script) = support::load(KERNELS, tier, None);
                    script.call::<Option<bool>>("prepare", (&kind, size)).expect("the data should build");
                    script
                });
                group.bench_function(BenchmarkId::new(name, size), |bencher| {
                    let script = &*script;
                    bencher.iter_custom(|passes| support::time(script, "run", passes) / f64::from(size));
                });
            }
        }
        group.finish();
    }
}

criterion_group!(name = benches; config = support::criterion(); targets = per_item);
criterion_main!(benches);

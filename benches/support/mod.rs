//! What the benchmarks share.

use std::time::{Duration, Instant};

use backedge::{Config, Engine, Script, Tier};
use criterion::Criterion;
use criterion::measurement::{Measurement, ValueFormatter, WallTime};

pub const TIERS: [(&str, Tier); 3] = [("cpython", Tier::Off), ("interp", Tier::Interp), ("jit", Tier::Jit)];

/// Wall time as fractional nanoseconds, so that a benchmark can divide it by its number of items.
pub struct Nanoseconds(WallTime);

impl Measurement for Nanoseconds {
    type Intermediate = Instant;
    type Value = f64;

    fn start(&self) -> Instant {
        Instant::now()
    }

    fn end(&self, start: Instant) -> f64 {
        start.elapsed().as_secs_f64() * 1e9
    }

    fn add(&self, a: &f64, b: &f64) -> f64 {
        a + b
    }

    fn zero(&self) -> f64 {
        0.0
    }

    fn to_f64(&self, value: &f64) -> f64 {
        *value
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        self.0.formatter()
    }
}

/// Short runs by default, since there are hundreds. Criterion's options lengthen them.
pub fn criterion() -> Criterion<Nanoseconds> {
    Criterion::default()
        .with_measurement(Nanoseconds(WallTime))
        .sample_size(10)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(150))
        .measurement_time(Duration::from_millis(350))
}

/// Runs `source` afresh under these settings, so that it carries no profile from another tier.
pub fn load(source: &str, tier: Tier, threshold: Option<u32>) -> (Engine, Script) {
    let config = Config { tier, threshold, ..Config::default() };
    let engine = Engine::start(&config).expect("the engine should start");
    let script = engine.run_source(source).expect("the kernels should load");
    (engine, script)
}

/// The nanoseconds that `function(argument)` takes.
pub fn time(script: &Script, function: &str, argument: u64) -> f64 {
    let clock = Nanoseconds(WallTime);
    let start = clock.start();
    script.call::<f64>(function, (argument,)).expect("the kernel should return a number");
    clock.end(start)
}

//! A Rust program with no PyO3 code that lets its users write a pricing rule in Python.
//!
//! `cargo run --release --example embed_engine`

use backedge::{Config, Engine, Error};

const RULE: &str = "
def worst_drawdown(prices):
    peak = prices[0]
    worst = 0.0
    for price in prices:
        peak = max(peak, price)
        worst = max(worst, 1.0 - price / peak)
    return worst
";

fn main() -> Result<(), Error> {
    let engine = Engine::start(&Config::default())?;
    let rule = engine.run_source(RULE)?;

    let days = (0..3_000_000).map(f64::from);
    let prices: Vec<f64> = days.map(|day| 100.0 + 25.0 * (day / 500.0).sin()).collect();
    let worst: f64 = rule.call("worst_drawdown", (prices,))?;
    println!("worst drawdown: {:.1}%", worst * 100.0);

    // A Python exception is an ordinary error, and displays as its traceback.
    if let Err(error) = rule.call::<f64>("worst_drawdown", (Vec::<f64>::new(),)) {
        println!("with no prices:\n{error}");
    }

    for hot in engine.report().loops {
        println!("line {} of {} ran in tier {:?}", hot.line, hot.function, hot.tier);
    }
    Ok(())
}

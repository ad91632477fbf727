//! A PyO3 host that switches backedge on with one call, and obeys the `BACKEDGE*` variables.
//!
//! `cargo run --release --example embed_pyo3`

use std::error::Error;
use std::ffi::CStr;
use std::time::Instant;

use backedge::Config;
use pyo3::prelude::*;

const SOURCE: &CStr = c"
def adler32(data):
    low, high = 1, 0
    for byte in data:
        low = (low + byte) % 65521
        high = (high + low) % 65521
    return high * 65536 + low
";

fn main() -> Result<(), Box<dyn Error>> {
    Python::initialize();
    Python::attach(|py| {
        let module = PyModule::from_code(py, SOURCE, c"checksum.py", c"checksum")?;
        let data: Vec<u8> = (0..=255).cycle().take(10_000_000).collect();
        let time = |label: &str| -> PyResult<()> {
            let start = Instant::now();
            let checksum: u32 = module.call_method1("adler32", (&data,))?.extract()?;
            println!("{label}: {checksum:08x} in {:.1?}", start.elapsed());
            Ok(())
        };

        time("CPython ")?;
        backedge::enable(py, &Config::from_env()?)?;
        time("backedge")?;
        Ok(())
    })
}

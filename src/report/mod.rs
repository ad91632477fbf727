//! The one model behind the JSON report, `explain`, `compare` and the APIs.

mod model;

pub use model::{Kind, Loop, Report, Site, Totals};

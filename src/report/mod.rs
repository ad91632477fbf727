//! The one model behind the JSON report, `explain`, `compare` and the APIs.

mod combine;
pub(crate) mod file;
mod model;

pub use model::{Kind, Loop, Report, Site, Totals};

//! The `BACKEDGE*` variables, which are the one text form of the settings.
//!
//! The Python API and the commands hand settings to other processes in this form too, so writing
//! it ([`Config::to_variables`]) sits beside reading it ([`Config::from_variables`]).

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::de::value::StrDeserializer;
use serde::de::{DeserializeOwned, value};

use crate::{Config, Stage, Tier};

pub(crate) const TIER: &str = "BACKEDGE";
pub(crate) const REPORT: &str = "BACKEDGE_REPORT";
const THRESHOLD: &str = "BACKEDGE_THRESHOLD";
const TIMING: &str = "BACKEDGE_TIMING";
const DUMP: &str = "BACKEDGE_DUMP";
const PERF_MAP: &str = "BACKEDGE_PERF_MAP";
const FAIL_GUARDS: &str = "BACKEDGE_FAIL_GUARDS";

/// A variable whose value means nothing.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{name} is {value:?}, but must be {expected}")]
pub struct BadVariable {
    name: &'static str,
    value: String,
    expected: &'static str,
}

/// How one kind of value is spelled.
struct Syntax<T> {
    parse: fn(&str) -> Option<T>,
    expected: &'static str,
}

const A_TIER: Syntax<Tier> = Syntax { parse: variant, expected: "jit, interp or off" };
const A_STAGE: Syntax<Stage> = Syntax { parse: variant, expected: "bytecode, ir, clif or asm" };
const A_COUNT: Syntax<u32> =
    Syntax { parse: |text| text.parse().ok().map(NonZeroU32::get), expected: "a whole number from 1 to 4294967295" };
const A_SWITCH: Syntax<bool> =
    Syntax { parse: |text| matches!(text, "0" | "1").then_some(text == "1"), expected: "0 or 1" };

/// The inverse of [`name_of`].
pub(crate) fn variant<T: DeserializeOwned>(name: &str) -> Option<T> {
    T::deserialize(StrDeserializer::<value::Error>::new(name)).ok()
}

/// The name that a variant has in variables and in the report.
pub(crate) fn name_of(variant: impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

impl<T> Syntax<T> {
    fn read(&self, name: &'static str, lookup: impl Fn(&str) -> Option<String>) -> Result<Option<T>, BadVariable> {
        let Some(value) = lookup(name).filter(|value| !value.is_empty()) else {
            return Ok(None);
        };
        let expected = self.expected;
        (self.parse)(&value).map(Some).ok_or(BadVariable { name, value, expected })
    }
}

impl Config {
    pub(crate) fn off() -> Self {
        Self { tier: Tier::Off, ..Self::default() }
    }

    /// The settings that this process's `BACKEDGE*` variables ask for. What is unset or empty
    /// keeps its default, so the tier is [`Tier::Jit`] unless `BACKEDGE` says otherwise.
    pub fn from_env() -> Result<Self, BadVariable> {
        Self::from_variables(|name| Some(std::env::var_os(name)?.to_string_lossy().into_owned()))
    }

    pub(crate) fn from_variables(lookup: impl Fn(&str) -> Option<String>) -> Result<Self, BadVariable> {
        Ok(Self {
            tier: A_TIER.read(TIER, &lookup)?.unwrap_or_default(),
            threshold: A_COUNT.read(THRESHOLD, &lookup)?,
            timing: A_SWITCH.read(TIMING, &lookup)?.unwrap_or_default(),
            dump: A_STAGE.read(DUMP, &lookup)?,
            perf_map: A_SWITCH.read(PERF_MAP, &lookup)?.unwrap_or_default(),
            fail_guards: A_COUNT.read(FAIL_GUARDS, &lookup)?,
        })
    }

    /// Every variable of the settings, with `None` for one that should be unset.
    pub(crate) fn to_variables(self) -> BTreeMap<&'static str, Option<String>> {
        let count = |count: Option<u32>| count.map(|count| count.to_string());
        let switch = |on: bool| on.then(|| "1".to_owned());
        BTreeMap::from([
            (TIER, Some(name_of(self.tier))),
            (THRESHOLD, count(self.threshold)),
            (TIMING, switch(self.timing)),
            (DUMP, self.dump.map(name_of)),
            (PERF_MAP, switch(self.perf_map)),
            (FAIL_GUARDS, count(self.fail_guards)),
        ])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Result<Config, BadVariable> {
        Config::from_variables(|asked| (asked == name).then(|| value.to_owned()))
    }

    #[test]
    fn an_empty_variable_is_unset() {
        for name in Config::default().to_variables().keys() {
            assert_eq!(with(name, ""), Ok(Config::default()));
        }
    }

    #[test]
    fn settings_survive_the_trip_to_another_process() {
        let config = Config {
            tier: Tier::Interp,
            threshold: Some(7),
            timing: true,
            dump: Some(Stage::Clif),
            perf_map: true,
            fail_guards: Some(3),
        };
        let variables = config.to_variables();
        let read = Config::from_variables(|name| variables[name].clone());
        assert_eq!(read, Ok(config));
    }

    #[test]
    fn a_bad_value_is_named_on_one_line() {
        assert_eq!(
            with(TIER, "fast\n").unwrap_err().to_string(),
            r#"BACKEDGE is "fast\n", but must be jit, interp or off"#
        );
        for count in ["0", "-1", "1.5", "4294967296"] {
            assert_eq!(with(THRESHOLD, count).unwrap_err().name, THRESHOLD);
        }
    }
}

//! Switching on again the events that callbacks have disabled.

use crate::hooks::TOOL;
use crate::{Object, Raises, api, numbers};

fn call(function: &std::ffi::CStr, arguments: &[Object]) -> Raises {
    api::quietly(
        api::PySys_GetObject(c"monitoring".as_ptr()).and_then(|module| module.attribute(function)?.call(arguments)),
    )
}

/// Whether no other tool has claimed an id.
pub fn is_only_tool() -> bool {
    (0..TOOL).all(|tool| call(c"get_tool", &[numbers::small_int(tool)]).is_some_and(|name| *name == Object::none()))
}

/// This does the same for every tool, so it does nothing if there is another.
pub fn restart_events() {
    if is_only_tool() {
        call(c"restart_events", &[]);
    }
}

//! The instructions that report events, read and changed without decoding their code.

use crate::code::CodeObject;
use crate::hooks::TOOL;
use crate::layout::*;
use crate::{Address, Frame, Thread, api, name};

fn opcode(code: CodeObject, unit: u32) -> &'static str {
    OPCODES[usize::from(code.instruction(unit).read::<u8>(0))].0
}

/// Whether the loop whose header is at `unit` steps an iterator.
pub fn is_for_loop(code: CodeObject, unit: u32) -> bool {
    let first = (unit..code.units()).map(|unit| opcode(code, unit)).find(|&name| name != "EXTENDED_ARG");
    first.is_some_and(|name| name.starts_with("FOR_ITER"))
}

/// Has a back edge or a start report again, after a callback disabled it there.
///
/// `restart_events` would do this for every tool and instruction, and instrument all code afresh.
pub fn report_again(code: CodeObject, unit: u32) {
    let (event, instrumented) = match opcode(code, unit) {
        "JUMP_BACKWARD" | "JUMP_BACKWARD_JIT" | "JUMP_BACKWARD_NO_JIT" => (JUMP_EVENT, INSTRUMENTED_JUMP_BACKWARD),
        "RESUME" | "RESUME_CHECK" | "RESUME_CHECK_JIT" => (START_EVENT, INSTRUMENTED_RESUME),
        _ => return,
    };
    let monitoring: Address = code.0.read(CODE_MONITORING);
    if monitoring == Address::NULL || monitoring.read::<u8>(MONITORING_ACTIVE_TOOLS + event) != 1 << TOOL {
        return;
    }
    // Code that has ever had two tools keeps a set of them for each instruction.
    let tools: Address = monitoring.read(MONITORING_TOOLS);
    if tools != Address::NULL {
        tools.write(unit as i32, 1u8 << TOOL);
    }
    code.instruction(unit).write(0, instrumented);
}

/// Tells the tools that want to know that the running frame ends with the exception that is set.
pub fn report_unwinding(frame: Frame) {
    let (mut tools, mut version) = ([0; 2], 0);
    api::PyMonitoring_EnterScope(&mut tools, &mut version, &(UNWIND_EVENT as u8), 1);
    if tools[0] != 0 {
        api::_PyMonitoring_FirePyUnwindEvent(&mut tools, frame.code().0, 2 * frame.unit() as i32);
    }
}

/// Whether the thread is running a module's body, or what that calls, for an `import`.
pub fn is_importing(thread: Thread) -> bool {
    const DEEPEST: usize = 64;
    let is_import = |frame: Frame| frame.code().name() == name!(c"_find_and_load");
    thread.frames().take(DEEPEST).any(is_import)
}

//! Cranelift's settings, and executable memory.

use std::cell::{Cell, OnceCell, RefCell};

use backedge_runtime::{Address, Global};
use cranelift_codegen::Context;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, Signature};
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, ModuleReloc};

use super::placement;
use crate::Stage;

static CODE_BYTES: Global<Cell<usize>> = Global::new(Cell::new(0));

/// Machine code, in pages of its own that are never writable and executable at once.
#[derive(Default)]
pub struct Executable {
    module: Option<JITModule>,
    pub entry: Address,
    pub size: usize,
}

impl Executable {
    /// The entry of code that is never freed, and that does not count in the total.
    pub fn keep_forever(self) -> Address {
        CODE_BYTES.set(CODE_BYTES.get() - self.size);
        std::mem::ManuallyDrop::new(self).entry
    }

    /// The size of all the machine code that is alive.
    pub fn total_bytes() -> usize {
        CODE_BYTES.get()
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        CODE_BYTES.set(CODE_BYTES.get() - self.size);
        if let Some(module) = self.module.take() {
            // SAFETY: whoever runs the code holds the `Executable` meanwhile, so nobody is running it.
            unsafe { module.free_memory() };
        }
    }
}

fn isa() -> Result<OwnedTargetIsa, String> {
    static ISA: Global<OnceCell<Result<OwnedTargetIsa, String>>> = Global::new(OnceCell::new());
    let make = || {
        let mut flags = settings::builder();
        let verifying = if cfg!(debug_assertions) { "true" } else { "false" };
        // Our own passes have done what Cranelift's optimizer would, and it takes a third of its time.
        for (name, value) in [
            ("opt_level", "none"),
            ("enable_verifier", verifying),
            ("preserve_frame_pointers", "true"),
            ("unwind_info", "false"),
            ("is_pic", "false"),
            ("machine_code_cfg_info", "true"),
        ] {
            flags.set(name, value).map_err(|error| error.to_string())?;
        }
        cranelift_native::builder()?.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())
    };
    ISA.get_or_init(make).clone()
}

/// The platform's C signature for this many words, with or without a word as its result.
pub fn words(count: usize, returns: bool) -> Signature {
    Signature {
        params: vec![AbiParam::new(I64); count],
        returns: vec![AbiParam::new(I64); usize::from(returns)],
        call_conv: CallConv::SystemV,
    }
}

/// Cranelift is faster with the buffers of an earlier run.
static SPARE: Global<RefCell<Option<Box<Context>>>> = Global::new(RefCell::new(None));

/// A function on its way from Cranelift's IR to machine code.
pub struct Function {
    context: Box<Context>,
    isa: OwnedTargetIsa,
    dump: Option<Stage>,
    text: Option<String>,
}

impl Function {
    pub fn new(dump: Option<Stage>) -> Result<Self, String> {
        Ok(Self { context: SPARE.take().unwrap_or_else(|| Box::new(Context::new())), isa: isa()?, dump, text: None })
    }

    /// Any thread can take this step and the next.
    pub fn describe<T>(&mut self, signature: Signature, build: impl FnOnce(&mut FunctionBuilder) -> T) -> T {
        self.context.func.signature = signature;
        let mut variables = FunctionBuilderContext::new();
        let mut builder = FunctionBuilder::new(&mut self.context.func, &mut variables);
        let result = build(&mut builder);
        builder.seal_all_blocks();
        builder.finalize(self.isa.frontend_config());
        self.text = (self.dump == Some(Stage::Clif)).then(|| self.context.func.display().to_string());
        result
    }

    pub fn compile(&mut self) -> Result<(), String> {
        self.context.set_disasm(self.dump == Some(Stage::Asm));
        let compiled = self.context.compile(&*self.isa, &mut Default::default());
        compiled.map(drop).map_err(|error| format!("{:?}", error.inner))
    }

    /// Puts compiled code in executable memory. Also gives the text of the stage that was asked for.
    pub fn load(self) -> Result<(Executable, Option<String>), String> {
        let Self { mut context, isa, text, .. } = self;
        let module = JITModule::new(JITBuilder::with_isa(isa, cranelift_module::default_libcall_names()));
        let mut executable = Executable::default();
        let module = executable.module.insert(module);
        let describe = |error| format!("{error:?}");
        let id = module.declare_anonymous_function(&context.func.signature).map_err(describe)?;
        let code = context.compiled_code().ok_or("Cranelift has made no code")?;
        let padding = placement::padding(code);
        let bytes = [&[0; placement::LINE as usize][..padding as usize], code.code_buffer()].concat();
        let moved = |at| ModuleReloc::from_mach_reloc(at, &context.func, id);
        let relocations: Vec<ModuleReloc> = code
            .buffer
            .relocs()
            .iter()
            .map(moved)
            .map(|at| ModuleReloc { offset: at.offset + padding, ..at })
            .collect();
        module.define_function_bytes(id, placement::LINE.into(), &bytes, &relocations).map_err(describe)?;
        module.finalize_definitions().map_err(describe)?;
        executable.entry = Address(module.get_finalized_function(id).expose_provenance() + padding as usize);
        executable.size = code.code_buffer().len();
        let text = text.or_else(|| code.vcode.clone());
        CODE_BYTES.set(CODE_BYTES.get() + executable.size);
        context.clear();
        SPARE.replace(Some(context));
        Ok((executable, text))
    }
}

//! The decoder. Outside `runtime/`, only this file knows which CPython version it runs on.

use backedge_runtime::code::CodeObject;
use backedge_runtime::layout::{OPCODES, RESUME_PLACE, VERSION};
use backedge_runtime::{Object, api, name, numbers, ops, records, types};
use smallvec::SmallVec;

use super::{Bytecode, Comparison, Handler, Instruction, Op, Operation, Pc, Test, liveness, loops};

/// Whether CPython may loop over a sequence and an index, with no iterator. A real one then has a null after it.
pub const HAS_UNMADE_ITERATORS: bool = VERSION >= 0x030F;
/// The stack entries that a `for` loop or a `yield from` holds.
pub const ITERATOR_SLOTS: u32 = 1 + HAS_UNMADE_ITERATORS as u32;

impl Operation {
    /// Whether, unlike other operations, it lets go of its left operand before its right.
    pub fn releases_left_first(self) -> bool {
        VERSION < 0x030F && matches!(self, Self::Binary(..))
    }
}

/// Decodes `code`. In the prelude, attributes stand for the fields and steps of iterators.
pub fn decode(code: CodeObject, prelude: bool) -> Option<Bytecode> {
    let raw = api::quietly(code.bytecode())?;
    let units = raw.bytes().as_chunks::<2>().0;
    let mut instructions: Vec<Instruction> = Vec::with_capacity(units.len());
    let mut at_unit = Vec::with_capacity(units.len() + 1);
    let (mut unit, mut entry, mut argument, mut iterator_is_ready) = (0, 0, 0, false);
    while let Some(&[opcode, low]) = units.get(unit as usize) {
        let (name, caches) = OPCODES[usize::from(opcode)];
        let next = unit + 1 + u32::from(caches);
        argument = argument << 8 | u32::from(low);
        at_unit.resize(next as usize, instructions.len() as Pc);
        if name != "EXTENDED_ARG" {
            let mut parts = translate(code, name, argument, next).unwrap_or_else(|| [Op::Unsupported(name)].into());
            if prelude {
                as_prelude(&mut parts[0], &mut iterator_is_ready);
            }
            let part = |(index, op)| Instruction {
                op,
                unit,
                entry: (index == 0).then_some(entry),
                handler: None,
                is_label: false,
                in_loop: false,
                live: 0,
            };
            instructions.extend(parts.into_iter().enumerate().map(part));
            (entry, argument) = (next, 0);
        }
        unit = next;
    }
    at_unit.push(instructions.len() as Pc);

    let mut labels = Vec::new();
    for target in instructions.iter_mut().filter_map(|instruction| instruction.op.target_mut()) {
        *target = *at_unit.get(*target as usize)?;
        labels.push(*target);
    }
    for [start, size, target, depth] in exception_table(code.exception_table()) {
        let handler =
            Handler { target: *at_unit.get(target as usize)?, depth: depth >> 1, pushes_position: depth & 1 == 1 };
        let covered = *at_unit.get(start as usize)? as usize..*at_unit.get((start + size) as usize)? as usize;
        instructions[covered].iter_mut().for_each(|instruction| instruction.handler = Some(handler));
        labels.push(handler.target);
    }
    for label in labels {
        instructions.get_mut(label as usize)?.is_label = true;
    }
    let body = instructions.iter().position(|instruction| instruction.op == Op::Resume)? as Pc + 1;
    let loops = loops::find(&mut instructions);
    liveness::find(&mut instructions);
    let rebound = rebound(code, &instructions);
    Some(Bytecode { instructions, loops, body, rebound, has_star_keywords: code.has_star_keywords(), at_unit })
}

/// The parameters that may be assigned or deleted, as bits. One with a star stands for any argument.
fn rebound(code: CodeObject, instructions: &[Instruction]) -> u64 {
    let (named, all) = ((code.positional() + code.keyword_only()) as u32, code.parameters() as u32);
    instructions.iter().fold(0, |bits, instruction| {
        let local = match instruction.op {
            Op::Store(local) | Op::Delete(local) | Op::StoreCell(local) if local < all => local,
            Op::MakeCell(local) if local < all && changes_cells(code) => local,
            _ => return bits,
        };
        bits | if local < named { liveness::bit(local) } else { u64::MAX }
    })
}

/// Whether this code, or any inside it, assigns or deletes a variable of a closure.
fn changes_cells(code: CodeObject) -> bool {
    let is_change = |unit: &[u8]| ["STORE_DEREF", "DELETE_DEREF"].contains(&OPCODES[usize::from(unit[0])].0);
    api::quietly(code.bytecode()).is_none_or(|raw| raw.bytes().chunks(2).any(is_change))
        || code.constants().iter().any(|&inner| inner.ty() == types::code() && changes_cells(CodeObject(inner)))
}

/// The entries of an exception table: start, size, target, and depth with one flag bit.
fn exception_table(bytes: &[u8]) -> Vec<[u32; 4]> {
    const CONTINUES: u8 = 64;
    let digits = |bytes: &[u8]| bytes.iter().fold(0, |value, byte| value << 6 | u32::from(byte % CONTINUES));
    let numbers: Vec<u32> = bytes.split_inclusive(|byte| byte & CONTINUES == 0).map(digits).collect();
    numbers.as_chunks().0.to_vec()
}

fn as_prelude(op: &mut Op, iterator_is_ready: &mut bool) {
    let field = |name: Object| records::named(&name.text()).expect("the prelude names only known fields");
    *op = match *op {
        Op::Operation(Operation::LoadAttribute(name)) if name == name!(c"step") => Op::Next,
        Op::Operation(Operation::LoadAttribute(name)) if name == name!(c"iterator") => {
            Op::Operation(Operation::GetIter)
        }
        Op::Operation(Operation::LoadAttribute(name)) if name == name!(c"as_is") => {
            *iterator_is_ready = true;
            Op::Nop
        }
        Op::Operation(Operation::GetIter) if std::mem::take(iterator_is_ready) => Op::Nop,
        Op::Operation(Operation::LoadAttribute(name)) if name == name!(c"spare_result") => Op::SpareResult,
        Op::Operation(Operation::StoreAttribute(name))
            if let Some(index) = name.text().strip_prefix("item_").and_then(|index| index.parse().ok()) =>
        {
            Op::StoreResult(index)
        }
        Op::Operation(Operation::LoadAttribute(name)) => Op::LoadField(field(name)),
        Op::Operation(Operation::StoreAttribute(name)) => Op::StoreField(field(name)),
        Op::Operation(Operation::DeleteAttribute(name)) => Op::ClearField(field(name)),
        other => other,
    };
}

/// The instructions of one opcode. Their targets are still code units.
fn translate(code: CodeObject, opcode: &'static str, argument: u32, next: u32) -> Option<SmallVec<Op, 3>> {
    let name = |shift: u32| code.names().get((argument >> shift) as usize).copied();
    let (first, second, flag) = (argument >> 4, argument & 15, argument & 1 == 1);
    let branch = |test, when| Op::Branch { test, when, target: next + argument };
    let after_iterator = |op| if HAS_UNMADE_ITERATORS { [op, Op::PushNull].into() } else { [op].into() };
    Some(
        [match opcode {
            "NOP" | "NOT_TAKEN" => Op::Nop,
            // The low bits say where it stands. Only at a start and after a plain yield does it answer.
            "RESUME" if argument & RESUME_PLACE < 2 => Op::Resume,
            "RESUME" => Op::Nop,
            "POP_TOP" | "END_FOR" => Op::Pop,
            "POP_ITER" => return Some([Op::Pop; ITERATOR_SLOTS as usize].into()),
            "END_SEND" => {
                return Some(
                    [Op::Swap(ITERATOR_SLOTS)].into_iter().chain([Op::Pop; ITERATOR_SLOTS as usize]).collect(),
                );
            }
            "PUSH_NULL" => Op::PushNull,
            "COPY" => Op::Copy(argument - 1),
            "SWAP" => Op::Swap(argument - 1),
            "LOAD_CONST" => Op::Constant(*code.constants().get(argument as usize)?),
            "LOAD_SMALL_INT" => Op::Constant(numbers::small_int(argument.into())),
            "LOAD_COMMON_CONSTANT" => Op::Constant(ops::common_constant(argument)?),
            "LOAD_FAST" | "LOAD_FAST_BORROW" => Op::Load(argument),
            "LOAD_FAST_LOAD_FAST" | "LOAD_FAST_BORROW_LOAD_FAST_BORROW" => {
                return Some([Op::Load(first), Op::Load(second)].into());
            }
            "LOAD_FAST_CHECK" => Op::LoadChecked(argument),
            "LOAD_FAST_AND_CLEAR" => Op::Take(argument),
            "STORE_FAST" => Op::Store(argument),
            "STORE_FAST_LOAD_FAST" => return Some([Op::Store(first), Op::Load(second)].into()),
            "STORE_FAST_STORE_FAST" => return Some([Op::Store(first), Op::Store(second)].into()),
            "DELETE_FAST" => Op::Delete(argument),
            "MAKE_CELL" => Op::MakeCell(argument),
            "COPY_FREE_VARS" => Op::CopyFreeVariables(argument),
            "LOAD_DEREF" => Op::LoadCell(argument),
            "STORE_DEREF" => Op::StoreCell(argument),
            "LOAD_GLOBAL" if flag => {
                return Some([Op::Operation(Operation::LoadGlobal(name(1)?)), Op::PushNull].into());
            }
            "JUMP_FORWARD" => Op::Jump(next + argument),
            "JUMP_BACKWARD" => Op::BackEdge(next.checked_sub(argument)?),
            "JUMP_BACKWARD_NO_INTERRUPT" => Op::Jump(next.checked_sub(argument)?),
            "POP_JUMP_IF_TRUE" => branch(Test::True, true),
            "POP_JUMP_IF_FALSE" => branch(Test::True, false),
            "POP_JUMP_IF_NONE" => branch(Test::None, true),
            "POP_JUMP_IF_NOT_NONE" => branch(Test::None, false),
            "GET_ITER" if argument == 0 => return Some(after_iterator(Op::Operation(Operation::GetIter))),
            // Outside a coroutine, `yield from` takes what `for` does; a coroutine is left to CPython.
            "GET_ITER" | "GET_YIELD_FROM_ITER" if !code.is_async() => {
                return Some(after_iterator(Op::Operation(Operation::GetIter)));
            }
            // The target is an `END_FOR`, which an exhausted loop skips.
            "FOR_ITER" => Op::ForIter(next + argument + 1),
            "SEND" if !code.is_async() => Op::Send(next + argument),
            "YIELD_VALUE" if !code.is_async() => Op::Yield { delegating: flag },
            "RETURN_GENERATOR" if !code.is_async() => Op::ReturnGenerator,
            "RETURN_VALUE" => Op::Return,
            "RAISE_VARARGS" if argument == 1 => Op::Raise,
            "RERAISE" => Op::Reraise(argument),
            "PUSH_EXC_INFO" => return Some([Op::Operation(Operation::BeginHandling), Op::Swap(1)].into()),
            "CALL" | "CALL_KW" => Op::Call { count: argument, keywords: opcode == "CALL_KW" },
            "DICT_MERGE" if argument == 1 => Op::MergeKeywords,
            "CALL_FUNCTION_EX" => return Some([Op::Spread, Op::CallUnpacked].into()),
            "LOAD_ATTR" if flag => Op::LoadMethod(name(1)?),
            "LOAD_SPECIAL" if argument < 2 => {
                Op::LoadSpecial(if flag { name!(c"__exit__") } else { name!(c"__enter__") })
            }
            "LOAD_SUPER_ATTR" if flag => Op::LoadSuperMethod { name: name(2)?, explicit: argument & 2 != 0 },
            "UNPACK_SEQUENCE" => Op::Unpack { before: argument, after: None },
            "UNPACK_EX" => Op::Unpack { before: argument & 0xff, after: Some(argument >> 8) },
            _ => Op::Operation(operation(opcode, argument, name)?),
        }]
        .into(),
    )
}

fn operation(opcode: &str, argument: u32, name: impl Fn(u32) -> Option<Object>) -> Option<Operation> {
    use Operation::*;
    Some(match opcode {
        "BINARY_OP" => Operation::binary(argument as usize),
        "UNARY_NEGATIVE" => Negate,
        "UNARY_INVERT" => Invert,
        "UNARY_NOT" => Not,
        "TO_BOOL" => ToBool,
        "IS_OP" => Is(argument == 1),
        "COMPARE_OP" => Compare(*Comparison::ALL.get(argument as usize >> 5)?, argument & 16 != 0),
        "CONTAINS_OP" => Contains(argument == 1),
        "STORE_SUBSCR" => StoreItem,
        "DELETE_SUBSCR" => DeleteItem,
        "BINARY_SLICE" => LoadSlice,
        "STORE_SLICE" => StoreSlice,
        "LOAD_ATTR" => LoadAttribute(name(1)?),
        "STORE_ATTR" => StoreAttribute(name(0)?),
        "DELETE_ATTR" => DeleteAttribute(name(0)?),
        "LOAD_SUPER_ATTR" => LoadSuperAttribute(name(2)?, argument & 2 != 0),
        "LOAD_GLOBAL" => LoadGlobal(name(1)?),
        "STORE_GLOBAL" => StoreGlobal(name(0)?),
        "LOAD_NAME" => LoadName(name(0)?),
        "STORE_NAME" => StoreName(name(0)?),
        "DELETE_NAME" => DeleteName(name(0)?),
        "BUILD_TUPLE" => BuildTuple(argument),
        "BUILD_LIST" => BuildList(argument),
        "BUILD_SET" => BuildSet(argument),
        "BUILD_MAP" => BuildDict(argument),
        "BUILD_SLICE" => BuildSlice(argument),
        "BUILD_STRING" => BuildString(argument),
        "FORMAT_SIMPLE" => Format,
        "FORMAT_WITH_SPEC" => FormatWithSpec,
        "CONVERT_VALUE" => Convert(argument),
        "LIST_APPEND" => ListAppend(argument - 1),
        "LIST_EXTEND" => ListExtend(argument - 1),
        "SET_ADD" => SetAdd(argument - 1),
        "SET_UPDATE" => SetUpdate(argument - 1),
        "MAP_ADD" => DictAdd(argument - 1),
        "DICT_UPDATE" => DictUpdate(argument - 1),
        "GET_LEN" => GetLen,
        "CALL_INTRINSIC_1" => Intrinsic(argument),
        "MAKE_FUNCTION" => MakeFunction,
        "SET_FUNCTION_ATTRIBUTE" => SetFunctionAttribute(argument),
        "MATCH_SEQUENCE" => MatchSequence,
        "MATCH_MAPPING" => MatchMapping,
        "MATCH_KEYS" => MatchKeys,
        "MATCH_CLASS" => MatchClass(argument),
        "CHECK_EXC_MATCH" => ExceptionMatches,
        "POP_EXCEPT" => EndHandling,
        _ => return None,
    })
}

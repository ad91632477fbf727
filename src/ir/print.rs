//! The IR as text. Values are renumbered and addresses hidden, so the same input prints the same.

use std::fmt::{self, Display, Formatter};

use rustc_hash::FxHashMap;

use super::{Graph, Op, Place, Rep, Value};

/// Words at least this large are taken for addresses.
const LEAST_ADDRESS: i64 = 1 << 44;

fn op_text(op: Op, addresses: &mut FxHashMap<usize, usize>) -> String {
    let mut hidden = |address| {
        let next = addresses.len();
        format!("@{}", addresses.entry(address).or_insert(next))
    };
    let at = |name: &str, place: Place| format!("{name} +{}", place.offset);
    match op {
        Op::Word(word) if (LEAST_ADDRESS..LEAST_ADDRESS << 3).contains(&word) => {
            format!("Word {}", hidden(word as usize))
        }
        Op::Word(word) => format!("Word {word}"),
        Op::Float(bits) => format!("Float {:?}", f64::from_bits(bits)),
        Op::Immortal(address) => format!("Immortal {}", hidden(address)),
        Op::Constant(address) | Op::Lasting(address) => format!("Constant {}", hidden(address)),
        Op::Int(op) => format!("{op:?}"),
        Op::Load(place, width) => at(&format!("Load {width:?}"), place),
        Op::Store(place, width) => at(&format!("Store {width:?}"), place),
        Op::LoadObject(place, _) => at("LoadObject", place),
        Op::Put(place, _) => at("Put", place),
        Op::Exchange(place, _) => at("Exchange", place),
        Op::StoreNumber(place, _, unboxing, _) => at(&format!("StoreNumber {:?}", unboxing.kind), place),
        Op::Box(unboxing) => format!("Box {:?}", unboxing.kind),
        Op::Unbox(unboxing) => format!("Unbox {:?}", unboxing.kind),
        Op::UnboxUnsure(unboxing) => format!("UnboxUnsure {:?}", unboxing.kind),
        Op::Call(callee) => format!("Call {}", callee.name),
        other => format!("{other:?}"),
    }
}

impl Display for Graph {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let order = self.layout().order;
        let defined = order.iter().flat_map(|&block| self.blocks[block].params.iter().chain(&self.blocks[block].insts));
        let numbers: FxHashMap<Value, usize> =
            defined.copied().filter(|&value| self.rep(value) != Rep::Nothing).zip(0..).collect();
        let name = |value: &Value| {
            numbers.get(value).map_or_else(|| format!("undefined({value})"), |number| format!("v{number}"))
        };
        let list = |values: &[Value]| values.iter().map(name).collect::<Vec<_>>().join(", ");
        let mut addresses = FxHashMap::default();
        for block in order {
            let data = &self.blocks[block];
            writeln!(f, "{block}({}):{}", list(&data.params), if data.is_cold { " cold" } else { "" })?;
            for &value in &data.insts {
                let inst = &self.insts[value];
                let result =
                    if self.rep(value) == Rep::Nothing { String::new() } else { format!("{} = ", name(&value)) };
                write!(
                    f,
                    "    {}",
                    format!("{result}{} {}", op_text(inst.op, &mut addresses), list(&inst.args)).trim_end()
                )?;
                if let Some(exit) = inst.exit.map(|exit| &self.exits[exit]) {
                    write!(
                        f,
                        "  ; exit {:?} at line {} [{}]",
                        exit.reason,
                        self.lines.get(exit.site as usize).unwrap_or(&0),
                        list(&self.states[exit.state])
                    )?;
                }
                writeln!(f)?;
            }
        }
        Ok(())
    }
}

//! Finds a template: a state that covers two others. Its IR values mean nothing.

use backedge_runtime::types;
use cranelift_entity::EntityRef;

use super::state::{At, Frame, Slot, State};
use super::value::{Boxed, Known, Number, Range, Val, Virtual};
use crate::ir::{Kind, Value};

fn any() -> Value {
    Value::new(0)
}

struct Join<'a> {
    sides: [&'a State; 2],
    /// Whether the second side comes round a loop to the first.
    widening: bool,
    /// The virtual objects of each side that have no counterpart, and count as real.
    escaped: [Vec<bool>; 2],
    has_conflict: bool,
    /// The pairs that have been joined, so that what is one object on both sides stays so.
    virtual_pairs: Vec<[usize; 2]>,
    number_pairs: Vec<[u32; 2]>,
    virtuals: Vec<Virtual>,
}

/// Both states must have the same key.
pub fn join(first: &State, second: &State, widening: bool) -> State {
    let sides = [first, second];
    let escaped = sides.map(|side| vec![false; side.virtuals.len()]);
    let mut join = Join {
        sides,
        widening,
        escaped,
        has_conflict: false,
        virtual_pairs: Vec::new(),
        number_pairs: Vec::new(),
        virtuals: Vec::new(),
    };
    loop {
        let frames = first.frames.iter().zip(&second.frames).map(|(a, b)| join.frame(a, b)).collect();
        let mut template = State { frames, ..State::default() };
        let mut addresses: Vec<_> = first.globals.iter().chain(&second.globals).map(|&(address, _)| address).collect();
        addresses.sort_unstable_by_key(|address| address.0);
        addresses.dedup();
        for at in addresses.into_iter().map(At::Global) {
            template.set(at, join.slot(first.slot(at), second.slot(at), Known::ANYTHING));
        }
        template.virtuals = std::mem::take(&mut join.virtuals);
        if !std::mem::take(&mut join.has_conflict) {
            return template;
        }
        join.virtual_pairs.clear();
        join.number_pairs.clear();
    }
}

pub fn is_same(first: &State, second: &State) -> bool {
    let same_frames = first
        .frames
        .iter()
        .zip(&second.frames)
        .all(|(a, b)| (a.kept, a.owner, &a.slots) == (b.kept, b.owner, &b.slots));
    same_frames && first.globals == second.globals && first.virtuals == second.virtuals
}

/// What is known of a value once it is an object.
fn as_object(val: Val) -> Known {
    match val {
        Val::Object(_, known) => known,
        Val::Bool(_) => Known::of(types::bool()),
        Val::Number(number) if number.is_sure() => Known::of(number.class()),
        _ => Known { leaf: val.is_leaf(), ..Known::NULLABLE },
    }
}

impl Join<'_> {
    fn frame(&mut self, a: &Frame, b: &Frame) -> Frame {
        let slots = a.slots.iter().zip(&b.slots).map(|(&a, &b)| self.slot(a, b, Known::NULLABLE)).collect();
        Frame { owner: self.val([a.owner, b.owner]), slots, kept: a.kept.min(b.kept), code: a.code.clone(), ..*a }
    }

    fn slot(&mut self, a: Slot, b: Slot, stored: Known) -> Slot {
        match (a, b) {
            (Slot::Clean(a), Slot::Clean(b)) => Slot::Clean(self.val([a, b])),
            (Slot::Dirty(_), _) | (_, Slot::Dirty(_)) => {
                Slot::Dirty(self.val([a, b].map(|slot| slot.val().unwrap_or(Val::Object(any(), stored)))))
            }
            _ => Slot::Stored,
        }
    }

    fn escape(&mut self, side: usize, val: Val) {
        if let Val::Virtual(id) = val
            && !std::mem::replace(&mut self.escaped[side][id], true)
        {
            self.has_conflict = true;
            self.sides[side].virtuals[id].fields.iter().for_each(|&field| self.escape(side, field));
        }
    }

    fn val(&mut self, vals: [Val; 2]) -> Val {
        let vals = [0, 1].map(|side| match vals[side] {
            Val::Virtual(id) if self.escaped[side][id] => Val::Object(any(), self.sides[side].virtuals[id].known()),
            val => val,
        });
        let is_bare = |number: Number| !matches!(number.boxed, Boxed::Yes(_));
        match vals {
            [Val::Null, Val::Null] => Val::Null,
            [Val::Bool(_), Val::Bool(_)] => Val::Bool(any()),
            [Val::Virtual(a), Val::Virtual(b)] if let Some(id) = self.objects([a, b]) => Val::Virtual(id),
            [Val::Virtual(_), _] | [_, Val::Virtual(_)] => {
                (0..2).for_each(|side| self.escape(side, vals[side]));
                Val::Null
            }
            [Val::Number(a), Val::Number(b)] if let Some(number) = self.numbers(a, b) => Val::Number(number),
            // What has no box on one side stays in a register there. Round a loop, the later type wins.
            [Val::Number(number), other] if !number.is_sure() => self.unsure(number, other),
            [other, Val::Number(number)] | [Val::Number(number), other] if is_bare(number) => {
                self.unsure(number, other)
            }
            _ => {
                let [a, b] = vals.map(as_object);
                let common = |class: Option<_>| class.filter(|_| a.class == b.class);
                let constant = a.constant.filter(|_| a.constant == b.constant);
                Val::Object(
                    any(),
                    Known {
                        class: common(a.class),
                        constant,
                        nullable: a.nullable || b.nullable,
                        leaf: a.leaf && b.leaf,
                    },
                )
            }
        }
    }

    fn id(&mut self, pair: Option<[u32; 2]>) -> u32 {
        let known = pair.and_then(|pair| self.number_pairs.iter().position(|&known| known == pair));
        known.unwrap_or_else(|| {
            self.number_pairs.push(pair.unwrap_or([u32::MAX; 2]));
            self.number_pairs.len() - 1
        }) as u32
    }

    fn unsure(&mut self, number: Number, other: Val) -> Val {
        let boxed = Boxed::Unsure { object: any(), leaf: Val::Number(number).is_leaf() && as_object(other).leaf };
        Val::Number(Number { raw: any(), id: self.id(None), range: number.range, boxed })
    }

    fn numbers(&mut self, a: Number, b: Number) -> Option<Number> {
        let range = match (a.range, b.range) {
            (Some(a), Some(b)) if self.widening => {
                Some([a.widen(b), a.hull(b)].into_iter().find(|range| range.fits_word())?)
            }
            (Some(a), Some(b)) => Some(Some(a.hull(b)).filter(|range| range.fits_word())?),
            (None, None) => None,
            _ => return None,
        };
        let boxed = match (a.boxed, b.boxed) {
            _ if !a.is_sure() || !b.is_sure() => {
                Boxed::Unsure { object: any(), leaf: Val::Number(a).is_leaf() && Val::Number(b).is_leaf() }
            }
            _ if range.is_some_and(|range| range.within(Range::SMALL)) => Boxed::No,
            (Boxed::No, Boxed::No) => Boxed::No,
            (Boxed::Yes(_), Boxed::Yes(_)) => Boxed::Yes(any()),
            _ => Boxed::Maybe(any()),
        };
        // Only numbers that may have no box yet need to be known as one.
        let id = self.id(match boxed {
            Boxed::No if !range.is_some_and(|range| range.within(Range::SMALL)) => Some([a.id, b.id]),
            Boxed::Maybe(_) => Some([a.id, !b.id - 1]),
            _ => None,
        });
        Some(Number { raw: any(), id, range, boxed })
    }

    fn objects(&mut self, pair: [usize; 2]) -> Option<usize> {
        if let Some(known) = self.virtual_pairs.iter().position(|known| known[0] == pair[0] || known[1] == pair[1]) {
            return (self.virtual_pairs[known] == pair).then_some(known);
        }
        let [a, b] = [0, 1].map(|side| &self.sides[side].virtuals[pair[side]]);
        if (&a.kind, a.class, a.fields.len()) != (&b.kind, b.class, b.fields.len()) {
            return None;
        }
        let id = self.virtuals.len();
        self.virtual_pairs.push(pair);
        self.virtuals.push(a.clone());
        self.virtuals[id].fields = a.fields.iter().zip(&b.fields).map(|(&a, &b)| self.val([a, b])).collect();
        let is_numeric = matches!(a.kind, Kind::Wide(_) | Kind::Scalar(_) | Kind::Complex);
        (!is_numeric || self.virtuals[id].fields.iter().all(|field| field.reference().is_none())).then_some(id)
    }
}

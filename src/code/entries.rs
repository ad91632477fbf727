//! The profile of where in its dict a subscript finds its key.

/// The entries are counted in the order of iteration. Only the very key that is stored counts as found.
#[derive(Clone, Copy, Default)]
pub enum Entries {
    #[default]
    Unseen,
    Found {
        last: u32,
        rises: u16,
        falls: u16,
    },
    Scattered,
}

impl Entries {
    pub(super) fn and(self, find: impl FnOnce() -> Option<u32>) -> Self {
        let Some(index) = (!matches!(self, Self::Scattered)).then(find).flatten() else { return Self::Scattered };
        match self {
            Self::Found { rises, falls, .. } if falls > 8 && falls > rises / 2 => Self::Scattered,
            Self::Found { last, rises, falls } => Self::Found {
                last: index,
                rises: rises.saturating_add((index > last).into()),
                falls: falls.saturating_add((index < last).into()),
            },
            _ => Self::Found { last: index, rises: 0, falls: 0 },
        }
    }

    /// The one entry that has always been found.
    pub fn only(self) -> Option<u32> {
        if let Self::Found { last, rises: 0, falls: 0 } = self { Some(last) } else { None }
    }

    /// Whether the keys come in the dict's own order, as they do from a dict that was filled alongside it.
    pub fn are_in_order(self) -> bool {
        matches!(self, Self::Found { rises, falls, .. } if rises / 4 > falls)
    }
}

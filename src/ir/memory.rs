//! The classes into which memory is divided. Accesses in different classes never overlap.

bitflags::bitflags! {
    /// A set of classes. The empty set is memory that never changes while its object lives.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Memory: u64 {
        /// What only Python code changes: types, functions, the shapes of NumPy arrays and views, the thread.
        const SLOW = 1 << 0;
        /// The length and item array of lists.
        const LIST_SHAPE = 1 << 1;
        /// List items that are leaves. Storing over one touches no item that is known to be anything else.
        const LIST_LEAVES = 1 << 2;
        const LIST_OBJECTS = 1 << 3;
        /// Which keys dicts and sets have, and where.
        const TABLE_SHAPE = 1 << 4;
        const DICT_LEAVES = 1 << 5;
        const DICT_OBJECTS = 1 << 6;
        /// The elements of bytearrays and typed arrays.
        const BUFFER = 1 << 7;
        /// The length and address of bytearrays and `array.array`s.
        const BUFFER_SHAPE = 1 << 8;
        /// What a helper has just left in a static.
        const SCRATCH = 1 << 9;
        const CELLS = 1 << 10;
        /// Where generators are, and whether they are suspended.
        const RESUMPTION = 1 << 11;
        const RECORDS = 0xf << 12;
        const ATTRIBUTE_LEAVES = 0x7f << 16;
        const ATTRIBUTE_OBJECTS = 0x1f << 23;
        /// The slots of real generators.
        const GENERATORS = 0x1ff << 28;
        const GLOBALS = 0x7ff << 37;
        /// The slots of the region's own frame.
        const FRAME = 0xffff << 48;

        const LISTS = Self::LIST_SHAPE.bits() | Self::LIST_LEAVES.bits() | Self::LIST_OBJECTS.bits();
        const ATTRIBUTES = Self::ATTRIBUTE_LEAVES.bits() | Self::ATTRIBUTE_OBJECTS.bits();
        const TABLES = Self::TABLE_SHAPE.bits() | Self::DICT_LEAVES.bits() | Self::DICT_OBJECTS.bits();
    }
}

impl Memory {
    pub const NONE: Self = Self::empty();

    /// The one class, among these, of the word with this index.
    pub fn part(self, index: usize) -> Self {
        Self::from_bits_retain(1 << (self.bits().trailing_zeros() as usize + index % self.bits().count_ones() as usize))
    }

    pub fn classes(self) -> impl Iterator<Item = usize> {
        let rest = |bits: u64| (bits != 0).then_some(bits);
        std::iter::successors(rest(self.bits()), move |bits| rest(bits & (bits - 1)))
            .map(|bits| bits.trailing_zeros() as usize)
    }
}

//! The two primitives that the rest of the crate builds on: raw memory, and GIL-protected statics.

use std::ops::Deref;

/// A place in one of CPython's structs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Address(pub usize);

impl Address {
    pub const NULL: Self = Self(0);

    pub fn of<T>(value: &T) -> Self {
        Self(std::ptr::from_ref(value).expose_provenance())
    }

    #[inline(always)]
    pub fn offset(self, bytes: i32) -> Self {
        Self(self.0.wrapping_add_signed(bytes as isize))
    }

    /// The address `index` pointers further on.
    #[inline(always)]
    pub fn word(self, index: usize) -> Self {
        Self(self.0 + index * size_of::<usize>())
    }

    #[inline(always)]
    pub fn read<T>(self, offset: i32) -> T {
        // SAFETY: by the crate's contract the struct is alive; the offset and type are those of
        // one of its fields, from the headers or verified by the self-check.
        unsafe { std::ptr::with_exposed_provenance::<T>(self.offset(offset).0).read() }
    }

    /// Overwrites a field without releasing what it held.
    #[inline(always)]
    pub fn write<T>(self, offset: i32, value: T) {
        // SAFETY: as for `read`, and the GIL keeps other threads out.
        unsafe { std::ptr::with_exposed_provenance_mut::<T>(self.offset(offset).0).write(value) }
    }

    #[inline(always)]
    pub fn replace<T>(self, offset: i32, value: T) -> T {
        let old = self.read(offset);
        self.write(offset, value);
        old
    }

    /// Moves these words of an array so that they start at `to`.
    pub fn copy_words(self, from: std::ops::Range<usize>, to: usize) {
        let at = |index| std::ptr::with_exposed_provenance_mut::<usize>(self.word(index).0);
        // SAFETY: as for `write`; both ranges lie in the array.
        unsafe { at(from.start).copy_to(at(to), from.len()) }
    }

    #[inline(always)]
    pub fn copy_from(self, bytes: &[u8]) {
        // SAFETY: as for `write`; there is room for the bytes, which lie elsewhere.
        unsafe {
            std::ptr::with_exposed_provenance_mut::<u8>(self.0).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        }
    }

    /// An array that nothing resizes or frees while the slice is in use.
    #[inline(always)]
    pub fn slice<'a, T>(self, len: usize) -> &'a [T] {
        if len == 0 {
            return &[];
        }
        // SAFETY: as for `read`; the length is the one that the array's owner records.
        unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(self.0), len) }
    }
}

/// A static that only the holder of the GIL touches.
#[repr(transparent)]
pub struct Global<T>(T);

// SAFETY: by the crate's contract every access holds the one GIL, which orders them.
unsafe impl<T> Sync for Global<T> {}

impl<T> Global<T> {
    pub const fn new(value: T) -> Self {
        Self(value)
    }
}

impl<T> Deref for Global<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

//! Running out of memory for a small object, in the middle of native code that cannot raise there.
//!
//! A block of address space is kept back. Giving it up lets the code reach its next poll, where
//! MemoryError is raised.

use std::cell::RefCell;

use crate::{Global, Owned, Raises, api};

/// Room for a few of the allocator's arenas. It is never touched, so it takes no memory.
const SIZE: usize = 4 << 20;

static RESERVE: Global<RefCell<Vec<u8>>> = Global::new(RefCell::new(Vec::new()));

/// Keeps the block back, if it is not already. Returns whether there was room for it.
#[inline]
pub fn replenish() -> bool {
    RESERVE.borrow_mut().try_reserve_exact(SIZE).is_ok()
}

/// Makes a small object.
#[inline(always)]
pub fn allocated(make: impl Fn() -> Raises) -> Owned {
    make().unwrap_or_else(|| retry(&make))
}

#[cold]
fn retry(make: &dyn Fn() -> Raises) -> Owned {
    api::PyErr_Clear();
    RESERVE.take();
    api::PyThreadState_SetAsyncExc(api::pthread_self(), api::PyExc_MemoryError);
    make().unwrap_or_else(|| std::alloc::handle_alloc_error(std::alloc::Layout::new::<[usize; 4]>()))
}

/// Whether the process has a limit on its memory.
pub fn is_limited() -> bool {
    [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().any(|resource| {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: it only fills `limit`.
        unsafe { libc::getrlimit(resource, &mut limit) != 0 || limit.rlim_cur != libc::RLIM_INFINITY }
    })
}

/// Whether this many more bytes could be had. The compiler could not survive running out.
pub fn has_room(bytes: usize) -> bool {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the mapping is new, is never touched, and is given up whole.
    unsafe {
        let block = libc::mmap(std::ptr::null_mut(), bytes, access, kind, -1, 0);
        block != libc::MAP_FAILED && libc::munmap(block, bytes) == 0
    }
}

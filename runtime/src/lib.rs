//! The part of backedge that knows CPython: layouts, frames, hooks, and the helpers that the
//! interpreter and native code share.
//!
//! This crate is internal to backedge, and its functions are safe only under one contract, which
//! the engine keeps: the calling thread holds the GIL of the main interpreter, [`check::layouts`]
//! has passed, and every [`Object`], [`Frame`] and [`Address`] passed in is alive and of the kind
//! that the function names.

pub mod abstract_classes;
pub mod api;
pub mod arrays;
pub mod background;
pub mod check;
pub mod class;
pub mod code;
pub mod complex;
pub mod consumers;
pub mod dict;
pub mod formats;
pub mod frame;
mod generator;
pub mod heap;
pub mod hooks;
mod keys;
pub mod library;
pub mod members;
mod memory;
pub mod monitoring;
pub mod native;
pub mod numbers;
mod object;
pub mod operators;
pub mod ops;
pub mod order;
pub mod peek;
pub mod plain;
pub mod pools;
pub mod private;
pub mod random;
pub mod records;
mod rehearsal;
pub mod release;
pub mod reserve;
pub mod sequences;
pub mod set;
pub mod shown;
pub mod sorting;
pub mod special;
pub mod sums;
pub mod text;
mod thread;
pub mod watch;

/// Offsets and constants, printed from CPython's headers by `layout.c`.
pub mod layout {
    include!(concat!(env!("OUT_DIR"), "/layout.rs"));
}

pub use class::{Type, types};
pub use frame::Frame;
pub use generator::Generator;
pub use memory::{Address, Global};
pub use object::{Args, Object, Owned, Raises};
pub use thread::Thread;

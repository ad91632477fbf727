//! Being told of changes to dicts.

use std::cell::Cell;

use crate::dict::is_lazy_import;
use crate::layout::*;
use crate::{Address, Global, Object, api, types};

/// What happened to a watched dict.
#[derive(Clone, Copy)]
pub enum Change {
    Added(Object),
    Modified(Object),
    Deleted(Object),
    Replaced,
    Freed,
}

type Listener = fn(Object, Change);

static WATCHER: Global<Cell<Option<(i32, Listener)>>> = Global::new(Cell::new(None));

/// Has `listener`, which is the same on every call, told of each change before it is made.
/// False if the dict is not an ordinary one, or no watcher is left.
pub fn watch(dict: Object, listener: Listener) -> bool {
    extern "C" fn notify(event: i32, dict: Object, key: Option<Object>, value: Option<Object>) -> i32 {
        let change = match (event, key) {
            _ if value.is_some_and(is_lazy_import) => Change::Replaced,
            (0, Some(key)) => Change::Added(key),
            (1, Some(key)) => Change::Modified(key),
            (2, Some(key)) => Change::Deleted(key),
            (5, _) => Change::Freed,
            _ => Change::Replaced,
        };
        if let Some((_, listener)) = WATCHER.get() {
            crate::hooks::contain_panic(|| listener(dict, change));
        }
        0
    }
    if WATCHER.get().is_none() {
        let id = api::PyDict_AddWatcher(notify);
        WATCHER.set(api::quietly((id >= 0).then_some((id, listener))));
    }
    let ordinary = dict.ty() == types::dict() && dict.read::<Address>(DICT_VALUES) == Address::NULL;
    ordinary && WATCHER.get().is_some_and(|(id, _)| api::PyDict_Watch(id, dict) == 0)
}

/// Whether anyone else watches the dict, and would miss a direct write.
pub fn has_other_watchers(dict: Object) -> bool {
    dict.read::<u8>(DICT_WATCHERS) & !WATCHER.get().map_or(LAZY_IMPORT_WATCHER, |(id, _)| 1 << id | LAZY_IMPORT_WATCHER)
        != 0
}

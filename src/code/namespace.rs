//! The dicts of globals and builtins, watched so that native code can skip looking names up.

use std::cell::{Cell, LazyCell, RefCell};
use std::rc::Rc;

use backedge_runtime::dict;
use backedge_runtime::watch::{self, Change};
use backedge_runtime::{Address, Global, Object, name};
use rustc_hash::FxHashMap;

use super::Dependents;

type Registry = RefCell<FxHashMap<Object, Rc<Namespace>>>;

static NAMESPACES: Global<LazyCell<Registry>> = Global::new(LazyCell::new(Registry::default));

#[derive(Default)]
struct Name {
    /// Whether it has been, or will be, rebound.
    is_variable: bool,
    /// Native code that has folded its value, or its absence.
    folded: Rc<Dependents>,
}

pub struct Namespace {
    pub dict: Object,
    alive: Cell<bool>,
    /// By hash: a collision only makes a constant be taken for a variable.
    names: RefCell<FxHashMap<isize, Name>>,
    table: Cell<Address>,
    /// Native code that holds the addresses of values.
    addressed: Rc<Dependents>,
    /// Native code that compares the dict's address.
    pub existence: Rc<Dependents>,
}

impl Namespace {
    pub fn of(dict: Object) -> Option<Rc<Self>> {
        if let Some(known) = NAMESPACES.borrow().get(&dict) {
            return Some(known.clone());
        }
        watch::watch(dict, changed).then(|| {
            let namespace = Rc::new(Self {
                dict,
                alive: Cell::new(true),
                names: RefCell::default(),
                table: Cell::new(Address::NULL),
                addressed: Rc::default(),
                existence: Rc::default(),
            });
            NAMESPACES.borrow_mut().insert(dict, namespace.clone());
            namespace
        })
    }

    pub fn is_alive(&self) -> bool {
        self.alive.get()
    }

    #[inline]
    pub fn is(&self, dict: Object) -> bool {
        self.dict == dict && self.is_alive()
    }

    fn with_name<T>(&self, name: Object, action: impl FnOnce(&mut Name) -> T) -> Option<T> {
        Some(action(self.names.borrow_mut().entry(dict::name_hash(name)?).or_default()))
    }

    /// Stops `name` from being folded, so that native code may write it unwatched.
    pub fn make_variable(&self, name: Object) {
        self.with_name(name, |name| {
            name.is_variable = true;
            name.folded.invalidate();
        });
    }

    /// What `name` is bound to, if anything, unless it is a variable; and the fact that this is so.
    pub fn constant(&self, name: Object) -> Option<(Option<Object>, Rc<Dependents>)> {
        let found = dict::find(self.dict, name);
        let value = dict::get(self.dict, name);
        let fact =
            self.with_name(name, |name| (!name.is_variable || value.is_none()).then(|| name.folded.clone()))??;
        (found != dict::UNDECIDED && !value.is_some_and(dict::is_lazy_import)).then_some((value, fact))
    }

    /// Where the value of `name` is kept, and the fact that it stays there.
    pub fn variable(&self, name: Object) -> Option<(Address, Rc<Dependents>)> {
        // Making a function reads these from the dict.
        (name != name!(c"__name__") && name != name!(c"__builtins__")).then_some(())?;
        let address = dict::value_address(self.dict, name)
            .filter(|address| !watch::has_other_watchers(self.dict) && !dict::is_lazy_import(address.read(0)))?;
        self.make_variable(name);
        if self.table.replace(dict::table(self.dict)) != dict::table(self.dict) {
            self.addressed.invalidate();
        }
        Some((address, self.addressed.clone()))
    }

    fn forget_everything(&self) {
        self.names.borrow().values().for_each(|name| name.folded.invalidate());
        self.addressed.invalidate();
    }
}

fn changed(dict: Object, change: Change) {
    let Some(namespace) = NAMESPACES.borrow().get(&dict).cloned() else { return };
    let moves = match change {
        Change::Added(key) if let Some(hash) = dict::name_hash(key) => {
            namespace.names.borrow().get(&hash).inspect(|name| name.folded.invalidate());
            dict::is_full(dict)
        }
        Change::Modified(key) | Change::Deleted(key) if dict::name_hash(key).is_some() => {
            namespace.make_variable(key);
            matches!(change, Change::Deleted(_))
        }
        Change::Freed => {
            namespace.alive.set(false);
            namespace.existence.invalidate();
            NAMESPACES.borrow_mut().remove(&dict);
            return namespace.forget_everything();
        }
        _ => return namespace.forget_everything(),
    };
    if moves || namespace.table.get() != dict::table(dict) {
        namespace.addressed.invalidate();
    }
}

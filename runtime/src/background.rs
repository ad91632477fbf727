//! A thread for work that needs nothing of CPython. It exists only while it has work, takes no
//! signals, and is gone before the process does what only one thread may do, such as `fork`.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use crate::hooks::{self, Vectorcall};
use crate::{Args, Global, Object, Raises, code, name};

const MAX_PROCESSORS: usize = libc::CPU_SETSIZE as usize;

type Job = Box<dyn FnOnce() + Send>;

struct Queue {
    jobs: VecDeque<Job>,
    /// The last thread, and whether it still takes jobs.
    thread: Option<JoinHandle<()>>,
    is_working: bool,
    /// Whether it has begun one.
    is_busy: bool,
}

static QUEUE: Mutex<Queue> =
    Mutex::new(Queue { jobs: VecDeque::new(), thread: None, is_working: false, is_busy: false });
/// The kernel's id for that thread.
static THREAD_ID: AtomicI32 = AtomicI32::new(0);

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether there is a second processor for the thread.
pub fn is_available() -> bool {
    static IS_AVAILABLE: Global<OnceCell<bool>> = Global::new(OnceCell::new());
    *IS_AVAILABLE.get_or_init(|| thread::available_parallelism().is_ok_and(|count| count.get() > 1) && install())
}

/// Does `work` after all that was submitted before: on the thread if `is_apart` and one can be
/// started, and otherwise now. If it panics, the channel closes with no result.
pub fn submit<T: Send + 'static>(is_apart: bool, work: impl FnOnce() -> T + Send + 'static) -> Receiver<T> {
    let (sender, receiver) = sync_channel(1);
    let mut queue = queue();
    queue.jobs.push_back(Box::new(move || _ = hooks::contain_panic(|| sender.send(work()))));
    if !std::mem::replace(&mut queue.is_working, true) {
        queue.thread.take().map(JoinHandle::join);
        queue.thread = is_apart.then(spawn).flatten();
        if queue.thread.is_none() {
            drop(queue);
            run_jobs();
        }
    }
    receiver
}

/// Does the oldest work that the thread has not begun, if it is busy with other work.
pub fn help() {
    let job = {
        let mut queue = queue();
        let next = usize::from(!queue.is_busy);
        queue.jobs.remove(next)
    };
    job.into_iter().for_each(|job| job());
}

fn run_jobs() {
    let next = || {
        let mut queue = queue();
        let job = queue.jobs.pop_front();
        (queue.is_working, queue.is_busy) = (job.is_some(), job.is_some());
        job
    };
    std::iter::from_fn(next).for_each(|job| job());
}

fn spawn() -> Option<JoinHandle<()>> {
    let run = || {
        // SAFETY: it only returns a number.
        THREAD_ID.store(unsafe { libc::gettid() }, Ordering::Relaxed);
        run_jobs();
    };
    // SAFETY: both sets are plain data that these calls fill. The new thread inherits the full mask.
    unsafe {
        let [mut all, mut before]: [libc::sigset_t; 2] = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let thread = thread::Builder::new().name("backedge".into()).spawn(run);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        thread.ok().inspect(move_away)
    }
}

/// Keeps a thread off this one's processor, where the kernel would often start it.
fn move_away(thread: &JoinHandle<()>) {
    // SAFETY: the set is plain data of the size that is given, and the thread has not been joined.
    unsafe {
        let (mut others, size): (libc::cpu_set_t, _) = (std::mem::zeroed(), size_of::<libc::cpu_set_t>());
        if libc::sched_getaffinity(0, size, &mut others) == 0
            && let Ok(here @ ..MAX_PROCESSORS) = usize::try_from(libc::sched_getcpu())
        {
            libc::CPU_CLR(here, &mut others);
            libc::pthread_setaffinity_np(thread.as_pthread_t(), size, &others);
        }
    }
}

/// Waits until the thread has done its work and the kernel no longer counts it, which is a moment after it can be joined.
extern "C" fn finish() {
    let thread = queue().thread.take();
    thread.map(JoinHandle::join);
    let id = THREAD_ID.swap(0, Ordering::Relaxed);
    for _ in 0..1000 {
        // SAFETY: signal 0 only asks whether this process has such a thread.
        if id == 0 || unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), id, 0) } != 0 {
            break;
        }
        thread::sleep(std::time::Duration::from_micros(20));
    }
}

/// Has `finish` run before a fork, and before `os.unshare` and `os.setns`.
fn install() -> bool {
    static ORIGINAL: Global<OnceCell<Vectorcall>> = Global::new(OnceCell::new());
    extern "C" fn alone(function: Object, args: Args, count: usize, names: Option<Object>) -> Raises {
        finish();
        ORIGINAL.get()?(function, args, count, names)
    }
    let names = code::loaded_module(name!(c"posix")).map(|module| module.read(crate::layout::MODULE_DICT));
    for name in [name!(c"unshare"), name!(c"setns")] {
        let function = names.and_then(|names| crate::dict::get(names, name));
        // Both take their arguments in the same way, and so are called through the same function.
        if let Some(function) = function.filter(|function| function.ty() == crate::types::builtin()) {
            hooks::redirect(function, alone).map(|original| ORIGINAL.set(original));
        }
    }
    // SAFETY: `finish` may run on any thread, and this library is never unloaded.
    unsafe { libc::pthread_atfork(Some(finish), None, None) == 0 }
}

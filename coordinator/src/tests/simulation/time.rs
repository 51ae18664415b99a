//! Time that passes only when the simulation says so. `clock` reads it on a simulation's threads.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::clock::UnixMs;

thread_local! {
    static OF_THREAD: OnceCell<VirtualTime> = const { OnceCell::new() };
}

#[derive(Clone, Default)]
pub struct VirtualTime(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    now: UnixMs,
    sleepers: BTreeMap<UnixMs, Vec<oneshot::Sender<()>>>,
}

impl VirtualTime {
    pub fn of_thread() -> Option<Self> {
        OF_THREAD.with(|time| time.get().cloned())
    }

    /// For the rest of the thread's life.
    pub fn adopt(&self) {
        assert!(OF_THREAD.with(|time| time.set(self.clone()).is_ok()));
    }

    pub fn now(&self) -> UnixMs {
        self.0.lock().now
    }

    pub async fn sleep(&self, ms: u64) {
        let (end, (waker, woken)) = (self.now() + ms, oneshot::channel());
        self.0.lock().sleepers.entry(end).or_default().push(waker);
        let _ = woken.await;
    }

    pub fn advance(&self, ms: u64) {
        let state = &mut *self.0.lock();
        state.now += ms;
        state.sleepers.extract_if(..=state.now, |_, _| true).for_each(drop);
    }
}

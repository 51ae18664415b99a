//! The time of day, on a clock that does not jump.

use std::time::{Duration, Instant, SystemTime};

use tokio_util::task::AbortOnDropHandle;

#[cfg(test)]
use crate::tests::simulation::VirtualTime;

/// Milliseconds since the Unix epoch. Deadlines are stored in this form, so they last a restart.
pub type UnixMs = u64;

pub struct Clock {
    started: Instant,
    started_unix: Duration,
}

impl Clock {
    pub fn start() -> Self {
        Self { started: Instant::now(), started_unix: since_epoch() }
    }

    /// For deadlines: setting the machine's clock does not move it.
    pub fn now(&self) -> UnixMs {
        #[cfg(test)]
        if let Some(time) = VirtualTime::of_thread() {
            return time.now();
        }
        millis(self.started_unix + self.started.elapsed())
    }
}

/// For the times that people read: it stays right after the machine has slept.
pub fn time_of_day() -> UnixMs {
    #[cfg(test)]
    if let Some(time) = VirtualTime::of_thread() {
        return time.now();
    }
    millis(since_epoch())
}

/// Calls `ring` after `wait`, unless the handle is dropped first.
pub fn alarm(wait: Duration, ring: impl FnOnce() + Send + 'static) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async move {
        sleep(wait).await;
        ring();
    }))
}

async fn sleep(wait: Duration) {
    #[cfg(test)]
    if let Some(time) = VirtualTime::of_thread() {
        return time.sleep(millis(wait)).await;
    }
    tokio::time::sleep(wait).await;
}

pub fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

/// Such as `1m 30s`.
pub fn spoken(ms: u64) -> impl std::fmt::Display {
    humantime::format_duration(Duration::from_millis(ms))
}

fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

//! Compresses payloads only while that pays: they must shrink, and the time must be spare.

use std::time::{Duration, Instant};

use lz4_flex::block::compress_prepend_size;

/// After a part that did not shrink by a quarter, this much is stored without trying.
const BACK_OFF_BYTES: usize = 4 << 20;

/// The share of all time that may go to compression, which covers a light load.
const FREE_SHARE: f64 = 0.05;
const MOST_SAVED_SECONDS: f64 = 0.1;

/// Remembers whether the payloads of one column shrink.
#[derive(Default)]
pub(crate) struct Probe {
    untried_bytes: usize,
}

impl Probe {
    /// The `first` part of `len` bytes, compressed; or `None` if all should stay as they are.
    pub fn try_part(
        &mut self,
        first: &[u8],
        len: usize,
        allowance: &mut Allowance,
    ) -> Option<Vec<u8>> {
        if self.untried_bytes == 0 {
            let compressed = allowance.compress(first);
            if compressed.len() <= first.len() / 4 * 3 {
                return Some(compressed);
            }
            self.untried_bytes = BACK_OFF_BYTES;
        }
        self.untried_bytes = self.untried_bytes.saturating_sub(len);
        None
    }
}

/// The time that compression may take. A fast disk outruns LZ4, so most of it is earned by waiting
/// for a slow one.
pub(crate) struct Allowance {
    seconds: f64,
    updated: Instant,
}

impl Allowance {
    pub fn new(now: Instant) -> Self {
        Self { seconds: MOST_SAVED_SECONDS, updated: now }
    }

    /// Whether any is left, given the wait for the disk since the last call. A wait earns no more
    /// than its own length, or a fast disk's hiccup would be followed by a longer pause.
    pub fn update(&mut self, now: Instant, waited: Duration) -> bool {
        let passed = now - std::mem::replace(&mut self.updated, now);
        let earned = FREE_SHARE * passed.as_secs_f64() + waited.as_secs_f64();
        self.seconds = (self.seconds + earned).min(MOST_SAVED_SECONDS);
        self.seconds > 0.0
    }

    fn compress(&mut self, part: &[u8]) -> Vec<u8> {
        let start = Instant::now();
        let compressed = compress_prepend_size(part);
        self.seconds -= start.elapsed().as_secs_f64();
        compressed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spent_allowance_returns_slowly_with_time_and_quickly_with_waiting() {
        let (start, ms) = (Instant::now(), Duration::from_millis(1));
        let spent = || Allowance { seconds: -0.01, updated: start };
        assert!(!spent().update(start + 100 * ms, Duration::ZERO));
        assert!(spent().update(start + 300 * ms, Duration::ZERO));
        assert!(spent().update(start + 10 * ms, 10 * ms));
    }

    #[test]
    fn a_probe_that_failed_is_repeated_later() {
        let (mut probe, mut allowance) = (Probe::default(), Allowance::new(Instant::now()));
        let (distinct, equal): (Vec<u8>, _) = ((0..=255).collect(), [0; 256]);
        assert!(probe.try_part(&distinct, 256, &mut allowance).is_none());
        assert!(probe.try_part(&equal, BACK_OFF_BYTES, &mut allowance).is_none());
        assert!(probe.try_part(&equal, 256, &mut allowance).is_some());
    }
}

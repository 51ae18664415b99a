use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::threshold::{gate, paced, saturated};
use crate::capacity::{Capacity, Limit, Outcome, Range, Search};

fn search(mut trial: impl FnMut(f64) -> Outcome) -> Capacity {
    let mut search =
        Search::new(Range { lowest: 1.0, first: 100.0, highest: 1e6, precision: 0.02 });
    for _ in 0..45 {
        let Some(rate) = search.next_rate() else { return search.capacity() };
        search.handle(&trial(rate));
    }
    panic!("the search does not end");
}

#[test]
fn any_limit_is_found_despite_hiccups() {
    let mut random = StdRng::seed_from_u64(3);
    for _ in 0..500 {
        let (limit, mut hiccup) = (10f64.powf(random.random_range(0.1..5.9)), false);
        let found = search(|rate| {
            hiccup = !hiccup && random.random_bool(0.2);
            if rate > limit || hiccup { Outcome::Missed(String::new()) } else { Outcome::Met }
        });
        let rate = found.rate.unwrap();
        assert!(rate <= limit && limit <= rate * 1.02, "{rate} for {limit}");
        assert_eq!(found.limit, Limit::System);
    }
}

#[test]
fn the_search_says_what_ended_it() {
    assert_eq!(
        search(|_| Outcome::Met),
        Capacity { rate: Some(1e6), missed_at: None, limit: Limit::Range }
    );
    let never = search(|_| Outcome::Overloaded(String::new()));
    assert_eq!(never, Capacity { rate: None, missed_at: Some(1.0), limit: Limit::System });
    let harness = |rate| if rate > 300.0 { Outcome::Harness(String::new()) } else { Outcome::Met };
    assert_eq!(search(harness).limit, Limit::Harness);
}

#[test]
fn a_miss_is_the_harnesss_only_if_that_was_saturated() {
    let judge = |threshold, trial| {
        Outcome::of(&trial, &gate(threshold, "0"), true).unwrap().unwrap().name()
    };
    assert_eq!(judge("x > 9", saturated(paced(10.0))), "met");
    assert_eq!(judge("x > 1", paced(10.0)), "missed");
    assert_eq!(judge("x > 9", paced(12.0)), "overloaded");
    assert_eq!(judge("x > 9", saturated(paced(12.0))), "harness saturated");
    let mut starved = saturated(paced(12.0));
    starved.warnings[0].kind = "generator_slow".into();
    assert_eq!(judge("x > 9", starved), "harness saturated");
}

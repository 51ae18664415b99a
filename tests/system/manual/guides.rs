//! Pages that a reader follows from top to bottom, with nothing else running.

use super::{follow, python_has};
use crate::support::{assert_all_correct, kpi};

#[test]
fn adapters() {
    for experiment in follow::<3>(include_str!("../../../docs/adapters.md")) {
        assert_all_correct(&experiment, 2);
    }
}

#[test]
fn answers() {
    let [experiment, corrected] = follow(include_str!("../../../docs/answers.md"));
    assert_all_correct(&experiment, 3);
    assert_eq!(kpi(&corrected, "tasks_correct"), 2.0);
}

#[test]
fn catalog() {
    let [experiment] = follow(include_str!("../../../docs/catalog.md"));
    assert_all_correct(&experiment, 1);
}

#[test]
fn comparing() {
    let [.., last] = follow::<9>(include_str!("../../../docs/comparing.md"));
    assert_all_correct(&last, 1000);
}

#[test]
fn extraction() {
    if python_has("smial") {
        let [experiment] = follow(include_str!("../../../docs/extraction.md"));
        assert_eq!(kpi(&experiment, "typing_micro_precision"), 1.0);
        assert!((0.2..0.4).contains(&kpi(&experiment, "typing_micro_recall")));
    }
}

#[test]
fn python_sdk() {
    if python_has("smial") {
        for experiment in follow::<2>(include_str!("../../../docs/python-sdk.md")) {
            assert_eq!(kpi(&experiment, "tasks_correct"), 300.0);
        }
    }
}

//! What the simulation of the control plane does not bring about: a run whose machine crashes.

use smial_grpc::Assignment;
use smial_machine::{Event, Order, Runs, Step};

fn assign() -> Order {
    Order::Assign(Box::new(Assignment { run: "1-x".into(), ..Assignment::default() }))
}

#[test]
fn a_crashed_run_is_reported_and_not_begun_again() {
    let mut runs = Runs::new("n".into());
    let steps = runs.obey(assign());
    assert!(matches!(steps[..], [(_, Step::Begin), (_, Step::Tell(Event::Assigned(_)))]));
    assert!(runs.obey(Order::DeleteRecords("1-x".into())).is_empty());
    assert!(matches!(runs.ended("1-x")[..], [(_, Step::ReportCrash), (_, Step::DeleteRecords)]));
    assert!(runs.obey(assign()).is_empty());
    assert!(matches!(runs.release_all()[..], [(_, Step::ForgetReport)]));
    assert!(runs.is_empty());
}

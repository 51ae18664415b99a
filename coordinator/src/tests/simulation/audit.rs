//! What must hold once all is quiet.

use std::collections::{BTreeMap, BTreeSet};

use smial_grpc::{
    EventKind, Experiment, GetCapacityRequest, NodesRequest, Party, State, WatchEventsRequest,
};
use tonic::Response;

use super::node::Node;
use super::users::{Act, RESERVED_NODE, Wish};
use super::work::{COMPONENTS, zeal};
use super::world::World;
use crate::tests::model::TASKS_PER_SHARD;

impl World {
    pub fn audit(&mut self) {
        self.wait("the agents are released", |it| it.nodes.iter().all(Node::is_idle));
        // Reservations run out, and orders that are on their way arrive.
        self.pass(8000);
        self.read_all();
        self.check_nothing_is_held();
        // Before any restart: a new session would clear away orphans.
        self.check_shards();
        self.check_events();
        self.users.wishes.iter().for_each(|wish| self.check_wish(wish));
        self.crash(0);
        self.check_nothing_is_held();
        self.read_all();
    }

    /// The users compare what they read with what they saw before.
    pub fn read_all(&mut self) {
        self.wait("calls are answered", |it| !it.users.are_waiting());
        let wishes = &mut self.users.wishes;
        let deleted: Vec<_> =
            wishes.iter_mut().map(|it| std::mem::take(&mut it.is_deleted)).collect();
        (0..deleted.len()).for_each(|at| self.act(Act::Get(at)));
        self.wait("calls are answered", |it| !it.users.are_waiting());
        for (wish, was_deleted) in self.users.wishes.iter().zip(deleted) {
            assert!(wish.is_deleted || !was_deleted, "experiment {:?} is back", wish.id);
        }
    }

    fn check_nothing_is_held(&mut self) {
        let request = GetCapacityRequest::default();
        let capacity = self.ask(|api| async move { api.scheduling().get_capacity(request).await });
        assert_eq!((capacity.queued, capacity.running, capacity.reservations), (0, 0, vec![]));
        assert_eq!(capacity.queue_room as usize, crate::limits::MAX_QUEUED);
        let cluster = self.ask(|api| async move { api.experiments().nodes(NodesRequest {}).await });
        for node in cluster.nodes {
            assert!(node.experiments.is_empty() && node.reservation.is_empty(), "{node:?}");
        }
    }

    /// Each node has the sealed shards of the runs that gave the results, and no others.
    fn check_shards(&self) {
        let kept = self.users.wishes.iter().filter(|it| !it.is_deleted).flat_map(|it| &it.ended);
        let results: Vec<_> = kept.filter(|it| it.state() == State::Finished).collect();
        for node in &self.nodes {
            let stores = |result: &&&Experiment| {
                let mut placements = result.details.iter().flat_map(|it| &it.nodes);
                placements.any(|it| it.node == node.name() && it.shards > 0)
            };
            let mut wanted: Vec<_> = results.iter().filter(stores).collect();
            for shard in &node.disk {
                let at = wanted.iter().position(|it| kpi(it, "zeal") == zeal(&shard.run));
                assert!(at.is_some() && shard.is_sealed, "{} keeps {shard:?}", node.name());
                wanted.remove(at.unwrap());
            }
            let lost: Vec<_> = wanted.iter().map(|it| &it.id).collect();
            assert!(lost.is_empty(), "{} has lost the records of {lost:?}", node.name());
        }
    }

    /// The log has one experiment for each wish, whose last change of state is its one end.
    fn check_events(&mut self) {
        let events = self.ask(|api| async move {
            let request = WatchEventsRequest { until_now: true, ..WatchEventsRequest::default() };
            let mut pages = api.scheduling().watch_events(request).await?.into_inner();
            let mut events = Vec::new();
            while let Some(page) = pages.message().await? {
                events.extend(page.events);
            }
            Ok(Response::new(events))
        });
        let mut states = BTreeMap::new();
        for event in events.iter().filter(|it| it.kind() != EventKind::Deleted) {
            let before = states.insert(&event.id, event.state());
            assert!(!before.is_some_and(State::has_ended), "{event:?} follows the end");
        }
        let ids: BTreeSet<_> = self.users.wishes.iter().flat_map(|it| &it.id).collect();
        assert_eq!(ids.len(), self.users.wishes.len(), "two keys share an experiment");
        assert_eq!(ids, states.keys().copied().collect());
        assert!(states.values().all(|state| state.has_ended()), "{states:?}");
    }

    fn check_wish(&self, wish: &Wish) {
        let (id, request) = (wish.id.as_ref().unwrap(), &wish.request);
        let resumed = request.paused.then(|| wish.resumed_at.unwrap_or(u64::MAX));
        for node in &self.nodes {
            let Some(&prepared) = node.prepared.get(id) else { continue };
            assert!(Some(prepared) >= resumed.max(request.start_unix_ms), "{id} began early");
            assert!(request.reservation.is_empty() || node.name() == RESERVED_NODE, "{id} strayed");
        }
        let Some(ended) = &wish.ended else { return assert!(wish.is_deleted) };
        let attempts = ended.failed_attempts.iter().flat_map(|it| &it.cause);
        let causes: Vec<_> = attempts.chain(&ended.cause).collect();
        assert!(causes.iter().all(|it| !it.message.contains("internal error")), "{causes:?}");
        match ended.state() {
            State::Finished => check_result(ended),
            State::Cancelled => assert!(wish.may_be_cancelled, "nobody cancelled {id}"),
            _ => assert!(ended.cause.is_some() && ended.kpis.is_empty(), "{ended:?}"),
        }
        if !self.fate.is_harsh {
            let crashes = !request.system_parameters.is_empty();
            let is_due = |party| crashes && party == Party::System;
            assert!(causes.iter().all(|it| is_due(it.party())), "{id} was harmed: {causes:?}");
            assert!(!crashes || ended.state() != State::Finished, "{id} has a crash's result");
        }
    }
}

fn check_result(result: &Experiment) {
    let details = result.details.as_ref().unwrap();
    let shards: u64 = details.nodes.iter().map(|it| u64::from(it.shards)).sum();
    assert_eq!(kpi(result, "tasks_answered"), (TASKS_PER_SHARD * shards) as f64);
    assert!(kpi(result, "zeal") > 0.0);
    assert_eq!(details.components.len(), COMPONENTS, "a request was served twice");
}

fn kpi(result: &Experiment, name: &str) -> f64 {
    let found = result.kpis.iter().find(|it| it.name == name);
    found.unwrap_or_else(|| panic!("experiment {} finished without `{name}`", result.id)).value
}

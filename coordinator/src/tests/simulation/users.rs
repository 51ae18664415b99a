//! Users who submit, steer, read and delete experiments, and sometimes hang up in mid-call.

use futures::FutureExt;
use smial_grpc::{
    CancelRequest, DeleteRequest, Experiment, GetRequest, NodeRequest, ReleaseRequest,
    RescheduleRequest, ReserveRequest, Selection, SetPausedRequest, SetStandingRequest, Setting,
    Standing, SubmitRequest,
};
use tokio_util::task::AbortOnDropHandle;
use tonic::{Code, Status};

use super::Fate;
use super::process::{Api, Process};
use super::work::FATAL_BEADS;
use crate::clock::UnixMs;
use crate::tests::bench::submission;

pub const RESERVATION: &str = "ours";
pub const RESERVED_NODE: &str = "halves";

/// An experiment that someone wants, and what they know of it.
#[derive(Default)]
pub struct Wish {
    pub request: SubmitRequest,
    pub id: Option<String>,
    submitted_at: UnixMs,
    /// When it was first asked to go on, if it was submitted paused.
    pub resumed_at: Option<UnixMs>,
    pub may_be_cancelled: bool,
    pub may_be_deleted: bool,
    pub is_deleted: bool,
    /// As it was first seen after its end.
    pub ended: Option<Experiment>,
}

#[derive(Clone, Copy, Debug)]
pub enum Act {
    Submit(usize),
    Get(usize),
    Cancel(usize),
    Delete(usize),
    Pause(usize, bool),
    PauseQueue(bool),
    SetStanding(&'static str, Standing),
    /// For this many milliseconds.
    Reserve(u64),
    Release,
}

type Call = AbortOnDropHandle<Result<Option<Experiment>, Status>>;

#[derive(Default)]
pub struct Users {
    pub wishes: Vec<Wish>,
    calls: Vec<(Act, Call)>,
}

impl Users {
    pub fn are_waiting(&self) -> bool {
        !self.calls.is_empty()
    }

    pub fn hang_up(&mut self, fate: &mut Fate) {
        if let Some((act, _)) = self.calls.pop() {
            fate.note(format_args!("{act:?} hangs up"));
        }
    }

    /// Mostly about a recent wish, which is the likeliest to be under way.
    pub fn whim(&mut self, nodes: &[&'static str], fate: &mut Fate) -> Act {
        let count = self.wishes.len();
        if count == 0 || fate.one_in(6) {
            self.wishes.push(Wish { request: request(count, fate), ..Wish::default() });
            return Act::Submit(count);
        }
        let reach = if fate.one_in(2) { count } else { count.min(4) };
        let at = count - 1 - fate.below(reach as u64) as usize;
        let wish = &self.wishes[at];
        // A key goes with its experiment, so a repeat that came after the deletion would be new.
        let is_settled = wish.submitted_at + 5000 < fate.now();
        let node = nodes[fate.below(nodes.len() as u64) as usize];
        match fate.below(32) {
            0 => Act::Reserve(1 + fate.below(8000)),
            1 if fate.one_in(2) => Act::Release,
            2 | 3 => Act::PauseQueue(fate.one_in(5)),
            4 if fate.one_in(3) => Act::SetStanding(node, Standing::Drained),
            4 | 5 => Act::SetStanding(node, Standing::Active),
            _ if wish.id.is_none() => Act::Submit(at),
            6..9 if !wish.may_be_deleted => Act::Submit(at),
            9..12 => Act::Cancel(at),
            12..16 => Act::Pause(at, fate.one_in(3)),
            16..22 if is_settled => Act::Delete(at),
            _ => Act::Get(at),
        }
    }

    pub fn act(&mut self, act: Act, process: &Process, fate: &mut Fate) {
        fate.note(format_args!("{act:?}"));
        let (mut request, mut id) = <_>::default();
        if let Some(wish) = act.wish().map(|at| &mut self.wishes[at]) {
            (request, id) = (wish.request.clone(), wish.id.clone().unwrap_or_default());
            match act {
                Act::Submit(_) => wish.submitted_at = fate.now(),
                Act::Cancel(_) => wish.may_be_cancelled = true,
                Act::Delete(_) => wish.may_be_deleted = true,
                Act::Pause(_, false) => wish.resumed_at = wish.resumed_at.or(Some(fate.now())),
                _ => {}
            }
        }
        self.calls.extend(process.call(|api| act.ask(api, request, id)).map(|call| (act, call)));
    }

    /// Checks the answers that have come. A call that died with its coordinator has none.
    pub fn listen(&mut self, fate: &mut Fate) {
        for (act, call) in self.calls.extract_if(.., |(_, call)| call.is_finished()) {
            let answer = match call.now_or_never().unwrap() {
                Err(error) if error.is_cancelled() => continue,
                answer => answer.unwrap(),
            };
            let told = answer.as_ref().map(|it| it.as_ref().map(|it| (&it.id, it.state())));
            fate.note(format_args!("{act:?} gives {:?}", told.map_err(Status::code)));
            match (act.wish(), answer) {
                (Some(at), answer) => self.wishes[at].learn(act, answer),
                (None, Err(status)) => assert_eq!(status.code(), Code::NotFound, "{status}"),
                (None, Ok(_)) => {}
            }
        }
    }
}

impl Wish {
    fn learn(&mut self, act: Act, answer: Result<Option<Experiment>, Status>) {
        match (act, answer.map_err(|status| (status.code(), status))) {
            (_, Ok(Some(experiment))) => self.see(act, experiment),
            (Act::Delete(_), Ok(None)) => self.is_deleted = true,
            (_, Ok(None)) | (Act::Delete(_), Err((Code::FailedPrecondition, _))) => {}
            (_, Err((Code::NotFound, _))) if self.may_be_deleted => self.is_deleted = true,
            (Act::Submit(_), Err((Code::NotFound, _))) if !self.request.reservation.is_empty() => {}
            (_, Err((_, status))) => panic!("{act:?} is refused: {status}"),
        }
    }

    fn see(&mut self, act: Act, experiment: Experiment) {
        let id = self.id.get_or_insert_with(|| experiment.id.clone());
        assert_eq!(*id, experiment.id, "one key has made two experiments");
        if experiment.state().has_ended() {
            let first = self.ended.get_or_insert_with(|| experiment.clone());
            assert_eq!(*first, experiment, "it has changed after its end");
        } else {
            assert!(!matches!(act, Act::Cancel(_)), "experiment {id} outlives its cancellation");
        }
    }
}

impl Act {
    fn wish(self) -> Option<usize> {
        use Act::{Cancel, Delete, Get, Pause, Submit};
        let (Submit(at) | Get(at) | Cancel(at) | Delete(at) | Pause(at, _)) = self else {
            return None;
        };
        Some(at)
    }

    async fn ask(
        self,
        api: Api,
        request: SubmitRequest,
        id: String,
    ) -> Result<Option<Experiment>, Status> {
        let (mut experiments, mut scheduling) = (api.experiments(), api.scheduling());
        let (mut cluster, name) = (api.cluster(), RESERVATION.into());
        match self {
            Self::Submit(_) => {
                return Ok(experiments.submit(request).await?.into_inner().experiment);
            }
            Self::Get(_) => {
                return Ok(experiments.get(GetRequest { id }).await?.into_inner().experiment);
            }
            Self::Cancel(_) => {
                return Ok(experiments.cancel(CancelRequest { id }).await?.into_inner().experiment);
            }
            Self::Delete(_) => drop(experiments.delete(DeleteRequest { id }).await?),
            Self::Pause(_, paused) => {
                let selection = Some(Selection { ids: vec![id], ..Selection::default() });
                let change =
                    RescheduleRequest { selection, paused: Some(paused), ..<_>::default() };
                scheduling.reschedule(change).await?;
            }
            Self::PauseQueue(paused) => {
                drop(cluster.set_paused(SetPausedRequest { paused }).await?)
            }
            Self::SetStanding(node, standing) => {
                let (node, standing) = (node.into(), standing.into());
                cluster.set_standing(SetStandingRequest { node, standing }).await?;
            }
            Self::Reserve(duration_ms) => {
                let nodes = vec![RESERVED_NODE.into()];
                let request = ReserveRequest { name, nodes, duration_ms, ..<_>::default() };
                scheduling.reserve(request).await?;
            }
            Self::Release => drop(scheduling.release(ReleaseRequest { name }).await?),
        }
        Ok(None)
    }
}

fn request(key: usize, fate: &mut Fate) -> SubmitRequest {
    let two = || Some(NodeRequest { count: 2, ..NodeRequest::default() });
    let mut request = SubmitRequest {
        idempotency_key: key.to_string(),
        priority: fate.below(3) as i32,
        paused: fate.one_in(10),
        start_unix_ms: fate.one_in(10).then(|| fate.within(10_000)),
        timeout_ms: (fate.is_harsh && fate.one_in(8)).then(|| 1 + fate.below(3000)),
        ..submission()
    };
    match fate.below(10) {
        0 => request.reservation = RESERVATION.into(),
        1 => request.store_nodes = two(),
        2 => request.system_nodes = two(),
        3 => request.benchmark_nodes = two(),
        4 => {
            let beads = Setting { name: "beads".into(), text: FATAL_BEADS.into() };
            request.system_parameters = vec![beads];
        }
        _ => {}
    }
    request
}

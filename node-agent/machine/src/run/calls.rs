//! Components' calls: who may make which, and when each is answered.

use std::collections::{BTreeMap, HashMap};

use prost::Message;
use smial_grpc::{Assignment, Cause, Component, Phase, Request, RunReport, answer};
use smial_link::call::Request as Asked;
use smial_link::{Call, Context, Empty, Findings, Queue, Side, reply};
use smial_runtime::Layout;

use super::{Answer, Effect, Machine, Ticket, findings, party, roles};
use crate::limits::{PENDING_REQUEST_BYTES, PENDING_REQUESTS, QUEUE_NAME_BYTES};

const DONE: reply::Result = reply::Result::Done(Empty {});

/// The role of a side's first components.
pub(super) const MAIN_ROLE: &str = "main";

/// What calls have left behind.
#[derive(Default)]
pub(super) struct Calls {
    waiting: BTreeMap<Ticket, Awaited>,
    /// For the coordinator, in the order in which they were made, with their callers' sides.
    requests: Vec<(Side, Request)>,
    requests_made: u64,
    seal_requested: bool,
    findings: Option<Findings>,
}

enum Awaited {
    Start,
    Seal,
    Exit(String),
    /// The answer to the request with this ID.
    Answer(String),
}

enum Outcome {
    Now(reply::Result),
    Later(Awaited),
}

impl Calls {
    /// A request stands although its caller has left.
    pub(super) fn hang_up(&mut self, ticket: Ticket) {
        self.waiting.remove(&ticket);
    }

    pub(super) fn report(&self) -> RunReport {
        RunReport {
            requests: self.requests.iter().map(|(_, request)| request.clone()).collect(),
            seal_requested: self.seal_requested,
            findings: self.findings.clone(),
            ..RunReport::default()
        }
    }
}

impl Machine {
    pub(super) fn call(&mut self, ticket: Ticket, caller: &str, asked: Asked) {
        match self.serve(caller, asked) {
            Ok(Outcome::Now(result)) => self.effects.push_back(Effect::Reply(ticket, Ok(result))),
            Ok(Outcome::Later(awaited)) => drop(self.calls.waiting.insert(ticket, awaited)),
            Err(refusal) => self.effects.push_back(Effect::Reply(ticket, Err(refusal))),
        }
    }

    fn serve(&mut self, caller: &str, asked: Asked) -> Result<Outcome, String> {
        let caller = find(&self.assignment, caller).filter(|_| self.teardown.is_none());
        let caller = caller.ok_or("the experiment is over")?.clone();
        permit(&self.assignment, caller.side(), &asked)?;
        Ok(match asked {
            Asked::Describe(_) => Outcome::Now(reply::Result::Context(context(
                &self.assignment,
                &self.layout,
                caller,
            ))),
            Asked::Ready(_) => {
                self.slots.entry(caller.name).and_modify(|slot| slot.ready = true);
                Outcome::Now(DONE)
            }
            Asked::AwaitStart(_) => Outcome::Later(Awaited::Start),
            Asked::AwaitExit(component) => Outcome::Later(Awaited::Exit(component)),
            Asked::Seal(_) => {
                self.calls.seal_requested = true;
                Outcome::Later(Awaited::Seal)
            }
            Asked::Report(more) => {
                let so_far = self.calls.findings.clone().unwrap_or_default();
                self.calls.findings = Some(findings::merge(so_far, more)?);
                Outcome::Now(DONE)
            }
            Asked::Fail(message) => {
                let party = party(Some(caller.side())).into();
                self.fail(Cause { party, message, component: caller.name, ..Cause::default() });
                Outcome::Now(DONE)
            }
            Asked::StartComponents(_)
            | Asked::StopComponent(_)
            | Asked::RestartComponent(_)
            | Asked::WatchComponent(_)
            | Asked::CloseQueue(_)
            | Asked::Conduct(_)
            | Asked::Usage(_) => Outcome::Later(Awaited::Answer(self.forward(caller, asked)?)),
        })
    }

    /// Lists a call in the report for the coordinator to decide, and returns its ID.
    fn forward(&mut self, caller: Component, asked: Asked) -> Result<String, String> {
        let side = caller.side();
        self.calls.requests_made += 1;
        let id = format!("{}/{}", self.node, self.calls.requests_made);
        let call = Some(Call { request: Some(asked) });
        let request = Request { id: id.clone(), component: caller.name, call };
        let pending = self.calls.requests.iter().filter(|(its_side, _)| *its_side == side);
        let sizes: Vec<_> =
            pending.map(|(_, it)| it).chain([&request]).map(Message::encoded_len).collect();
        if sizes.len() > PENDING_REQUESTS || sizes.iter().sum::<usize>() > PENDING_REQUEST_BYTES {
            return Err(format!(
                "a side may have {PENDING_REQUESTS} calls of {PENDING_REQUEST_BYTES} bytes in all \
                 waiting for the coordinator"
            ));
        }
        self.calls.requests.push((side, request));
        Ok(id)
    }

    pub(super) fn answer_waiting_calls(&mut self) {
        let Self { assignment, calls, effects, .. } = self;
        let answers: HashMap<_, _> =
            assignment.answers.iter().map(|it| (&it.request, &it.result)).collect();
        calls.requests.retain(|(_, request)| !answers.contains_key(&request.id));
        calls.waiting.retain(|&ticket, awaited| {
            let answer = match awaited {
                Awaited::Start => (assignment.phase() >= Phase::Running).then_some(Ok(DONE)),
                Awaited::Seal => assignment.sealed.map(reply::Result::Sealed).map(Ok),
                Awaited::Exit(name) => {
                    find(assignment, name).and_then(|it| it.exit).map(reply::Result::Exit).map(Ok)
                }
                Awaited::Answer(id) => answers.get(id).map(|result| pass_on(result.as_ref())),
            };
            answer.map(|answer| effects.push_back(Effect::Reply(ticket, answer))).is_none()
        });
    }
}

fn pass_on(result: Option<&answer::Result>) -> Answer {
    match result.cloned() {
        Some(answer::Result::Reply(reply)) => Ok(reply.result.unwrap_or(DONE)),
        Some(answer::Result::Refusal(refusal)) => Err(refusal),
        None => Err("the coordinator gave an empty answer".into()),
    }
}

fn find<'a>(assignment: &'a Assignment, name: &str) -> Option<&'a Component> {
    assignment.components.iter().find(|component| component.name == name)
}

fn permit(assignment: &Assignment, side: Side, asked: &Asked) -> Result<(), String> {
    let benchmark_only = |call| match side {
        Side::Benchmark => Ok(()),
        _ => Err(format!("only the benchmark side may call `{call}`")),
    };
    // To the system, the benchmark's components look like ones that do not exist.
    let visible = |name: &str| match find(assignment, name) {
        Some(target) if side == Side::Benchmark || target.side() == side => Ok(()),
        _ => Err(format!("the caller has no component named {name:.128}")),
    };
    match asked {
        Asked::Seal(_) => benchmark_only("seal"),
        Asked::Report(_) => benchmark_only("report"),
        Asked::Conduct(_) => benchmark_only("conduct"),
        Asked::WatchComponent(name) => benchmark_only("watch_component").and(visible(name)),
        Asked::StopComponent(name) | Asked::RestartComponent(name) | Asked::AwaitExit(name) => {
            visible(name)
        }
        Asked::CloseQueue(queue) => permit_queue(side, queue),
        Asked::Describe(_)
        | Asked::Ready(_)
        | Asked::AwaitStart(_)
        | Asked::StartComponents(_)
        | Asked::Fail(_)
        | Asked::Usage(_) => Ok(()),
    }
}

fn permit_queue(side: Side, queue: &Queue) -> Result<(), String> {
    if queue.name.len() > QUEUE_NAME_BYTES {
        Err(format!("a queue's name may have up to {QUEUE_NAME_BYTES} bytes"))
    } else if side.may_use(queue.scope()) {
        Ok(())
    } else {
        Err(format!("the scope of the queue {} is not open to the caller's side", queue.name))
    }
}

fn context(assignment: &Assignment, layout: &Layout, caller: Component) -> Context {
    let addresses = layout.addresses(assignment, caller.side()).into_iter();
    let is_benchmark = caller.side() == Side::Benchmark;
    let first_of_system =
        |it: &&Component| is_benchmark && it.side() == Side::System && it.role == MAIN_ROLE;
    Context {
        roles: roles::facts(assignment, layout, caller.side()),
        experiment: assignment.experiment.clone(),
        component: caller.name,
        side: caller.side,
        role: caller.role,
        replica: caller.replica,
        replicas: caller.replicas,
        parameters_json: caller.parameters_json,
        shards: assignment.members.iter().map(|member| member.shards).sum(),
        concurrency: assignment.concurrency,
        endpoint: layout.endpoint(assignment).filter(|_| is_benchmark).unwrap_or_default(),
        system_components: assignment
            .components
            .iter()
            .filter(first_of_system)
            .map(|it| it.name.clone())
            .collect(),
        addresses: addresses.map(|(name, address)| (name, address.to_string())).collect(),
    }
}

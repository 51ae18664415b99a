//! The calls of components that only the coordinator can decide. Each is decided once: its answer
//! stays in the assignment until the node that asked has taken it.

use prost::Message;
use smial_catalog::{MAIN_ROLE, Values, advice};
use smial_grpc::{Answer, Component, Phase, Request, answer};
use smial_link::{Empty, Queue, Reply, Side, StartComponents, Started, call, reply};

use super::Run;
use super::checkpoint::{Asker, Checkpoint};
use super::tailoring::tailor;
use crate::limits::{
    MAX_CLOSED_QUEUES, MAX_COMPONENTS, MAX_COMPONENTS_BYTES, MAX_QUEUE_NAME_BYTES,
};
use crate::plan::SidePlan;

/// The reply, or `None` while it must wait; or why the request is refused.
pub(super) type Decision = Result<Option<reply::Result>, String>;

pub(super) const DONE: Decision = Ok(Some(reply::Result::Done(Empty {})));

impl Run {
    pub(super) fn answer_requests(&mut self) {
        self.forget_taken_answers();
        if self.phase() == Phase::Stopping {
            return;
        }
        let mut open = Vec::new();
        for (node, report) in self.reports.by_node() {
            open.extend(report.requests.iter().map(|request| (node.to_owned(), request.clone())));
        }
        for (node, request) in open {
            if self.stored.askers.contains_key(&request.id) {
                continue;
            }
            let result = match self.decide(&node, &request) {
                Ok(None) => continue,
                Ok(result) => answer::Result::Reply(Reply { result }),
                Err(refusal) => answer::Result::Refusal(refusal),
            };
            let asker = Asker { node, revision: self.next_revision() };
            self.stored.askers.insert(request.id.clone(), asker);
            self.stored
                .assignment
                .answers
                .push(Answer { request: request.id, result: Some(result) });
            self.changed = true;
        }
    }

    fn forget_taken_answers(&mut self) {
        let stored = &mut self.stored;
        stored.askers.retain(|id, asker| {
            self.reports.of(&asker.node).is_none_or(|report| {
                report.revision < asker.revision || report.requests.iter().any(|it| it.id == *id)
            })
        });
        stored.assignment.answers.retain(|answer| stored.askers.contains_key(&answer.request));
    }

    fn decide(&mut self, node: &str, request: &Request) -> Decision {
        let mut components = self.stored.assignment.components.iter();
        let caller = components.find(|it| it.name == request.component && it.node == node);
        let caller = caller.ok_or("the caller is not a component of this run")?;
        let side = caller.side();
        match request.call.as_ref().and_then(|call| call.request.as_ref()) {
            Some(call::Request::StartComponents(start)) => {
                self.start_components(&caller.clone(), start)
            }
            Some(call::Request::StopComponent(name)) => self.stop_component(side, name),
            Some(call::Request::RestartComponent(name)) => {
                self.restart_component(side, name, &request.id)
            }
            Some(call::Request::WatchComponent(name)) => self.watch_component(side, name),
            Some(call::Request::CloseQueue(queue)) => self.close_queue(side, queue),
            Some(call::Request::Conduct(call)) if self.is_conductor(&caller.name) => {
                self.conduct(&request.id, call)
            }
            Some(call::Request::Usage(_)) => Ok(self.usage(&request.id)),
            _ => Err("the coordinator does not take this call from this component".to_owned()),
        }
    }

    fn start_components(&mut self, caller: &Component, start: &StartComponents) -> Decision {
        let StartComponents { role, replicas, parameters_json, watched, .. } = start;
        let side = caller.side();
        let plan = self.plan.side(side);
        if role == MAIN_ROLE {
            return Err(format!("only the platform starts components of role `{MAIN_ROLE}`"));
        }
        if !plan.roles.contains_key(role) {
            let roles = plan.roles.keys().map(String::as_str).filter(|it| *it != MAIN_ROLE);
            let whose = side.name();
            let advice = advice(role, roles);
            return Err(format!("the {whose}'s description has no role `{role:.64}`; {advice}"));
        }
        let parameters_json = overlay(plan, parameters_json)?;
        let (launch, folders) = tailor(plan.roles[role].clone(), caller, start)?;
        let folders_bytes: usize = folders.iter().map(Message::encoded_len).sum();
        self.check_room(*replicas, parameters_json.len() + launch.encoded_len() + folders_bytes)?;
        let mut started = self.draft(side, role, *replicas, &parameters_json);
        for component in &mut started {
            (component.launch, component.folders) = (Some(launch.clone()), folders.clone());
            component.transcribed = start.transcribed;
            if start.beside {
                component.node.clone_from(&caller.node);
            }
        }
        let components: Vec<_> = started.iter().map(|it| it.name.clone()).collect();
        self.stored.assignment.components.extend(started);
        if *watched {
            self.stored.watched.extend(components.iter().cloned());
        }
        Ok(Some(reply::Result::Started(Started { components })))
    }

    /// Answers once the system's nodes have measured anew.
    fn usage(&mut self, request: &str) -> Option<reply::Result> {
        let Checkpoint { assignment, usage_rounds, .. } = &mut self.stored;
        let round = *usage_rounds.entry(request.to_owned()).or_insert_with(|| {
            (assignment.usage_round, self.changed) = (assignment.usage_round + 1, true);
            assignment.usage_round
        });
        let mut hosts = assignment.members.iter().filter(|member| member.system);
        if !hosts.all(|host| self.reports.of(&host.node).is_some_and(|it| it.usage_round >= round))
        {
            return None;
        }
        usage_rounds.remove(request);
        Some(reply::Result::Usage(self.reports.system_usage()))
    }

    /// Refuses more components than a run may have.
    pub(super) fn check_room(&self, more: u32, each_bytes: usize) -> Result<(), String> {
        let present = &self.stored.assignment.components;
        if present.len() + more as usize > MAX_COMPONENTS {
            return Err(format!("an experiment may have at most {MAX_COMPONENTS} components"));
        }
        let present_bytes: usize = present.iter().map(Message::encoded_len).sum();
        if present_bytes + each_bytes * more as usize > MAX_COMPONENTS_BYTES {
            let limit = MAX_COMPONENTS_BYTES >> 20;
            return Err(format!("the parameters of all components may total at most {limit} MiB"));
        }
        Ok(())
    }

    /// Answers once the component has ended.
    fn stop_component(&mut self, side: Side, name: &str) -> Decision {
        let target = self.target(side, name)?;
        if target.exit.is_some() {
            return DONE;
        }
        let was_stopping = std::mem::replace(&mut target.stop, true);
        self.changed |= !was_stopping;
        Ok(None)
    }

    /// Answers at once, but for a component with a probe: its clients have no other way to wait.
    fn restart_component(&mut self, side: Side, name: &str, request: &str) -> Decision {
        if self.stored.restarts.iter().any(|it| it == request) {
            let target = self.target(side, name)?.clone();
            let is_ready = self.reports.component(&target).is_some_and(|it| it.ready);
            if !is_ready && target.exit.is_none() {
                return Ok(None);
            }
            self.stored.restarts.retain(|it| it != request);
            return if is_ready {
                DONE
            } else {
                Err(format!("`{name}` ended before it was ready"))
            };
        }
        let target = self.target(side, name)?;
        match (target.exit, target.stop) {
            (None, true) => Ok(None),
            (None, false) => Err(format!("`{name}` is still running: stop it first")),
            (Some(_), _) => {
                (target.start, target.stop, target.exit) = (target.start + 1, false, None);
                if target.launch.as_ref().is_none_or(|launch| launch.ready.is_none()) {
                    return DONE;
                }
                self.stored.restarts.push(request.to_owned());
                self.changed = true;
                Ok(None)
            }
        }
    }

    fn watch_component(&mut self, side: Side, name: &str) -> Decision {
        if side != Side::Benchmark {
            return Err("only the benchmark may watch components".to_owned());
        }
        self.target(side, name)?;
        if !self.stored.watched.iter().any(|it| it == name) {
            self.stored.watched.push(name.to_owned());
        }
        DONE
    }

    fn close_queue(&mut self, side: Side, queue: &Queue) -> Decision {
        let closed = &mut self.stored.assignment.closed_queues;
        if !side.may_use(queue.scope()) {
            return Err(format!("the {} may not use queues of that scope", side.name()));
        }
        if queue.name.len() > MAX_QUEUE_NAME_BYTES {
            return Err(format!("a queue's name may have at most {MAX_QUEUE_NAME_BYTES} bytes"));
        }
        if closed.contains(queue) {
            return DONE;
        }
        if closed.len() == MAX_CLOSED_QUEUES {
            return Err(format!("an experiment may close at most {MAX_CLOSED_QUEUES} queues"));
        }
        closed.push(queue.clone());
        DONE
    }

    /// The component that a caller on `side` means. The system is not told of the benchmark's.
    fn target(&mut self, side: Side, name: &str) -> Result<&mut Component, String> {
        let components = &mut self.stored.assignment.components;
        let is_visible = |it: &Component| side == Side::Benchmark || it.side() == side;
        let Some(at) = components.iter().position(|it| it.name == name && is_visible(it)) else {
            let names = components.iter().filter(|it| is_visible(it)).map(|it| it.name.as_str());
            return Err(format!("there is no component `{name:.128}`; {}", advice(name, names)));
        };
        let target = &mut components[at];
        if target.side() == Side::Benchmark && target.role == MAIN_ROLE {
            return Err(format!("`{name}` leads the experiment, which ends when it does"));
        }
        Ok(target)
    }
}

fn overlay(plan: &SidePlan, overlay_json: &str) -> Result<String, String> {
    if overlay_json.is_empty() {
        return Ok(plan.parameters_json.clone());
    }
    let parse = |json| {
        serde_json::from_str::<Values>(json)
            .map_err(|error| format!("the parameters are not a JSON object: {error}"))
    };
    let (mut values, further) = (parse(&plan.parameters_json)?, parse(overlay_json)?);
    if let Some(name) = plan.paths.iter().find(|name| further.contains_key(*name)) {
        return Err(format!("`{name}` is a path, which only the platform sets"));
    }
    values.extend(further);
    Ok(serde_json::Value::Object(values).to_string())
}

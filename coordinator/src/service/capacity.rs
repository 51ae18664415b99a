//! Counts nodes, and reserves them.

use std::collections::BTreeMap;

use smial_catalog::{advice, check_name};
use smial_grpc::{
    GetCapacityRequest, GetCapacityResponse, Node, NodeRole, Reservation, ReserveRequest,
    RoleCapacity, Standing, State,
};
use tonic::{Code, Status};

use super::submit::{check_labels, time_limit};
use super::{Service, about, invalid, stopping, storage};
use crate::access::Caller;
use crate::actors::ToScheduler;
use crate::clock::time_of_day;
use crate::limits::MAX_QUEUED;

impl Service {
    pub(super) async fn capacity(
        &self,
        caller: &Caller,
        GetCapacityRequest { labels, reservation }: GetCapacityRequest,
    ) -> Result<GetCapacityResponse, Status> {
        let shared = &self.shared;
        // First, so that no change falls between the counts and a watch from this position.
        let position = *shared.db.events(u64::MAX).await.map_err(storage)?.positions.end();
        if !reservation.is_empty() {
            self.reservation("reservation", &reservation)?;
        }
        let mut nodes = shared.roster.nodes();
        nodes.retain(|node| {
            is_usable(node) && has(node, &labels) && node.reservation == reservation
        });
        let count = |role: NodeRole| {
            let nodes = || nodes.iter().filter(|node| node.roles().any(|it| it == role));
            let free = |node: &Node| node.slots.saturating_sub(node.experiments.len() as u32);
            RoleCapacity {
                role: role.into(),
                nodes: nodes().count() as u32,
                slots: nodes().map(|node| node.slots).sum(),
                free_slots: nodes().map(free).sum(),
            }
        };
        let (mut queued, mut running) = (0, 0);
        shared.board.for_each(|head| match head.state() {
            state if state.has_ended() || caller.sight(head).is_none() => {}
            State::Queued => queued += 1,
            _ => running += 1,
        });
        Ok(GetCapacityResponse {
            roles: [NodeRole::Benchmark, NodeRole::System, NodeRole::Store].map(count).into(),
            queued,
            running,
            queue_room: MAX_QUEUED.saturating_sub(shared.board.count()) as u32,
            queue_paused: shared.db.is_paused().await.map_err(storage)?,
            reservations: shared.roster.reservations(),
            position,
        })
    }

    pub(super) async fn reserve_nodes(
        self,
        caller: Caller,
        mut request: ReserveRequest,
    ) -> Result<Reservation, Status> {
        check_name(&request.name).map_err(|error| invalid("name", error))?;
        check_labels("labels", &request.labels)?;
        time_limit("duration_ms", Some(request.duration_ms))?;
        if request.holder.is_empty() {
            caller.name().clone_into(&mut request.holder);
        }
        check_name(&request.holder).map_err(|error| invalid("holder", error))?;
        let _turn = self.reserving.lock().await;
        let reservation = Reservation {
            nodes: choose(&request, self.shared.roster.nodes())?,
            end_unix_ms: time_of_day() + request.duration_ms,
            name: request.name,
            holder: request.holder,
        };
        self.replace_reservation(&reservation.name, Some(reservation.clone())).await?;
        Ok(reservation)
    }

    pub(super) async fn release_nodes(self, caller: Caller, name: String) -> Result<(), Status> {
        let _turn = self.reserving.lock().await;
        self.own_reservation(&caller, "name", &name)?;
        self.replace_reservation(&name, None).await
    }

    /// Checks that there is such a reservation, and that the caller may use it.
    pub(super) fn own_reservation(
        &self,
        caller: &Caller,
        field: &str,
        name: &str,
    ) -> Result<(), Status> {
        let holder = self.reservation(field, name)?.holder;
        if caller.owns(&holder) {
            return Ok(());
        }
        Err(about(Code::PermissionDenied, field, format!("`{name}` is held by `{holder}`")))
    }

    fn reservation(&self, field: &str, name: &str) -> Result<Reservation, Status> {
        let all = self.shared.roster.reservations();
        all.iter().find(|it| it.name == name).cloned().ok_or_else(|| {
            let advice = advice(name, all.iter().map(|it| it.name.as_str()));
            about(Code::NotFound, field, format!("there is no reservation `{name:.64}`; {advice}"))
        })
    }

    async fn replace_reservation(
        &self,
        name: &str,
        new: Option<Reservation>,
    ) -> Result<(), Status> {
        let mut all = self.shared.roster.reservations();
        all.retain(|it| it.name != name);
        all.extend(new);
        all.sort_by(|a, b| a.name.cmp(&b.name));
        self.shared.db.replace_reservations(all.clone()).await.map_err(storage)?;
        self.shared.roster.set_reservations(all);
        self.scheduler.cast(ToScheduler::NodesChanged).map_err(|_| stopping())
    }
}

fn choose(request: &ReserveRequest, mut nodes: Vec<Node>) -> Result<Vec<String>, Status> {
    let ReserveRequest { name, nodes: named, count, labels, .. } = request;
    let is_open = |node: &Node| node.reservation.is_empty() || node.reservation == *name;
    if named.is_empty() == (*count == 0) {
        return Err(invalid("nodes", "give either these or a count"));
    }
    for wanted in named {
        let Some(node) = nodes.iter().find(|node| node.name == *wanted) else {
            let advice = advice(wanted, nodes.iter().map(|it| it.name.as_str()));
            let why = format!("there is no node `{wanted:.64}`; {advice}");
            return Err(about(Code::NotFound, "nodes", why));
        };
        let why = match (is_open(node), has(node, labels)) {
            (true, true) => continue,
            (false, _) => format!("`{wanted}` is in the reservation `{}`", node.reservation),
            (_, false) => format!("`{wanted}` lacks one of the labels"),
        };
        return Err(about(Code::FailedPrecondition, "nodes", why));
    }
    if named.is_empty() {
        nodes.retain(|node| is_usable(node) && is_open(node) && has(node, labels));
        if nodes.len() < *count as usize {
            let why = format!("only {} connected nodes fit and are not reserved", nodes.len());
            return Err(about(Code::FailedPrecondition, "count", why));
        }
        nodes.sort_by_key(|node| (node.reservation.is_empty(), node.experiments.len()));
        nodes.truncate(*count as usize);
    } else {
        nodes.retain(|node| named.contains(&node.name));
    }
    let mut names: Vec<_> = nodes.into_iter().map(|node| node.name).collect();
    names.sort();
    Ok(names)
}

fn is_usable(node: &Node) -> bool {
    node.connected && node.standing() == Standing::Active
}

fn has(node: &Node, labels: &BTreeMap<String, String>) -> bool {
    labels.iter().all(|(name, value)| node.labels.get(name) == Some(value))
}

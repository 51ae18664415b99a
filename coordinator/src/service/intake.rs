//! The one way by which submissions reach the queue.

use futures::{StreamExt, TryStreamExt, stream};
use prost::Message;
use sha2::{Digest, Sha256};
use smial_cache::Hold;
use smial_grpc::{FIELD_KEY, SubmitRequest, Trace};
use smial_trace::Span;
use tokio::sync::oneshot;
use tonic::{Code, Status};

use super::commission::Commission;
use super::{Service, about, invalid, stopping, storage};
use crate::access::Caller;
use crate::actors::{Call, ToScheduler};
use crate::clock::{UnixMs, millis, time_of_day};
use crate::db::{Key, Outcome, Refusal, Submission, Taken};
use crate::limits::{CHECKS_AT_ONCE, LONGEST_TIME_LIMIT, MAX_KEY_BYTES, MAX_QUEUED};
use crate::{Id, trace};

impl Service {
    /// Queues all or none. `locate` words the error of the request at a place.
    pub(super) async fn submit_all(
        &self,
        (caller, span): (&Caller, &Span),
        requests: Vec<SubmitRequest>,
        locate: impl Fn(usize, Status) -> Status + Sync,
    ) -> Result<Vec<Taken>, Status> {
        let keys: Vec<_> = requests.iter().map(|request| key(caller, request)).collect();
        // A repeat is not checked again: what it needed, such as its files, may be gone by now.
        let known = self.shared.db.known(keys.clone()).await.map_err(storage)?;
        if let Some(place) = known.iter().position(|it| it.is_some_and(|it| !it.is_same)) {
            return Err(locate(place, key_reused()));
        }
        let fresh = requests.into_iter().zip(keys).enumerate();
        let fresh: Vec<_> = fresh.filter(|(place, _)| known[*place].is_none()).collect();
        let places: Vec<_> = fresh.iter().map(|(place, _)| *place).collect();
        let locate = &locate;
        let checks = stream::iter(fresh).map(|(place, (request, key))| async move {
            let checked = self.check(caller, request, key, trace::reserve(span)).await;
            checked.map_err(|status| locate(place, status))
        });
        let (submissions, files) = checks.buffered(CHECKS_AT_ONCE).try_collect().await?;
        let mut stored = match self.enqueue(Some(caller), submissions, files).await? {
            Ok(stored) => stored.into_iter(),
            Err(Refusal::KeyReused(at)) => return Err(locate(places[at], key_reused())),
            Err(Refusal::SeriesTaken(at)) => return Err(locate(places[at], name_taken("series"))),
            Err(Refusal::QueueFull) => return Err(queue_full()),
        };
        let known = known.into_iter().map(|it| it.map(|it| Taken { id: it.id, is_new: false }));
        Ok(known.filter_map(|known| known.or_else(|| stored.next())).collect())
    }

    /// Queues a run of a challenge. One with a key is queued once, and counts towards no quota.
    pub(super) async fn submit_commissioned(
        &self,
        owner: &Caller,
        (request, commission): (SubmitRequest, Commission),
        key: Option<Key>,
    ) -> Result<Id, Status> {
        if let [Some(known)] = self.shared.db.known(vec![key.clone()]).await.map_err(storage)?[..] {
            return Ok(known.id);
        }
        let (experiment, plan, files) = self.prepare(owner, request, Some(commission)).await?;
        let payer = key.is_none().then_some(owner);
        let outcome = self.enqueue(payer, vec![Submission { experiment, plan, key }], vec![files]);
        outcome.await?.map(|taken| taken[0].id).map_err(|_| queue_full())
    }

    /// Only what is newly queued counts towards the payer's quota.
    async fn enqueue(
        &self,
        payer: Option<&Caller>,
        mut submissions: Vec<Submission>,
        files: Vec<Hold>,
    ) -> Result<Outcome, Status> {
        let mut charges = Vec::new();
        let queuing = async {
            for (pending, Submission { experiment, .. }) in (0..).zip(&mut submissions) {
                let Some(payer) = payer.filter(|payer| !payer.is_admin()) else { break };
                let charge = self.charge(payer, pending).await?;
                experiment.disclosure.get_or_insert_default().charge = charge;
                charges.push(charge);
            }
            let (reply, outcome) = oneshot::channel();
            self.shared.intake.lock().push(Call { submissions, files, reply });
            self.scheduler.cast(ToScheduler::TakeIn).map_err(|_| stopping())?;
            let outcome = self.closing.run_until_cancelled(outcome).await.and_then(Result::ok);
            outcome.ok_or_else(stopping)?
        };
        let outcome = queuing.await;
        for (place, charge) in charges.into_iter().enumerate() {
            if !matches!(&outcome, Ok(Ok(taken)) if taken[place].is_new) {
                self.shared.db.refund(charge).await.map_err(storage)?;
            }
        }
        outcome
    }

    /// Members put their own experiments in order with lower priorities, and pass nobody else's.
    pub(super) fn highest_priority(&self, caller: &Caller) -> i32 {
        if self.trusts(caller) { i32::MAX } else { 0 }
    }

    pub(super) fn check_priority(&self, caller: &Caller, priority: i32) -> Result<(), Status> {
        let why = "only an admin may go above 0; give what can wait a lower one";
        match priority > self.highest_priority(caller) {
            true => Err(about(Code::PermissionDenied, "priority", why)),
            false => Ok(()),
        }
    }

    async fn check(
        &self,
        caller: &Caller,
        request: SubmitRequest,
        key: Option<Key>,
        trace: Option<Trace>,
    ) -> Result<(Submission, Hold), Status> {
        if request.idempotency_key.len() > MAX_KEY_BYTES {
            return Err(invalid("idempotency_key", format!("it may have {MAX_KEY_BYTES} bytes")));
        }
        self.check_priority(caller, request.priority)?;
        let (start, paused) = (start_time(request.start_unix_ms)?, request.paused);
        let reservation = request.reservation.clone();
        if !reservation.is_empty() {
            self.own_reservation(caller, "reservation", &reservation)?;
        }
        let evaluated = self.evaluated(caller, &request).await?;
        let (mut experiment, mut plan, mut files) = self.prepare(caller, request, None).await?;
        if let Some(original) = evaluated {
            files = self.evaluate_only(original, (&mut experiment, &mut plan)).await?;
        }
        experiment.idempotency_key = key.as_ref().map(|key| key.text.clone()).unwrap_or_default();
        (experiment.start_unix_ms, experiment.paused) = (start.filter(|it| *it > 0), paused);
        (experiment.reservation, experiment.trace) = (reservation, trace);
        Ok((Submission { experiment, plan, key }, files))
    }
}

/// The digest leaves out what can be rescheduled, and tickets: each offer of a file has a new one.
fn key(caller: &Caller, request: &SubmitRequest) -> Option<Key> {
    let mut request = (!request.idempotency_key.is_empty()).then(|| request.clone())?;
    request.paths.iter_mut().for_each(|path| path.ticket.clear());
    (request.priority, request.start_unix_ms, request.paused) = <_>::default();
    let digest = Sha256::digest(request.encode_to_vec()).into();
    Some(Key { owner: caller.name().to_owned(), text: request.idempotency_key, digest })
}

fn queue_full() -> Status {
    Status::resource_exhausted(format!("the queue is full: it holds {MAX_QUEUED} experiments"))
}

pub(super) fn name_taken(field: &str) -> Status {
    about(Code::AlreadyExists, field, "another user's results have that name: choose another")
}

fn key_reused() -> Status {
    about(Code::AlreadyExists, "idempotency_key", "it came with a different request before")
}

pub(super) fn start_time(start: Option<UnixMs>) -> Result<Option<UnixMs>, Status> {
    match start.is_some_and(|start| start > time_of_day() + millis(LONGEST_TIME_LIMIT)) {
        true => Err(invalid("start_unix_ms", "it is over ten years away; give milliseconds")),
        false => Ok(start),
    }
}

/// The error of a message that is the field `parent` of a request.
pub(super) fn within(parent: &str, status: Status) -> Status {
    let field = status.metadata().get(FIELD_KEY).and_then(|field| field.to_str().ok());
    let Some(field) = field else { return about(status.code(), parent, status.message()) };
    let why = status.message().strip_prefix(&format!("{field}: ")).unwrap_or(status.message());
    about(status.code(), &format!("{parent}.{field}"), why)
}

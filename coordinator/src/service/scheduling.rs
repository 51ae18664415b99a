//! The calls that act on many experiments at once.

use futures::stream;
use smial_grpc::scheduling_service_server::SchedulingService;
use smial_grpc::{
    Accepted, CancelManyRequest, CancelManyResponse, Experiment, GetCapacityRequest,
    GetCapacityResponse, MAX_SUBMISSIONS_IN_CALL, ReleaseRequest, ReleaseResponse,
    RescheduleRequest, RescheduleResponse, ReserveRequest, ReserveResponse, ResubmitRequest,
    ResubmitResponse, State, SubmitManyRequest, SubmitManyResponse, SubmitRequest,
    WatchEventsRequest, WatchEventsResponse, WatchResultsRequest, WatchResultsResponse,
};
use tonic::{Request, Response, Status};

use super::events::{EventReader, ResultReader};
use super::intake::{start_time, within};
use super::streams::Listener;
use super::{Replies, Reply, Service, ask, invalid, stopping, storage};
use crate::access::Caller;
use crate::actors::{Change, ToScheduler};
use crate::db::Taken;
use crate::{Id, trace};

#[tonic::async_trait]
impl SchedulingService for Service {
    type WatchEventsStream = Replies<WatchEventsResponse>;
    type WatchResultsStream = Replies<WatchResultsResponse>;

    async fn submit_many(&self, request: Request<SubmitManyRequest>) -> Reply<SubmitManyResponse> {
        let (caller, span) = (Caller::of(&request)?, trace::submission(request.metadata()));
        let requests = request.into_inner().experiments;
        if requests.len() > MAX_SUBMISSIONS_IN_CALL {
            return Err(invalid("experiments", format!("give at most {MAX_SUBMISSIONS_IN_CALL}")));
        }
        let locate = |place, status| within(&format!("experiments[{place}]"), status);
        let taken = self.submit_all((&caller, &span), requests, locate).await;
        let taken = taken.inspect_err(|status| span.fail(status.message()))?;
        Ok(Response::new(SubmitManyResponse { experiments: taken.iter().map(accepted).collect() }))
    }

    async fn watch_events(
        &self,
        request: Request<WatchEventsRequest>,
    ) -> Reply<Self::WatchEventsStream> {
        let WatchEventsRequest { after, tags, until_now } = request.get_ref();
        let reader = EventReader::new(self, &request, (*after, tags, *until_now))?;
        let items = stream::try_unfold(reader, async |mut reader| {
            Ok(reader.next().await?.map(|page| (page, reader)))
        });
        self.stream_to(Listener::of(&request)?, items)
    }

    async fn watch_results(
        &self,
        request: Request<WatchResultsRequest>,
    ) -> Reply<Self::WatchResultsStream> {
        let WatchResultsRequest { after, tags, until_now } = request.get_ref();
        let events = EventReader::new(self, &request, (*after, tags, *until_now))?;
        let items = stream::try_unfold(ResultReader::new(events), async |mut reader| {
            Ok(reader.next().await?.map(|result| (result, reader)))
        });
        self.stream_to(Listener::of(&request)?, items)
    }

    async fn reschedule(&self, request: Request<RescheduleRequest>) -> Reply<RescheduleResponse> {
        let caller = Caller::of(&request)?;
        let RescheduleRequest { selection, paused, priority, start_unix_ms } = request.into_inner();
        self.check_priority(&caller, priority.unwrap_or(0))?;
        let change = Change { paused, priority, start: start_time(start_unix_ms)? };
        let selected = self.select(&caller, selection, |state| state == State::Queued).await?;
        let ids = selected.into_iter().map(|(id, _)| id).collect();
        let changed = ask(&self.scheduler, |reply| ToScheduler::Reschedule(ids, change, reply));
        let ids = changed.await?.map_err(storage)?.iter().map(Id::to_string).collect();
        Ok(Response::new(RescheduleResponse { ids }))
    }

    async fn cancel_many(&self, request: Request<CancelManyRequest>) -> Reply<CancelManyResponse> {
        let (caller, selection) = (Caller::of(&request)?, request.into_inner().selection);
        let selected = self.select(&caller, selection, |state| !state.has_ended()).await?;
        let ids: Vec<_> = selected.into_iter().map(|(id, _)| id).collect();
        self.cancel_all(ids.clone()).await?;
        let heads = self.shared.db.heads(ids).await.map_err(storage)?.into_iter();
        let ids = heads.filter(|it| it.state() == State::Cancelled).map(|it| it.id).collect();
        Ok(Response::new(CancelManyResponse { ids }))
    }

    async fn resubmit(&self, request: Request<ResubmitRequest>) -> Reply<ResubmitResponse> {
        let (caller, span) = (Caller::of(&request)?, trace::submission(request.metadata()));
        let ResubmitRequest { selection, idempotency_key: key, priority } = request.into_inner();
        let key_for = |id: &str| if key.is_empty() { String::new() } else { format!("{key}/{id}") };
        let mut originals = self.select(&caller, selection, State::has_ended).await?;
        // Repeats share their originals' tags, so the call would otherwise come to select its own.
        originals.retain(|(_, it)| key.is_empty() || it.idempotency_key != key_for(&it.rerun_of));
        let repeat = |(_, original): &(Id, Experiment)| SubmitRequest {
            rerun_of: original.id.clone(),
            idempotency_key: key_for(&original.id),
            priority: priority.unwrap_or(original.priority.min(self.highest_priority(&caller))),
            evaluate_only: !original.evaluation_of.is_empty(),
            tags: original.tags.clone(),
            ..SubmitRequest::default()
        };
        let locate = |place: usize, status: Status| {
            let message = format!("experiment {}: {}", originals[place].0, status.message());
            Status::with_metadata(status.code(), message, status.metadata().clone())
        };
        let requests = originals.iter().map(repeat).collect();
        let taken = self.submit_all((&caller, &span), requests, locate).await?;
        let ids = originals.iter().map(|(id, _)| id.to_string());
        Ok(Response::new(ResubmitResponse {
            experiments: ids.zip(taken.iter().map(accepted)).collect(),
        }))
    }

    async fn get_capacity(
        &self,
        request: Request<GetCapacityRequest>,
    ) -> Reply<GetCapacityResponse> {
        self.capacity(&Caller::of(&request)?, request.into_inner()).await.map(Response::new)
    }

    // In tasks of their own, so that a caller who hangs up cannot leave a change half made.

    async fn reserve(&self, request: Request<ReserveRequest>) -> Reply<ReserveResponse> {
        let work = self.clone().reserve_nodes(Caller::of(&request)?, request.into_inner());
        let reservation = tokio::spawn(work).await.map_err(|_| stopping())??;
        Ok(Response::new(ReserveResponse { reservation: Some(reservation) }))
    }

    async fn release(&self, request: Request<ReleaseRequest>) -> Reply<ReleaseResponse> {
        let work = self.clone().release_nodes(Caller::of(&request)?, request.into_inner().name);
        tokio::spawn(work).await.map_err(|_| stopping())??;
        Ok(Response::new(ReleaseResponse {}))
    }
}

impl Service {
    /// Returns once they have ended.
    pub(super) async fn cancel_all(&self, ids: Vec<Id>) -> Result<(), Status> {
        let cancel = |reply| ToScheduler::Cancel(ids.clone(), reply);
        ask(&self.scheduler, cancel).await?.map_err(storage)?;
        for id in ids {
            if let Some(mut heads) = self.shared.board.get(id).map(|live| live.head.subscribe()) {
                let ended = async { drop(heads.wait_for(|head| head.state().has_ended()).await) };
                self.closing.run_until_cancelled(ended).await.ok_or_else(stopping)?;
            }
        }
        Ok(())
    }
}

fn accepted(taken: &Taken) -> Accepted {
    Accepted { id: taken.id.to_string(), created: taken.is_new }
}

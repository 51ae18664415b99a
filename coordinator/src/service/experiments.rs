//! The calls of users and external schedulers.

use futures::{TryStreamExt, stream};
use smial_cache::Hold;
use smial_grpc::experiment_service_server::ExperimentService;
use smial_grpc::{
    AddImageRequest, AddImageResponse, CancelRequest, CancelResponse, DeleteRequest,
    DeleteResponse, Experiment, GetRequest, GetResponse, ListImagesRequest, ListImagesResponse,
    ListRequest, ListResponse, LogsRequest, LogsResponse, MissingFilesRequest,
    MissingFilesResponse, Node, NodesRequest, NodesResponse, RecordsRequest, RecordsResponse,
    RemoveImageRequest, RemoveImageResponse, State, SubmitRequest, SubmitResponse, SurveyRequest,
    SurveyResponse, UploadFilesRequest, UploadFilesResponse, WatchRequest, WatchResponse,
};
use tonic::{Request, Response, Status, Streaming};

use super::commission::Commission;
use super::follow::LogReader;
use super::records::RecordReader;
use super::rerun::Earlier;
use super::streams::Listener;
use super::{Replies, Reply, Service, invalid, stopping, storage, submit, survey};
use crate::access::{Action, Caller, Sight};
use crate::actors::ToNode;
use crate::db::{Filter, Position, Stored, Taken};
use crate::limits::{DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE};
use crate::plan::Plan;
use crate::{Id, trace};

/// In one list.
const MAX_CONDITIONS: usize = 64;

#[tonic::async_trait]
impl ExperimentService for Service {
    type WatchStream = Replies<WatchResponse>;
    type LogsStream = Replies<LogsResponse>;
    type RecordsStream = Replies<RecordsResponse>;

    async fn submit(&self, request: Request<SubmitRequest>) -> Reply<SubmitResponse> {
        let (caller, span) = (Caller::of(&request)?, trace::submission(request.metadata()));
        let taken = self.submit_all((&caller, &span), vec![request.into_inner()], |_, it| it).await;
        let Taken { id, is_new: created } = taken.inspect_err(|it| span.fail(it.message()))?[0];
        let mut experiment = match self.shared.board.head(id) {
            Some(head) => head,
            None => self.load(id).await?.experiment,
        };
        self.publisher.name(&mut experiment);
        Ok(Response::new(SubmitResponse { experiment: caller.view(experiment), created }))
    }

    async fn watch(&self, request: Request<WatchRequest>) -> Reply<Self::WatchStream> {
        let (caller, id) = (Caller::of(&request)?, parse_id(&request.get_ref().id)?);
        let mut heads = self.shared.board.get(id).map(|live| live.head.subscribe());
        heads.iter_mut().for_each(tokio::sync::watch::Receiver::mark_changed);
        self.show(&caller, id).await?;
        let states = stream::try_unfold(Some((self.clone(), heads)), move |state| async move {
            let Some((service, mut heads)) = state else { return Ok(None) };
            let mut head = None;
            if let Some(heads) = &mut heads
                && heads.changed().await.is_ok()
            {
                head = Some(heads.borrow_and_update().clone());
            }
            let (experiment, next) = match head.filter(|head| !head.state().has_ended()) {
                Some(head) => (head, Some((service, heads))),
                None => (service.load(id).await?.experiment, None),
            };
            Ok(Some((experiment, next)))
        });
        let seen = states.map_ok(move |it| WatchResponse { experiment: caller.view(it) });
        self.stream_to(Listener::of(&request)?, seen)
    }

    async fn get(&self, request: Request<GetRequest>) -> Reply<GetResponse> {
        let shown = self.show(&Caller::of(&request)?, parse_id(&request.get_ref().id)?).await?;
        Ok(Response::new(GetResponse { experiment: Some(shown) }))
    }

    async fn list(&self, request: Request<ListRequest>) -> Reply<ListResponse> {
        let (caller, request) = (Caller::of(&request)?, request.into_inner());
        let ListRequest { states, tags, parameters, system_parameters, search, .. } = &request;
        if states.iter().any(|it| State::try_from(*it).unwrap_or_default() == State::Unspecified) {
            return Err(invalid("states", "one of them is not a state"));
        }
        let words = search.split_whitespace().count();
        if tags.len() + parameters.len() + system_parameters.len() + words > MAX_CONDITIONS {
            let why = format!("give at most {MAX_CONDITIONS} tags, parameters and words in all");
            return Err(invalid("tags", why));
        }
        let unknown = || invalid("page_token", "no list gave this token");
        let token = Some(&request.page_token).filter(|token| !token.is_empty());
        let after = token.map(|token| Position::of_token(token).ok_or_else(unknown)).transpose()?;
        let limit = match request.page_size as usize {
            0 => DEFAULT_PAGE_SIZE,
            size => size.min(MAX_PAGE_SIZE),
        };
        let filter = Filter { caller: caller.clone(), request, after, limit };
        let (mut experiments, end) = self.shared.db.list(filter).await.map_err(storage)?;
        for experiment in &mut experiments {
            let live = experiment.id.parse().ok().and_then(|id| self.shared.board.head(id));
            freshen(experiment, live.and_then(|head| caller.view(head)));
            self.publisher.name(experiment);
        }
        let next_page_token = end.map(Position::token).unwrap_or_default();
        Ok(Response::new(ListResponse { experiments, next_page_token }))
    }

    async fn cancel(&self, request: Request<CancelRequest>) -> Reply<CancelResponse> {
        let id = parse_id(&request.get_ref().id)?;
        let caller = Caller::of(&request)?;
        self.own(&caller, id).await?;
        self.cancel_all(vec![id]).await?;
        Ok(Response::new(CancelResponse { experiment: Some(self.show(&caller, id).await?) }))
    }

    async fn delete(&self, request: Request<DeleteRequest>) -> Reply<DeleteResponse> {
        let id = parse_id(&request.get_ref().id)?;
        let Stored { experiment, run, .. } = self.load(id).await?;
        Caller::of(&request)?.may(Action::Change(&experiment))?;
        if !experiment.state().has_ended() {
            let state = experiment.state().name();
            let message = format!("experiment {id} is {state}: cancel it first");
            return Err(Status::failed_precondition(message));
        }
        let shared = self.shared.clone();
        // In a task of its own, so that a caller who hangs up leaves no records behind.
        let deleting = tokio::spawn(async move {
            // Logs go first: on a full disk that makes the room which the database needs.
            shared.logs.delete(id).await?;
            shared.db.delete(id).await?;
            for placement in experiment.details.unwrap_or_default().nodes {
                if let Some(run) = run.clone().filter(|_| placement.shards > 0) {
                    shared.roster.tell(&placement.node, ToNode::DeleteRecords(run));
                }
            }
            anyhow::Ok(())
        });
        deleting.await.map_err(|_| stopping())?.map_err(storage)?;
        Ok(Response::new(DeleteResponse {}))
    }

    async fn logs(&self, request: Request<LogsRequest>) -> Reply<Self::LogsStream> {
        let listener = Listener::of(&request)?;
        let reader = LogReader::new(self.clone(), &listener.caller, request.into_inner()).await?;
        let items = stream::try_unfold(reader, async |mut reader| {
            Ok(reader.next().await?.map(|piece| (piece, reader)))
        });
        self.stream_to(listener, items)
    }

    async fn records(&self, request: Request<RecordsRequest>) -> Reply<Self::RecordsStream> {
        let (listener, id) = (Listener::of(&request)?, parse_id(&request.get_ref().id)?);
        if !self.sight(&listener.caller, id).await?.benchmark {
            let why = "records hold the expected results, and are for the benchmark's owner";
            return Err(Status::permission_denied(why));
        }
        let reader = RecordReader::new(self.clone(), request.into_inner()).await?;
        let items = stream::try_unfold(reader, async |mut reader| {
            Ok(reader.next().await?.map(|batch| (RecordsResponse { batch: Some(batch) }, reader)))
        });
        self.stream_to(listener, items)
    }

    async fn nodes(&self, request: Request<NodesRequest>) -> Reply<NodesResponse> {
        let queue_paused = self.shared.db.is_paused().await.map_err(storage)?;
        Ok(Response::new(NodesResponse {
            nodes: self.nodes_for(&Caller::of(&request)?),
            queue_paused,
        }))
    }

    async fn survey(&self, _: Request<SurveyRequest>) -> Reply<SurveyResponse> {
        let _turn = self.surveying.lock().await;
        Ok(Response::new(survey::survey(&self.shared.roster).await))
    }

    async fn missing_files(
        &self,
        request: Request<MissingFilesRequest>,
    ) -> Reply<MissingFilesResponse> {
        self.missing(&Caller::of(&request)?, &request.get_ref().files).await.map(Response::new)
    }

    async fn upload_files(
        &self,
        request: Request<Streaming<UploadFilesRequest>>,
    ) -> Reply<UploadFilesResponse> {
        self.take_upload(&Caller::of(&request)?, request.into_inner()).await?;
        Ok(Response::new(UploadFilesResponse {}))
    }

    async fn add_image(&self, request: Request<AddImageRequest>) -> Reply<AddImageResponse> {
        let image = self
            .keep_image(&Caller::of(&request)?, request.into_inner().image.unwrap_or_default())
            .await?;
        Ok(Response::new(AddImageResponse { image: Some(image) }))
    }

    async fn list_images(&self, request: Request<ListImagesRequest>) -> Reply<ListImagesResponse> {
        let images = self.images_for(&Caller::of(&request)?).await?;
        Ok(Response::new(ListImagesResponse { images }))
    }

    async fn remove_image(
        &self,
        request: Request<RemoveImageRequest>,
    ) -> Reply<RemoveImageResponse> {
        self.drop_image(&Caller::of(&request)?, &request.get_ref().name).await?;
        Ok(Response::new(RemoveImageResponse {}))
    }
}

impl Service {
    /// Checks one submission. Every one passes through here.
    pub(super) async fn prepare(
        &self,
        caller: &Caller,
        mut request: SubmitRequest,
        commission: Option<Commission>,
    ) -> Result<(Experiment, Plan, Hold), Status> {
        let earlier = self.earlier(caller, &mut request).await?;
        let original = earlier.as_ref().map(Earlier::experiment);
        let admission = self.admit_submission(caller, (&mut request, original), commission).await?;
        let (store, asked) =
            (self.shared.files.cache.clone(), (request.private, request.timeout_ms));
        let check = move || (submit::validate(&admission, &store, (request, earlier)), admission);
        let (checked, admission) =
            tokio::task::spawn_blocking(check).await.map_err(|_| stopping())?;
        let (mut experiment, mut plan, files) = checked?;
        admission.settle(caller, asked, (&mut experiment, &mut plan)).await?;
        experiment.licence.clone_from(&self.publisher.licence);
        Ok((experiment, plan, files))
    }

    /// An experiment as the caller may see it now.
    pub(super) async fn show(&self, caller: &Caller, id: Id) -> Result<Experiment, Status> {
        caller.view(self.load(id).await?.experiment).ok_or_else(|| no_experiment(id))
    }

    pub(super) async fn sight(&self, caller: &Caller, id: Id) -> Result<Sight, Status> {
        caller.sight(&self.load(id).await?.experiment).ok_or_else(|| no_experiment(id))
    }

    /// A system could signal through the load that it causes, so that is withheld with its details.
    pub(super) fn nodes_for(&self, caller: &Caller) -> Vec<Node> {
        let mut nodes = self.shared.roster.nodes();
        for node in nodes.iter_mut().filter(|_| !caller.is_admin()) {
            if !node.standing_reason.is_empty() {
                // It quotes the failure of an experiment, which may be anyone's.
                node.standing_reason = "experiments kept failing on it".into();
            }
            for id in node.experiments.values_mut() {
                let head = id.parse().ok().and_then(|id| self.shared.board.head(id));
                let sight = head.and_then(|head| caller.sight(&head));
                node.heartbeat.take_if(|_| !sight.is_some_and(|sight| sight.details));
                if sight.is_none() {
                    id.clear();
                }
            }
        }
        nodes
    }

    /// An experiment as it is now.
    pub(super) async fn load(&self, id: Id) -> Result<Stored, Status> {
        let stored = self.shared.db.get(id).await.map_err(storage)?;
        let mut stored = stored.ok_or_else(|| no_experiment(id))?;
        freshen(&mut stored.experiment, self.shared.board.head(id));
        self.publisher.name(&mut stored.experiment);
        // It finished after the read, so the details that were read lack its result.
        if stored.checkpoint.is_some() && stored.experiment.state() == State::Finished {
            return Box::pin(self.load(id)).await;
        }
        Ok(stored)
    }
}

/// Lays the board's view, which has the waiting reason and the progress, over the stored one.
fn freshen(stored: &mut Experiment, live: Option<Experiment>) {
    if let Some(head) = live.filter(|_| !stored.state().has_ended()) {
        *stored = Experiment { details: stored.details.take(), ..head };
    }
}

pub(super) fn parse_id(text: &str) -> Result<Id, Status> {
    match text.trim() {
        "" => Err(invalid("id", "give an experiment's ID")),
        text => text.parse().map_err(|_| no_experiment(format!("`{text:.64}`"))),
    }
}

pub(super) fn no_experiment(id: impl std::fmt::Display) -> Status {
    Status::not_found(format!("there is no experiment {id}"))
}

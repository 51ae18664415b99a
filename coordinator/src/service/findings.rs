//! The calls that mark results, and take in those of other installations.

use smial_catalog::{Values, check_name};
use smial_grpc::findings_service_server::FindingsService;
use smial_grpc::{
    Disclosure, Experiment, GetPublishingRequest, GetPublishingResponse, ImportRequest,
    ImportResponse, ListBaselinesRequest, ListBaselinesResponse, SetBaselineRequest,
    SetBaselineResponse, State, TagRequest, TagResponse,
};
use tonic::{Request, Response, Status};

use super::experiments::{no_experiment, parse_id};
use super::intake::name_taken;
use super::{Reply, Service, invalid, storage, submit};
use crate::access::{Action, Caller};
use crate::limits::{MAX_OWN_BASELINES, MAX_PARAMETERS_BYTES, MAX_SERIES_BYTES};

const MAX_IN_BASELINE: usize = 1000;
const MAX_IMPORTED_NAME_BYTES: usize = 2048;
const MAX_IMPORTED_KPIS: usize = 10_000;
/// The end of the year 9999, after which a time cannot be written.
const LAST_UNIX_MS: u64 = 253_402_300_799_999;

#[tonic::async_trait]
impl FindingsService for Service {
    async fn tag(&self, request: Request<TagRequest>) -> Reply<TagResponse> {
        let id = parse_id(&request.get_ref().id)?;
        let experiment = self.own(&Caller::of(&request)?, id).await?.experiment;
        if !experiment.state().has_ended() {
            return Err(Status::failed_precondition(format!("experiment {id} has not ended")));
        }
        let TagRequest { add, remove, .. } = request.into_inner();
        let change = move |mut tags: Vec<String>| {
            tags.retain(|tag| !remove.contains(tag));
            tags.extend(Vec::from_iter(add.iter().filter(|tag| !tags.contains(tag)).cloned()));
            submit::tags(tags)
        };
        let tags = self.shared.db.retag(id, change).await.map_err(storage)??;
        Ok(Response::new(TagResponse { tags }))
    }

    async fn set_baseline(
        &self,
        request: Request<SetBaselineRequest>,
    ) -> Reply<SetBaselineResponse> {
        let (caller, db) = (Caller::of(&request)?, &self.shared.db);
        caller.may(Action::Submit)?;
        let SetBaselineRequest { name, experiments } = request.into_inner();
        check_name(&name).map_err(|error| invalid("name", error))?;
        if name.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(invalid("name", "a number would be taken for an experiment's ID"));
        }
        if experiments.len() > MAX_IN_BASELINE {
            return Err(invalid("experiments", format!("give at most {MAX_IN_BASELINE}")));
        }
        match db.baselines().await.map_err(storage)?.iter().find(|it| it.name == name) {
            Some(old) if old.owner != caller.name() => caller.may(Action::Administer)?,
            None if experiments.is_empty() => {
                return Err(Status::not_found(format!("there is no baseline `{name}`")));
            }
            _ => {}
        }
        // The name would come to stand for the baseline.
        let series = db.series_owner(name.clone()).await.map_err(storage)?;
        if !experiments.is_empty() && series.is_some_and(|owner| owner != caller.name()) {
            return Err(name_taken("name"));
        }
        let mut ids = Vec::new();
        for id in experiments {
            let id = parse_id(&id)?;
            let experiment = self.load(id).await?.experiment;
            caller.sight(&experiment).ok_or_else(|| no_experiment(id))?;
            if experiment.state() != State::Finished {
                let why = format!("experiment {id} is {}, not finished", experiment.state().name());
                return Err(Status::failed_precondition(why));
            }
            ids.push(id);
        }
        let key = (name, caller.name().to_owned());
        if !db.set_baseline(key, ids, MAX_OWN_BASELINES).await.map_err(storage)? {
            let why = format!("you have {MAX_OWN_BASELINES} baselines: remove one");
            return Err(Status::resource_exhausted(why));
        }
        Ok(Response::new(SetBaselineResponse {}))
    }

    async fn list_baselines(
        &self,
        request: Request<ListBaselinesRequest>,
    ) -> Reply<ListBaselinesResponse> {
        let (caller, db) = (Caller::of(&request)?, &self.shared.db);
        let mut baselines = db.baselines().await.map_err(storage)?;
        for baseline in &mut baselines {
            let ids = baseline.experiments.iter().flat_map(|id| id.parse()).collect();
            let heads = db.heads(ids).await.map_err(storage)?.into_iter();
            let seen = heads.filter(|it| caller.sight(it).is_some());
            baseline.experiments = seen.map(|it| it.id).collect();
        }
        baselines.retain(|it| !it.experiments.is_empty());
        Ok(Response::new(ListBaselinesResponse { baselines }))
    }

    async fn import(&self, request: Request<ImportRequest>) -> Reply<ImportResponse> {
        let owner = Caller::of(&request)?.name().to_owned();
        let admit = |given: Experiment| {
            let uid = format!("{:.200}", given.uid);
            imported(given, &owner).map_err(|why| invalid("experiments", format!("<{uid}>: {why}")))
        };
        let experiments = request.into_inner().experiments.into_iter().map(admit);
        let stored = self.shared.db.import(experiments.collect::<Result<_, _>>()?).await;
        Ok(Response::new(ImportResponse { experiments: stored.map_err(storage)? }))
    }

    async fn get_publishing(
        &self,
        _: Request<GetPublishingRequest>,
    ) -> Reply<GetPublishingResponse> {
        let (base, licence) = (self.publisher.base.clone(), self.publisher.licence.clone());
        Ok(Response::new(GetPublishingResponse { base, licence }))
    }
}

/// An experiment of another installation, as it is kept here.
fn imported(given: Experiment, owner: &str) -> Result<Experiment, String> {
    let mut experiment = smial_analysis::view::portable(smial_analysis::for_export(given));
    let Experiment { uid, benchmark, system, series, kpis, evaluation_of, .. } = &experiment;
    let origin =
        [&experiment.imported_from, &experiment.iri, uid].into_iter().find(|it| !it.is_empty());
    let origin = origin.cloned().unwrap_or_default();
    let is_name = |name: &String| (1..=MAX_IMPORTED_NAME_BYTES).contains(&name.len());
    let is_object = |json: &String| {
        json.is_empty()
            || json.len() <= MAX_PARAMETERS_BYTES && serde_json::from_str::<Values>(json).is_ok()
    };
    let objects = [
        &experiment.parameters_json,
        &experiment.system_parameters_json,
        &experiment.features_json,
    ];
    let times =
        [Some(experiment.submitted_unix_ms), experiment.started_unix_ms, experiment.ended_unix_ms];
    let faults = [
        (!experiment.state().has_ended(), "it has not ended"),
        (![uid, &origin].iter().all(|it| is_name(it) && smial_rdf::is_iri(it)), "it has no IRI"),
        (!is_name(benchmark) || !is_name(system), "its benchmark or system has no fit name"),
        (
            !(evaluation_of.is_empty()
                || is_name(evaluation_of) && smial_rdf::is_iri(evaluation_of)),
            "its `evaluation_of` is no IRI",
        ),
        (series.len() > MAX_SERIES_BYTES, "the name of its series is too long"),
        (!objects.into_iter().all(is_object), "its parameters are not a small JSON object"),
        (kpis.len() > MAX_IMPORTED_KPIS, "it has too many KPIs"),
        (kpis.iter().any(|it| !is_name(&it.name) || !it.value.is_finite()), "a KPI is not valid"),
        (times.into_iter().max() > Some(Some(LAST_UNIX_MS)), "one of its times is not valid"),
    ];
    if let Some((_, why)) = faults.into_iter().find(|(holds, _)| *holds) {
        return Err(why.to_owned());
    }
    experiment.tags = submit::tags(experiment.tags).map_err(|it| it.message().to_owned())?;
    let private = experiment.disclosure.as_ref().is_some_and(|it| it.private || it.embargoed);
    experiment.disclosure = Some(Disclosure { private, ..Disclosure::default() });
    Ok(Experiment { iri: String::new(), imported_from: origin, owner: owner.into(), ..experiment })
}

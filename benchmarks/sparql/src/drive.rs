//! One driver's part of the run: the warm-up, and then readers and writers side by side.

use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result};
use smial_driver::{Access, Credentials, Crew, Load, Team};
use smial_sdk::{Findings, Pace};
use url::Url;

use crate::client::{Client, Common, Envoy, Step};
use crate::endpoint::{Endpoint, HARMLESS_QUERY, HARMLESS_UPDATE, update_url};
use crate::order::{Order, Sequence};
use crate::parameters::Parameters;
use crate::plan::{Entry, Plan};
use crate::target::Target;

pub fn drive(
    plan: &Plan,
    mut team: Team,
    parameters: &Parameters,
    access: &Access,
    envoy: Option<Arc<dyn Envoy>>,
) -> Result<()> {
    let url = &plan.site.url.parse()?;
    let reached = smial_driver::runtime()?.block_on(reach(plan, parameters, url, access));
    let (queries, updates) = reached?;
    if queries.url() != url {
        let warning = format!("{url} redirects to {}, which is what was measured.", queries.url());
        team.report(Findings::new().warning(warning))?;
    }
    let target = Target::new(team.benchmark(), &plan.site, queries, updates)?;
    let common = Arc::new(Common { target, envoy, cold: parameters.cold });
    let group = |entries, shape| Group::new(&team, &common, entries, shape, parameters);
    let Parameters { order, rate, update_clients, update_rate, .. } = *parameters;
    let mut mix = group(&plan.mix, Shape { clients: parameters.clients(), rate, order })?;
    let clients = if plan.updates.is_empty() { 0 } else { update_clients };
    let mut writers =
        group(&plan.updates, Shape { clients, rate: update_rate, order: Order::Listed })?;

    if parameters.warmup > 0 {
        mix.crew.connect()?;
        let turns = Some(mix.sequence.turns(parameters.warmup));
        mix.crew.run(&Load { turns, duration: None, warmup: true, ..mix.load.clone() })?;
        team.muster()?;
    }
    mix.crew.connect()?;
    writers.crew.connect()?;
    team.muster()?;
    thread::scope(|scope| {
        let writing = scope.spawn(|| writers.run());
        mix.run().and(writing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })?;
    mix.crew.report_effort()?;
    mix.crew.finish().and(writers.crew.finish())
}

/// The endpoints for queries and for updates.
async fn reach(
    plan: &Plan,
    parameters: &Parameters,
    url: &Url,
    access: &Access,
) -> Result<(Endpoint, Option<Endpoint>)> {
    let manner = parameters.manner();
    let queries = Endpoint::reach(url.clone(), access.clone(), manner, HARMLESS_QUERY).await?;
    let mut updates = None;
    if plan.writes() {
        let named = (parameters.update_endpoint.as_deref(), plan.site.update_path.as_deref());
        let target = update_url(url, named).context("update_endpoint")?;
        let mut access =
            if target.origin() == url.origin() { access.clone() } else { access.anonymous() };
        let own = Credentials::read(
            "update_credentials",
            parameters.update_credentials_file.as_deref(),
            parameters.update_credentials_env.as_deref(),
        )?;
        access.credentials = own.or(access.credentials);
        updates = Some(Endpoint::reach(target, access, manner, HARMLESS_UPDATE).await?);
    }
    Ok((queries, updates))
}

#[derive(Clone, Copy)]
struct Shape {
    clients: u32,
    /// 0 for a closed loop.
    rate: f64,
    order: Order,
}

/// Clients that work through the same list.
struct Group {
    crew: Crew<Client>,
    sequence: Sequence,
    load: Load,
}

impl Group {
    fn new(
        team: &Team,
        common: &Arc<Common>,
        entries: &[Entry],
        shape: Shape,
        parameters: &Parameters,
    ) -> Result<Self> {
        let steps: Arc<[Step]> =
            entries.iter().map(|entry| Step::new(entry, &common.target)).collect::<Result<_>>()?;
        let pace = (shape.rate > 0.0)
            .then(|| parameters.arrivals.space(Pace::constant(shape.rate), parameters.seed));
        // An open loop is one stream of queries, whichever client is free to send them.
        let streams = if pace.is_some() { 1 } else { shape.clients };
        let sequence = Sequence::new(shape.order, parameters.seed, streams, steps.len());
        let client = || vec![Client::new(common.clone(), steps.clone(), sequence.clone())];
        let duration = parameters.duration.map(|duration| duration.0);
        let passes = parameters.runs.or(duration.is_none().then_some(1));
        Ok(Self {
            crew: Crew::new(team, shape.clients, parameters.threads, client)?,
            load: Load {
                pace,
                turns: passes.map(|passes| sequence.turns(passes)),
                duration,
                warmup: false,
            },
            sequence,
        })
    }

    fn run(&mut self) -> Result<()> {
        self.crew.run(&self.load)
    }
}

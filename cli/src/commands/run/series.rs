//! Runs configurations in turns, and compares them.

use std::collections::HashMap;

use smial_analysis::{compare, group, schedule};
use smial_cache::{Blob, Offer};
use smial_catalog::{Benchmark, Catalog, System};
use smial_grpc::{Experiment, GetUserRequest, Source, State, SubmitRequest};
use smial_trace::Span;

use super::settings;
use super::watch::{self, Ended};
use crate::commands::compare::Judging;
use crate::failure::{Failure, Result};
use crate::output::{Output, json, note, text};
use crate::platform::{Access, Client, Need, Platform};
use crate::signals::Interrupts;
use crate::telemetry::{command_span, request_in};
use crate::{selection, upload};

pub const MAX_EXPERIMENTS: usize = 10_000;
/// Each experiment has a span of this name, and so a trace of its own.
const SPAN: &str = "smial run";

/// One configuration.
pub struct Step {
    pub request: SubmitRequest,
    /// The files that the coordinator has yet to be given.
    pub named: Vec<upload::Named>,
}

#[derive(clap::Args)]
pub struct Series {
    /// Run each configuration this many times, in turns with the others
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MAX_EXPERIMENTS as i64))]
    pub repeat: u32,
    /// Name the series, or add to the one with this name
    #[arg(long = "series", value_name = "NAME")]
    pub name: Option<String>,
    /// Compare the results with a baseline, a series or earlier experiments
    #[arg(long, value_name = "RESULTS")]
    baseline: Option<String>,
    /// Queue the experiments on a lasting coordinator, print their IDs and return
    #[arg(long, conflicts_with_all = ["baseline", "thresholds", "format"])]
    detach: bool,
    #[command(flatten)]
    judging: Judging,
}

/// Runs experiments one at a time.
pub struct Runner<'a> {
    platform: &'a mut Platform,
    interrupts: Interrupts,
}

impl Step {
    /// Refuses bad input here, so that nobody waits their turn only to hear of a typing error.
    pub fn new(
        catalog: &Catalog,
        (benchmark, given): (&(Benchmark, Source), &[(String, String)]),
        (system, given_to_system): (&(System, Source), &[(String, String)]),
        template: &SubmitRequest,
    ) -> Result<Self> {
        let setup =
            catalog.set_up((benchmark.0.clone(), given), (system.0.clone(), given_to_system))?;
        let request = SubmitRequest {
            benchmark: Some(benchmark.1.clone()),
            system: Some(system.1.clone()),
            parameters: settings(given),
            system_parameters: settings(given_to_system),
            ..template.clone()
        };
        let named = upload::named(&setup, template.working_directory.as_ref())?;
        crate::builtins::check_parameters(&setup)?;
        Ok(Self { named, request })
    }

    /// The offers must stand until its last submission.
    pub async fn give_files(&mut self, client: &mut Client) -> Result<Vec<Offer>> {
        upload::give(client, std::mem::take(&mut self.named), &mut self.request.paths).await
    }

    async fn submit(&self, turn: usize, client: &mut Client, span: &Span) -> Result<Experiment> {
        let mut request = self.request.clone();
        if !request.idempotency_key.is_empty() && !request.series.is_empty() {
            request.idempotency_key += &format!("/{turn}");
        }
        let response = client.submit(request_in(span, request)).await?;
        Ok(response.into_inner().experiment.unwrap_or_default())
    }
}

impl Series {
    /// Runs the steps, prints each result or their comparison, and applies the thresholds.
    pub async fn execute(self, mut steps: Vec<Step>, output: Output) -> Result<()> {
        let total = steps.len() * self.repeat as usize;
        if total > MAX_EXPERIMENTS {
            return Err(too_long());
        }
        let can_judge = self.repeat > 1 && (steps.len() > 1 || self.baseline.is_some());
        if self.judging.objective.gate().is_relative() && !can_judge {
            let needs = "--repeat 2 or more, and --baseline or several configurations";
            return Err(Failure::Usage(format!("`worse` in --fail-if needs {needs}")));
        }
        let name = match &self.name {
            None if total > 1 => new_name(&steps[0].request).await?,
            given => given.clone().unwrap_or_default(),
        };
        steps.iter_mut().for_each(|step| step.request.series.clone_from(&name));
        if self.detach {
            return self.queue(steps, output).await;
        }
        let mut platform = Platform::open(Need::Turn).await?;
        let outcome = self.run(&mut platform, steps, output).await;
        platform.close().await;
        outcome
    }

    async fn queue(&self, mut steps: Vec<Step>, output: Output) -> Result<()> {
        let mut client = Access::lasting()?.client()?;
        let _offers = give_files(&mut steps, &mut client).await?;
        for (turn, at) in schedule(steps.len(), self.repeat as usize).into_iter().enumerate() {
            let experiment = steps[at].submit(turn, &mut client, &command_span(SPAN)).await?;
            output.print(|| json::experiment(&experiment), || experiment.id.clone())?;
        }
        note_name(&steps, output);
        Ok(())
    }

    async fn run(
        &self,
        platform: &mut Platform,
        mut steps: Vec<Step>,
        output: Output,
    ) -> Result<()> {
        let mut selections = selection::resolve(platform, self.baseline.as_slice()).await?;
        let _offers = give_files(&mut steps, &mut platform.client).await?;
        let order = schedule(steps.len(), self.repeat as usize);
        let is_plain = order.len() == 1 && self.judging.format.is_none();
        let (mut runner, mut given_up) = (Runner::new(platform)?, vec![false; steps.len()]);
        let (mut experiments, mut printed) = (Vec::new(), Ok(()));
        for (turn, &at) in order.iter().enumerate() {
            if given_up[at] {
                continue;
            }
            let Ended { experiment, interrupted } = runner.run(&steps[at], turn).await?;
            let state = experiment.state();
            match output.json || is_plain {
                true => printed = output.experiment(&experiment),
                false => note(format!("[{}/{}] {}", turn + 1, order.len(), summary(&experiment))),
            }
            experiments.push(experiment);
            // A configuration that fails is not tried again, and the others go on.
            given_up[at] = state != State::Finished;
            if state == State::Cancelled
                || (interrupted || printed.is_err()) && turn + 1 < order.len()
            {
                given_up.fill(true);
            }
        }

        let (gate, own) = (self.judging.objective.gate(), selections.len());
        let mut checks = Vec::from_iter(experiments.iter().flat_map(|run| gate.judge(run)));
        selections.push(("new".to_owned(), experiments));
        let comparison = compare(group(selections));
        for (at, group) in comparison.groups.iter().enumerate() {
            if group.selection == own && (own > 0 || group.reference.is_some()) {
                checks.extend(gate.regressions(&comparison, at));
            }
        }
        if !output.json && (!is_plain || own > 0) {
            printed = printed.and(self.judging.print(&comparison, &checks, output));
            note_name(&steps, output);
        }
        if given_up.contains(&true) {
            return Err(Failure::Unfinished);
        }
        Failure::unless_passed(&checks).and(printed)
    }
}

impl<'a> Runner<'a> {
    pub fn new(platform: &'a mut Platform) -> Result<Self> {
        Ok(Self { platform, interrupts: Interrupts::catch()? })
    }

    pub fn client(&mut self) -> &mut Client {
        &mut self.platform.client
    }

    pub async fn run(&mut self, step: &Step, turn: usize) -> Result<Ended> {
        let span = command_span(SPAN);
        let queued = step.submit(turn, self.client(), &span).await?;
        watch::until_ended(self.platform, &mut self.interrupts, &queued.id).await
    }
}

/// Steps that name the same files share one reading of them.
async fn give_files(steps: &mut [Step], client: &mut Client) -> Result<Vec<Offer>> {
    let (mut offers, mut given) = (Vec::new(), HashMap::new());
    for step in steps {
        for named in std::mem::take(&mut step.named) {
            if !given.contains_key(&named) {
                let mut paths = Vec::new();
                offers.extend(upload::give(client, vec![named.clone()], &mut paths).await?);
                given.insert(named.clone(), paths);
            }
            step.request.paths.extend_from_slice(&given[&named]);
        }
    }
    Ok(offers)
}

/// A series that its user submits again with its key gets the same name.
pub async fn new_name(request: &SubmitRequest) -> Result<String> {
    if request.idempotency_key.is_empty() {
        return Ok(format!("s{:010x}", rand::random::<u64>() >> 24));
    }
    let user = Platform::with(Need::Results, async |platform| {
        Ok(platform.users()?.get_user(GetUserRequest::default()).await?.into_inner().user)
    });
    let seed = format!("{} {}", user.await?.unwrap_or_default().name, request.idempotency_key);
    Ok(format!("s{:.10}", Blob::of(seed.as_bytes()).digest.to_string()))
}

pub fn too_long() -> Failure {
    Failure::Usage(format!("a series may have at most {MAX_EXPERIMENTS} experiments"))
}

fn note_name(steps: &[Step], output: Output) {
    let name = steps.first().map_or("", |step| &step.request.series);
    if !name.is_empty() && !output.json {
        note(format!(
            "This is series {name}: see `smial compare {name}` and `smial report {name}`"
        ));
    }
}

fn summary(experiment: &Experiment) -> String {
    let Experiment { id, system, cause, kpis, .. } = experiment;
    let kpi = |name| text::kpi_named(kpis, name);
    let outcome = match cause {
        Some(cause) => format!(": {}; see `smial show {id}`", text::one_line(&cause.message)),
        None if kpis.is_empty() => String::new(),
        None => format!(": {} tasks/s, p99 {} ms", kpi("tasks_per_second"), kpi("latency_p99_ms")),
    };
    format!("Experiment {id} on {system} {}{outcome}", experiment.state().name())
}

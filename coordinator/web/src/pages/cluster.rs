//! The queue, and the nodes that serve it.

use axum::response::Redirect;
use maud::{Markup, html};
use smial_analysis::view::machine;
use smial_grpc::{
    Experiment, ListRequest, Node, NodesRequest, SetPausedRequest, SetStandingRequest, Standing,
    State, TokenRole,
};

use super::experiment::cancel_button;
use crate::fields::Fields;
use crate::frame::Page;
use crate::problem::Result;
use crate::view::form::action;
use crate::view::{
    amount, badge, empty, fact, heading, notice, runs, sentence, state, table, time,
};
use crate::visit::Visit;

pub const UNDER_WAY: [State; 4] =
    [State::Preparing, State::Initialising, State::Running, State::Evaluating];

pub async fn queue(visit: Visit) -> Result<Page> {
    let list = async |states: &[State], page_size, page_token| {
        let states = states.iter().map(|&it| it.into()).collect();
        let request =
            ListRequest { states, page_size, page_token, ascending: true, ..Default::default() };
        visit.api.experiments().list(request).await.map(tonic::Response::into_inner)
    };
    let running = list(&UNDER_WAY, 1000, String::new()).await?.experiments;
    let waiting = list(&[State::Queued], 50, visit.query.text("page")).await?;
    let nodes = visit.api.experiments().nodes(NodesRequest {}).await;
    let is_paused = nodes.is_ok_and(|it| it.get_ref().queue_paused);
    let actions = html! {
        @if visit.is(TokenRole::Admin) {
            @if is_paused { (action("/queue", &[], "Resume the queue")) }
            @else { (action("/queue", &[("paused", "on")], "Pause the queue")) }
        }
    };
    let body = html! {
        (heading("Queue", "Higher priorities go first, and equal ones in the order of submission.", actions))
        @if is_paused { (notice("warn", "The queue is paused", "What runs goes on, and nothing new starts.")) }
        div #queue data-live {
            h2 { "Running" }
            @if running.is_empty() { (empty("Nothing is running", "This page keeps itself up to date.")) }
            @else { (running_table(&visit, &running)) }
            h2 { "Waiting" }
            @if waiting.experiments.is_empty() { (empty("Nothing is waiting", "An experiment that has to wait says why here.")) }
            @else { (waiting_table(&visit, &waiting.experiments)) }
            div.pager { (runs::pager(&visit, &waiting)) }
        }
    };
    Ok(Page::new("Queue", body).live(is_paused.to_string()))
}

fn running_table(visit: &Visit, all: &[Experiment]) -> Markup {
    let rows = html! {
        @for run in all { tr {
            (runs::name_cell(run))
            td { (state(run.state())) small { (run.waiting_reason) } }
            td.name { (runs::owner(run)) }
            td.figure { (amount(run.progress.as_ref().map(|it| it.tasks_resolved as f64), "")) }
            td.figure { (amount(run.progress.as_ref().and_then(|it| it.tasks_per_second), "tasks/s")) }
            td.figure { (time(run.started_unix_ms())) }
            (cancel_cell(visit, run))
        } }
    };
    table(&["ID", "Experiment", "State", "Owner", ">Tasks", ">Rate", ">Started", "_Actions"], rows)
}

fn waiting_table(visit: &Visit, all: &[Experiment]) -> Markup {
    let rows = html! {
        @for run in all { tr {
            (runs::name_cell(run))
            td.words { @if !run.waiting_reason.is_empty() { (sentence(&run.waiting_reason)) } }
            td.name { (runs::owner(run)) }
            td.figure { (run.priority) }
            td.figure { (time(run.submitted_unix_ms)) }
            (cancel_cell(visit, run))
        } }
    };
    table(
        &["ID", "Experiment", "Why it waits", "Owner", ">Priority", ">Submitted", "_Actions"],
        rows,
    )
}

fn cancel_cell(visit: &Visit, run: &Experiment) -> Markup {
    html! { td.tight { @if visit.manages(&run.owner) { (cancel_button(run, &[("from_queue", "on")])) } } }
}

pub async fn set_paused(visit: Visit, form: Fields) -> Result<Redirect> {
    visit.api.cluster().set_paused(SetPausedRequest { paused: form.has("paused") }).await?;
    Ok(Redirect::to("/queue"))
}

pub async fn nodes(visit: Visit) -> Result<Page> {
    let nodes = visit.api.experiments().nodes(NodesRequest {}).await?.into_inner().nodes;
    let body = html! {
        (heading("Nodes", "The machines that run benchmarks, systems and the evaluation store.", html! {}))
        div #nodes data-live {
            @if nodes.is_empty() {
                (empty("No node has joined", html! { "Start one with " code { "smial agent" } ". Experiments wait until then." }))
            }
            div.cards { @for it in &nodes { (node(&visit, it)) } }
        }
    };
    Ok(Page::new("Nodes", body).live("always"))
}

fn node(visit: &Visit, node: &Node) -> Markup {
    let tone = match node.state() {
        "free" => "good",
        "busy" => "busy",
        "away" | "set aside" => "bad",
        _ => "warn",
    };
    let beat = node.heartbeat.unwrap_or_default();
    let size = |bytes: Option<u64>| amount(bytes.map(|it| it as f64), "bytes");
    let is_active = node.standing() == Standing::Active;
    html! {
        div.card {
            div.split { h3 { (node.name) } (badge(tone, node.state())) }
            @if !node.standing_reason.is_empty() { p.note { (sentence(&node.standing_reason)) } }
            dl {
                @if let Some(it) = &node.hardware { (fact("Machine", machine(it))) }
                (fact("Roles", Vec::from_iter(node.roles().map(smial_grpc::NodeRole::name)).join(", ")))
                (fact("Slots in use", html! {
                    (node.experiments.len()) " of " (node.slots.max(1)) " "
                    @for id in node.experiments.values().filter(|it| !it.is_empty()) { a.chip href=(runs::href(id)) { "#" (id) } }
                }))
                (fact("Load", amount(beat.load, "")))
                (fact("Free memory", size(beat.available_memory_bytes)))
                (fact("Free disk", size(beat.free_disk_bytes)))
                (fact("Containers", if node.containers_obstacle.is_empty() { "yes" } else { &node.containers_obstacle }))
                (fact("Release", &node.version))
                @if !node.labels.is_empty() {
                    (fact("Labels", html! { @for (name, value) in &node.labels { span.chip { (name) "=" (value) } } }))
                }
            }
            @if visit.is(TokenRole::Admin) {
                @let values = [("node", &*node.name), ("drain", if is_active { "on" } else { "" })];
                (action("/nodes", &values, if is_active { "Drain" } else { "Resume" }))
            }
        }
    }
}

pub async fn set_standing(visit: Visit, form: Fields) -> Result<Redirect> {
    let standing = if form.has("drain") { Standing::Drained } else { Standing::Active };
    let request = SetStandingRequest { node: form.text("node"), standing: standing.into() };
    visit.api.cluster().set_standing(request).await?;
    Ok(Redirect::to("/nodes"))
}

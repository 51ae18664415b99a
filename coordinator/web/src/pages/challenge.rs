//! The list of challenges, and a challenge's own page.

use axum::extract::Path;
use maud::{Markup, html};
use smial_grpc::{
    Challenge, ChallengeDefinition, ChallengeStage, ChallengeTask, GetChallengeRequest,
    GetLeaderboardsRequest, ListChallengesRequest, TokenRole,
};
use smial_report::text::{harmless, shortened};

use super::{entries, leaderboard};
use crate::frame::Page;
use crate::problem::{Problem, Result};
use crate::view::form::final_action;
use crate::view::{
    self, badge, empty, fact, heading, link, notice, outside, parameters, path, time,
};
use crate::visit::Visit;

/// A challenge as the visitor may see it.
pub struct Seen {
    pub challenge: Challenge,
    pub terms: ChallengeDefinition,
    pub href: String,
    pub is_own: bool,
}

impl Seen {
    pub async fn load(visit: &Visit, name: &str) -> Result<Self> {
        let request = GetChallengeRequest { name: name.to_owned() };
        let found = visit.api.challenges().get_challenge(request).await?.into_inner();
        let mut challenge = found.challenge.unwrap_or_default();
        let terms = challenge.definition.take().unwrap_or_default();
        Ok(Self {
            href: href(&terms.name),
            is_own: visit.manages(&challenge.organiser),
            challenge,
            terms,
        })
    }

    /// A challenge's only task needs no name.
    pub fn task(&self, name: &str) -> Result<&ChallengeTask> {
        let tasks = &self.terms.tasks;
        let task = tasks.iter().find(|it| it.name == name || name.is_empty() && tasks.len() == 1);
        task.ok_or_else(|| Problem::missing(format!("The challenge has no task `{name:.64}`.")))
    }

    pub fn is_open(&self) -> bool {
        self.challenge.stage() == ChallengeStage::Open
    }

    /// The heading of a page that lies under the challenge's.
    pub fn heading(&self, title: &str) -> Markup {
        heading(
            title,
            &self.terms.title,
            html! { a.button href=(self.href) { "Back to the challenge" } },
        )
    }
}

pub fn href(name: &str) -> String {
    path("/challenges", name)
}

pub async fn list(visit: Visit) -> Result<Page> {
    let all = visit
        .api
        .challenges()
        .list_challenges(ListChallengesRequest {})
        .await?
        .into_inner()
        .challenges;
    let actions = html! { @if visit.is(TokenRole::Organiser) { a.button.primary href="/new-challenge" { "New challenge" } } };
    let body = html! {
        (heading("Challenges", "Entrants' systems meet the same tasks on the same machines, and are ranked.", actions))
        @if all.is_empty() { (empty("No challenges yet", "When an organiser announces one, it is listed here.")) }
        (cards(&all))
    };
    Ok(Page::new("Challenges", body))
}

pub fn cards(all: &[Challenge]) -> Markup {
    html! {
        div.cards { @for challenge in all { @if let Some(terms) = &challenge.definition {
            div.card.choice {
                div.split { h3 { a href=(href(&terms.name)) { (terms.title) } } span { (badges(challenge, terms)) } }
                p { (shortened(&terms.description, 150)) }
                p.note { "By " (challenge.organiser) ". Publication: " (time(terms.publication_unix_ms)) }
            }
        } } }
    }
}

fn badges(challenge: &Challenge, terms: &ChallengeDefinition) -> Markup {
    let tone = match challenge.stage() {
        ChallengeStage::Open | ChallengeStage::Published => "good",
        ChallengeStage::Closed | ChallengeStage::Unspecified => "",
        ChallengeStage::Running => "busy",
        ChallengeStage::Embargoed => "warn",
    };
    html! { @if terms.visible { (badge(tone, challenge.stage().name())) } @else { (badge("", "draft")) } }
}

pub async fn show(visit: Visit, Path(name): Path<String>) -> Result<Page> {
    let seen = Seen::load(&visit, &name).await?;
    let Seen { challenge, terms, .. } = &seen;
    let mut boards = Vec::new();
    if challenge.has_leaderboards || seen.is_own && challenge.rounds > 0 {
        let request = GetLeaderboardsRequest { challenge: name };
        boards = visit.api.challenges().get_leaderboards(request).await?.into_inner().leaderboards;
    }
    let lead = html! { "Organised by " (challenge.organiser) @if !terms.link.is_empty() { " · " (outside(&terms.link)) } };
    let body = html! {
        (heading(html! { (terms.title) " " (badges(challenge, terms)) }, lead, actions(&visit, &seen)))
        @if !terms.visible { (notice("busy", "Only you see this", "Add its tasks, then make it visible under Edit.")) }
        @if !terms.description.is_empty() { p.prose { (harmless(&terms.description)) } }
        (dates(&seen))
        div #standings data-live {
            @for board in &boards { (leaderboard::show(board, challenge.has_leaderboards)) }
            @if boards.is_empty() {
                h2 { "Leaderboard" }
                (empty("Not published yet", html! { "It appears here on " (time(terms.publication_unix_ms)) ", once the runs have ended." }))
            }
            (entries::overview(&visit, &seen))
        }
        div.split {
            h2 { "Tasks" }
            @if seen.is_own && seen.is_open() { a href={ (seen.href) "/task" } { "Add a task" } }
        }
        @if terms.tasks.is_empty() { (empty("No tasks yet", "A task is a benchmark with fixed parameters, and the KPIs that rank.")) }
        div.columns { @for it in &terms.tasks { (task(&visit, &seen, it)) } }
    };
    let page = Page::new(&terms.title, body);
    let phase = format!("{} {} {}", challenge.stage, challenge.rounds, challenge.has_leaderboards);
    Ok(if challenge.stage() == ChallengeStage::Published && !seen.is_own {
        page
    } else {
        page.live(phase)
    })
}

fn actions(visit: &Visit, seen: &Seen) -> Markup {
    html! {
        @if seen.is_own {
            a.button href={ (seen.href) "/edit" } { "Edit" }
            @if seen.is_open() {
                (final_action(&format!("{}/close", seen.href), &[], "Close registration", "Close registration now? It cannot be opened again."))
            }
        } @else if seen.is_open() && visit.user.is_none() {
            a.button.primary href=(visit.sign_in_link()) { "Sign in to enter" }
        }
    }
}

fn dates(Seen { challenge, terms, .. }: &Seen) -> Markup {
    let last_round = terms.cutoff_unix_ms.unwrap_or(terms.execution_unix_ms);
    let is_open = challenge.stage() == ChallengeStage::Open;
    let closing = terms.closing_unix_ms.unwrap_or(last_round);
    html! {
        dl.tiles.dates {
            (view::tile("Registration", html! { @if is_open { "until " (time(closing)) } @else { "closed" } }))
            (view::tile(if terms.period_ms.is_some() { "First round" } else { "Runs" }, time(terms.execution_unix_ms)))
            @if let Some(period) = terms.period_ms {
                (view::tile("Repeats", html! { "every " (view::duration(period)) " until " (time(last_round)) }))
                @if let Some(next) = challenge.next_round_unix_ms.filter(|_| challenge.rounds > 0) { (view::tile("Next round", time(next))) }
            }
            (view::tile("Publication", time(terms.publication_unix_ms)))
            @if !terms.shared_endpoint.is_empty() { (view::tile("Shared endpoint", &terms.shared_endpoint)) }
        }
    }
}

fn task(visit: &Visit, seen: &Seen, task: &ChallengeTask) -> Markup {
    let under = |page| link(&format!("{}/{page}", seen.href), &[("task", &task.name)]);
    let is_hidden = task.hidden || !task.secret_parameters.is_empty();
    html! {
        div.card {
            div.split { h3 { (task.name) } @if is_hidden { (badge("warn", "hidden data")) } }
            @if !task.description.is_empty() { p.prose { (harmless(&task.description)) } }
            dl {
                (fact("Benchmark", &task.benchmark))
                (fact("Ranked by", task.ranking.join(", then ")))
                @if !task.parameters.is_empty() { (fact("Parameters", parameters::chips(&task.parameters))) }
                @if !task.secret_parameters.is_empty() { (fact("Secret", parameters::chips(&task.secret_parameters))) }
                @if let Some(practice) = &task.practice {
                    (fact("Practice", html! { "a public split " (parameters::chips(&practice.parameters)) }))
                }
                @if let Some(ms) = task.timeout_ms { (fact("Time limit", view::duration(ms))) }
            }
            @if is_hidden { p.note { "Systems' logs and error texts go only to the organiser." } }
            @if seen.is_open() && visit.is(TokenRole::Member) {
                div.row {
                    a.button.primary[!seen.is_own] href=(under("register")) { "Register a system" }
                    @if seen.is_own {
                        a.button href=(under("task")) { "Edit the task" }
                        (final_action(&format!("{}/task/remove", seen.href), &[("task", &task.name)], "Remove", "Remove this task?"))
                    }
                }
            }
        }
    }
}

//! Challenges, entries and leaderboards, for people and for scripts.

use serde_json::{Value, json};
use smial_grpc::{
    Challenge, ChallengeEntry, ChallengeRun, ChallengeTask, Counting, Leaderboard, LeaderboardRow,
    Setting, State,
};

use crate::failure::Result;
use crate::output::{Output, Table, text};

pub fn list(challenges: &[Challenge], output: Output) -> Result<()> {
    let mut table = Table::new(["name", "stage", "organiser", "execution", "publication", "title"]);
    for challenge in challenges {
        let definition = challenge.definition.clone().unwrap_or_default();
        match output.json {
            true => output.json_line(&challenge_json(challenge))?,
            false => table.add([
                definition.name,
                challenge.stage().name().to_owned(),
                challenge.organiser.clone(),
                text::time(definition.execution_unix_ms),
                text::time(definition.publication_unix_ms),
                definition.title,
            ]),
        }
    }
    output.table(&table, "There are no challenges: `smial challenge create FILE` makes one")
}

pub fn challenge(challenge: Option<Challenge>, output: Output) -> Result<()> {
    let challenge = challenge.unwrap_or_default();
    let definition = challenge.definition.clone().unwrap_or_default();
    let heading = format!(
        "{} ({}), by {}: {}",
        definition.title,
        definition.name,
        challenge.organiser,
        challenge.stage().name()
    );
    let dates = [
        ("Closing:    ", definition.closing_unix_ms),
        ("Next round: ", challenge.next_round_unix_ms),
        ("Cut-off:    ", definition.cutoff_unix_ms),
        ("Publication:", Some(definition.publication_unix_ms)),
    ];
    let dates =
        dates.into_iter().filter_map(|(name, time)| Some(format!("{name} {}", text::time(time?))));
    let mut tasks = Table::new(["task", "benchmark", "ranked by", "parameters"]);
    for task in &definition.tasks {
        let values =
            Vec::from_iter(task.parameters.iter().map(|it| format!("{}={}", it.name, it.text)));
        tasks.add([
            task.name.clone(),
            task.benchmark.clone(),
            task.ranking.join(", "),
            values.join(" "),
        ]);
    }
    let tables = [tasks, entries(&challenge.entries)].into_iter().filter(|table| !table.is_empty());
    let parts =
        [heading, definition.description, definition.link, Vec::from_iter(dates).join("\n")];
    let parts = parts.into_iter().chain(tables.map(|table| table.to_string()));
    output.print(|| challenge_json(&challenge), || text::paragraphs(parts.collect()))
}

pub fn entry(entry: Option<ChallengeEntry>, output: Output) -> Result<()> {
    let entry = [entry.unwrap_or_default()];
    output.print(|| entry_json(&entry[0]), || entries(&entry).to_string())
}

fn entries(entries: &[ChallengeEntry]) -> Table {
    let mut table =
        Table::new([">entry", "task", "entrant", "system", "smoke test", "newest run", "ruling"]);
    let run = |run: Option<&ChallengeRun>| {
        text::or_absent(run.map(|run| match (run.experiment.as_str(), run.state().has_ended()) {
            ("", _) => format!("{} {}", run.state().name(), run.refusal),
            (id, true) => format!("{} (experiment {id})", run.state().name()),
            (id, false) => format!("under way (experiment {id})"),
        }))
    };
    for entry in entries {
        table.add([
            entry.number.to_string(),
            entry.task.clone(),
            entry.entrant.clone(),
            entry.system.clone(),
            run(entry.smoke_test.as_ref()),
            run(entry.runs.last()),
            text::or_absent(entry.rulings.last().map(|it| format!("{}: {}", it.action, it.reason))),
        ]);
    }
    table
}

pub fn leaderboard(board: &Leaderboard, output: Output) -> Result<()> {
    let headings = [">rank", "entrant", "system"].map(String::from).into_iter();
    let kpis = board.ranking.iter().map(|kpi| format!(">{}", kpi.name));
    let mut table = Table::new(headings.chain(kpis).chain([">experiment".into(), "remark".into()]));
    for row in &board.rows {
        let run = row.run.clone().unwrap_or_default();
        let values = board.ranking.iter().map(|kpi| text::kpi_named(&run.kpis, &kpi.name));
        let remark = match run.state() {
            _ if !row.disqualification.is_empty() => {
                format!("disqualified: {}", row.disqualification)
            }
            State::Finished if run.published => String::new(),
            State::Finished => "not yet published".into(),
            state => state.name().into(),
        };
        let who = [text::or_absent(row.rank), row.entrant.clone(), row.system.clone()];
        table.add(who.into_iter().chain(values).chain([run.experiment.clone(), remark]));
    }
    let counting = counting(board.counting());
    let object = || {
        let ranking = Vec::from_iter(board.ranking.iter().map(|kpi| &kpi.name));
        let rows = Vec::from_iter(board.rows.iter().map(row_json));
        json!({"task": board.task, "ranking": ranking, "counting": counting, "rows": rows})
    };
    output.print(object, || {
        format!("Task {}, by each entry's {counting} run\n\n{table}\n", board.task)
    })
}

fn counting(counting: Counting) -> &'static str {
    if counting == Counting::Latest { "latest" } else { "best" }
}

fn challenge_json(challenge: &Challenge) -> Value {
    let definition = challenge.definition.clone().unwrap_or_default();
    json!({
        "name": definition.name,
        "iri": challenge.iri,
        "title": definition.title,
        "description": definition.description,
        "link": definition.link,
        "organiser": challenge.organiser,
        "visible": definition.visible,
        "stage": challenge.stage().name(),
        "closing_unix_ms": definition.closing_unix_ms,
        "execution_unix_ms": definition.execution_unix_ms,
        "publication_unix_ms": definition.publication_unix_ms,
        "period_ms": definition.period_ms,
        "cutoff_unix_ms": definition.cutoff_unix_ms,
        "next_round_unix_ms": challenge.next_round_unix_ms,
        "rounds": challenge.rounds,
        "counting": counting(definition.counting()),
        "shared_endpoint": definition.shared_endpoint,
        "tasks": Vec::from_iter(definition.tasks.iter().map(task_json)),
        "entries": Vec::from_iter(challenge.entries.iter().map(entry_json)),
    })
}

fn task_json(task: &ChallengeTask) -> Value {
    json!({
        "name": task.name,
        "description": task.description,
        "benchmark": task.benchmark,
        "ranking": task.ranking,
        "hidden": task.hidden,
        "parameters": settings_json(&task.parameters),
        "secret_parameters": settings_json(&task.secret_parameters),
        "practice": task.practice.as_ref().map(|split| settings_json(&split.parameters)),
    })
}

fn entry_json(entry: &ChallengeEntry) -> Value {
    let rulings = entry.rulings.iter().map(
        |it| json!({"action": it.action, "reason": it.reason, "by": it.by, "unix_ms": it.unix_ms}),
    );
    json!({
        "entry": entry.number,
        "task": entry.task,
        "entrant": entry.entrant,
        "system": entry.system,
        "revision": entry.revision,
        "system_parameters": settings_json(&entry.system_parameters),
        "smoke_test": entry.smoke_test.as_ref().map(run_json),
        "runs": Vec::from_iter(entry.runs.iter().map(run_json)),
        "pinned_images": entry.pinned_images,
        "disqualified": entry.disqualified,
        "rulings": Vec::from_iter(rulings),
    })
}

fn row_json(row: &LeaderboardRow) -> Value {
    json!({
        "rank": row.rank,
        "entry": row.entry,
        "entrant": row.entrant,
        "system": row.system,
        "run": row.run.as_ref().map(run_json),
        "disqualification": row.disqualification,
    })
}

fn run_json(run: &ChallengeRun) -> Value {
    let kpis = run.kpis.iter().map(|kpi| (kpi.name.clone(), smial_catalog::json_number(kpi.value)));
    json!({
        "round": run.round,
        "experiment": run.experiment,
        "state": run.state().name(),
        "refusal": run.refusal,
        "superseded": run.superseded,
        "published": run.published,
        "kpis": Value::from_iter(kpis),
        "lower_bounds": Vec::from_iter(run.kpis.iter().filter(|it| it.lower_bound).map(|it| &it.name)),
    })
}

fn settings_json(settings: &[Setting]) -> Value {
    settings.iter().map(|it| (it.name.clone(), it.text.clone())).collect()
}

//! A challenge as its organiser writes it.

use std::path::Path;

use serde::Deserialize;
use smial_catalog::{File, Kind, is_url};
use smial_grpc::{ChallengeDefinition, ChallengeTask, Counting, EntryKind, PracticeSplit, Setting};
use toml::value::{Datetime, Offset};
use toml::{Table, Value};

use crate::commands::queueing::start_time;
use crate::commands::{catalog, milliseconds};
use crate::failure::{Failure, Result};
use crate::platform::Platform;
use crate::{source, upload};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: String,
    title: Option<String>,
    #[serde(default)]
    description: String,
    #[serde(default)]
    link: String,
    visible: Option<bool>,
    closing: Option<Value>,
    execution: Value,
    publication: Value,
    period: Option<Value>,
    cutoff: Option<Value>,
    counting: Option<Counted>,
    #[serde(default)]
    shared_endpoint: String,
    #[serde(default)]
    task: Vec<Task>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Counted {
    Best,
    Latest,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Task {
    name: String,
    #[serde(default)]
    description: String,
    benchmark: String,
    ranking: Vec<String>,
    #[serde(default)]
    hidden: bool,
    timeout: Option<Value>,
    #[serde(default)]
    parameters: Table,
    #[serde(default)]
    secret_parameters: Table,
    practice: Option<Table>,
}

/// Uploads the files that its parameters name, which are relative to it.
pub async fn read(path: &Path, platform: &mut Platform) -> Result<ChallengeDefinition> {
    let refuse = |why: String| Failure::Usage(format!("{}: {why}", path.display()));
    let mut definition = parse(&File::read_text(path)?).map_err(refuse)?;
    for task in &mut definition.tasks {
        upload_files(task, path.parent().unwrap_or(Path::new(".")), platform).await?;
    }
    Ok(definition)
}

fn parse(toml: &str) -> std::result::Result<ChallengeDefinition, String> {
    let written: Written =
        toml::from_str(&toml.replace("\r\n", "\n")).map_err(|it| it.to_string())?;
    let date = |key: &str, value: &Value| unix_ms(value).map_err(|why| format!("`{key}` {why}"));
    let duration = |key: &str, value: &Value| {
        milliseconds(&text(value)).map_err(|why| format!("`{key}` {why}"))
    };
    let mut definition = ChallengeDefinition {
        title: written.title.unwrap_or_else(|| written.name.clone()),
        name: written.name,
        description: written.description,
        link: written.link,
        visible: written.visible.unwrap_or(true),
        tasks: Vec::new(),
        closing_unix_ms: written.closing.map(|it| date("closing", &it)).transpose()?,
        execution_unix_ms: date("execution", &written.execution)?,
        publication_unix_ms: date("publication", &written.publication)?,
        period_ms: written.period.map(|it| duration("period", &it)).transpose()?,
        cutoff_unix_ms: written.cutoff.map(|it| date("cutoff", &it)).transpose()?,
        counting: match written.counting {
            Some(Counted::Latest) => Counting::Latest.into(),
            Some(Counted::Best) | None => Counting::Best.into(),
        },
        shared_endpoint: written.shared_endpoint,
    };
    for task in written.task {
        definition.tasks.push(ChallengeTask {
            timeout_ms: task.timeout.map(|it| duration("timeout", &it)).transpose()?,
            parameters: settings(task.parameters),
            secret_parameters: settings(task.secret_parameters),
            practice: task.practice.map(|table| PracticeSplit { parameters: settings(table) }),
            name: task.name,
            description: task.description,
            benchmark: task.benchmark,
            hidden: task.hidden,
            ranking: task.ranking,
            paths: Vec::new(),
        });
    }
    Ok(definition)
}

async fn upload_files(
    task: &mut ChallengeTask,
    base: &Path,
    platform: &mut Platform,
) -> Result<()> {
    let benchmark =
        catalog::model(platform, EntryKind::Benchmark, &task.benchmark).await?.benchmark("")?;
    let practice = task.practice.iter_mut().flat_map(|split| &mut split.parameters);
    for setting in task.parameters.iter_mut().chain(&mut task.secret_parameters).chain(practice) {
        let is_path =
            benchmark.parameters.get(&setting.name).is_some_and(|it| it.kind == Kind::Path);
        if is_path && !is_url(&setting.text) {
            let path = source::absolute(&base.join(&setting.text))?;
            let mut given = upload::store(&mut platform.client, path.as_ref()).await?;
            // Entrants see public values, and need not learn the organiser's folders from them.
            let file_name = Path::new(&path).file_name().unwrap_or_default().to_string_lossy();
            given.path = format!("/challenge/{}/{file_name}", task.paths.len() + 1);
            setting.text.clone_from(&given.path);
            task.paths.push(given);
        }
    }
    Ok(())
}

fn unix_ms(date: &Value) -> std::result::Result<u64, &'static str> {
    let Value::Datetime(time @ Datetime { offset: Some(Offset::Custom { minutes }), .. }) = *date
    else {
        return start_time(&text(date));
    };
    let local = start_time(&Datetime { offset: Some(Offset::Z), ..time }.to_string())?;
    Ok(local.saturating_add_signed(i64::from(minutes) * -60_000))
}

fn settings(table: Table) -> Vec<Setting> {
    table.into_iter().map(|(name, value)| Setting { name, text: text(&value) }).collect()
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Datetime(time) => time.to_string(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOUND: &str = "name = 'qa'\ndescription = '''a\nb'''\n\
        execution = 2030-05-02T00:00:00Z\n\
        publication = '2030-06-01T12:00:00Z'\nperiod = '2h'\ncutoff = 2030-05-03 00:00:00Z\n\
        [[task]]\nname = 'é'\nbenchmark = 'answers'\nranking = ['accuracy']\ntimeout = 90\n\
        parameters = { rate = 1.5 }\npractice = { gold = 'a.csv' }\n";

    #[test]
    fn a_file_from_windows_or_another_time_zone_is_the_same_challenge() {
        let definition = parse(SOUND).unwrap();
        assert_eq!(definition.execution_unix_ms, 1_903_910_400_000);
        let in_delhi = SOUND.replace("02T00:00:00Z", "02T05:30:00+05:30");
        assert_eq!(parse(&in_delhi).unwrap(), definition);
        assert_eq!(definition.tasks[0].parameters[0].text, "1.5");
        assert_eq!(parse(&format!("\u{feff}{}", SOUND.replace('\n', "\r\n"))), Ok(definition));
    }

    #[test]
    fn fuzzed_and_deep_challenges_are_read_or_refused() {
        smial_ordeals::fuzz_text(1500, SOUND, parse);
        let deep = SOUND.replace("1.5", &smial_ordeals::nested("[", "1", "]"));
        assert!(parse(&deep).is_err());
    }
}

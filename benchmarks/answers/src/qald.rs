//! QALD JSON, whose answers are SPARQL results.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use smial_sdk::{Context, Result, ensure};

use crate::gold::Item;
use crate::scorer::text;

#[derive(Deserialize)]
struct Dataset<'a> {
    #[serde(borrow)]
    questions: Vec<Question<'a>>,
}

#[derive(Deserialize)]
struct Question<'a> {
    id: Option<Value>,
    #[serde(alias = "body")]
    question: Vec<Wording>,
    /// Parsed one question at a time: as a tree they take twenty times their size.
    #[serde(borrow)]
    answers: &'a RawValue,
}

#[derive(Deserialize)]
struct Wording {
    language: String,
    string: Option<String>,
}

pub fn items(json: &str, language: &str, warnings: &mut Vec<String>) -> Result<Vec<Item>> {
    let Dataset { questions } = serde_json::from_str(json)
        .context("a .json file must be QALD JSON; for one object a line, name it .jsonl")?;
    let (all, mut items) = (questions.len(), Vec::new());
    for Question { id, question, answers } in questions {
        let mut wordings = question.into_iter().filter_map(|wording| {
            let is_wanted = wording.language.trim().eq_ignore_ascii_case(language);
            wording.string.filter(|string| is_wanted && !string.trim().is_empty())
        });
        let Some(question) = wordings.next() else { continue };
        let answers =
            serde_json::from_str::<Vec<_>>(answers.get()).context("it has no list of answers");
        let answer = answers.and_then(|answers| all_values(&answers));
        let answer = answer.with_context(|| format!("`{question:.100}`"))?;
        let (id, answer) = (id.map(text).unwrap_or_default(), serde_json::to_string(&answer)?);
        items.push(Item { id, question, answer, ..Item::default() });
    }
    ensure!(!items.is_empty(), "it has no question in the language `{language}`");
    if items.len() < all {
        let lacking = all - items.len();
        warnings
            .push(format!("questions that are not worded in `{language}` are left out: {lacking}"));
    }
    Ok(items)
}

/// The values in SPARQL results, or in the answers of a QALD document's first question.
pub fn values(answer: &Value) -> Result<Vec<String>> {
    if let Some(answers) = answer["questions"][0]["answers"].as_array() {
        return all_values(answers);
    }
    if let Some(truth) = answer["boolean"].as_bool() {
        return Ok(vec![truth.to_string()]);
    }
    let results = answer["results"].as_object().context("it has no SPARQL results")?;
    let rows = results.get("bindings").and_then(Value::as_array).into_iter().flatten();
    let terms = rows.filter_map(Value::as_object).flat_map(|row| row.values());
    terms.map(|term| term.get("value").cloned().map(text).context("a term has no value")).collect()
}

fn all_values(answers: &[Value]) -> Result<Vec<String>> {
    Ok(answers.iter().map(values).collect::<Result<Vec<_>>>()?.concat())
}

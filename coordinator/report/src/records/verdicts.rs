//! Which answers were correct, as far as the benchmark has said.

use std::collections::HashSet;

use serde_json::Value;
use smial_analysis::view;
use smial_grpc::Experiment;
use smial_link::Outcome;
use smial_transport::{Id, Row};

/// The default knows no verdict.
#[derive(Clone, Debug, Default)]
pub struct Verdicts {
    /// Every wrong task is in one of these, unless `by_comparison`.
    wrong_numbers: HashSet<u64>,
    wrong_texts: HashSet<Vec<u8>>,
    is_rest_correct: bool,
    by_comparison: bool,
}

impl Verdicts {
    /// It needs the experiment's details.
    pub fn of(experiment: &Experiment) -> Self {
        let count = |name| view::value(experiment, name);
        let listed = view::wrong_tasks(experiment);
        let wrong_numbers = HashSet::from_iter(listed.iter().filter_map(Value::as_u64));
        let texts = listed.iter().filter_map(Value::as_str);
        let wrong_texts = HashSet::from_iter(texts.map(|text| text.as_bytes().to_vec()));
        // Only the counts show that the list is whole, and that no answer went unchecked.
        let wrong = (wrong_numbers.len() + wrong_texts.len()) as f64;
        let is_rest_correct = count("tasks_wrong") == Some(wrong)
            && count("tasks_correct").is_some_and(|it| Some(it + wrong) == count("tasks_answered"));
        let by_comparison = !is_rest_correct
            && count("tasks_wrong").is_some()
            && view::has_exact_answers(experiment);
        Self { wrong_numbers, wrong_texts, is_rest_correct, by_comparison }
    }

    /// Whether records must be read with their payloads.
    pub fn needs_payloads(&self) -> bool {
        self.by_comparison
    }

    /// Absent if it is not known, and for a task that was not answered or is warm-up.
    pub fn is_correct(&self, task: &Row<'_>) -> Option<bool> {
        if task.outcome != Outcome::Answered || task.warmup {
            return None;
        }
        if self.by_comparison {
            return (!task.expected.is_empty()).then(|| task.expected == task.response);
        }
        let is_listed = match task.id {
            Id::Number(number) => self.wrong_numbers.contains(&number),
            Id::Text(text) => self.wrong_texts.contains(text),
        };
        (is_listed || self.is_rest_correct).then_some(!is_listed)
    }
}

#[cfg(test)]
mod tests {
    use smial_grpc::{Described, Details, Kpi};
    use smial_transport::Payload;

    use super::*;

    /// For an equal answer, one that differs, one with nothing expected, and a failure.
    fn verdicts(counts: &[f64], is_exact: bool, listed: &str) -> String {
        let names = ["tasks_answered", "tasks_correct", "tasks_wrong"].into_iter().zip(counts);
        let kpis = names.map(|(name, &value)| Kpi { name: name.into(), value, ..Kpi::default() });
        let json = format!(r#"{{"exact_answers":{is_exact}}}"#);
        let details = Some(Details {
            benchmark: Some(Described { json, file: None }),
            sections_json: [(view::WRONG_TASKS.into(), listed.into())].into(),
            ..Details::default()
        });
        let known = Verdicts::of(&Experiment { kpis: kpis.collect(), details, ..<_>::default() });
        let task = |id, expected: &'static str, outcome| {
            let (expected, response) = (Payload::Bytes(expected.as_bytes()), Payload::Bytes(b"a"));
            known.is_correct(&Row { id, expected, response, outcome, ..Row::default() })
        };
        let found = [
            task(Id::Number(1), "a", Outcome::Answered),
            task("1".into(), "A", Outcome::Answered),
            task(Id::Number(3), "", Outcome::Answered),
            task(Id::Number(4), "a", Outcome::Failed),
        ];
        found
            .map(|it| it.map_or('?', |is_correct| if is_correct { 'c' } else { 'w' }))
            .iter()
            .collect()
    }

    #[test]
    fn a_verdict_is_the_benchmarks_or_absent() {
        assert_eq!(verdicts(&[3.0, 1.0, 1.0], true, "[]"), "cw??");
        assert_eq!(verdicts(&[3.0, 2.0, 1.0], false, "[]"), "????");
        assert_eq!(verdicts(&[3.0, 3.0, 0.0], false, "[]"), "ccc?");
        assert_eq!(verdicts(&[3.0, 2.0, 1.0], false, "[1]"), "wcc?");
        assert_eq!(verdicts(&[3.0, 1.0, 1.0], false, r#"["1"]"#), "?w??");
        assert_eq!(verdicts(&[3.0], true, "[]"), "????");
    }
}

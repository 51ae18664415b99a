//! Reads an answer as a set. Gold answers and responses are read alike.

use std::collections::BTreeSet;

use icu_normalizer::ComposingNormalizerBorrowed;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use smial_sdk::Result;

use crate::{links, qald};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// The whole answer is the one member.
    Exact,
    Set,
    Qald,
    Links,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Set => "set",
            Self::Qald => "qald",
            Self::Links => "links",
        }
    }
}

pub struct Scorer {
    pub kind: Kind,
    pub separator: String,
    pub ignore_case: bool,
}

impl Scorer {
    pub fn members(&self, answer: &str) -> Result<BTreeSet<String>> {
        let answer = answer.trim();
        let structure =
            || answer.starts_with(['[', '{']).then(|| serde_json::from_str(answer).ok()).flatten();
        let members = match self.kind {
            Kind::Links => links::read(answer)?,
            Kind::Exact => vec![structure().map_or_else(|| answer.replace("\r\n", "\n"), text)],
            Kind::Qald if answer.starts_with('{') => qald::values(&serde_json::from_str(answer)?)?,
            Kind::Set | Kind::Qald => match structure() {
                Some(Value::Array(members)) => {
                    let spellings: Vec<&RawValue> = serde_json::from_str(answer)?;
                    members.into_iter().zip(spellings).map(list_member).collect()
                }
                _ => self.split(answer),
            },
        };
        let members = members.iter().map(|member| member.trim());
        let members = members.filter(|member| self.kind == Kind::Exact || !member.is_empty());
        let members = members.map(if self.ignore_case { str::to_lowercase } else { str::to_owned });
        // An accent may be a character of its own, as it is in text from macOS.
        let composer = ComposingNormalizerBorrowed::new_nfc();
        Ok(members.map(|member| composer.normalize(&member).into_owned()).collect())
    }

    fn split(&self, answer: &str) -> Vec<String> {
        let separator = if self.separator.is_empty() { "\n" } else { &self.separator };
        answer
            .split(['\r', '\n'])
            .flat_map(|line| line.split(separator))
            .map(str::to_owned)
            .collect()
    }
}

/// An integer keeps its digits, which a `Value` rounds beyond 64 bits.
fn list_member((value, spelling): (Value, &RawValue)) -> String {
    let is_integer = spelling.get().bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    if is_integer { spelling.get().to_owned() } else { text(value) }
}

/// A string as it is, and other JSON in one spelling.
pub fn text(mut value: Value) -> String {
    value.sort_all_objects();
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

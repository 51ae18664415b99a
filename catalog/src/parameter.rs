//! Parameters, and how `NAME=text` pairs become typed values.

use std::ops::Deref;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::endpoint::{check_reference, mentions_credentials};
use crate::names::advice;
use crate::value::{json_number, parse_boolean, parse_duration, parse_integer, parse_number};
use crate::{Download, InputError};

/// Starts the name of each variable that an experiment may take a secret from.
pub const SECRET_PREFIX: &str = "SMIAL_SECRET_";

/// Values by name, in the description's order. Durations are seconds.
pub type Values = serde_json::Map<String, Value>;

/// A description's parameters by name, in its order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Parameters(pub(crate) IndexMap<String, Parameter>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    #[serde(rename = "type")]
    pub kind: Kind,
    pub iri: Option<String>,
    pub summary: String,
    pub default: Option<Value>,
    /// It may be left out although it has no default.
    pub optional: bool,
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// The only texts allowed, unless empty.
    pub choices: Vec<String>,
    /// A benchmark's parameter that the system is told too.
    pub forwarded: bool,
    /// The benchmark finds its value during the run; nobody sets it.
    pub feature: bool,
    /// It names systems of the catalog, whose roles the benchmark then has too.
    pub borrows: bool,
    /// For a path: where containers see it as well.
    pub mount: Option<String>,
    /// A path whose content is never hashed or copied, or a text that names a secret's variable.
    pub secret: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Integer,
    Number,
    Boolean,
    #[default]
    Text,
    Duration,
    Path,
    /// One that a driver contacts, or a path on the system's server.
    Url,
}

impl Kind {
    pub(crate) const ALL: [Self; 7] = [
        Self::Integer,
        Self::Number,
        Self::Boolean,
        Self::Text,
        Self::Duration,
        Self::Path,
        Self::Url,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Integer => "integer",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::Text => "text",
            Self::Duration => "duration",
            Self::Path => "path",
            Self::Url => "url",
        }
    }

    /// The value of `text`, or else what it should have been.
    pub(crate) fn parse(self, text: &str) -> Result<Value, String> {
        Ok(match self {
            Self::Integer => parse_integer(text).ok_or("a whole number")?.into(),
            Self::Number => json_number(parse_number(text).ok_or("a number")?),
            Self::Boolean => parse_boolean(text).ok_or("true or false")?.into(),
            Self::Duration => json_number(parse_duration(text)?.as_secs_f64()),
            Self::Path if text.is_empty() => return Err("a path".to_owned()),
            Self::Text | Self::Path | Self::Url => text.into(),
        })
    }
}

impl Parameter {
    /// The value of `text`, or else the end of a sentence about the parameter that refuses it.
    pub(crate) fn parse(&self, text: &str) -> Result<Value, String> {
        let refuse = |wanted| format!("must be {wanted}, not `{text}`");
        if self.kind == Kind::Path && Download::parse(text)?.is_some() && self.secret {
            return Err("is a secret, and cannot be a URL".to_owned());
        }
        if self.kind == Kind::Text && self.secret && !names_secret(text) {
            // The text may be the secret itself, and is not repeated.
            return Err(format!("must be the name of a variable, and start with {SECRET_PREFIX}"));
        }
        if self.kind == Kind::Text && mentions_credentials(text) {
            return Err(
                "has a URL with credentials, which would be kept with the result".to_owned()
            );
        }
        if self.kind == Kind::Url {
            check_reference(text)?;
        }
        let value = self.kind.parse(text).map_err(refuse)?;
        let unit = if self.kind == Kind::Duration { "s" } else { "" };
        match (value.as_f64(), self.min, self.max) {
            (Some(number), Some(min), _) if number < min => {
                Err(refuse(format!("at least {min}{unit}")))
            }
            (Some(number), _, Some(max)) if number > max => {
                Err(refuse(format!("at most {max}{unit}")))
            }
            _ if self.choices.is_empty() || self.choices.iter().any(|choice| choice == text) => {
                Ok(value)
            }
            _ => {
                let advice = advice(text, self.choices.iter().map(String::as_str));
                Err(format!("cannot be `{text}`; {advice}"))
            }
        }
    }
}

fn names_secret(text: &str) -> bool {
    text.starts_with(SECRET_PREFIX)
        && text.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')
}

impl Parameters {
    /// The given values, with defaults for the rest. Of two with one name the later counts.
    /// `owner` is what messages call the benchmark or system.
    pub fn resolve(&self, owner: &str, given: &[(String, String)]) -> Result<Values, InputError> {
        let refuse = |name, why: &str| InputError(format!("parameter `{name}` of {owner} {why}"));
        let mut values = Values::new();
        for (name, text) in given {
            let Some(parameter) = self.get(name) else {
                let advice = advice(name, self.keys().map(String::as_str));
                return Err(InputError(format!("{owner} has no parameter `{name}`; {advice}")));
            };
            if parameter.feature {
                return Err(refuse(name, "is measured during the run, and cannot be set"));
            }
            values.insert(name.clone(), parameter.parse(text).map_err(|why| refuse(name, &why))?);
        }
        let mut resolved = Values::new();
        for (name, parameter) in self.iter() {
            match values.swap_remove(name).or_else(|| parameter.default.clone()) {
                Some(value) => drop(resolved.insert(name.clone(), value)),
                None if parameter.optional || parameter.feature => {}
                None => {
                    let kind = parameter.kind.name().to_uppercase();
                    let why = format!("is required: give {name}={kind}. {}", parameter.summary);
                    return Err(refuse(name, why.trim_end()));
                }
            }
        }
        Ok(resolved)
    }
}

impl Deref for Parameters {
    type Target = IndexMap<String, Parameter>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

//! Typed access to a parsed TOML table that remembers where each value stands.

use std::ops::Range;
use std::time::Duration;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::names::advice;
use crate::parse_duration;

/// What is wrong, and where.
pub(super) struct Fault {
    pub message: String,
    pub span: Range<usize>,
}

pub(super) type Result<T> = std::result::Result<T, Fault>;

/// A value and the key that it stands under.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub key: &'a str,
    pub value: &'a Spanned<DeValue<'a>>,
}

/// A table whose keys are all known.
pub(super) struct Table<'a> {
    owner: Entry<'a>,
    entries: Vec<Entry<'a>>,
}

impl<'a> Table<'a> {
    pub fn get(&self, key: &str) -> Option<Entry<'a>> {
        self.entries.iter().find(|entry| entry.key == key).copied()
    }

    pub fn without(&self, key: &str) -> Self {
        let entries = self.entries.iter().filter(|entry| entry.key != key).copied().collect();
        Self { owner: self.owner, entries }
    }

    pub fn require(&self, key: &str) -> Result<Entry<'a>> {
        self.get(key).ok_or_else(|| self.owner.fault(format!("lacks the key `{key}`")))
    }

    pub fn optional<T>(
        &self,
        key: &str,
        read: impl FnOnce(Entry<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    pub fn or_default<T: Default>(
        &self,
        key: &str,
        read: impl FnOnce(Entry<'a>) -> Result<T>,
    ) -> Result<T> {
        Ok(self.optional(key, read)?.unwrap_or_default())
    }
}

impl<'a> Entry<'a> {
    /// `why` ends a sentence about the key.
    pub fn fault(self, why: impl std::fmt::Display) -> Fault {
        Fault { message: format!("`{}` {why}", self.key), span: self.value.span() }
    }

    fn must_be(self, wanted: &str) -> Fault {
        self.fault(format!("must be {wanted}, but is of type {}", self.value.get_ref().type_str()))
    }

    fn as_table(self) -> Result<&'a DeTable<'a>> {
        self.value.get_ref().as_table().ok_or_else(|| self.must_be("a table"))
    }

    pub fn table(self, known: &[&str]) -> Result<Table<'a>> {
        if let Some(key) = self.as_table()?.keys().find(|key| !known.contains(&&**key.get_ref())) {
            let name = key.get_ref();
            let message = format!("unknown key `{name}`; {}", advice(name, known.iter().copied()));
            return Err(Fault { message, span: key.span() });
        }
        Ok(Table { owner: self, entries: self.entries()?.collect() })
    }

    /// The entries of a table whose keys the author chooses.
    pub fn entries(self) -> Result<impl Iterator<Item = Entry<'a>>> {
        Ok(self.as_table()?.iter().map(|(key, value)| Entry { key: key.get_ref(), value }))
    }

    /// The items of an array; any other value counts as the only item.
    pub fn one_or_many(self) -> Vec<Entry<'a>> {
        match self.value.get_ref().as_array() {
            Some(items) => items.iter().map(|value| Entry { value, ..self }).collect(),
            None => vec![self],
        }
    }

    pub fn text(self) -> Result<String> {
        match self.value.get_ref().as_str() {
            Some(text) if text.contains('\0') => Err(self.fault("must not hold a NUL character")),
            Some(text) => Ok(text.to_owned()),
            None => Err(self.must_be("a string")),
        }
    }

    pub fn texts(self) -> Result<Vec<String>> {
        if !self.value.get_ref().is_array() {
            return Err(self.must_be("an array of strings, such as [\"a\", \"b\"]"));
        }
        self.one_or_many().into_iter().map(Entry::text).collect()
    }

    pub fn flag(self) -> Result<bool> {
        self.value.get_ref().as_bool().ok_or_else(|| self.must_be("true or false"))
    }

    /// A string, number or boolean, as it would be typed on a command line.
    pub fn scalar(self) -> Result<String> {
        match self.value.get_ref() {
            DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
                .map(|number| number.to_string())
                .map_err(|_| self.fault("is too large")),
            DeValue::Float(number) => Ok(number.as_str().to_owned()),
            DeValue::Boolean(flag) => Ok(flag.to_string()),
            _ => self.text(),
        }
    }

    pub fn count(self, most: u32) -> Result<u32> {
        let count = self.scalar().ok().and_then(|text| text.parse().ok());
        count
            .filter(|count| (1..=most).contains(count))
            .ok_or_else(|| self.fault(format!("must be a whole number from 1 to {most}")))
    }

    pub fn time_limit(self) -> Result<Duration> {
        match parse_duration(&self.scalar()?) {
            Ok(Duration::ZERO) => Err(self.fault("must be longer than zero")),
            Ok(limit) => Ok(limit),
            Err(wanted) => Err(self.fault(format!("must be {wanted}"))),
        }
    }

    pub fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text()?;
        let chosen = choices.iter().find(|(name, _)| *name == text).map(|(_, choice)| *choice);
        chosen.ok_or_else(|| {
            let advice = advice(&text, choices.iter().map(|(name, _)| *name));
            self.fault(format!("cannot be `{text}`; {advice}"))
        })
    }
}

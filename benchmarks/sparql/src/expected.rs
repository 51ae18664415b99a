//! The right answers, from files or from a reference store.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use smial_files::{extension, read_text};
use smial_sparql_results::{Format, Precision};

use crate::answer::{Answer, AnswerReader};
use crate::endpoint::Endpoint;
use crate::queries::{Query, files_in, stem};
use crate::syntax::{self, Form};

/// The right answer to a query, and how to read a reply so that the two compare.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub precision: Option<Precision>,
    pub answer: Answer,
}

/// What `expected` says about one query.
#[derive(Debug, PartialEq)]
pub enum Expected {
    Rows(u64),
    File(PathBuf, Format),
}

/// Reads a folder with a result for each query, or a table of names and row counts.
pub fn load(path: &Path) -> Result<HashMap<String, Expected>> {
    let entries = if path.is_dir() {
        let files = files_in(path)?.into_iter();
        files
            .filter_map(|file| {
                let format = Format::from_extension(&extension(&file))?;
                Some((stem(&file), Expected::File(file, format)))
            })
            .collect()
    } else {
        row_counts(&read_text(path)?).with_context(|| path.display().to_string())?
    };
    let mut expected = HashMap::new();
    for (name, entry) in entries {
        let repeated = expected.insert(name.clone(), entry).is_some();
        ensure!(!repeated, "{} has two answers for {name}", path.display());
    }
    Ok(expected)
}

/// A table with the columns `name` and `rows`, or with just two columns in that order.
fn row_counts(text: &str) -> Result<Vec<(String, Expected)>> {
    let (mut counts, mut columns) = (Vec::new(), None);
    for (index, row) in smial_files::table(text).enumerate() {
        let (line, row) = row?;
        let column = |name| row.iter().position(|field| field.trim().eq_ignore_ascii_case(name));
        if index == 0
            && let Some(named) = column("name").zip(column("rows"))
        {
            columns = Some(named);
            continue;
        }
        let fields: Vec<_> = match columns {
            Some((name, rows)) => row.get(name).into_iter().chain(row.get(rows)).collect(),
            None => row.iter().filter(|field| !field.trim().is_empty()).collect(),
        };
        let [name, count] = fields[..] else {
            bail!("line {line} is not a query's name and its number of rows");
        };
        let count = count.trim().trim_end_matches(".0").to_ascii_lowercase();
        match count.parse().or_else(|_| count.parse::<bool>().map(u64::from)) {
            Ok(rows) => counts.push((name.trim().to_owned(), Expected::Rows(rows))),
            Err(_) if index == 0 && count.starts_with(char::is_alphabetic) => {}
            Err(_) => bail!("line {line}: {count:?} is not a number of rows in plain digits"),
        }
    }
    Ok(counts)
}

/// The closest comparison that is fair to `query`, given that the run allows `finest`.
fn precision(query: &Query, finest: Option<Precision>) -> Option<Precision> {
    finest.filter(|_| query.form != Form::Ask && !syntax::leaves_a_choice(query.held_text()))
}

impl Check {
    pub async fn from_expected(
        query: &Query,
        expected: &Expected,
        finest: Option<Precision>,
    ) -> Result<Self> {
        let (path, format) = match expected {
            &Expected::Rows(rows) => {
                return Ok(Self { precision: None, answer: Answer { rows, digest: None } });
            }
            Expected::File(path, format) => (path, *format),
        };
        let precision = precision(query, finest);
        let precision =
            if format == Format::Csv { precision.and(Some(Precision::Text)) } else { precision };
        let read = async {
            let file = tokio::fs::File::open(path).await?;
            AnswerReader::new(query, precision).parse_expected(query, format, file).await
        };
        Ok(Self { precision, answer: read.await.with_context(|| path.display().to_string())? })
    }

    pub async fn from_reference(
        query: &Query,
        reference: &Endpoint,
        finest: Option<Precision>,
    ) -> Result<Self> {
        let precision = precision(query, finest);
        let answer = reference.ask(query, &AnswerReader::new(query, precision)).await?;
        Ok(Self { precision, answer: answer.unwrap_or_default() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn row_counts_are_read_as_spreadsheets_save_them() {
        let wanted = [("a".to_owned(), Expected::Rows(12)), ("b".to_owned(), Expected::Rows(1))];
        for text in [
            "a,12\nb,true\n",
            "rows,note,Name\n12.0,x,a\n1,,b",
            "Query;Rows\r\n;\r\n\"a\";\"12\";\r\nb;TRUE",
            "a\t12\r\rb\t1",
        ] {
            assert_eq!(row_counts(text).unwrap(), wanted, "{text:?}");
        }
        for text in ["a,1,234", "a,1.234", "a", "name,rows\na,many"] {
            assert!(row_counts(text).is_err(), "{text:?}");
        }
    }

    #[test]
    fn fuzzed_row_counts_are_read_or_refused() {
        smial_ordeals::fuzz_text(300, "Name;note;rows\r\n\"a\";é;12.0\r\nb;;TRUE", row_counts);
    }

    #[test]
    fn a_column_that_the_query_lacks_is_the_files_fault() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let check = |csv: &str| {
            std::fs::write(&file, csv).unwrap();
            let query = Query::new("q", "SELECT ?a $b { ?a ?p $b }");
            let expected = Expected::File(file.path().into(), Format::Csv);
            let check = Check::from_expected(&query, &expected, Some(Precision::Terms));
            smial_driver::runtime().unwrap().block_on(check).map_err(|it| format!("{it:#}"))
        };
        assert_eq!(check("a,b\n1,2").unwrap(), check("b,a\n2,1").unwrap());
        assert_ne!(check("a,b\n1,2").unwrap(), check("a,b\n2,1").unwrap());
        assert!(check("A,b\n1,2").unwrap_err().ends_with("its query has no variable ?A"));
        assert!(check("a,b,note\n1,2,x").unwrap_err().ends_with("no variable ?note"));
    }
}

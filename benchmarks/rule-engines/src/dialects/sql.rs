//! SQLite. A predicate is a table or a view with the columns `c1`, `c2` and so on.

use indexmap::IndexMap;
use smial_datalog::{Atom, Component, Program, Rule, Term, is_integer, joined};
use smial_sdk::{Failure, Result};

use super::{Command, Dialect, Given, Manner, unsupported};

/// SQLite's default limit on the rows of `VALUES` was once this.
const ROWS_IN_INSERT: usize = 500;

pub struct Sql(pub Manner);

/// For each variable, the column that first binds it.
type Bindings<'a> = IndexMap<&'a str, String>;

fn literal(constant: &str) -> String {
    match is_integer(constant) {
        true => constant.to_owned(),
        false => format!("'{}'", constant.replace('\'', "''")),
    }
}

/// The columns have no type, so that `007` and `7` stay apart.
fn with_columns(predicate: &str, arity: usize) -> String {
    format!("\"{predicate}\"({})", joined((1..=arity).map(|column| format!("c{column}")), ", "))
}

fn indexes(predicate: &str, arity: usize) -> String {
    let index = |column| {
        let rest = (1..=arity).filter(|other| arity == 2 && *other != column);
        let columns = joined([column].into_iter().chain(rest).map(|it| format!("c{it}")), ", ");
        format!("CREATE INDEX \"{predicate} {column}\" ON \"{predicate}\"({columns});\n")
    };
    (1..=arity).map(index).chain([format!("ANALYZE \"{predicate}\";\n")]).collect()
}

/// What must hold of the table `alias` for it to match `atom`.
fn conditions<'a>(atom: &'a Atom, alias: &str, bindings: &mut Bindings<'a>) -> Vec<String> {
    let condition = |(term, column): (&'a Term, usize)| {
        let column = format!("{alias}.c{column}");
        let value = match term {
            Term::Any => return None,
            Term::Constant(text) => literal(text),
            Term::Variable(name) => bindings.entry(name).or_insert(column.clone()).clone(),
        };
        (value != column).then(|| format!("{column} = {value}"))
    };
    atom.terms.iter().zip(1..).filter_map(condition).collect()
}

fn filtered(tables: String, conditions: &[String]) -> String {
    match conditions {
        [] => format!("FROM {tables}"),
        _ => format!("FROM {tables} WHERE {}", conditions.join(" AND ")),
    }
}

fn select(rule: &Rule, keyword: &str) -> String {
    let (mut bindings, mut tables, mut all) = (Bindings::new(), Vec::new(), Vec::new());
    for (number, atom) in rule.positive.iter().enumerate() {
        tables.push(format!("\"{}\" t{number}", atom.predicate));
        all.extend(conditions(atom, &format!("t{number}"), &mut bindings));
    }
    for atom in &rule.negative {
        let matches = conditions(atom, "n", &mut bindings);
        let from = filtered(format!("\"{}\" n", atom.predicate), &matches);
        all.push(format!("NOT EXISTS (SELECT 1 {from})"));
    }
    let columns = rule.head.terms.iter().map(|term| match term {
        Term::Constant(text) => literal(text),
        variable => bindings[&*variable.to_string()].clone(),
    });
    format!("{keyword} {} {}", joined(columns, ", "), filtered(tables.join(", "), &all))
}

/// A query for all facts of the component's one predicate.
fn definition(component: &Component<'_>) -> Result<String, Failure> {
    if let [one, other, ..] = component.predicates[..] {
        return Err(unsupported(format!(
            "SQL has no mutual recursion, as of `{one}` and `{other}`"
        )));
    }
    let recursions = |rule: &Rule| rule.positive.iter().filter(|it| component.defines(it)).count();
    if let Some(rule) = component.rules.iter().find(|rule| recursions(rule) > 1) {
        return Err(unsupported(format!("SQL has only linear recursion, unlike `{rule}`")));
    }
    let Atom { predicate, terms } = &component.rules[0].head;
    let (steps, bases): (Vec<&Rule>, _) = component.rules.iter().partition(|it| recursions(it) > 0);
    let union = joined(bases.iter().chain(&steps).map(|rule| select(rule, "SELECT")), "\n  UNION ");
    Ok(match (&bases[..], &steps[..]) {
        ([], _) => format!("SELECT {} WHERE 0", vec!["NULL"; terms.len()].join(", ")),
        ([only], []) => select(only, "SELECT DISTINCT"),
        (_, []) => union,
        _ => {
            let head = with_columns(predicate, terms.len());
            format!("WITH RECURSIVE {head} AS ({union}) SELECT * FROM \"{predicate}\"")
        }
    })
}

impl Dialect for Sql {
    fn host(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    fn suffixes(&self) -> [&'static str; 2] {
        ["_facts.sql", ".sql"]
    }

    fn declarations(&self, given: &Given) -> String {
        let table = |(name, arity): (&String, &usize)| with_columns(name, *arity);
        given.iter().map(|it| format!("CREATE TABLE {};\n", table(it))).collect()
    }

    fn facts(&self, predicate: &str, rows: &[Vec<String>]) -> String {
        let values =
            |row: &Vec<String>| format!("({})", joined(row.iter().map(|it| literal(it)), ","));
        let insert = |rows: &[Vec<String>]| {
            format!(
                "INSERT INTO \"{predicate}\" VALUES {};\n",
                joined(rows.iter().map(values), ",")
            )
        };
        rows.chunks(ROWS_IN_INSERT).map(insert).collect()
    }

    fn rules(&self, program: &Program, given: &Given) -> Result<String, Failure> {
        let mut tables = IndexMap::new();
        for name in program.predicates().into_keys() {
            if let Some(other) = tables.insert(name.to_ascii_lowercase(), name) {
                return Err(unsupported(format!("SQL cannot tell `{other}` from `{name}`")));
            }
        }
        let mut text: String = given.iter().map(|(name, arity)| indexes(name, *arity)).collect();
        for component in program.components()? {
            let (query, name) = (definition(&component)?, component.predicates[0]);
            let arity = component.rules[0].head.terms.len();
            let (head, indexes) = (with_columns(name, arity), indexes(name, arity));
            text += &match self.0.materialise {
                true => format!("CREATE TABLE {head};\nINSERT INTO \"{name}\" {query};\n{indexes}"),
                false => format!("CREATE VIEW {head} AS {query};\n"),
            };
        }
        Ok(text)
    }

    fn query(&self, query: &Atom) -> String {
        let mut bindings = Bindings::new();
        let matches = conditions(query, "t", &mut bindings);
        let from = filtered(format!("\"{}\" t", query.predicate), &matches);
        format!("SELECT {} {from}", joined(bindings.values(), ", "))
    }

    fn command(&self, command: Command<'_>) -> String {
        let inner = |query: &str| query.trim_end_matches([';', ' ']).to_owned();
        let statement = match command {
            Command::Greet => "PRAGMA temp_store = MEMORY;\n.separator \"\\t\"".to_owned(),
            Command::Load => ".read facts".to_owned(),
            Command::Materialise => ".read rules".to_owned(),
            Command::Reset => String::new(),
            Command::Count(query) => format!("SELECT '', count(*) FROM ({});", inner(query)),
            Command::List(query) => format!("SELECT '', * FROM ({});", inner(query)),
            Command::Memory => ".shell grep VmHWM /proc/$PPID/status".to_owned(),
        };
        statement + "\n.print done"
    }
}

#[cfg(test)]
mod tests {
    use smial_datalog::Facts;

    use super::*;

    #[test]
    fn predicates_that_differ_only_in_case_are_unsupported() {
        let mut program = Program::default();
        program.read("test", "isA(X) :- isa(X).", &mut Facts::default()).unwrap();
        let sql = Sql(Manner { materialise: true, is_tuned: false });
        let failure = sql.rules(&program, &Given::new()).unwrap_err();
        assert!(format!("{failure:?}").contains("SQL cannot tell `isa` from `isA`"));
    }
}

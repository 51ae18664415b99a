//! The main component of a rule engine, which turns the benchmark's orders into its commands.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::Value;
use smial_datalog::{Atom, Facts, Program, Rule, Term};
use smial_files::read_text_within;
use smial_sdk::{Context, Failure, MAX_RECORD_BYTES, Reason, Result, Start, System, anyhow};

use crate::dialects::{self, Command, Dialect, Given, Manner};
use crate::engine::Engine;
use crate::tuned::Tuned;
use crate::{Order, Prepared, Timed};

const DIALECT_VARIABLE: &str = "SMIAL_DIALECT";
const MAX_TUNED_BYTES: u64 = 4 << 30;

pub fn main() -> Result<()> {
    let system = System::connect()?;
    let serve = || {
        let mut steward = Steward::new(&system)?;
        system
            .serve(|task, response| steward.obey(serde_json::from_slice(task.body)?, response))?;
        steward.clean_up()
    };
    serve().inspect_err(|error| drop(system.fail(format!("{error:#}"))))
}

struct Steward<'a> {
    system: &'a System,
    settings: BTreeMap<String, Value>,
    dialect: String,
    work: PathBuf,
    case: Option<Case>,
}

struct Case {
    engine: Engine,
    dialect: Box<dyn Dialect>,
    /// None if they are hand-tuned.
    facts: Option<File>,
    /// The names under which the facts of predicates that also have rules are kept.
    renamed: HashMap<String, String>,
    queries: HashMap<String, String>,
}

impl<'a> Steward<'a> {
    fn new(system: &'a System) -> Result<Self> {
        let dialect = std::env::var(DIALECT_VARIABLE).context(DIALECT_VARIABLE)?;
        let (settings, work) = (system.parameters()?, system.folder("work")?);
        let steward = Self { system, settings, dialect, work, case: None };
        let dialect = steward.dialect(false)?;
        for (name, text) in
            dialect.host().iter().chain(&[("start.sh", include_str!("../hosts/start.sh"))])
        {
            fs::write(steward.work.join(name), text)?;
        }
        Ok(steward)
    }

    fn dialect(&self, is_tuned: bool) -> Result<Box<dyn Dialect>> {
        let materialise = self.settings.get("materialise").and_then(Value::as_bool).unwrap_or(true);
        dialects::named(&self.dialect, Manner { materialise, is_tuned })
    }

    fn obey(&mut self, task: Timed<String>, response: &mut Vec<u8>) -> Result<(), Failure> {
        let deadline = Instant::now() + Duration::try_from_secs_f64(task.limit_s)?;
        let value = match task.order {
            Order::Prepare { case, program, given } => {
                let prepared = self.prepare(&case, &program, given)?;
                self.case()?.tell(Command::Greet, deadline)?;
                serde_json::to_value(prepared)?
            }
            Order::Facts { predicate, rows } => self.case()?.put_by(&predicate, &rows)?,
            Order::Load {} => self.case()?.tell(Command::Load, deadline)?,
            Order::Materialise {} => self.case()?.tell(Command::Materialise, deadline)?,
            Order::Reset {} => self.case()?.tell(Command::Reset, deadline)?,
            Order::Memory {} => self.case()?.tell(Command::Memory, deadline)?,
            Order::Count { query } => {
                let query = self.case()?.query(&query)?;
                self.case()?.tell(Command::Count(&query), deadline)?
            }
            Order::List { query } => return self.case()?.list(&query, deadline, response),
            Order::CleanUp {} => self.clean_up().map(|()| Value::Null)?,
        };
        Ok(serde_json::to_writer(response, &value)?)
    }

    fn case(&mut self) -> Result<&mut Case> {
        self.case.as_mut().context("no case has been prepared")
    }

    fn clean_up(&mut self) -> Result<()> {
        self.case.take().map_or(Ok(()), |case| case.engine.stop())
    }

    fn prepare(&mut self, case: &str, text: &str, mut given: Given) -> Result<Prepared, Failure> {
        self.clean_up()?;
        let mut program = Program::default();
        program.read("the program", text, &mut Facts::default())?;
        let tuned = match self.settings.get("tuned").and_then(Value::as_str) {
            Some(folder) => Tuned::find(folder.as_ref(), case, self.dialect(true)?.suffixes())?,
            None => Tuned::default(),
        };
        let mut prepared = Prepared { tuned: tuned.kinds(), ..Prepared::default() };
        let dialect = self.dialect(!prepared.tuned.is_empty())?;

        let (facts_file, rules_file) = (self.work.join("facts"), self.work.join("rules"));
        let mut renamed = HashMap::new();
        match &tuned.rules {
            Some(path) => copy_text(path, &rules_file)?,
            None => {
                renamed = separate_facts(&mut program, &mut given);
                fs::write(rules_file, dialect.rules(&program, &given)?)?;
            }
        }
        let facts = match &tuned.facts {
            Some(path) => copy_text(path, &facts_file).map(|()| None)?,
            None => {
                fs::write(&facts_file, dialect.declarations(&given))?;
                Some(File::options().append(true).open(facts_file)?)
            }
        };
        let mut queries: HashMap<_, _> =
            program.queries.iter().map(|query| (query.to_string(), dialect.query(query))).collect();
        for query in tuned.queries {
            if queries.insert(query.name.clone(), dialect.tuned_query(&query.query)?).is_none() {
                prepared.further_queries.push(query.name);
            }
        }
        self.case = Some(Case { engine: self.start()?, dialect, facts, renamed, queries });
        Ok(prepared)
    }

    fn start(&self) -> Result<Engine> {
        let start = self.settings.iter().fold(Start::new("engine", 1), |start, (name, value)| {
            start.value(name, value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        });
        Engine::start(self.system, start.share("cache", &self.system.folder("cache")?), &self.work)
    }
}

/// No engine need know of byte-order marks or CRLF.
fn copy_text(from: &Path, to: &Path) -> Result<()> {
    Ok(fs::write(to, read_text_within(from, MAX_TUNED_BYTES)?.replace("\r\n", "\n"))?)
}

/// Moves the facts of each predicate that also has rules to a new one, and gives the new names.
fn separate_facts(program: &mut Program, given: &mut Given) -> HashMap<String, String> {
    let mixed = program.definitions().into_keys().filter(|name| given.contains_key(*name));
    let mut renamed = HashMap::new();
    for name in mixed.map(str::to_owned).collect::<Vec<_>>() {
        let mut new_name = format!("{name}_given");
        while program.predicates().contains_key(&*new_name) {
            new_name.push('_');
        }
        let arity = given.shift_remove(&name).unwrap_or_default();
        let terms: Vec<_> = (0..arity).map(|place| Term::Variable(format!("X{place}"))).collect();
        let atom = |name: &str| Atom { predicate: name.to_owned(), terms: terms.clone() };
        let rule =
            Rule { head: atom(&name), positive: vec![atom(&new_name)], negative: Vec::new() };
        program.rules.insert(0, rule);
        given.insert(new_name.clone(), arity);
        renamed.insert(name, new_name);
    }
    renamed
}

impl Case {
    fn put_by(&mut self, predicate: &str, rows: &[Vec<String>]) -> Result<Value> {
        if let Some(file) = &mut self.facts {
            let predicate = self.renamed.get(predicate).map_or(predicate, String::as_str);
            file.write_all(self.dialect.facts(predicate, rows).as_bytes())?;
        }
        Ok(Value::Null)
    }

    fn query(&self, name: &str) -> Result<String> {
        self.queries.get(name).cloned().with_context(|| format!("there is no query `{name}`"))
    }

    /// Gives the count or the bytes of memory in the reply, if it has either.
    fn tell(&mut self, command: Command<'_>, deadline: Instant) -> Result<Value, Failure> {
        let mut number = None::<u64>;
        self.engine.tell(&self.dialect.command(command), deadline, |line| {
            match (command, line.strip_prefix('\t'), line.strip_prefix("VmHWM:")) {
                (Command::Count(_), Some(_), _) if number.is_some() => {
                    return Err(anyhow!("the engine gave more than one count").into());
                }
                (Command::Count(_), Some(count), _) => number = Some(count.parse()?),
                (Command::Memory, _, Some(size)) => {
                    number = Some(size.trim_end_matches("kB").trim().parse::<u64>()? << 10);
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(number.into())
    }

    fn list(&mut self, name: &str, deadline: Instant, list: &mut Vec<u8>) -> Result<(), Failure> {
        let command = self.dialect.command(Command::List(&self.query(name)?));
        list.push(b'[');
        self.engine.tell(&command, deadline, |line| {
            let Some(row) = line.strip_prefix('\t') else { return Ok(()) };
            list.extend((list.len() > 1).then_some(b','));
            serde_json::to_writer(&mut *list, &Vec::from_iter(row.split('\t')))?;
            match list.len() < MAX_RECORD_BYTES {
                true => Ok(()),
                false => Err(Failure::new(Reason::Truncated, "the answers are over 256 MiB")),
            }
        })?;
        list.push(b']');
        Ok(())
    }
}

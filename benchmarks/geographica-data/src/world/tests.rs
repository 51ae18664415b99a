use std::collections::BTreeMap;
use std::fs;

use geo::Validation;
use tempfile::TempDir;

use super::*;
use crate::Choice;

fn stand_in(seed: u64) -> TempDir {
    let folder = TempDir::new().unwrap();
    StandIn::new(seed, 0.005).unwrap().write(folder.path()).unwrap();
    folder
}

/// Three iterations of a scenario, in which a search finds a place in Athens.
fn script(folder: &Path, scenario: Scenario) -> Result<Vec<Task>> {
    let (world, mut tasks) = (World::open(folder)?, Vec::new());
    let mut script = Script::new(&world, scenario, 0)?;
    for _ in 0..3 {
        script.iterate(&mut |task| {
            tasks.push(task);
            Ok(Some(micro::ATHENS.into()))
        })?;
    }
    Ok(tasks)
}

fn spelt(tasks: Vec<Task>) -> Vec<String> {
    tasks.iter().map(|task| format!("{} {}", task.text(None), task.answer)).collect()
}

#[test]
fn stand_ins_are_valid_and_follow_the_seed() {
    let [first, again, other] = [1, 1, 2].map(stand_in);
    let world = World::open(first.path()).unwrap();
    for set in Dataset::ALL {
        assert!(world.layer(set).unwrap().geometries().all(Validation::is_valid), "{set:?}");
        let name = world.files[set as usize].as_ref().unwrap().name();
        let bytes = |folder: &TempDir| fs::read(folder.path().join(&name)).unwrap();
        assert!(bytes(&first) == bytes(&again) && bytes(&first) != bytes(&other), "{name}");
    }
}

#[test]
fn hardly_a_query_on_the_stand_ins_has_an_empty_answer() {
    let folder = stand_in(0);
    let mut tasks = World::open(folder.path()).unwrap().micro(&Choice::default()).unwrap();
    for scenario in Scenario::chosen(&Choice::default()).unwrap() {
        let own = script(folder.path(), scenario).unwrap();
        assert!(own.iter().map(|task| &task.name).eq(scenario.queries().repeat(3)));
        tasks.extend(own);
    }
    let mut rows = BTreeMap::<_, u64>::new();
    tasks.iter().for_each(|task| *rows.entry(&task.name).or_default() += task.answer.rows());
    assert_eq!(rows.len(), 29 + 16);
    rows.retain(|_, rows| *rows == 0);
    // No road passes through that corner of Athens.
    assert_eq!(Vec::from_iter(rows.keys()), [&"Get_Around_Roads"]);
}

#[test]
fn lists_are_read_as_editors_save_them_and_faults_are_named() {
    let folder = stand_in(0);
    let run = || script(folder.path(), Scenario::Geocoding).map(spelt);
    let (wanted, path) = (run().unwrap(), folder.path().join(lists::ADDRESSES));
    let plain = fs::read_to_string(&path).unwrap();
    fs::remove_file(&path).unwrap();
    let fault = || format!("{:#}", run().unwrap_err());
    assert!(fault().contains("`data` has no new-york-addresses.txt"));
    let path = folder.path().join(lists::ADDRESSES.to_uppercase());
    for text in
        [format!("\u{feff}\r\n{}", plain.replace('\n', "\t\r\n\r\n")), plain.replace('"', "")]
    {
        fs::write(&path, text).unwrap();
        assert_eq!(run().unwrap(), wanted);
    }
    for (text, cause) in [
        (plain.replace('\t', ";"), "line 1: it has 1 fields"),
        (format!("street\tnumber\tzip\tparity\n{plain}"), "line 1: number is not a number"),
        (String::new(), "is empty"),
    ] {
        fs::write(&path, text).unwrap();
        assert!(fault().contains(cause), "{}", fault());
    }
    fs::remove_file(folder.path().join("census.nt")).unwrap();
    assert!(fault().contains("`data` has no census.nt"));
}

#[test]
fn the_originals_lists_are_read() {
    let Some(samples) = std::env::var_os("SMIAL_SAMPLES") else {
        return eprintln!("skipped: SMIAL_SAMPLES is not set");
    };
    let folder = stand_in(0);
    for name in
        [lists::POLYGON, lists::LINES, lists::PLACE_NAMES, lists::FIRES, lists::MUNICIPALITIES]
    {
        fs::remove_file(folder.path().join(name)).unwrap();
        let original = Path::new(&samples).join("geographica").join(name);
        std::os::unix::fs::symlink(original, folder.path().join(name)).unwrap();
    }
    let tasks = World::open(folder.path()).unwrap().micro(&Choice::parse("Q7,Q8,Q10,Q12")).unwrap();
    let vertices = |task: &Task| task.text(None).split('"').nth(1).unwrap().split(',').count();
    assert_eq!(Vec::from_iter(tasks.iter().map(vertices)), [419, 3030, 212, 32]);
    for (scenario, queries) in
        [(Scenario::MapSearch, 9), (Scenario::RapidMapping, 18), (Scenario::ComputeStatistics, 9)]
    {
        assert_eq!(script(folder.path(), scenario).unwrap().len(), queries);
    }
}

#[test]
fn fuzzed_lists_are_refused_or_can_be_asked() {
    let folder = stand_in(0);
    let world = World::open(folder.path()).unwrap();
    let area = "\"POLYGON((23.7 37.9, 23.8 37.9, 23.8 38, 23.7 37.9))\"";
    for (name, scenario, sound) in [
        (lists::ADDRESSES, Some(Scenario::Geocoding), "\"Elm St\"@en\t12\t10001\t\"E\"\n".into()),
        (lists::PLACE_NAMES, Some(Scenario::MapSearch), "Αθήνα\r\nx\n".into()),
        (lists::FIRES, Some(Scenario::RapidMapping), format!("2007-08-25T12:00:00\t{area}\n")),
        (lists::MUNICIPALITIES, Some(Scenario::ComputeStatistics), format!("a\t{area}\n")),
        (lists::POLYGON, None, area.to_owned()),
    ] {
        let path = folder.path().join(name);
        let original = fs::read(&path).unwrap();
        smial_ordeals::fuzz(100, sound.as_bytes(), |bytes| {
            fs::write(&path, bytes)?;
            let Some(scenario) = scenario else {
                return world.micro(&Choice::parse("Q8")).map(drop);
            };
            Script::new(&world, scenario, 0)?.iterate(&mut |_| Ok(None))
        });
        fs::write(path, original).unwrap();
    }
}

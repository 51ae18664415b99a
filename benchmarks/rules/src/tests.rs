use std::path::{Path, PathBuf};

use smial_datalog::solve;

use crate::data::{DEBIAN_FOLDER, has_wordnet};
use crate::selection::select;
use crate::suite::{Preset, TESTS};

/// The number of answers to each query of each case.
fn counts(tests: &str, preset: Preset, data: Option<&Path>) -> Vec<usize> {
    let cases = select(Some(tests), preset, data).unwrap().cases;
    let answers = cases.iter().flat_map(|case| {
        let mut problem = case.build(1).unwrap();
        solve(&problem.program, &mut problem.facts).unwrap()
    });
    answers.map(|answers| answers.count()).collect()
}

#[test]
fn the_samples_have_their_known_answers() {
    let Some(samples) = std::env::var_os("SMIAL_SAMPLES") else {
        return eprintln!("skipped: SMIAL_SAMPLES is not set");
    };
    let data = PathBuf::from(samples).join("rules");
    assert_eq!(counts("tc,wine", Preset::Full, Some(&data)), [10_000, 100, 100, 554, 13, 0, 89]);
}

#[test]
fn wordnet_has_its_known_answers() {
    if !has_wordnet(DEBIAN_FOLDER.as_ref()) {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "this test needs wordnet-base");
        return eprintln!("skipped: this test needs wordnet-base");
    }
    let case = select(Some("wordnet/Glosses"), Preset::Full, None).unwrap().cases.remove(0);
    let mut facts = case.build(1).unwrap().facts;
    let given = ["s", "g", "hyp", "mm", "ent", "sim"].map(|name| facts.count(name));
    assert_eq!(given, [206_978, 117_659, 89_089, 12_293, 408, 21_386]);

    let mut program = smial_datalog::Program::default();
    program.read("wordnet", include_str!("../programs/wordnet.dl"), &mut facts).unwrap();
    let counts = Vec::from_iter(solve(&program, &mut facts).unwrap().iter().map(|it| it.count()));
    let (hypernyms, holonyms) = ([319_769, 2_124_335], [60_229, 476_455]);
    let pairs = [hypernyms, hypernyms, holonyms, holonyms, [2334, 2620], [49_605, 662_136]];
    assert_eq!(counts[..12], pairs.concat());
    assert_eq!(counts[12], 453_586);
}

#[test]
fn a_dense_join_has_all_pairs() {
    assert_eq!(
        counts("join1/d200_relsize10000_cyc", Preset::Full, None),
        [40_000, 200, 200].repeat(3)
    );
}

#[test]
fn quick_cases_have_answers_but_not_all_pairs() {
    for (test, domain) in
        [("join1", 200), ("join1x5", 100), ("tc", 200), ("sg", 100), ("negation", 100)]
    {
        let counts = counts(test, Preset::Quick, None);
        for free in counts.iter().step_by(3) {
            assert!((domain..domain * domain / 2).contains(free), "{test}: {counts:?}");
        }
    }
    assert_eq!(counts("join2", Preset::Quick, None), [4]);
    let others = counts("lubm,mondial,dblp", Preset::Quick, None);
    assert!(others.len() == 5 && !others.contains(&0), "{others:?}");
}

#[test]
fn every_case_of_a_preset_has_a_source_and_a_seed_decides_its_facts() {
    for test in TESTS.iter().filter(|test| test.name != "wine") {
        let mut cases = test.cases(Preset::Full).chain(test.cases(Preset::Quick));
        assert!(cases.all(|case| (test.source)(case).is_some()), "{}", test.name);
    }
    let case = select(Some("tc/d50_parsize60_cyc"), Preset::Full, None).unwrap().cases.remove(0);
    let edges = |seed| format!("{:?}", Vec::from_iter(case.build(seed).unwrap().facts.rows("par")));
    assert!(edges(1) == edges(1) && edges(1) != edges(2));
}

#[test]
fn files_are_found_by_their_folders_and_names() {
    let data = tempfile::tempdir().unwrap();
    for file in [
        "tc/a.P",
        "tc/b/1.facts",
        "tc/b/2.facts",
        "sg_neg_small.P",
        "kin.dl",
        "kin-more.dl",
        "kin_big.facts",
        "own/rules.dl",
        "own/.hidden.dl",
        "notes.txt",
        "lost.facts",
    ] {
        let path = data.path().join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, "").unwrap();
    }
    let found = |tests, data: &Path| {
        let cases = select(tests, Preset::Quick, Some(data)).map_err(|it| it.to_string())?.cases;
        let titles = cases.iter().map(|case| format!("{}:{}", case.title(), case.files.len()));
        Ok::<_, String>(smial_datalog::joined(titles, " "))
    };
    assert_eq!(
        found(None, data.path()).unwrap(),
        "kin/kin_big:3 negation/sg_neg_small:1 own:1 transitive_closure/a:1 transitive_closure/b:2"
    );
    assert_eq!(found(Some("dblp"), data.path()).unwrap(), "dblp/lost:1");
    assert_eq!(found(Some("sg"), &data.path().join("tc/a.P")).unwrap(), "same_generation/a:1");
    let whole =
        select(Some("dblp"), Preset::Full, Some(&data.path().join("kin.dl"))).unwrap().cases;
    assert_eq!(Vec::from_iter(whole.iter().map(|case| case.origin())), ["given"]);
    for (tests, data, error) in [
        (None, "tc/a.P", "a.P is named for no test"),
        (None, "notes.txt", "`data` has no file that ends in"),
        (Some("dblp"), "own", "`data` has nothing for the test dblp"),
        (Some("tc/c"), "", "transitive_closure has no case `c`; it has such as a, b, d200"),
        (Some("tc/d10_parsize101_cyc"), "", "transitive_closure has no case"),
        (Some("kim"), "", "there is no test `kim`; there are join1,"),
        (Some("wine,tc"), "", "wine needs its rules and facts in `data`"),
    ]
    .map(|(tests, path, error)| (tests, data.path().join(path), error))
    {
        let found = found(tests, &data).unwrap_err();
        assert!(found.starts_with(error), "{found}");
    }
}

#[test]
fn fuzzed_names_of_cases_are_refused_or_have_a_source() {
    let sound =
        "tc/d200_parsize195_cyc, sg/d100_parsize95_sibsize20_no_cyc,lubm/departments2,join2/p4";
    smial_ordeals::fuzz_text(2000, sound, |tests| {
        let cases = select(Some(tests), Preset::Quick, None)?.cases;
        assert!(cases.iter().all(|case| case.source.is_some()));
        smial_sdk::Result::<()>::Ok(())
    });
}

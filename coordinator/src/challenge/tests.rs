use prost::Message;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use smial_grpc::{Counting, Direction, Kpi, PlacedComponent, Ruling};

use super::*;

fn definition() -> ChallengeDefinition {
    let ranking = vec!["score".into(), "time".into()];
    ChallengeDefinition {
        name: "c".into(),
        visible: true,
        tasks: vec![ChallengeTask { name: "t".into(), ranking, ..ChallengeTask::default() }],
        execution_unix_ms: 100,
        publication_unix_ms: 200,
        ..ChallengeDefinition::default()
    }
}

fn repeating() -> ChallengeDefinition {
    ChallengeDefinition { period_ms: Some(100), cutoff_unix_ms: Some(450), ..definition() }
}

fn kpi(name: &str, value: f64) -> Kpi {
    let direction = if name == "score" { Direction::Higher } else { Direction::Lower };
    Kpi { name: name.into(), value, direction: direction.into(), ..Kpi::default() }
}

fn entry(entrant: usize) -> ChallengeEntry {
    ChallengeEntry { task: "t".into(), entrant: format!("e{entrant}"), ..ChallengeEntry::default() }
}

fn contest(definition: ChallengeDefinition, entrants: usize) -> Contest {
    let mut contest = Contest::new(definition, "host", 0);
    contest.rank_by([("t".to_owned(), vec![kpi("score", 0.0), kpi("time", 0.0)])].into());
    for entrant in 0..entrants {
        let (_, smoke_test) = contest.register(entry(entrant)).unwrap();
        contest.queued(smoke_test, Err("not now".into()));
    }
    contest
}

/// Ends each entry's newest run with a score and a time, or as a failure.
fn play(contest: &mut Contest, results: &[Option<(f64, f64)>]) {
    for (place, result) in results.iter().enumerate() {
        let run = contest.challenge.entries[place].runs.last().unwrap().number;
        let state = if result.is_some() { State::Finished } else { State::Failed };
        let kpis = result.iter().flat_map(|it| [kpi("score", it.0), kpi("time", it.1)]).collect();
        contest.queued(run, Ok(run.to_string()));
        contest.ended(run, &Experiment { state: state.into(), kpis, ..Experiment::default() });
    }
}

fn ranks(contest: &Contest) -> Vec<(u32, Option<u32>)> {
    contest.leaderboards(false)[0].rows.iter().map(|row| (row.entry, row.rank)).collect()
}

fn ruling() -> Ruling {
    Ruling { reason: "why".into(), ..Ruling::default() }
}

#[test]
fn kpis_rank_in_turn_ties_share_a_rank_and_failures_have_none() {
    let mut contest = contest(definition(), 6);
    contest.advance(100);
    let (best, slow) = (Some((9.0, 1.0)), Some((9.0, 2.0)));
    play(&mut contest, &[None, Some((1.0, 0.0)), slow, best, slow, Some((99.0, 0.0))]);
    assert!(contest.advance(199).is_empty() && ranks(&contest).is_empty());
    assert_eq!(contest.challenge.stage(), ChallengeStage::Embargoed);
    contest.disqualify(6, true, ruling()).unwrap();
    assert_eq!(contest.advance(200).len(), 6);
    let expected = [(4, Some(1)), (3, Some(2)), (5, Some(2)), (2, Some(4)), (1, None), (6, None)];
    assert_eq!(ranks(&contest), expected);

    // A rerun takes the place of a run even if it is worse.
    contest.rerun(4, ruling()).unwrap();
    assert_eq!(ranks(&contest), expected);
    let run = contest.last_run;
    contest.queued(run, Err("gone".into()));
    contest.advance(201);
    assert_eq!(ranks(&contest)[..3], [(3, Some(1)), (5, Some(1)), (2, Some(3))]);
}

#[test]
fn a_disqualified_entry_that_never_ends_does_not_hold_up_publication() {
    let mut contest = contest(definition(), 2);
    contest.advance(100);
    play(&mut contest, &[Some((1.0, 1.0))]);
    contest.queued(contest.last_run, Ok("stuck".into()));
    assert!(contest.advance(200).is_empty());
    contest.disqualify(2, true, ruling()).unwrap();
    assert_eq!(contest.advance(201), ["3"]);
    assert_eq!(ranks(&contest), [(1, Some(1)), (2, None)]);
}

#[test]
fn the_organiser_chooses_the_best_run_or_the_latest() {
    for (counting, expected) in [
        (Counting::Best, [(1, Some(1)), (2, Some(2))]),
        (Counting::Latest, [(2, Some(1)), (1, None)]),
    ] {
        let definition = ChallengeDefinition { counting: counting.into(), ..repeating() };
        let mut contest = contest(definition, 2);
        contest.advance(100);
        play(&mut contest, &[Some((9.0, 0.0)), Some((1.0, 0.0))]);
        contest.advance(200);
        play(&mut contest, &[None, Some((2.0, 0.0))]);
        contest.advance(201);
        assert_eq!(ranks(&contest), expected);
    }
}

#[test]
fn missed_rounds_are_skipped_and_the_last_is_at_the_cut_off() {
    let mut contest = contest(repeating(), 0);
    for (now, rounds, next) in
        [(99, 0, Some(100)), (330, 1, Some(400)), (400, 2, Some(450)), (999, 3, None)]
    {
        contest.advance(now);
        assert_eq!(
            (contest.challenge.rounds, contest.challenge.next_round_unix_ms),
            (rounds, next)
        );
        assert_eq!(contest.is_open(), now < 450);
    }
    assert_eq!(contest.register(entry(0)).unwrap_err(), "registration has closed");
}

#[test]
fn closing_pins_what_the_smoke_test_pulled() {
    let mut contest = contest(definition(), 0);
    let (number, smoke_test) = contest.register(entry(0)).unwrap();
    let pulling = |digest: &str| {
        let image = Some(Image { id: "sha256:1".into(), digest: digest.into() });
        let components =
            vec![PlacedComponent { image_name: "a:1".into(), image, ..<_>::default() }];
        let details = Some(smial_grpc::Details { components, ..<_>::default() });
        Experiment { state: State::Finished.into(), details, ..Experiment::default() }
    };
    contest.ended(smoke_test, &pulling("a@first"));
    assert_eq!(contest.needs(), []);
    contest.advance(100);
    assert_eq!(contest.needs()[0], Need::Pin { entry: number });
    contest.pin(number, Vec::new());
    contest.ended(contest.last_run, &pulling("a@second"));
    assert_eq!(contest.entry(number).unwrap().pinned_images["a:1"], "a@first");
}

#[test]
fn the_terms_cannot_change_under_the_entrants() {
    let mut contest = contest(definition(), 1);
    let untasked = ChallengeDefinition { tasks: Vec::new(), ..definition() };
    assert!(contest.redefine(untasked).unwrap_err().contains("has entries"));
    let latest = ChallengeDefinition { counting: Counting::Latest.into(), ..definition() };
    contest.advance(100);
    assert!(contest.redefine(latest).unwrap_err().contains("fixed"));
    contest.redefine(ChallengeDefinition { title: "New".into(), ..definition() }).unwrap();
    contest.advance(150);
    assert_eq!(contest.challenge.rounds, 1);
}

/// The shell may stop after any step, having queued a run without storing that it has.
#[test]
fn whatever_happens_each_run_is_queued_once_and_none_shows_early() {
    for seed in 0..200 {
        let mut random = SmallRng::seed_from_u64(seed);
        let mut contest = contest(if seed % 2 == 0 { definition() } else { repeating() }, 3);
        let (mut queued, mut published, mut now) = (BTreeMap::new(), Vec::new(), 0);
        while contest.challenge.stage() != ChallengeStage::Published {
            now += random.random_range(0..60);
            published.extend(contest.advance(now));
            let stored = contest.encode_to_vec();
            for need in contest.needs() {
                match need {
                    Need::Pin { entry } => contest.pin(entry, Vec::new()),
                    Need::Queue { entry, run } => {
                        assert!(now >= 100 && *queued.entry(run).or_insert(entry) == entry);
                        contest.queued(run, Ok(run.to_string()));
                    }
                    Need::Watch { run, .. } if random.random() => {
                        let (state, kpis) = (State::Finished.into(), vec![kpi("score", 1.0)]);
                        contest.ended(run, &Experiment { state, kpis, ..Experiment::default() });
                    }
                    Need::Watch { .. } => {}
                }
            }
            if random.random_ratio(1, 3) {
                contest = Contest::decode(&stored[..]).unwrap();
            }
            let public = contest.view(&Caller::Visitor).unwrap().entries;
            assert!(now >= 200 || public.is_empty() && published.is_empty(), "seed {seed}");
        }
        let mut expected = Vec::from_iter(queued.keys().map(u32::to_string));
        expected.sort();
        published.sort();
        assert_eq!(published, expected, "seed {seed}");
        for entry in &contest.challenge.entries {
            assert!(entry.runs.is_sorted_by(|a, b| a.round < b.round), "seed {seed}");
            assert_eq!(entry.runs.last().unwrap().round, contest.challenge.rounds);
        }
    }
}

#[test]
fn a_date_too_far_ahead_is_named() {
    let (late, sound) = (7_258_118_400_000, repeating);
    for (field, definition) in [
        ("closing_unix_ms", ChallengeDefinition { closing_unix_ms: Some(late), ..sound() }),
        ("execution_unix_ms", ChallengeDefinition { execution_unix_ms: late, ..sound() }),
        ("publication_unix_ms", ChallengeDefinition { publication_unix_ms: late, ..sound() }),
        ("cutoff_unix_ms", ChallengeDefinition { cutoff_unix_ms: Some(late), ..sound() }),
    ] {
        assert_eq!(check(&definition), Err((field, "it must be before the year 2200".into())));
    }
    check(&ChallengeDefinition { publication_unix_ms: late - 1, ..sound() }).unwrap();
}

#[test]
fn a_fuzzed_definition_is_refused_or_comes_to_an_end() {
    let sound = ChallengeDefinition { closing_unix_ms: Some(300), ..repeating() };
    smial_ordeals::fuzz(3000, &sound.encode_to_vec(), |bytes| {
        let definition = ChallengeDefinition::decode(bytes).map_err(drop)?;
        check(&definition).map_err(drop)?;
        let (mut contest, mut now) = (Contest::new(definition, "host", 0), 0);
        while let Some(next) = contest.next_date(now) {
            now = next;
            contest.advance(now);
        }
        let Challenge { rounds, next_round_unix_ms, .. } = contest.challenge;
        assert!(next_round_unix_ms.is_none() && (1..=1001).contains(&rounds));
        Ok::<_, ()>(())
    });
}

//! Seeded mutation of sound input. `SMIAL_FUZZ_SEEDS` sets the number of rounds of every test,
//! and `SMIAL_FUZZ_ONLY` picks one seed.

use std::fmt::Debug;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

/// Recursion this deep overflows a thread's stack.
const DEPTH: usize = 50_000;

/// Signs that open or close something, characters whose length or case is odd, and extreme numbers.
#[rustfmt::skip]
const TROUBLE: &[&str] = &[
    "\"", "'", "\\", "(", ")", "[", "]", "{", "}", "<", ">", "&", "#", "%", "/", ":", ",", ".", "=",
    " ", "\t", "\r", "\n", "\0", "é", "İ", "😀", "\u{a0}", "\u{feff}",
    "-", "0", "-1", "1e999", "NaN", "4294967295", "9223372036854775807", "18446744073709551615",
];

/// The seeds of a test that usually has this many rounds.
pub fn seeds(rounds: u64) -> Range<u64> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let all = 0..number("SMIAL_FUZZ_SEEDS").unwrap_or(rounds);
    number("SMIAL_FUZZ_ONLY").map_or(all, |seed| seed..seed + 1)
}

/// Makes one small change.
pub fn mutate(bytes: &mut Vec<u8>, random: &mut impl RngExt) {
    let start = random.random_range(0..=bytes.len());
    let place = start..bytes.len().min(start + random.random_range(1..12));
    let trouble = TROUBLE.choose(random).unwrap().bytes();
    match random.random_range(0..9) {
        0 => bytes.truncate(start),
        1 => drop(bytes.drain(place)),
        2 => bytes[place].iter_mut().take(1).for_each(|it| *it ^= 1 << random.random_range(0..8)),
        3 => bytes[place].fill(*[0, 0x7f, 0xff].choose(random).unwrap()),
        4 => drop(bytes.splice(place, trouble)),
        5 | 6 => drop(bytes.splice(start..start, trouble)),
        7 => {
            let (piece, to) = (bytes[place].to_vec(), random.random_range(0..=bytes.len()));
            bytes.splice(to..to, piece);
        }
        _ => {
            let repeated = bytes[place].repeat(random.random_range(1..200));
            bytes.splice(start..start, repeated);
        }
    }
}

/// `read` must accept `sound`, refuse some of its mutants, and panic on none.
#[track_caller]
pub fn fuzz<T, E: Debug>(rounds: u64, sound: &[u8], mut read: impl FnMut(&[u8]) -> Result<T, E>) {
    read(sound).expect("the sound input is refused");
    let mut refused = 0;
    for seed in seeds(rounds) {
        let (mut mutant, mut random) = (sound.to_vec(), Xoshiro256PlusPlus::seed_from_u64(seed));
        (0..=seed % 3).for_each(|_| mutate(&mut mutant, &mut random));
        match catch_unwind(AssertUnwindSafe(|| read(&mutant).is_err())) {
            Ok(is_refused) => refused += u64::from(is_refused),
            Err(_) => panic!("seed {seed} gives {:.4000}", mutant.escape_ascii().to_string()),
        }
    }
    assert!(refused > 0 || seeds(rounds).count() == 1, "no mutant is refused");
}

/// As [`fuzz`], for a reader of text.
#[track_caller]
pub fn fuzz_text<T, E: Debug>(
    rounds: u64,
    sound: &str,
    mut read: impl FnMut(&str) -> Result<T, E>,
) {
    fuzz(rounds, sound.as_bytes(), |bytes| read(&String::from_utf8_lossy(bytes)));
}

/// `core` within more brackets than a reader could recurse into.
pub fn nested(opening: &str, core: &str, closing: &str) -> String {
    [&opening.repeat(DEPTH), core, &closing.repeat(DEPTH)].concat()
}

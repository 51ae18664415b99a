//! WordNet's database files, as facts.

use std::path::Path;

use smial_datalog::Facts;
use smial_files::{lines, read_text};
use smial_sdk::{Context, Result, ensure};

/// Where `wordnet-base` puts them.
pub const DEBIAN_FOLDER: &str = "/usr/share/wordnet";

pub fn has_wordnet(folder: &Path) -> bool {
    folder.join("data.verb").is_file()
}

pub fn read(facts: &mut Facts, folder: &Path, only_verbs: bool) -> Result<()> {
    let parts = ["noun", "verb", "adj", "adv"].into_iter();
    for part in parts.filter(|part| !only_verbs || *part == "verb") {
        let text = read_text(&folder.join(format!("data.{part}")))?;
        // The licence's lines start with spaces.
        let is_synset = |(line, _): &(&str, _)| !line.is_empty() && !line.starts_with(' ');
        for (line, number) in lines(&text).map(str::trim_end).zip(1..).filter(is_synset) {
            synset(facts, line).with_context(|| format!("data.{part}:{number}: not a synset"))?;
        }
    }
    Ok(())
}

/// As in WordNet's Prolog files: a digit for the part of speech, and the offset.
fn identifier(offset: &str, kind: &str) -> String {
    let digit = match kind {
        "n" => "1",
        "v" => "2",
        "a" | "s" => "3",
        _ => "4",
    };
    [digit, offset].concat()
}

fn synset(facts: &mut Facts, line: &str) -> Result<()> {
    let (fields, gloss) = line.split_once('|').context("it has no gloss")?;
    ensure!(!fields.contains(char::is_control), "it has a control character");
    let mut fields = fields.split_ascii_whitespace();
    let mut next = || fields.next().context("it has too few fields");
    let (offset, _file, kind) = (next()?, next()?, next()?);
    let id = identifier(offset, kind);
    facts.add("g", &[&id, &gloss.trim().replace(char::is_control, " ")])?;
    for number in 1..=u8::from_str_radix(next()?, 16)? {
        let (word, _sense) = (next()?, next()?);
        let unmarked = ["(a)", "(p)", "(ip)"].into_iter().find_map(|it| word.strip_suffix(it));
        facts.add("s", &[&id, &number.to_string(), unmarked.unwrap_or(word), kind])?;
    }
    for _ in 0..next()?.parse::<u16>()? {
        let (symbol, offset, kind, words) = (next()?, next()?, next()?, next()?);
        let target = || identifier(offset, kind);
        match symbol {
            "@" => facts.add("hyp", &[&id, &target()])?,
            "#m" => facts.add("mm", &[&id, &target()])?,
            "*" => facts.add("ent", &[&id, &target()])?,
            "&" => facts.add("sim", &[&id, &target()])?,
            "!" => {
                let [from, to] = u16::from_str_radix(words, 16)?.to_be_bytes();
                facts.add("ant", &[&id, &from.to_string(), &target(), &to.to_string()])?;
            }
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use smial_datalog::{Program, Term};

    use super::*;

    #[test]
    fn a_fuzzed_synset_is_refused_or_can_be_written_for_an_engine() {
        let sound = "00000100 00 s 02 tall(a) 0 high 1 003 & 00000200 a 0000 @ 00000300 n 0000 \
                     ! 00000400 a 0201 | of great height; \"a tall tree\"  ";
        smial_ordeals::fuzz_text(2000, sound, |line| {
            let mut facts = Facts::default();
            synset(&mut facts, line)?;
            for text in
                ["g", "s", "hyp", "sim", "ant"].iter().flat_map(|it| facts.rows(it)).flatten()
            {
                let fact = format!("p({}).", Term::Constant(text.to_owned()));
                Program::default().read("fact", &fact, &mut Facts::default()).unwrap();
            }
            Result::<()>::Ok(())
        });
    }
}

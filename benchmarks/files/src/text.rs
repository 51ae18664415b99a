//! Text files as people save them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

/// The most that is read into memory from one file.
pub const MAX_FILE_BYTES: u64 = 64 << 20;

/// Reads a file of at most [`MAX_FILE_BYTES`].
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    read_bytes_within(path, MAX_FILE_BYTES)
}

fn read_bytes_within(path: &Path, most_bytes: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(most_bytes + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    let limit = most_bytes >> 20;
    ensure!(bytes.len() as u64 <= most_bytes, "{} is over {limit} MiB", path.display());
    Ok(bytes)
}

/// Reads UTF-8, or what a byte-order mark names, and drops that mark.
pub fn read_text(path: &Path) -> Result<String> {
    read_text_within(path, MAX_FILE_BYTES)
}

/// As [`read_text`], with another limit.
pub fn read_text_within(path: &Path, most_bytes: u64) -> Result<String> {
    let bytes = read_bytes_within(path, most_bytes)?;
    let (text, _, damaged) = encoding_rs::UTF_8.decode(&bytes);
    if damaged || text.contains('\0') {
        let is_sound = |line: &&str| !line.contains(['\0', char::REPLACEMENT_CHARACTER]);
        let line = lines(&text).take_while(is_sound).count() + 1;
        bail!("{} is not UTF-8 text, from line {line}", path.display());
    }
    Ok(text.into_owned())
}

/// In lower case; empty if there is none.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// The lines of a text, each with its LF, CRLF or CR.
pub fn lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let length = match text.find(['\r', '\n']) {
            Some(end) if text[end..].starts_with("\r\n") => end + 2,
            Some(end) => end + 1,
            None => text.len(),
        };
        let (line, rest) = text.split_at(length);
        text = rest;
        (length > 0).then_some(line)
    })
}

/// The rows of a table that are not empty, each after its line's number. Spreadsheets part fields
/// as their locale does, and the first row shows how.
pub fn table(text: &str) -> impl Iterator<Item = Result<(u64, csv::StringRecord)>> {
    let first_line = lines(text).find(|line| !line.trim().is_empty()).unwrap_or_default();
    let delimiter = first_line.bytes().find(|byte| b",;\t".contains(byte)).unwrap_or(b',');
    let stray = stray_quote(text, delimiter.into());
    // Between tabs, quotes may be plain text.
    let fault = stray.filter(|_| delimiter != b'\t').map(|offset| {
        let line = lines(&text[..=offset]).count();
        bail!(r#"line {line} has a quote that encloses no whole field; write "x" y as """x"" y""#)
    });
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true).quoting(stray.is_none());
    let is_empty = |row: &csv::StringRecord| row.iter().all(|field| field.trim().is_empty());
    let rows = reader.from_reader(text.as_bytes()).into_records();
    let rows = rows.filter(move |row| !row.as_ref().is_ok_and(is_empty));
    let numbered = |row: csv::StringRecord| (row.position().map_or(0, csv::Position::line), row);
    fault.into_iter().chain(rows.map(move |row| Ok(numbered(row?))))
}

/// Finds a quote that starts a field and does not end it. The `csv` crate would drop that quote,
/// and perhaps take all later rows for the field.
fn stray_quote(text: &str, delimiter: char) -> Option<usize> {
    let (ends, mut rest) = ([delimiter, '\r', '\n'], text);
    loop {
        let opening = text.len() - rest.len();
        while let Some(quoted) = rest.strip_prefix('"') {
            let Some((_, after)) = quoted.split_once('"') else { return Some(opening) };
            rest = after;
        }
        let (unquoted, next) =
            rest.split_once(ends).map_or((rest, None), |(it, next)| (it, Some(next)));
        if text[opening..].starts_with('"') && !unquoted.trim().is_empty() {
            return Some(opening);
        }
        rest = next?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(text: &str) -> Result<Vec<String>> {
        table(text).map(|row| Ok(Vec::from_iter(&row?.1).join("|"))).collect()
    }

    #[test]
    fn a_stray_quote_is_text_between_tabs_and_is_refused_elsewhere() {
        for (text, wanted) in [
            ("a,b\n\"\"\"x\"\" y\",\"1\n2\"\n5\" z,\"\"", ["a|b", "\"x\" y|1\n2", "5\" z|"]),
            ("a\tb\n\"x\" y\t\"1\nz\t2", ["a|b", "\"x\" y|\"1", "z|2"]),
        ] {
            assert_eq!(rows(text).unwrap(), wanted);
        }
        for text in ["a,b\n\"x\" y,1", "a;b\r\nx;\"1\r\ny;2", "a,b\nx,\"1\ny,\"2\"\n"] {
            assert!(
                rows(text).unwrap_err().to_string().starts_with("line 2 has a quote"),
                "{text}"
            );
        }
    }
}

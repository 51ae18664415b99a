//! Sections with an entry for each query, which must fit a result however many there are.

use anyhow::Result;
use serde_json::{Map, Value};
use smial_sdk::Findings;

/// A result has room for three such sections, beside its other findings.
const SECTION_BYTES: usize = 6 << 20;

/// Adds the entries that fit as a section, and a warning if there are more. Those that count
/// failures get their room first, since a comparison takes a query with no entry for a success.
pub fn with_entries(
    findings: Findings,
    section: &str,
    entries: &[Map<String, Value>],
) -> Result<Findings> {
    let kept = fitting(entries, SECTION_BYTES);
    let (listed, all) = (kept.len(), entries.len());
    let warning = (listed < all).then(|| {
        format!("`{section}` lists {listed} of {all} entries. The others count in the KPIs alone.")
    });
    warning.into_iter().fold(findings, Findings::warning).section(section, &kept)
}

fn fitting(entries: &[Map<String, Value>], mut room: usize) -> Vec<&Map<String, Value>> {
    let mut by_need: Vec<_> = entries.iter().enumerate().collect();
    by_need.sort_by_key(|(_, entry)| entry.get("failed").is_none_or(|count| count == 0));
    let fits = |(_, entry): &(usize, &Map<String, Value>)| {
        let left = serde_json::to_vec(entry).ok().and_then(|json| room.checked_sub(json.len() + 1));
        left.inspect(|left| room = *left).is_some()
    };
    let mut kept: Vec<_> = by_need.into_iter().take_while(fits).collect();
    kept.sort_by_key(|(place, _)| *place);
    kept.into_iter().map(|(_, entry)| entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_are_the_last_to_be_left_out_and_the_order_stays() {
        let entry = |(name, failed): (u8, u8)| {
            Map::from_iter([("name".into(), name.into()), ("failed".into(), failed.into())])
        };
        let entries = [(1, 0), (2, 0), (3, 7), (4, 0), (5, 1)].map(entry);
        let names = |room| Vec::from_iter(fitting(&entries, room).iter().map(|it| &it["name"]));
        let each = r#"{"name":1,"failed":0},"#.len();
        assert_eq!(names(5 * each), [1, 2, 3, 4, 5]);
        assert_eq!(names(4 * each - 1), [1, 3, 5]);
        assert_eq!(names(each), [3]);
    }
}

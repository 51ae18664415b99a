//! Pieces that many pages are made of.

pub mod form;
pub mod parameters;
pub mod runs;

use std::time::Duration;

use maud::{Markup, Render, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use smial_grpc::{Kpi, State, TokenRole};
use smial_report::text::{self, harmless, number};

use crate::fields::Fields;

/// From the least to the most.
pub const ROLES: [TokenRole; 4] =
    [TokenRole::Guest, TokenRole::Member, TokenRole::Organiser, TokenRole::Admin];

/// Stands for what was not measured.
pub const ABSENT: &str = "–";

/// From a form's field `role`.
pub fn read_role(form: &Fields) -> crate::problem::Result<Option<TokenRole>> {
    form.read("role", "a role", |name| ROLES.into_iter().find(|it| it.name() == name))
}

pub fn link(path: &str, query: &[(&str, &str)]) -> String {
    Fields::default().link(path, query)
}

/// The path of the thing with this name in a collection, such as `/challenges`.
pub fn path(collection: &str, name: &str) -> String {
    const SPECIAL: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'@');
    format!("{collection}/{}", utf8_percent_encode(name, SPECIAL))
}

/// A link to another site. Anything but an http or https URL stays text.
pub fn outside(url: &str) -> Markup {
    let is_web = url::Url::parse(url).is_ok_and(|it| matches!(it.scheme(), "http" | "https"));
    html! { @if is_web { a href=(url) rel="noreferrer nofollow" { (url) } } @else { (url) } }
}

/// Shows what a message has between backticks as code.
pub fn ticked(text: &str) -> Markup {
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @for (at, part) in text.splitn(if is_paired { usize::MAX } else { 1 }, '`').enumerate() {
            @if at % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

/// One of the services' messages, which start in lower case, as a sentence of its own.
pub fn sentence(message: &str) -> Markup {
    let mut text = harmless(message.trim());
    text.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    text.extend((!text.ends_with(['.', '?', '!'])).then_some('.'));
    ticked(&text)
}

pub fn heading(title: impl Render, lead: impl Render, actions: Markup) -> Markup {
    html! { div.heading { div { h1 { (title) } p.lead { (lead) } } div.row { (actions) } } }
}

pub fn empty(title: &str, advice: impl Render) -> Markup {
    html! { div.empty { h3 { (title) } p { (advice) } } }
}

/// `tone` is `good`, `busy`, `warn`, `bad` or nothing.
pub fn badge(tone: &str, text: &str) -> Markup {
    html! { span class={ "badge " (tone) } { (text) } }
}

pub fn notice(tone: &str, title: &str, body: impl Render) -> Markup {
    html! { div class={ "notice " (tone) } { strong { (title) } (body) } }
}

pub fn state(state: State) -> Markup {
    let tone = match state {
        State::Finished => "good",
        State::Failed => "bad",
        State::Queued | State::Cancelled | State::Unspecified => "",
        _ => "busy",
    };
    badge(tone, state.name())
}

/// A heading that starts with `>` is aligned to the right, and one that starts with `_` is only
/// read aloud.
pub fn table(headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.table tabindex="0" { table {
            thead { tr { @for heading in headings {
                th.figure[heading.starts_with('>')] scope="col" {
                    span.unseen[heading.starts_with('_')] { (heading.strip_prefix(['>', '_']).unwrap_or(heading)) }
                }
            } } }
            tbody { (rows) }
        } }
    }
}

/// One line of a `dl`.
pub fn fact(name: impl Render, value: impl Render) -> Markup {
    html! { div { dt { (name) } dd { (value) } } }
}

pub fn tile(name: &str, value: impl Render) -> Markup {
    html! { div.tile { dt { (name) } dd { (value) } } }
}

pub fn time(unix_ms: u64) -> Markup {
    let exact = text::time(unix_ms);
    html! { time datetime=(exact) { (format!("{:.16} UTC", exact.replace('T', " "))) } }
}

/// To the second, unless it is shorter than ten.
pub fn duration(ms: u64) -> String {
    exact_duration(if ms < 10_000 { ms } else { ms / 1000 * 1000 })
}

pub fn exact_duration(ms: u64) -> String {
    match ms {
        // Beyond this the library counts in months, which are not whole days.
        2_592_000_000.. if ms.is_multiple_of(86_400_000) => format!("{} days", ms / 86_400_000),
        _ => {
            humantime::format_duration(Duration::from_millis(ms)).to_string().replace("day", " day")
        }
    }
}

pub fn bytes(count: u64) -> String {
    bytesize::ByteSize(count).to_string()
}

/// A figure with its unit, or the sign for none.
pub fn amount(value: Option<f64>, unit: &str) -> Markup {
    let text = match (value, unit) {
        (None, _) => return ABSENT.render(),
        (Some(count), "bytes") if count >= 0.0 => bytes(count as u64),
        (Some(value), _) => format!("{} {unit}", number(value)),
    };
    let (digits, unit) = text.split_once(' ').unwrap_or((&text, ""));
    html! { (digits) @if !unit.is_empty() { " " span.unit { (unit) } } }
}

pub fn kpi(kpi: Option<&Kpi>) -> Markup {
    html! {
        @if kpi.is_some_and(|it| it.lower_bound) {
            abbr title="At least: it falls among tasks that were never answered" { "≥" } " "
        }
        (amount(kpi.map(|it| it.value), kpi.map_or("", |it| &it.unit)))
    }
}

pub fn now_unix_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_in_a_field_is_read_back_as_it_was() {
        for ms in [1, 90_500, 86_400_000, 90_061_001, 31 * 86_400_000, 400 * 86_400_000 + 1] {
            let form = Fields::from_iter([("limit", exact_duration(ms))]);
            assert_eq!(form.duration_ms("limit").unwrap(), Some(ms));
        }
    }

    #[test]
    fn text_stays_text() {
        assert_eq!(sentence("no `<b>`").0, "No <code>&lt;b&gt;</code>.");
        assert_eq!(ticked("a ` <i>").0, "a ` &lt;i&gt;");
        assert_eq!(outside("javascript:alert(1)").0, "javascript:alert(1)");
        assert_eq!(path("/reports", "a/../b?c"), "/reports/a%2F..%2Fb%3Fc");
    }
}

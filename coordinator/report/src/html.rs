//! One HTML file that needs nothing else, and the sections that it is made of.

use indexmap::IndexMap;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use smial_analysis::{Comparison, Correlation, correlate, view};
use smial_grpc::{Experiment, Placement};

use crate::plot::Plot;
use crate::text::{one_line, time};
use crate::{Table, comparison, figures};

pub const STYLE: &str = include_str!("style.css");

/// What the report and every web page have around their own `head` and `body`.
pub fn document(title: &str, head: Markup, body: Markup) -> String {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (one_line(title)) }
                (head)
            }
            body { (body) }
        }
    };
    document.into_string()
}

pub struct Report {
    pub title: String,
    pub comparison: Comparison,
    pub plots: Vec<Plot>,
    pub analyses: Vec<Analysis>,
}

/// The correlations among the runs of one benchmark on one system.
pub struct Analysis {
    pub name: String,
    pub correlations: Vec<Correlation>,
    pub plots: Vec<Plot>,
}

impl Analysis {
    /// One for each benchmark and system that has any correlation.
    pub fn of<'a>(runs: impl IntoIterator<Item = &'a Experiment>) -> Vec<Self> {
        let mut pairs = IndexMap::<_, Vec<_>>::new();
        for run in runs {
            let name = format!("{} on {}", run.benchmark, run.system);
            pairs.entry(name).or_default().push(Experiment { details: None, ..run.clone() });
        }
        let analyses = pairs.into_iter().map(|(name, runs)| {
            let correlations = correlate(&runs);
            Self {
                plots: figures::of_correlations(&name, &runs, &correlations),
                name,
                correlations,
            }
        });
        analyses.filter(|it| !it.correlations.is_empty()).collect()
    }
}

impl Report {
    pub fn new(title: Option<String>, comparison: Comparison) -> Self {
        let distinct = |part: fn(&smial_analysis::Group) -> &str| {
            let names: indexmap::IndexSet<_> = comparison.groups.iter().map(part).collect();
            Vec::from_iter(names).join(", ")
        };
        let title = title.unwrap_or_else(|| {
            format!("{} on {}", distinct(|it| &it.benchmark), distinct(|it| &it.system))
        });
        let analyses = Analysis::of(comparison.groups.iter().flat_map(|group| &group.runs));
        let mut report =
            Self { title, plots: figures::of_comparison(&comparison), comparison, analyses };
        report.number_namesakes();
        report
    }

    pub fn all_plots(&self) -> impl Iterator<Item = &Plot> {
        self.plots.iter().chain(self.analyses.iter().flat_map(|analysis| &analysis.plots))
    }

    pub fn document(&self) -> String {
        let runs = Vec::from_iter(self.comparison.groups.iter().flat_map(|group| &group.runs));
        let head = html! {
            meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
            style { (PreEscaped(STYLE)) }
        };
        let body = html! { main {
            h1 { (one_line(&self.title)) }
            (cautions(&self.comparison))
            (gallery(&self.plots))
            h2 { "Results" }
            (results(&self.comparison))
            @for analysis in &self.analyses {
                h2 { "Correlations: " (one_line(&analysis.name)) }
                (gallery(&analysis.plots))
                (comparison::correlations(&analysis.correlations))
            }
            h2 { "Provenance" }
            (provenance(&runs))
        } };
        document(&self.title, head, body)
    }

    /// Names that users gave can be alike once they are made fit for files.
    fn number_namesakes(&mut self) {
        let mut seen = std::collections::HashSet::new();
        for plot in
            self.plots.iter_mut().chain(self.analyses.iter_mut().flat_map(|it| &mut it.plots))
        {
            while !seen.insert(plot.name.to_lowercase()) {
                plot.name += &format!("-{}", seen.len());
            }
        }
    }
}

pub fn gallery(plots: &[Plot]) -> Markup {
    html! {
        div.gallery { @for plot in plots {
            figure id=(plot.name) { (plot) figcaption { (one_line(&plot.caption)) } }
        } }
    }
}

/// The caveats. Many of them are folded away, behind their number.
pub fn cautions(Comparison { caveats, .. }: &Comparison) -> Markup {
    html! {
        @if !caveats.is_empty() {
            details.caution open[caveats.len() <= 5] {
                summary { "Reasons for caution: " (caveats.len()) }
                ul { @for caveat in caveats { li { (one_line(caveat)) } } }
            }
        }
    }
}

pub fn results(comparison: &Comparison) -> Markup {
    html! {
        p.note { (comparison::reading(comparison)) }
        @for table in comparison::tables(comparison) { (table) }
    }
}

/// What the runs have in common, and then each with what it has alone.
pub fn provenance(runs: &[&Experiment]) -> Markup {
    let facts: Vec<_> = runs.iter().map(|run| facts(run)).collect();
    let is_shared = |fact: &&(String, String)| facts.iter().all(|of_run| of_run.contains(fact));
    let shared = Vec::from_iter(facts.iter().take(1).flatten().filter(is_shared));
    let mut table = Table::new(["experiment", "system", "started", "particulars"]);
    for (run, facts) in runs.iter().zip(&facts) {
        let own = facts.iter().filter(|fact| !shared.contains(fact));
        let own = Vec::from_iter(own.map(|(name, value)| format!("{name}={value}"))).join(" ");
        table.add([
            run.iri.clone(),
            run.system.clone(),
            run.started_unix_ms.map(time).unwrap_or_default(),
            own,
        ]);
    }
    html! {
        dl { @for (name, value) in shared { div { dt { (one_line(name)) } dd { (one_line(value)) } } } }
        (table)
    }
}

fn facts(run: &Experiment) -> Vec<(String, String)> {
    let mut facts = Vec::from_iter(
        view::settings(run).into_iter().map(|(name, value)| (name, view::plain(&value))),
    );
    if let Some(details) = &run.details {
        for Placement { node, hardware, version, .. } in &details.nodes {
            let machine = hardware.as_ref().map(view::machine).unwrap_or_default();
            facts.push((format!("node {node}"), format!("{machine}, Smial {version}")));
        }
        facts.extend(
            view::images(details)
                .into_iter()
                .map(|(name, digest)| (format!("image {name}"), digest.to_owned())),
        );
        facts.extend(
            view::data(details)
                .into_iter()
                .map(|(name, digest)| (format!("SHA-256 of {name}"), digest.to_owned())),
        );
    }
    facts.extend((!run.licence.is_empty()).then(|| ("licence".to_owned(), run.licence.clone())));
    facts
}

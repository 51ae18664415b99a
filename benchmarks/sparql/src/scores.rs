//! The figures that IGUANA and Sparqloscope report, by their definitions.

use std::collections::BTreeMap;

/// Executions of one query or several.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Executions {
    pub succeeded: u64,
    pub failed: u64,
    /// Of the successes, each from when it was sent.
    pub nanoseconds: u64,
}

impl Executions {
    pub fn merge(&mut self, other: Self) {
        self.succeeded += other.succeeded;
        self.failed += other.failed;
        self.nanoseconds += other.nanoseconds;
    }

    /// IGUANA's QPS: one over the mean time of the successes, and 0 if there are none.
    pub fn qps(self) -> f64 {
        Self { failed: 0, ..self }.penalised_qps(0.0)
    }

    /// IGUANA's PQPS, in which each failure takes `penalty_s`.
    pub fn penalised_qps(self, penalty_s: f64) -> f64 {
        self.penalised_mean_s(penalty_s).filter(|&mean| mean > 0.0).map_or(0.0, f64::recip)
    }

    fn penalised_mean_s(self, penalty_s: f64) -> Option<f64> {
        let count = self.succeeded + self.failed;
        let seconds = self.nanoseconds as f64 / 1e9 + self.failed as f64 * penalty_s;
        (count > 0).then(|| seconds / count as f64)
    }
}

/// IGUANA's figures for a task, from the executions of each of `queries` by each client.
/// A query that a client never sent is no part of its average, and no mix was run unless each
/// query was sent by some.
pub fn iguana(
    executions: impl IntoIterator<Item = (u32, Executions)>,
    (sent, queries): (usize, usize),
    penalty_s: f64,
) -> [(&'static str, f64); 5] {
    #[derive(Default)]
    struct Worker {
        all: Executions,
        queries: f64,
        qps: f64,
        penalised_qps: f64,
    }
    let mut workers = BTreeMap::<u32, Worker>::new();
    for (client, query) in executions {
        let worker = workers.entry(client).or_default();
        worker.all.merge(query);
        worker.queries += 1.0;
        worker.qps += query.qps();
        worker.penalised_qps += query.penalised_qps(penalty_s);
    }
    let sum = |figure: &dyn Fn(&Worker) -> f64| workers.values().map(figure).sum::<f64>();
    let queries = if sent == queries { queries as f64 } else { f64::NAN };
    let count = workers.len() as f64;
    let per_hour = 3600.0 * sum(&|worker| worker.all.qps());
    [
        ("avg_qps", sum(&|worker| worker.qps / worker.queries) / count),
        ("penalised_avg_qps", sum(&|worker| worker.penalised_qps / worker.queries) / count),
        ("noqph", per_hour),
        ("qmph", per_hour / queries),
        ("penalised_qmph", 3600.0 * sum(&|worker| worker.all.penalised_qps(penalty_s)) / queries),
    ]
}

/// Sparqloscope's figures, over the mean time of each query. A failure takes a multiple of the
/// time limit. They are not finite unless every query was run.
pub fn sparqloscope(queries: &[Executions], time_limit_s: f64) -> [(&'static str, f64); 3] {
    let times = |factor: f64| -> Vec<f64> {
        let mean = |query: &Executions| query.penalised_mean_s(factor * time_limit_s);
        queries.iter().map(mean).collect::<Option<_>>().unwrap_or_default()
    };
    let geometric_mean = |times: Vec<f64>| {
        (times.iter().map(|time| time.ln()).sum::<f64>() / times.len() as f64).exp()
    };
    let mut sorted = times(2.0);
    sorted.sort_by(f64::total_cmp);
    let median = match sorted.len() {
        0 => f64::NAN,
        count => sorted[(count - 1) / 2].midpoint(sorted[count / 2]),
    };
    [
        ("penalised_geomean_s", geometric_mean(times(2.0))),
        ("penalised_geomean_10x_s", geometric_mean(times(10.0))),
        ("penalised_median_s", median),
    ]
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    const SECOND: u64 = 1_000_000_000;

    #[test]
    fn iguanas_own_test_case_holds() {
        let query = Executions { succeeded: 1, failed: 2, nanoseconds: 2 * SECOND };
        assert_eq!((query.qps(), query.penalised_qps(1.0)), (0.5, 0.75));
        for (workers, noqph, qmph) in [(1, 1800.0, 180.0), (4, 7200.0, 720.0)] {
            let executions = (0..workers).flat_map(|worker| [(worker, query); 10]);
            let figures = iguana(executions, (10, 10), 1.0).map(|(_, value)| value);
            assert_eq!(figures, [0.5, 0.75, noqph, qmph, 1.5 * qmph]);
        }
    }

    #[test]
    fn a_query_that_was_never_sent_is_not_one_of_no_speed() {
        let query = Executions { succeeded: 1, failed: 0, nanoseconds: 2 * SECOND };
        let figures = iguana([(0, query)], (1, 10), 1.0).map(|(_, value)| value);
        assert_eq!(figures[..3], [0.5, 0.5, 1800.0]);
        assert!(figures[3..].iter().all(|mixes| mixes.is_nan()));
    }

    #[test]
    fn a_failure_takes_a_multiple_of_the_time_limit() {
        let good = Executions { succeeded: 2, failed: 0, nanoseconds: 2 * SECOND };
        let bad = Executions { failed: 1, ..Executions::default() };
        let figures = sparqloscope(&[good, bad], 8.0).map(|(_, value)| (value * 100.0).round());
        assert_eq!(figures, [400.0, 894.0, 850.0]);
        assert!(
            sparqloscope(&[good, Executions::default()], 8.0)
                .iter()
                .all(|(_, value)| value.is_nan())
        );
    }

    #[test]
    fn sparqloscopes_published_result_for_virtuoso_is_reproduced() {
        #[derive(Deserialize)]
        struct Published {
            queries: Vec<serde_json::Value>,
        }
        let Some(samples) = std::env::var_os("SMIAL_SAMPLES") else {
            return eprintln!("skipped: SMIAL_SAMPLES is not set");
        };
        let path = std::path::Path::new(&samples)
            .join("sparqloscope/results/iswc-25/dblp.virtuoso.results.yaml");
        let published: Published =
            serde_saphyr::from_str(&smial_files::read_text(&path).unwrap()).unwrap();
        let execution =
            |query: &serde_json::Value| match query["runtime_info"]["client_time"].as_f64() {
                Some(seconds) if seconds < 180.0 && !query["results"].is_string() => {
                    Executions { succeeded: 1, failed: 0, nanoseconds: (seconds * 1e9) as u64 }
                }
                _ => Executions { failed: 1, ..Executions::default() },
            };
        let queries: Vec<_> = published.queries.iter().map(execution).collect();
        assert_eq!(queries.iter().map(|query| query.failed).sum::<u64>(), 5);
        assert_eq!(format!("{:.2}", sparqloscope(&queries, 180.0)[0].1), "0.48");
    }
}

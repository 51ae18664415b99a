//! The newest report of each node of a run, and what they add up to.

use smial_grpc::{Component, ComponentReport, Member, Phase, RunReport};
use smial_link::{Summary, Traffic, Usage};

pub struct Reports {
    /// In the order of the run's members.
    nodes: Vec<NodeReport>,
}

struct NodeReport {
    member: Member,
    report: Option<RunReport>,
}

impl Reports {
    pub fn new(members: &[Member]) -> Self {
        let nodes = members.iter().map(|it| NodeReport { member: it.clone(), report: None });
        Self { nodes: nodes.collect() }
    }

    /// Keeps a report, unless it is a stranger's or older than the one that is kept.
    pub fn accept(&mut self, node: &str, report: RunReport) -> bool {
        let Some(it) = self.nodes.iter_mut().find(|it| it.member.node == node) else {
            return false;
        };
        // A restarted agent that is told to stop the run says so, and knows nothing else of it.
        let is_older = |kept: &RunReport| {
            report.revision < kept.revision
                || report.done < kept.done
                || report.summary.is_none() && kept.summary.is_some()
        };
        if it.report.as_ref().is_some_and(is_older) {
            return false;
        }
        it.report = Some(report);
        true
    }

    pub fn is_member(&self, node: &str) -> bool {
        self.nodes.iter().any(|it| it.member.node == node)
    }

    pub fn of(&self, node: &str) -> Option<&RunReport> {
        self.nodes.iter().find(|it| it.member.node == node)?.report.as_ref()
    }

    /// What is known of a component's newest start.
    pub fn component(&self, component: &Component) -> Option<&ComponentReport> {
        let mut reports = self.of(&component.node)?.components.iter();
        reports.find(|it| it.name == component.name && it.start == component.start)
    }

    pub fn iter(&self) -> impl Iterator<Item = &RunReport> {
        self.by_node().map(|(_, report)| report)
    }

    pub fn by_node(&self) -> impl Iterator<Item = (&str, &RunReport)> {
        self.nodes.iter().filter_map(|it| Some((it.member.node.as_str(), it.report.as_ref()?)))
    }

    /// Whether every node has reported, and `holds` for each report.
    pub fn all(&self, holds: impl Fn(&RunReport) -> bool) -> bool {
        self.nodes.iter().all(|it| it.report.as_ref().is_some_and(&holds))
    }

    pub fn all_done(&self, phase: Phase) -> bool {
        self.behind(phase).next().is_none()
    }

    /// The nodes that are not done with `phase`.
    pub fn behind(&self, phase: Phase) -> impl Iterator<Item = &str> {
        let is_done =
            move |it: &NodeReport| it.report.as_ref().is_some_and(|it| it.done() >= phase);
        self.nodes.iter().filter(move |it| !is_done(it)).map(|it| it.member.node.as_str())
    }

    /// A node without whose report the result would be wrong. Each that saw the run through has a
    /// summary, even if it holds no shard.
    pub fn lacking_result(&self) -> Option<&str> {
        let lacks = |it: &&NodeReport| it.report.as_ref().is_none_or(|it| it.summary.is_none());
        self.nodes.iter().find(lacks).map(|it| it.member.node.as_str())
    }

    pub fn summary(&self) -> Summary {
        let mut merged = Summary::default();
        self.summaries().for_each(|summary| smial_summary::merge(&mut merged, summary));
        merged
    }

    /// The tasks in the store, warm-up included.
    pub fn sealed_tasks(&self) -> u64 {
        let tasks = |summary: &Summary| {
            let total = summary.total.as_ref();
            summary.warmup_tasks
                + total.map_or(0, |it| it.answered + it.failed + it.timed_out + it.unanswered)
        };
        self.summaries().map(tasks).sum()
    }

    fn summaries(&self) -> impl Iterator<Item = &Summary> {
        self.iter().filter_map(|report| report.summary.as_ref())
    }

    pub fn traffic(&self) -> Traffic {
        let nodes = self.iter().filter_map(|report| report.traffic.as_ref());
        nodes.fold(Traffic::default(), |sum, node| Traffic {
            tasks_sent: sum.tasks_sent + node.tasks_sent,
            tasks_resolved: sum.tasks_resolved + node.tasks_resolved,
            recent_p99_ns: sum.recent_p99_ns.max(node.recent_p99_ns),
            first_planned_ns: sum.first_planned_ns.into_iter().chain(node.first_planned_ns).min(),
            paced: sum.paced || node.paced,
            windowed: sum.windowed || node.windowed,
            responders_open: sum.responders_open + node.responders_open,
            responders_ended: sum.responders_ended + node.responders_ended,
            store_stall_ns: sum.store_stall_ns + node.store_stall_ns,
            clock_error_ns: sum.clock_error_ns.max(node.clock_error_ns),
            quic_bytes_sent: sum.quic_bytes_sent + node.quic_bytes_sent,
            quic_packet_bytes: sum.quic_packet_bytes.max(node.quic_packet_bytes),
        })
    }

    /// What the system side has used. A figure that one of its nodes lacks is absent.
    pub fn system_usage(&self) -> Usage {
        let hosts = self.nodes.iter().filter(|it| it.member.system);
        let usages = hosts.map(|it| it.report.as_ref().and_then(|it| it.system_usage));
        let add = |a: Option<u64>, b: Option<u64>| Some(a? + b?);
        let total = usages.map(Option::unwrap_or_default).reduce(|a, b| Usage {
            cpu_ns: add(a.cpu_ns, b.cpu_ns),
            memory_bytes: add(a.memory_bytes, b.memory_bytes),
            memory_peak_bytes: add(a.memory_peak_bytes, b.memory_peak_bytes),
            io_bytes: add(a.io_bytes, b.io_bytes),
            disk_bytes: add(a.disk_bytes, b.disk_bytes),
            network_bytes: add(a.network_bytes, b.network_bytes),
            throttled_ns: add(a.throttled_ns, b.throttled_ns),
            oom_kills: add(a.oom_kills, b.oom_kills),
        });
        total.unwrap_or_default()
    }
}

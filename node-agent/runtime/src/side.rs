//! The cgroups of one side of a run on one node: one around the side, and in it one for each
//! component. They outlast the components, and so do their totals.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use smial_grpc::Limits;
use smial_link::{Side, Usage};

use crate::cgroup::Cgroup;
use crate::layout::Key;
use crate::tool;

const SLICE: &str = ".slice";

pub struct SideGroup {
    cgroup: Cgroup,
    /// Its name at the top of the tree, where an engine can find it. Only containers need that.
    top_name: Option<String>,
    totals: Mutex<Totals>,
    components: Mutex<HashMap<String, (Cgroup, Totals)>>,
    /// Part of the side ran outside it, so its totals would be too low.
    is_incomplete: AtomicBool,
}

impl SideGroup {
    /// For a side that has only processes: below the agent's own cgroup.
    pub fn below(base: &Cgroup) -> io::Result<Self> {
        Ok(Self::new(base.create_run()?, None))
    }

    /// For a side that has containers. An engine that `uses_systemd` takes only slices as parents.
    pub fn for_engine(run: &str, node: &str, side: Side, uses_systemd: bool) -> io::Result<Self> {
        let name = top_name(run, node, side) + if uses_systemd { SLICE } else { "" };
        let root = Cgroup::root().ok_or(io::ErrorKind::Unsupported)?;
        Ok(Self::new(root.create_parent(&name)?, Some(name)))
    }

    fn new(cgroup: Cgroup, top_name: Option<String>) -> Self {
        Self {
            cgroup,
            top_name,
            totals: Mutex::default(),
            components: Mutex::default(),
            is_incomplete: false.into(),
        }
    }

    pub fn cgroup(&self) -> &Cgroup {
        &self.cgroup
    }

    pub async fn limit(&self, limits: Limits) -> Result<(), String> {
        let Some(slice) = self.slice() else {
            return self.cgroup.limit(limits).map_err(|error| error.to_string());
        };
        // systemd would overwrite what was written to the cgroup's files.
        let settings = [
            limits.memory_bytes.map(|bytes| format!(" MemoryMax={bytes} MemorySwapMax=0")),
            limits.millicpus.map(|it| format!(" CPUQuota={}%", it.div_ceil(10))),
        ];
        let settings: String = settings.into_iter().flatten().collect();
        tool::run(&format!("systemctl set-property --runtime {slice}{settings}"), "").await
    }

    /// A component's cgroup, and the name by which an engine knows it.
    pub fn component(&self, name: &str) -> io::Result<(Cgroup, Option<String>)> {
        // The prefix keeps a component named `tasks` apart from the kernel's files.
        let (folder, for_engine) = match self.slice() {
            Some(slice) => {
                let child = format!("{}-{}{SLICE}", slice.trim_end_matches(SLICE), Key::of(name));
                (child.clone(), Some(child))
            }
            None => {
                let child = format!("component-{name}");
                (child.clone(), self.top_name.as_ref().map(|top| format!("/{top}/{child}")))
            }
        };
        let cgroup = self.cgroup.create_child(&folder).inspect_err(|_| self.lose_track())?;
        self.components
            .lock()
            .entry(name.to_owned())
            .or_insert((cgroup.clone(), Totals::default()));
        Ok((cgroup, for_engine))
    }

    pub fn lose_track(&self) {
        self.is_incomplete.store(true, Ordering::Relaxed);
    }

    /// Absent until a component has started.
    pub fn usage(&self) -> Option<Usage> {
        let is_known = self.is_complete() && !self.components.lock().is_empty();
        is_known.then(|| self.totals.lock().read(&self.cgroup))
    }

    pub fn usage_of(&self, component: &str) -> Option<Usage> {
        let mut components = self.components.lock();
        let (cgroup, totals) = components.get_mut(component).filter(|_| self.is_complete())?;
        let usage = totals.read(cgroup);
        // Throttling is counted in the cgroup that has the limit, which may be another.
        Some(Usage { throttled_ns: usage.throttled_ns.filter(|&ns| ns > 0), ..usage })
    }

    /// Removes it if it is below the agent's. See [`remove_from_top`] for the others.
    pub async fn remove(&self) -> io::Result<()> {
        match self.top_name {
            Some(_) => Ok(()),
            None => self.cgroup.destroy().await,
        }
    }

    fn is_complete(&self) -> bool {
        !self.is_incomplete.load(Ordering::Relaxed)
    }

    fn slice(&self) -> Option<&str> {
        self.top_name.as_deref().filter(|name| name.ends_with(SLICE))
    }
}

/// Under v1, a cgroup's counts of I/O and of kills drop when the engine removes a container's cgroup
/// below it. This keeps what they were at the last reading.
#[derive(Default)]
struct Totals {
    io_bytes: Counter,
    oom_kills: Counter,
}

impl Totals {
    fn read(&mut self, cgroup: &Cgroup) -> Usage {
        let usage = cgroup.usage();
        let io_bytes = self.io_bytes.advance(usage.io_bytes);
        Usage { io_bytes, oom_kills: self.oom_kills.advance(usage.oom_kills), ..usage }
    }
}

#[derive(Default)]
struct Counter {
    reading: u64,
    total: Option<u64>,
}

impl Counter {
    fn advance(&mut self, reading: Option<u64>) -> Option<u64> {
        let earlier = std::mem::replace(&mut self.reading, reading.unwrap_or(0));
        let more = reading.map(|now| self.total.unwrap_or(0) + now.saturating_sub(earlier));
        self.total = more.or(self.total);
        self.total
    }
}

/// Removes what [`SideGroup::for_engine`] made, and what the engine added to it in other trees.
pub async fn remove_from_top(run: &str, node: &str, side: Side) -> Result<(), String> {
    let name = top_name(run, node, side);
    let slice = format!("{name}{SLICE}");
    if Cgroup::everywhere(&slice).is_some() {
        // Either fails if systemd never heard of the slice.
        let _ = tool::run(&format!("systemctl stop {slice}"), "").await;
        let _ = tool::run(&format!("systemctl revert {slice}"), "").await;
    }
    for cgroup in [name, slice].iter().filter_map(|name| Cgroup::everywhere(name)) {
        cgroup.destroy().await.map_err(|error| format!("cannot remove a cgroup: {error}"))?;
    }
    Ok(())
}

/// It has no dash, which to systemd would mean a parent.
fn top_name(run: &str, node: &str, side: Side) -> String {
    format!("smial_{}_{}_{}", Key::of(run), Key::of(node), side.name())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_total_does_not_drop_with_its_reading() {
        let mut counter = super::Counter::default();
        let totals = [None, Some(5), Some(9), Some(2), None, Some(3)].map(|it| counter.advance(it));
        assert_eq!(totals, [None, Some(5), Some(9), Some(9), Some(9), Some(12)]);
    }
}

//! Making what a run's components need before any of them starts.

use std::collections::BTreeMap;
use std::fs;

use smial_grpc::{Assignment, Cause, Container, Image, Limits, Party, Phase};
use smial_link::Side;

use super::USES_ENGINE;
use super::site::{HostSite, SideSite};
use crate::cgroup::Cgroup;
use crate::docker::OUTSIDE_NETWORK;
use crate::layout::{SIDES, launches};
use crate::network::{self, Hosts};
use crate::pinning::Pinning;
use crate::side::SideGroup;
use crate::{Error, Runtime, Status};

impl HostSite {
    pub(super) async fn provide_all(&self, status: Status<'_>) -> Result<(), Cause> {
        let run = self.assignment.borrow().clone();
        let containers: Vec<_> = self
            .layout
            .contained_sides()
            .flat_map(|side| {
                launches(&run, side).filter_map(move |it| Some((side, it.container.as_ref()?)))
            })
            .collect();
        for &(side, container) in &containers {
            self.permit(side, container).map_err(|error| self.cause(side, error))?;
        }
        self.provide_images(&run, &containers, status).await?;
        let wants_outside = |it: &Container| it.privileges.iter().any(|it| it == OUTSIDE_NETWORK);
        let outside = containers.iter().any(|(_, container)| wants_outside(container));
        let rest = async {
            self.provide_network(!containers.is_empty(), outside).await?;
            for side in SIDES.into_iter().filter(|&side| self.layout.hosts(side)) {
                self.provide_side(&run, side).await?;
            }
            self.provide_cores(&run);
            Ok(())
        };
        rest.await.map_err(|error| self.cause(Side::Unspecified, error))
    }

    pub(super) fn cause(&self, side: Side, error: Error) -> Cause {
        let party = match (&error, side) {
            (Error::Description(_), Side::System) => Party::System,
            (Error::Description(_), Side::Benchmark) => Party::Benchmark,
            _ => Party::Platform,
        };
        let message = format!("on node `{}`, {error}", self.runtime.node);
        Cause { party: party.into(), message, ..Cause::default() }
    }

    pub(super) fn permit(&self, side: Side, container: &Container) -> Result<(), Error> {
        let (whose, image) = (side.name(), &container.image);
        if let Some(obstacle) = self.runtime.containers_obstacle() {
            return Err(Error::Node(format!(
                "the {whose}'s image `{image}` cannot run: {obstacle}"
            )));
        }
        match container.privileges.iter().find(|it| !self.runtime.policy.grants.contains(it)) {
            Some(privilege) => Err(Error::Description(format!(
                "the {whose} asks for a privilege that needs the agent's `--grant {privilege}`"
            ))),
            None => Ok(()),
        }
    }

    async fn provide_images(
        &self,
        run: &Assignment,
        containers: &[(Side, &Container)],
        status: Status<'_>,
    ) -> Result<(), Cause> {
        let is_for_others = |name| self.layout.resolver(run, name) != self.runtime.node;
        // A node resolves its own images before it waits for others', so no two wait for each other.
        let images: BTreeMap<_, _> = containers
            .iter()
            .filter(|(_, container)| !container.image.is_empty())
            .map(|(side, it)| ((is_for_others(&it.image), &it.image), *side))
            .collect();
        for ((is_for_others, name), side) in images {
            let mut assignment = self.assignment.subscribe();
            let known = assignment.wait_for(|it| !is_for_others || it.images.contains_key(name));
            let known = known.await.ok().and_then(|it| it.images.get(name).cloned());
            let image = self.runtime.engine.obtain(name, known, status).await;
            let image = image.map_err(|error| self.cause(side, error))?;
            self.images.lock().insert(name.clone(), image);
        }
        Ok(())
    }

    /// The image of a component that is about to start. One that no role names is got only now.
    pub(super) async fn image(&self, name: &str) -> Result<Image, Error> {
        if let Some(image) = self.images.lock().get(name) {
            return Ok(image.clone());
        }
        let mut assignment = self.assignment.subscribe();
        let known = assignment.borrow().images.get(name).cloned();
        let image = tokio::select! {
            image = self.runtime.engine.obtain(name, known, &drop) => image?,
            _ = assignment.wait_for(|run| run.phase() == Phase::Stopping) => {
                return Err(Error::Node("the run ended before its image came".into()));
            }
        };
        Ok(self.images.lock().entry(name.to_owned()).or_insert(image).clone())
    }

    async fn provide_network(&self, uses_engine: bool, outside: bool) -> Result<(), Error> {
        if !uses_engine && !self.layout.builds_network() {
            return Ok(());
        }
        let failed = |why| Error::Node(format!("the run's network cannot be made: {why}"));
        if !network::may_administer() {
            if !self.layout.peers().is_empty() {
                return Err(failed("the agent needs to be root, or to have CAP_NET_ADMIN".into()));
            }
            let message = "containers could reach this node's services and all the benchmark's \
                           ports, as the agent may not set up a firewall";
            self.warn("network_not_fenced", message);
        }
        let docker = match uses_engine {
            true => Some(self.runtime.engine.client().await?.clone()),
            false => None,
        };
        let folder = self.runtime.folder.join(&self.run);
        fs::create_dir_all(&folder)
            .and_then(
                |()| if uses_engine { fs::write(folder.join(USES_ENGINE), "") } else { Ok(()) },
            )
            .map_err(|error| failed(error.to_string()))?;
        let (network, layout) = (self.network.clone(), self.layout.clone());
        let vxlan_port = self.runtime.policy.vxlan_port;
        // What was asked for gets made even if nobody waits, so removal must wait for the answer.
        let building = self.building.clone().lock_owned().await;
        let build = async move {
            let _building = building;
            if layout.builds_network() {
                network.build(&layout, docker.as_ref(), vxlan_port).await?;
            }
            match docker.filter(|_| outside) {
                Some(docker) => network.build_outside(&docker).await,
                None => Ok(()),
            }
        };
        tokio::spawn(build).await.unwrap_or_else(|error| Err(error.to_string())).map_err(failed)
    }

    fn provide_cores(&self, run: &Assignment) {
        let Some(own) = run.members.iter().find(|it| it.node == self.runtime.node) else { return };
        let millicpus = limits_of(run, Side::System).millicpus.filter(|_| own.system);
        let pinning = Pinning::new(millicpus, own.slot, own.slots).unwrap_or_default();
        let cores = pinning.shares.system.len() as u32;
        if cores > 0 && millicpus > Some(cores * 1000) {
            let message = format!("the system's slot has {cores} cores, fewer than its `cpus`");
            self.warn("limits_not_applied", &message);
        }
        *self.pinning.lock() = pinning;
    }

    async fn provide_side(&self, run: &Assignment, side: Side) -> Result<(), Error> {
        let limits = limits_of(run, side);
        let limits_cpu =
            launches(run, side).any(|it| it.limits.is_some_and(|it| it.millicpus.is_some()));
        let mut site = SideSite::default();
        if self.layout.contained_sides().any(|contained| contained == side) {
            let path = self.runtime.folder.join(&self.run).join(side.name());
            let failed = |error| Error::Node(format!("cannot write a list of hosts: {error}"));
            site.hosts = Some(Hosts::create(path).map_err(failed)?.into());
            let systemd = self.runtime.engine.uses_systemd().await?;
            site.group = SideGroup::for_engine(&self.run, &self.runtime.node, side, systemd).ok();
        } else {
            let base = if limits_cpu { Cgroup::base_with_cpu() } else { self.runtime.base.clone() };
            base.iter().filter(|_| limits_cpu).for_each(Cgroup::hand_down_cpu);
            site.group = base.and_then(|base| SideGroup::below(&base).ok());
        }
        site.group.iter().filter(|_| limits_cpu).for_each(|it| it.cgroup().hand_down_cpu());
        if limits != Limits::default() {
            let outcome = match &site.group {
                Some(group) => group.limit(limits).await,
                None => Err("the agent may not make cgroups".into()),
            };
            match outcome {
                Ok(()) => site.limits = limits,
                Err(why) => self.warn_of_limits(&format!("the {} as a whole", side.name()), &why),
            }
        }
        self.side_slot(side).get_or_init(|| site);
        Ok(())
    }
}

/// Those of its main role bind the whole side.
fn limits_of(run: &Assignment, side: Side) -> Limits {
    let main = run.roles.iter().find(|role| role.side() == side && role.name == "main");
    main.and_then(|role| role.launch.as_ref()?.limits).unwrap_or_default()
}

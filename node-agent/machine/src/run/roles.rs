//! What a component is told of the roles that it can start.

use std::collections::BTreeMap;

use prost::Message;
use smial_cache::Blob;
use smial_grpc::{Assignment, Launch};
use smial_link::{RoleFacts, Side};
use smial_runtime::Layout;

use super::calls::MAIN_ROLE;

pub fn facts(run: &Assignment, layout: &Layout, side: Side) -> BTreeMap<String, RoleFacts> {
    let roles_of = |side| {
        let roles = run.roles.iter().filter(move |role| role.side() == side);
        roles.filter_map(|role| Some((&role.name, role.launch.as_ref()?)))
    };
    let main_of = |side| roles_of(side).find(|(name, _)| *name == MAIN_ROLE).map(|(_, it)| it);
    let image_id = |side, launch| Some(&run.images.get(&layout.container(side, launch)?.image)?.id);
    // A benchmark can change what its system holds, so one does not get what another has left.
    let benchmark = main_of(Side::Benchmark)
        .map(|main| (&main.builtin, &main.command, image_id(Side::Benchmark, main)));
    let memory_of = |launch: &Launch| launch.limits?.memory_bytes;
    let describe = |launch| {
        let (image, mut own) = (image_id(side, launch), Launch::clone(launch));
        if layout.container(side, launch).is_some() {
            (own.command, own.needs, own.directory) = Default::default();
        }
        let identity = [own.encode_to_vec(), format!("{image:?}{benchmark:?}").into()].concat();
        let endpoint = own.endpoint.unwrap_or_default();
        RoleFacts {
            digest: Blob::of(&identity).digest.to_string(),
            endpoint_port: endpoint.port,
            endpoint_path: endpoint.path,
            ports: own.ports,
            memory_bytes: [launch].into_iter().chain(main_of(side)).filter_map(memory_of).min(),
            folders: own.folders,
            words: [own.command, own.needs].concat(),
            directory: own.directory,
        }
    };
    roles_of(side).map(|(name, launch)| (name.clone(), describe(launch))).collect()
}

//! Why an experiment waits, in words.

use smial_grpc::{Node, NodeRole, Standing};

use super::placement::{free_slot, offers};
use super::{Need, Needs};

impl Needs {
    /// Why [`place`](Self::place) finds too few nodes. What waiting cannot mend comes first.
    pub fn obstacle(&self, nodes: &[Node]) -> String {
        if !nodes.iter().any(|node| node.connected) {
            return "no node is connected".to_owned();
        }
        let lack = self.roles().find_map(|(role, need)| self.lack(role, need, nodes));
        lack.or_else(|| self.roles().find_map(|(role, need)| self.rivalry(role, need, nodes)))
            .unwrap_or_else(|| "it is about to start".to_owned())
    }

    /// If it would fit on `nodes`, but not on what is `left` by those who wait ahead of it.
    pub(super) fn precedence(&self, nodes: &[Node], left: &[Node]) -> Option<String> {
        let placements = self.place(nodes).ok().filter(|_| self.place(left).is_err())?;
        placements.iter().find_map(|placement| {
            let node = left.iter().find(|node| node.name == placement.node)?;
            let id = node.experiments.get(&placement.slot)?;
            Some(format!("`{}` is kept for experiment {id}, which is ahead of it", node.name))
        })
    }

    /// The first demand that leaves too few nodes.
    fn lack(&self, role: NodeRole, need: &Need, nodes: &[Node]) -> Option<String> {
        let (name, least) = (role.name(), need.least());
        let few = match least {
            1 => "no connected node".to_owned(),
            _ => format!("no set of {least} connected nodes"),
        };
        let mut left: Vec<_> = nodes.iter().filter(|node| offers(node, role)).collect();
        if left.len() < least {
            return Some(format!("{few} has the {name} role"));
        }
        // Gives one of the nodes that failed the test, if too few passed.
        let mut demand = |test: &dyn Fn(&Node) -> bool| {
            let failed = left.iter().copied().find(|node| !test(node));
            left.retain(|node| test(node));
            failed.filter(|_| left.len() < least)
        };
        let few = format!("{few} with the {name} role");
        if demand(&|node| need.is_labelled(node)).is_some() {
            let labels: Vec<_> =
                need.labels.iter().map(|(key, it)| format!("{key}={it}")).collect();
            return Some(format!("{few} is labelled {}", labels.join(" and ")));
        }
        if demand(&|node| need.has_processes(node)).is_some() {
            return Some(format!("the {name} is a command, and {few} is allowed to run processes"));
        }
        if let Some(node) = demand(&|node| need.has_containers(node, nodes)) {
            let (node, why) = (&node.name, &node.containers_obstacle);
            return Some(format!(
                "the {name} has an image, and {few} runs containers; on `{node}`, {why}"
            ));
        }
        if let Some(node) = demand(&|node| node.standing() == Standing::Active) {
            let how = if node.standing() == Standing::Drained { "drained" } else { "set aside" };
            return Some(format!("{few} takes experiments: `{}` is {how}", node.name));
        }
        if let Some(node) = demand(&|node| node.reservation == self.reservation) {
            return Some(match self.reservation.as_str() {
                "" => format!("{few} is unreserved: `{}` is in `{}`", node.name, node.reservation),
                wanted => format!("{few} is in the reservation `{wanted}`, which may have ended"),
            });
        }
        let node = demand(&|node| !self.avoided.contains(&node.name))?;
        Some(format!("{few} is left to try: it has failed on `{}`", node.name))
    }

    fn rivalry(&self, role: NodeRole, need: &Need, nodes: &[Node]) -> Option<String> {
        let (free, busy): (Vec<_>, Vec<_>) =
            self.able(role, need, nodes).partition(|node| free_slot(node).is_some());
        let node = busy.first().filter(|_| free.len() < need.least())?;
        let (role, id) = (role.name(), node.experiments.values().next()?);
        let how_many = match free.len() {
            0 => format!("every fitting node with the {role} role is busy"),
            free => format!("it has {free} of {} nodes with the {role} role", need.least()),
        };
        Some(format!("{how_many}: `{}` is taken by experiment {id}", node.name))
    }
}

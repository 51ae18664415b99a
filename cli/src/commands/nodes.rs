//! `smial nodes`

use indicatif::HumanBytes;
use serde_json::{Value, json};
use smial_grpc::{Node, NodesRequest, SetStandingRequest, Standing};

use crate::failure::Result;
use crate::output::{Output, Table, json as encode, note, text};
use crate::platform::{Need, Platform};

#[derive(clap::Args)]
pub struct Nodes {
    #[command(subcommand)]
    change: Option<Change>,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Let a node finish what it runs, and give it nothing new
    Drain { name: String },
    /// Use a node again that was drained or set aside
    Resume { name: String },
    /// Refuse a node from now on; what runs on it fails, and its records cannot be read
    Remove { name: String },
}

impl Nodes {
    pub async fn execute(self, output: Output) -> Result<()> {
        let (node, standing, word) = match self.change {
            None => return list(output).await,
            Some(Change::Drain { name }) => (name, Standing::Drained, "drained"),
            Some(Change::Resume { name }) => (name, Standing::Active, "active"),
            Some(Change::Remove { name }) => (name, Standing::Removed, "removed"),
        };
        Platform::with(Need::Results, async |platform| {
            let request = SetStandingRequest { node: node.clone(), standing: standing.into() };
            Ok(platform.cluster()?.set_standing(request).await?)
        })
        .await?;
        output
            .print(|| json!({"name": node, "standing": word}), || format!("Node {node} is {word}"))
    }
}

async fn list(output: Output) -> Result<()> {
    let response = Platform::with(Need::Results, async |platform| {
        Ok(platform.client.nodes(NodesRequest {}).await?.into_inner())
    })
    .await?;
    let headings = [
        "name",
        "state",
        "runs",
        "roles",
        "address",
        ">shards",
        ">cores",
        ">load",
        ">free memory",
        ">free disk",
        "labels",
    ];
    let mut table = Table::new(headings);
    for node in &response.nodes {
        match output.json {
            true => output.json_line(&to_json(node))?,
            false => table.add(row(node)),
        }
    }
    output.table(&table, "There are no nodes: `smial serve` and `smial agent` start one")?;
    for node in response.nodes.iter().filter(|it| it.standing() == Standing::SetAside) {
        let Node { name, standing_reason, .. } = node;
        note(format!(
            "Node {name} is set aside until `smial nodes resume {name}`: {standing_reason}"
        ));
    }
    if response.queue_paused {
        note("The queue is paused until `smial queue resume`");
    }
    Ok(())
}

fn to_json(node: &Node) -> Value {
    let heartbeat = node.heartbeat.unwrap_or_default();
    json!({
        "name": node.name,
        "connected": node.connected,
        "state": node.state(),
        "standing": node.standing().name(),
        "standing_reason": encode::unless_empty(&node.standing_reason),
        "experiments": Vec::from_iter(node.experiments.values()),
        "slots": node.slots,
        "labels": node.labels,
        "roles": text::roles(node.roles()),
        "address": node.address,
        "version": node.version,
        "shards": node.shards,
        "runs_processes": node.runs_processes,
        "hardware": node.hardware.as_ref().map(encode::hardware),
        "load": heartbeat.load,
        "available_memory_bytes": heartbeat.available_memory_bytes,
        "free_disk_bytes": heartbeat.free_disk_bytes,
    })
}

fn row(node: &Node) -> [String; 11] {
    let heartbeat = node.heartbeat.unwrap_or_default();
    let slot = |slot| node.experiments.get(&slot).map_or("-", String::as_str);
    let runs: Vec<_> = (0..node.slots.max(1)).map(slot).collect();
    let labels = node.labels.iter().map(|(name, value)| format!("{name}={value}"));
    [
        node.name.clone(),
        node.state().to_owned(),
        runs.join(","),
        text::roles(node.roles()).join(","),
        node.address.clone(),
        node.shards.to_string(),
        text::or_absent(node.hardware.as_ref().map(|hardware| hardware.cores)),
        text::or_absent(heartbeat.load.map(text::number)),
        text::or_absent(heartbeat.available_memory_bytes.map(HumanBytes)),
        text::or_absent(heartbeat.free_disk_bytes.map(HumanBytes)),
        labels.collect::<Vec<_>>().join(","),
    ]
}

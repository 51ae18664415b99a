//! `smial queue`

use futures::TryStreamExt;
use serde_json::json;
use smial_grpc::{
    Event, EventKind, GetCapacityRequest, RescheduleRequest, ResubmitRequest, SetPausedRequest,
    WatchEventsRequest,
};

use super::queueing::start_time;
use super::selection::Selection;
use crate::failure::Result;
use crate::output::{Output, Table, json as encode, note, text};
use crate::platform::{Access, Need, Platform, label};

#[derive(clap::Subcommand)]
pub enum QueueCommand {
    /// Keep experiments in the queue; with none named, all, and those that are yet to come
    Pause(Selection),
    /// Undo `pause`
    Resume(Selection),
    /// Change the priority of queued experiments
    Priority {
        /// Higher leaves the queue first
        #[arg(allow_negative_numbers = true)]
        priority: i32,
        #[command(flatten)]
        selection: Selection,
    },
    /// Change the start time of queued experiments
    Start {
        /// `now`, a wait such as 2h, or a time in UTC such as 2030-01-31T22:00:00Z
        #[arg(value_parser = start_time)]
        when: u64,
        #[command(flatten)]
        selection: Selection,
    },
    /// Queue a repeat of experiments that have ended, and print the new IDs
    Resubmit {
        #[command(flatten)]
        selection: Selection,
        /// Makes the command safe to repeat
        #[arg(long, value_name = "TEXT")]
        key: Option<String>,
    },
    /// Print what has happened to experiments, oldest first
    Events {
        /// Start after the event with this number
        #[arg(long, value_name = "N", default_value_t = 0)]
        after: u64,
        /// Only those of experiments with this tag
        #[arg(long = "tag", value_name = "TEXT")]
        tags: Vec<String>,
        /// Wait for more, on a lasting coordinator
        #[arg(short, long)]
        follow: bool,
    },
    /// Say how much could run now, and how much waits
    Capacity {
        /// Count only nodes with this label
        #[arg(long = "label", value_name = "NAME=VALUE", value_parser = label)]
        labels: Vec<(String, String)>,
        /// Count the nodes of this reservation, not those in none
        #[arg(long, value_name = "NAME")]
        reservation: Option<String>,
    },
}

impl QueueCommand {
    pub async fn execute(self, output: Output) -> Result<()> {
        let mut change = RescheduleRequest::default();
        let paused = matches!(self, Self::Pause(_));
        let (selection, what) = match self {
            Self::Pause(it) | Self::Resume(it) if it == Selection::default() => {
                return set_paused(paused, output).await;
            }
            Self::Pause(selection) | Self::Resume(selection) => {
                change.paused = Some(paused);
                (selection, if paused { "is paused" } else { "is resumed" }.to_owned())
            }
            Self::Priority { priority, selection } => {
                change.priority = Some(priority);
                (selection, format!("has the priority {priority}"))
            }
            Self::Start { when, selection } => {
                change.start_unix_ms = Some(when);
                (selection, format!("may start from {}", text::time(when)))
            }
            Self::Resubmit { selection, key } => return resubmit(&selection, key, output).await,
            Self::Events { after, tags, follow } => {
                return events(WatchEventsRequest { after, tags, until_now: !follow }, output)
                    .await;
            }
            Self::Capacity { labels, reservation } => {
                let (labels, reservation) =
                    (labels.into_iter().collect(), reservation.unwrap_or_default());
                return capacity(GetCapacityRequest { labels, reservation }, output).await;
            }
        };
        change.selection = selection.message();
        let response = Platform::with(Need::Results, async |platform| {
            Ok(platform.scheduler()?.scheduling().reschedule(change.clone()).await?.into_inner())
        })
        .await?;
        selection.report(&response.ids, [&what, "has left the queue, or does not fit"], output)
    }
}

async fn set_paused(paused: bool, output: Output) -> Result<()> {
    Platform::with(Need::Results, async |platform| {
        Ok(platform.cluster()?.set_paused(SetPausedRequest { paused }).await?)
    })
    .await?;
    let state = if paused { "paused" } else { "moving" };
    output.print(|| json!({ "paused": paused }), || format!("The queue is {state}"))
}

async fn resubmit(selection: &Selection, key: Option<String>, output: Output) -> Result<()> {
    let (selection, idempotency_key) = (selection.message(), key.unwrap_or_default());
    let request = ResubmitRequest { selection, idempotency_key, priority: None };
    let response = Access::lasting()?.scheduler()?.scheduling().resubmit(request).await?;
    let mut repeats = Vec::from_iter(response.into_inner().experiments);
    repeats.sort_by_key(|(original, _)| original.parse::<u64>().ok());
    if repeats.is_empty() {
        note("No experiment that has ended fits");
    }
    repeats.iter().try_for_each(|(original, it)| {
        let json = || json!({ "id": it.id, "rerun_of": original, "created": it.created });
        output.print(json, || it.id.clone())
    })
}

async fn events(request: WatchEventsRequest, output: Output) -> Result<()> {
    let mut after = request.after;
    let mut print_from = async |mut client: smial_client::Client| {
        if request.until_now {
            client.patience = std::time::Duration::ZERO;
        }
        let mut events = Box::pin(client.events(WatchEventsRequest { after, ..request.clone() }));
        while let Some(event) = events.try_next().await? {
            print_event(&event, output)?;
            after = event.sequence;
        }
        Ok(())
    };
    if !request.until_now {
        return print_from(Access::lasting()?.scheduler()?).await;
    }
    Platform::with(Need::Results, async |platform| print_from(platform.scheduler()?).await).await
}

fn print_event(event: &Event, output: Output) -> Result<()> {
    let Event { sequence, unix_ms, id, .. } = event;
    let kind = event.kind().name();
    let (state, key) = (event.state().name(), encode::unless_empty(&event.idempotency_key));
    let what = if event.kind() == EventKind::StateChanged { state } else { kind };
    output.print(
        || json!({ "sequence": sequence, "unix_ms": unix_ms, "kind": kind, "id": id, "state": state, "key": key }),
        || format!("{sequence}  {}  experiment {id}  {what}", text::time(*unix_ms)),
    )
}

async fn capacity(request: GetCapacityRequest, output: Output) -> Result<()> {
    let capacity = Platform::with(Need::Results, async |platform| {
        Ok(platform.scheduler()?.scheduling().get_capacity(request.clone()).await?.into_inner())
    })
    .await?;
    let mut table = Table::new(["role", ">nodes", ">slots", ">free"]);
    let mut object = json!({
        "queued": capacity.queued,
        "running": capacity.running,
        "queue_room": capacity.queue_room,
        "queue_paused": capacity.queue_paused,
    });
    for it in &capacity.roles {
        let role = it.role().name().to_owned();
        object["roles"][&role] =
            json!({ "nodes": it.nodes, "slots": it.slots, "free_slots": it.free_slots });
        table.add(
            [role].into_iter().chain([it.nodes, it.slots, it.free_slots].map(|n| n.to_string())),
        );
    }
    let paused = if capacity.queue_paused { "; the queue is paused" } else { "" };
    let text =
        || format!("{table}\n\n{} running, {} queued{paused}", capacity.running, capacity.queued);
    output.print(|| object, text)
}

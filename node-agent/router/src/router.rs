//! The data path of one run on one node, as the agent drives it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures::future::try_join_all;
use smial_link::open::Stream;
use smial_link::{Empty, Open, Queue, Scope, Side, Summary, Traffic};
use smial_transport::{Link, LinkError, Malformed, Outflow};
use tokio_util::sync::DropGuard;

use crate::clock::Clock;
use crate::feed::Feed;
use crate::plan::{Fault, Plan};
use crate::run::Run;
use crate::{Node, intake, peers, shards};

/// Serves the streams of a run. Dropping the last clone ends them.
#[derive(Clone)]
pub struct Router {
    pub(crate) run: Arc<Run>,
    _closer: Arc<DropGuard>,
}

/// This node's shards, once they are on disk.
#[derive(Clone, Debug, Default)]
pub struct Sealed {
    pub summary: Summary,
    /// When the last of them was synced, in the run's time base.
    pub synced_ns: u64,
}

impl Router {
    pub(crate) async fn open(node: &Node, plan: Plan) -> Result<Self, Fault> {
        let reach = async |plan: &Plan, member: usize| {
            peers::reach(&node.endpoint, &plan.members[member], &plan.run).await
        };
        let lead = if plan.own == 0 { None } else { Some(reach(&plan, 0).await?) };
        let clock =
            lead.as_ref().map_or_else(Clock::leading, |(_, offset)| Clock::following(*offset));
        let run = Arc::new(Run::new(node, plan, clock));
        let router = Self { _closer: Arc::new(run.closing.clone().drop_guard()), run: run.clone() };
        node.register(&run);

        if let Some((lead, _)) = lead {
            run.peers[0].get_or_init(|| lead.clone());
            run.spawn(|run| async move {
                peers::follow(&run.clock, &lead, &run.plan.run).await.map_err(run.lost(0))
            });
        }
        let rest = run.plan.others(|_| true).into_iter().filter(|&member| member != 0);
        try_join_all(rest.map(async |member| {
            let (peer, _) = reach(&run.plan, member).await?;
            run.peers[member].get_or_init(|| peer);
            Ok::<_, Fault>(())
        }))
        .await?;

        shards::start(&run, node).await?;
        for index in 0..run.completions.len() {
            run.spawn(|run| send_completions(run, index));
        }
        run.spawn(|run| async move { run.generators.enforce_limits(&run.clock).await });
        Ok(router)
    }

    /// Serves a stream that a component of `side` opened. Only [`LinkError::Malformed`] is that
    /// component's fault; how the component ends tells the rest.
    pub async fn serve(&self, side: Side, open: Open, link: Link) -> Result<(), LinkError> {
        let stream = open.stream.ok_or_else(|| Malformed::new("the stream has no purpose"))?;
        self.run.closing.run_until_cancelled(self.route(side, stream, link)).await.unwrap_or(Ok(()))
    }

    async fn route(&self, side: Side, stream: Stream, mut link: Link) -> Result<(), LinkError> {
        let run = &self.run;
        match (side, &stream) {
            (Side::Benchmark, Stream::SendTasks(wanted)) => intake::tasks(run, *wanted, link).await,
            (Side::Benchmark, Stream::Record(_)) => intake::records(run, true, link).await,
            (Side::Benchmark, Stream::RecordParts(_)) => intake::records(run, false, link).await,
            (Side::Benchmark, Stream::ReadRecords(request)) => {
                let feed = match run.plan.shard_homes().nth(request.shard as usize) {
                    Some(home) if home != run.plan.own => {
                        Feed::new(run).with_remote([home], &stream)
                    }
                    _ => run.shards.feed(Feed::new(run), request.clone()),
                };
                feed.serve(link).await
            }
            (Side::System, Stream::ReceiveTasks(_)) => {
                let sources = run.plan.others(|member| member.benchmark);
                Feed::new(run)
                    .with_shared(run.tasks.clone())
                    .with_remote(sources, &stream)
                    .deliver(link)
                    .await
            }
            (Side::System, Stream::Respond(_)) => intake::responses(run, link).await,
            (_, Stream::Produce(queue)) if side.may_use(queue.scope()) => {
                run.queues.produce(run, side, queue, link).await
            }
            (_, Stream::Consume(queue)) if side.may_use(queue.scope()) => {
                let scope = queue.scope();
                let sources = run.plan.others(|member| {
                    (member.benchmark && scope != Scope::System)
                        || (member.system && scope != Scope::Benchmark)
                });
                run.queues.consume(Feed::new(run).with_remote(sources, &stream), queue, link).await
            }
            _ => {
                link.refuse("this side of the experiment may not open such a stream").await;
                Ok(())
            }
        }
    }

    /// Consumers of `queue` get its end after the messages that this node holds. Safe to repeat.
    pub fn close_queue(&self, queue: &Queue) {
        self.run.queues.close(queue);
    }

    /// Closes the task queue once this node's generators have ended, and returns when each of
    /// their tasks is resolved or given up.
    pub async fn drain(&self) {
        self.run.generators.ended().await;
        self.run.tasks.close();
        self.run.generators.resolved(&self.run.clock).await;
    }

    /// Takes no more records, and returns when this node's shards have those of every member on disk.
    pub async fn seal(&self, first_planned_ns: u64) -> Result<Sealed, Fault> {
        self.run.tasks.close();
        tokio::select! {
            biased;
            fault = self.fault() => Err(fault),
            sealed = self.run.shards.seal(first_planned_ns) => sealed,
        }
    }

    pub fn traffic(&self) -> Traffic {
        let run = &self.run;
        let callers = run.callers.lock();
        let connections =
            || run.peers.iter().filter_map(std::sync::OnceLock::get).chain(callers.iter());
        Traffic {
            responders_open: run.responders.open.load(Relaxed),
            responders_ended: run.responders.ended.load(Relaxed),
            store_stall_ns: run.shards.backlog.stalled_ns(),
            clock_error_ns: run.clock.error_ns(),
            quic_bytes_sent: connections().map(|peer| peer.bytes_sent()).sum(),
            quic_packet_bytes: connections()
                .map(|peer| peer.packet_bytes().into())
                .max()
                .unwrap_or(0),
            ..run.generators.traffic(run.clock.now_ns())
        }
    }

    /// Waits for the first thing that keeps the run from going on.
    pub async fn fault(&self) -> Fault {
        self.run.fault.wait().await.clone()
    }

    /// Ends every stream, and returns once nothing writes to the shards.
    pub async fn close(&self) {
        self.run.closing.cancel();
        self.run.jobs.close();
        self.run.jobs.wait().await;
    }
}

async fn send_completions(run: Arc<Run>, index: usize) -> Result<(), Fault> {
    let (member, notices) = &run.completions[index];
    let send = async {
        let mut outflow = Outflow::new(run.open(*member, Stream::Complete(Empty {})).await?);
        while let Some((notice, _lease)) = notices.take(usize::MAX).await {
            outflow.send(notice).await?;
        }
        outflow.finish().await
    };
    send.await.map_err(run.lost(*member))
}

//! Takes records to their shards, on this node or another, and reads them back.

mod backlog;
mod inlet;

use std::sync::Arc;

use futures::future::try_join_all;
use parking_lot::RwLock;
use smial_link::ReadRecords;
use smial_link::open::Stream;
use smial_link::read_records::Only;
use smial_store::{SealedShard, ShardWriter, StoreError, partition};
use smial_transport::{Batch, Id, Inflow, Lease, Link, LinkError, Malformed, Outflow};
use tokio::runtime::Handle;
use tokio::sync::{SetOnce, mpsc};

use self::backlog::Backlog;
use self::inlet::Inlet;
use crate::feed::Feed;
use crate::limits::SHARD_WINDOW;
use crate::plan::{Fault, Plan, blocking};
use crate::run::Run;
use crate::{Node, Sealed};

/// Joined batches that are read ahead of their reader.
const READ_AHEAD: usize = 4;
/// After a batch of more than this, nothing is read until it has been taken.
const READ_AHEAD_BYTES: usize = 4 << 20;

pub struct Shards {
    shards: Vec<Shard>,
    pub backlog: Arc<Backlog>,
    keep_digests: bool,
    /// Held for reading while a batch is added, so that sealing never cuts one in two.
    sealing: RwLock<bool>,
}

struct Shard {
    inlet: Inlet,
    is_local: bool,
    /// The shard and when it was synced, if it is on this node.
    done: SetOnce<Option<(SealedShard, u64)>>,
}

impl Shards {
    pub fn new(plan: &Plan) -> Self {
        let shard = |home| {
            let is_local = home == plan.own;
            Shard {
                inlet: Inlet::new(if is_local { plan.members.len() } else { 1 }),
                is_local,
                done: SetOnce::new(),
            }
        };
        Self {
            shards: plan.shard_homes().map(shard).collect(),
            backlog: Arc::default(),
            keep_digests: plan.keep_digests,
            sealing: RwLock::new(false),
        }
    }

    /// Sends parts of records to their shards, and holds `lease` until they are there.
    /// False if the store is sealed.
    pub fn append(&self, mut batch: Batch, lease: Lease) -> bool {
        if self.keep_digests {
            batch.expected.digest();
            batch.responses.digest();
        }
        let sealing = self.sealing.read();
        if !*sealing {
            let pending = Arc::new(self.backlog.add(lease));
            for (shard, part) in partition(batch, self.shards.len() as u32) {
                self.shards[shard as usize].inlet.push(part, pending.clone());
            }
        }
        !*sealing
    }

    /// Takes another node's records for a shard on this one.
    pub async fn receive(&self, shard: u32, link: Link) -> Result<(), LinkError> {
        let shard = self
            .local(shard)
            .ok_or_else(|| Malformed::new(format!("shard {shard} is not on this node")))?;
        let mut inflow = Inflow::new(link, SHARD_WINDOW);
        while let Some((batch, lease)) = inflow.recv().await? {
            shard.inlet.push(batch, Arc::new(self.backlog.add(lease)));
        }
        shard.inlet.leave();
        Ok(())
    }

    pub async fn seal(&self, first_planned_ns: u64) -> Result<Sealed, Fault> {
        if !std::mem::replace(&mut *self.sealing.write(), true) {
            self.shards.iter().for_each(|shard| shard.inlet.leave());
        }
        let summaries = try_join_all(self.shards.iter().map(async |shard| {
            let Some((shard, synced_ns)) = shard.done.wait().await.clone() else { return Ok(None) };
            blocking(move || shard.summarise(first_planned_ns))
                .await
                .map(|summary| Some((summary, synced_ns)))
        }));
        let mut sealed = Sealed::default();
        for (summary, synced_ns) in summaries.await?.into_iter().flatten() {
            smial_summary::merge(&mut sealed.summary, &summary);
            sealed.synced_ns = sealed.synced_ns.max(synced_ns);
        }
        Ok(sealed)
    }

    /// Adds the records of a shard on this node to `feed`.
    pub fn feed<'a>(&self, feed: Feed<'a>, request: ReadRecords) -> Feed<'a> {
        let sealed = self.local(request.shard).and_then(|shard| shard.done.get()?.clone());
        feed.with_pump(|fetched| async move {
            let unreadable = || {
                Fault::platform(format!(
                    "shard {} does not exist or is not sealed yet",
                    request.shard
                ))
            };
            let (shard, _) = sealed.ok_or_else(unreadable)?;
            let mut batches = read(|| Ok(shard), request);
            while let Some(batch) = batches.recv().await {
                fetched.hand_over(batch?).await;
            }
            Ok(())
        })
    }

    fn local(&self, shard: u32) -> Option<&Shard> {
        self.shards.get(shard as usize).filter(|shard| shard.is_local)
    }
}

/// Creates this node's shards, and starts a job for each shard of the run.
pub async fn start(run: &Arc<Run>, node: &Node) -> Result<(), Fault> {
    if run.shards.shards.is_empty() {
        return Err(Fault::platform("no node of the run holds a shard"));
    }
    try_join_all(run.plan.shard_homes().enumerate().map(async |(index, home)| {
        if home == run.plan.own {
            let (store, name) = (node.store.clone(), run.plan.run.clone());
            let creating = node.creating.clone().read_owned().await;
            let create = move || store.create(&name, index as u32).map(|it| (it, creating));
            let (writer, _) = blocking(create).await?;
            run.spawn(|run| write(run, index, writer));
        } else {
            run.spawn(
                |run| async move { forward(&run, index, home).await.map_err(run.lost(home)) },
            );
        }
        Ok(())
    }))
    .await
    .map(drop)
}

async fn write(run: Arc<Run>, index: usize, mut writer: ShardWriter) -> Result<(), Fault> {
    let shard = &run.shards.shards[index];
    while let Some(group) = shard.inlet.take().await {
        // The token makes closing wait for work that cancelling this job cannot stop.
        let token = run.jobs.token();
        let append = move || {
            let _token = token;
            group
                .into_iter()
                .try_for_each(|(batch, _pending)| writer.append(batch))
                .map(|()| writer)
        };
        writer = blocking(append).await?;
    }
    let token = run.jobs.token();
    let seal = move || {
        let _token = token;
        writer.seal()
    };
    shard.done.set(Some((blocking(seal).await?, run.clock.now_ns()))).ok();
    Ok(())
}

async fn forward(run: &Run, index: usize, home: usize) -> Result<(), LinkError> {
    let shard = &run.shards.shards[index];
    let mut outflow = Outflow::new(run.open(home, Stream::Append(index as u32)).await?);
    loop {
        // Reading while idle is what shows that the other node is gone.
        let group = {
            let mut next = std::pin::pin!(shard.inlet.take());
            loop {
                tokio::select! {
                    group = &mut next => break group,
                    credit = outflow.await_credit() => credit?,
                }
            }
        };
        let Some(group) = group else { break };
        for (batch, _pending) in group {
            outflow.send(batch).await?;
        }
    }
    outflow.finish().await?;
    shard.done.set(None).ok();
    Ok(())
}

/// Joins on a thread of its own, for as long as the batches are taken.
pub fn read(
    open: impl FnOnce() -> Result<SealedShard, StoreError> + Send + 'static,
    request: ReadRecords,
) -> mpsc::Receiver<Result<Batch, Fault>> {
    let (sender, receiver) = mpsc::channel(READ_AHEAD);
    tokio::task::spawn_blocking(move || {
        let send = |batch: Result<Batch, StoreError>| {
            let is_large = batch.as_ref().is_ok_and(|it| it.payload_bytes() > READ_AHEAD_BYTES);
            sender.blocking_send(batch.map_err(Fault::from)).ok()?;
            if is_large {
                Handle::current().block_on(sender.reserve_many(READ_AHEAD)).ok()?;
            }
            Some(())
        };
        let shard = match open() {
            Ok(shard) => shard,
            Err(error) => return send(Err(error)),
        };
        let id = match &request.only {
            Some(Only::Id(number)) => Id::Number(*number),
            Some(Only::TextId(text)) => Id::Text(text),
            None => return shard.records(!request.without_payloads).try_for_each(send),
        };
        send(shard.lookup(id).transpose()?)
    });
    receiver
}

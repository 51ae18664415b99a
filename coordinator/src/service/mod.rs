//! The gRPC services.

mod admission;
mod agents;
mod capacity;
mod catalog;
mod challenges;
mod cluster;
mod commission;
mod data;
mod discovery;
mod enrolment;
mod evaluation;
mod events;
mod experiments;
mod exposure;
mod findings;
mod follow;
mod holdings;
mod images;
mod intake;
mod linked_data;
mod organising;
mod quota;
mod records;
mod rerun;
mod router;
mod scheduling;
mod scrape;
mod selection;
mod shelving;
mod steward;
mod streams;
mod submit;
mod survey;
mod tokens;
mod users;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use futures::stream::BoxStream;
use ractor::rpc::CallResult;
use ractor::{ActorRef, RpcReplyPort};
use smial_catalog::Catalog;
use smial_grpc::FIELD_KEY;
use tokio_util::sync::CancellationToken;
use tonic::metadata::MetadataValue;
use tonic::{Code, Response, Status};

use self::records::Deliveries;
use crate::access::Gate;
use crate::actors::{Shared, ToScheduler};
use crate::challenge::Contest;
use crate::db::is_disk_full;
use crate::publisher::Publisher;

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

#[derive(Clone)]
pub struct Service {
    pub shared: Arc<Shared>,
    pub scheduler: ActorRef<ToScheduler>,
    /// Ends every stream, and then the server.
    pub closing: CancellationToken,
    gate: Arc<Gate>,
    publisher: Arc<Publisher>,
    catalog: Arc<Catalog>,
    deliveries: Arc<Deliveries>,
    /// Nodes take part in one survey at a time.
    surveying: Arc<tokio::sync::Mutex<()>>,
    /// Likewise for changes to the reservations.
    reserving: Arc<tokio::sync::Mutex<()>>,
    /// And to the catalog.
    shelving: Arc<tokio::sync::Mutex<()>>,
    /// The challenges by name, as they are stored.
    contests: Arc<tokio::sync::Mutex<BTreeMap<String, Contest>>>,
    contests_changed: Arc<tokio::sync::Notify>,
}

impl Service {
    pub fn new(
        shared: Arc<Shared>,
        scheduler: ActorRef<ToScheduler>,
        gate: Gate,
        catalog: Catalog,
        publisher: Publisher,
    ) -> Self {
        let (closing, deliveries, surveying) = Default::default();
        Self {
            shared,
            scheduler,
            closing,
            gate: Arc::new(gate),
            catalog: Arc::new(catalog),
            publisher: Arc::new(publisher),
            deliveries,
            surveying,
            reserving: Arc::default(),
            shelving: Arc::default(),
            contests: Arc::default(),
            contests_changed: Arc::default(),
        }
    }
}

async fn ask<M: ractor::Message, T: Send + 'static>(
    actor: &ActorRef<M>,
    question: impl FnOnce(RpcReplyPort<T>) -> M,
) -> Result<T, Status> {
    match actor.call(question, None).await {
        Ok(CallResult::Success(answer)) => Ok(answer),
        _ => Err(stopping()),
    }
}

fn stopping() -> Status {
    Status::unavailable("the coordinator is stopping")
}

fn invalid(field: &'static str, why: impl Display) -> Status {
    about(Code::InvalidArgument, field, why)
}

/// An error that names the field at fault.
fn about(code: Code, field: &str, why: impl Display) -> Status {
    let mut status = Status::new(code, format!("{field}: {why}"));
    if let Ok(field) = MetadataValue::try_from(field) {
        status.metadata_mut().insert(FIELD_KEY, field);
    }
    status
}

/// The status for a failure of the database or of a log file.
pub fn storage(error: impl Into<anyhow::Error>) -> Status {
    let error = error.into();
    let code = if is_disk_full(&error) { Code::ResourceExhausted } else { Code::Internal };
    Status::new(code, format!("the coordinator's data folder failed: {error:#}"))
}

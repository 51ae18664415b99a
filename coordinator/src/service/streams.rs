//! Streamed replies, which must outlast neither the server nor their caller's rights.

use std::time::Duration;

use futures::stream::{self, Stream, StreamExt};
use tonic::{Request, Response, Status};

use super::{Replies, Reply, Service, stopping};
use crate::access::Caller;

/// How often a stream that has nothing to say looks at its token.
const IDLE_CHECK_PERIOD: Duration = Duration::from_secs(5);

/// Who has opened a stream, and with what.
pub(super) struct Listener {
    pub caller: Caller,
    /// Absent for a visitor.
    authorization: Option<String>,
}

impl Listener {
    pub fn of<T>(request: &Request<T>) -> Result<Self, Status> {
        let header = request.metadata().get("authorization").and_then(|it| it.to_str().ok());
        Ok(Self { caller: Caller::of(request)?, authorization: header.map(str::to_owned) })
    }

    async fn check(&self, service: &Service) -> Result<(), Status> {
        let Some(header) = &self.authorization else { return Ok(()) };
        match service.gate.identify(&service.shared.db, None, Some(header)).await? == self.caller {
            true => Ok(()),
            false => Err(Status::unavailable("your role has changed: call again")),
        }
    }
}

impl Service {
    /// Replies with a stream that ends in an error, not as if complete, when the server closes.
    pub(super) fn stream<T: Send + 'static>(
        &self,
        items: impl Stream<Item = Result<T, Status>> + Send + 'static,
    ) -> Reply<Replies<T>> {
        let start = (items.boxed(), self.closing.clone());
        let items = stream::try_unfold(start, async |(mut items, closing)| {
            let item = closing.run_until_cancelled(items.next()).await.ok_or_else(stopping)?;
            Ok(item.transpose()?.map(|item| (item, (items, closing))))
        });
        Ok(Response::new(items.boxed()))
    }

    /// Likewise, and each item leaves only if the listener still has the rights that they had.
    pub(super) fn stream_to<T: Send + 'static>(
        &self,
        listener: Listener,
        items: impl Stream<Item = Result<T, Status>> + Send + 'static,
    ) -> Reply<Replies<T>> {
        let start = (items.boxed(), listener, self.clone());
        self.stream(stream::try_unfold(start, async |(mut items, listener, service)| {
            loop {
                let next = tokio::time::timeout(IDLE_CHECK_PERIOD, items.next()).await;
                listener.check(&service).await?;
                if let Ok(item) = next {
                    return Ok(item.transpose()?.map(|item| (item, (items, listener, service))));
                }
            }
        }))
    }
}

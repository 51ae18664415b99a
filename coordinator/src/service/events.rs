//! Reads the log of events for one caller, and waits for more.

use std::collections::VecDeque;

use smial_grpc::{Event, EventKind, WatchEventsResponse, WatchResultsResponse};
use tokio::sync::watch;
use tonic::{Code, Request, Status};

use super::experiments::parse_id;
use super::{Service, about, ask, storage};
use crate::access::Caller;
use crate::actors::ToScheduler;
use crate::db::EventPage;

pub struct EventReader {
    service: Service,
    caller: Caller,
    tags: Vec<String>,
    position: u64,
    /// Where the stream ends, if it does.
    until: Option<u64>,
    newest: watch::Receiver<u64>,
}

impl EventReader {
    pub fn new<T>(
        service: &Service,
        request: &Request<T>,
        (after, tags, until_now): (u64, &[String], bool),
    ) -> Result<Self, Status> {
        let newest = service.shared.db.newest_event();
        let now = *newest.borrow();
        if after > now {
            let why = format!("the newest event is {now}: was {after} from another coordinator?");
            return Err(about(Code::OutOfRange, "after", why));
        }
        Ok(Self {
            service: service.clone(),
            caller: Caller::of(request)?,
            tags: tags.to_vec(),
            position: after,
            until: until_now.then_some(now),
            newest,
        })
    }

    pub async fn next(&mut self) -> Result<Option<WatchEventsResponse>, Status> {
        let after = self.position;
        if self.until.is_some_and(|until| after >= until) {
            return Ok(None);
        }
        let _ = self.newest.wait_for(|newest| *newest > after).await;
        let page = self.service.shared.db.events(after).await;
        let EventPage { events, positions } = page.map_err(storage)?;
        if after > 0 && !positions.contains(&after) {
            let why =
                format!("events up to {} have expired: list the experiments", positions.start());
            return Err(about(Code::OutOfRange, "after", why));
        }
        // Whoever hears of an experiment must find it on the board.
        ask(&self.service.scheduler, ToScheduler::Settle).await?;
        self.position = events.last().map_or(after, |(event, _)| event.sequence);
        let events = events.into_iter().filter(|(_, head)| {
            self.tags.iter().all(|tag| head.tags.contains(tag)) && self.caller.sight(head).is_some()
        });
        let events = events.map(|(event, _)| event).collect();
        Ok(Some(WatchEventsResponse { events, position: self.position }))
    }
}

pub struct ResultReader {
    events: EventReader,
    endings: VecDeque<Event>,
    told: u64,
}

impl ResultReader {
    pub fn new(events: EventReader) -> Self {
        Self { told: events.position, events, endings: VecDeque::new() }
    }

    pub async fn next(&mut self) -> Result<Option<WatchResultsResponse>, Status> {
        loop {
            while let Some(Event { id, sequence, .. }) = self.endings.pop_front() {
                let EventReader { service, caller, .. } = &self.events;
                let experiment = match service.load(parse_id(&id)?).await {
                    Err(status) if status.code() == Code::NotFound => continue,
                    stored => caller.view(stored?.experiment),
                };
                self.told = sequence;
                return Ok(Some(WatchResultsResponse { experiment, position: sequence }));
            }
            if self.told < self.events.position {
                self.told = self.events.position;
                return Ok(Some(WatchResultsResponse { experiment: None, position: self.told }));
            }
            let Some(page) = self.events.next().await? else { return Ok(None) };
            let is_end = |it: &Event| it.state().has_ended() && it.kind() != EventKind::Deleted;
            self.endings = page.events.into_iter().filter(is_end).collect();
        }
    }
}

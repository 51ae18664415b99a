//! The sending end of a stream of batches, on tokio.

use std::pin::pin;

use smial_link::Credit;
use smial_link::frame::Body;

use crate::credit::{Allowance, Load};
use crate::frame::Encoded;
use crate::link::Reader;
use crate::{Batch, Link, LinkError};

/// Sends batches as far as the receiver's credit allows.
pub struct Outflow {
    link: Link,
    allowance: Allowance,
    most_records: u64,
}

impl Outflow {
    pub fn new(link: Link) -> Self {
        Self { link, allowance: Allowance::default(), most_records: u64::MAX }
    }

    /// Lets the receiver hold at most `records`, whatever window it states.
    pub fn cap_window(&mut self, records: u64) {
        self.most_records = records;
    }

    /// How many records the next batch may have.
    pub fn room(&self) -> usize {
        self.allowance.room()
    }

    /// The window that the receiver last stated.
    pub fn window(&self) -> Load {
        self.allowance.window()
    }

    /// Waits for the receiver's next credit. Cancel-safe.
    pub async fn await_credit(&mut self) -> Result<(), LinkError> {
        self.allowance.on_credit(next_credit(&mut self.link.reader, self.most_records).await?);
        Ok(())
    }

    /// Sends `batch`, in pieces if the window is smaller, waiting for credit as needed.
    pub async fn send(&mut self, mut batch: Batch) -> Result<(), LinkError> {
        while !batch.is_empty() {
            while self.room() == 0 {
                self.await_credit().await?;
            }
            let piece = batch.split_to(self.room());
            let frame = Encoded::batch(&piece, false);
            self.allowance.on_sent(Load::of_batch(frame.len, piece.len()), false);
            self.write(frame).await?;
        }
        Ok(())
    }

    /// Ends the stream with its count, and waits until the receiver confirms it.
    pub async fn finish(mut self) -> Result<(), LinkError> {
        self.write(Encoded::control(Body::End(self.allowance.end()))).await?;
        while !matches!(self.link.reader.recv().await?.body, Body::End(_)) {}
        Ok(())
    }

    /// Ends the stream as incomplete, with the cause.
    pub async fn abort(mut self, cause: impl std::fmt::Display) {
        self.link.refuse(cause).await;
    }

    /// Takes credit while the link is full: the receiver may not read again until it has sent that.
    async fn write(&mut self, frame: Encoded) -> Result<(), LinkError> {
        let mut writing = pin!(self.link.writer.send(frame));
        loop {
            tokio::select! {
                biased;
                written = &mut writing => return written,
                credit = next_credit(&mut self.link.reader, self.most_records) => {
                    self.allowance.on_credit(credit?);
                }
            }
        }
    }
}

async fn next_credit(reader: &mut Reader, most_records: u64) -> Result<Credit, LinkError> {
    let Body::Credit(mut credit) = reader.recv().await?.body else {
        return Err(LinkError::unexpected("credit"));
    };
    credit.window_records = credit.window_records.min(most_records);
    Ok(credit)
}

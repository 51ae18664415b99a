//! Credit between a component and its agent, over a real socket.

use std::path::PathBuf;
use std::time::Duration;

use smial_link::Empty;
use smial_link::open::Stream;
use smial_transport::blocking::{Inbox, Outbox, Tray, Upcoming};
use smial_transport::limits::BATCH_BYTES;
use smial_transport::{Batch, Id, Inflow, Link, LinkError, Load, Outflow, Row};
use tokio::net::UnixListener;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::timeout;

const STREAM: Stream = Stream::Record(Empty {});
const WINDOW: usize = 1 << 20;

/// Runs `component` on a thread, and gives the agent's end of the stream that it opens.
async fn connect<T: Send + 'static>(
    component: impl FnOnce(PathBuf) -> T + Send + 'static,
) -> (Link, JoinHandle<T>) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    let listener = UnixListener::bind(&path).unwrap();
    let component = spawn_blocking(|| component(path));
    let mut link = Link::unix(listener.accept().await.unwrap().0);
    link.accept().await.unwrap().unwrap();
    (link, component)
}

fn row<'a>(id: u64) -> Row<'a> {
    Row { id: id.into(), body: &[7; 1000], ..Row::default() }
}

#[tokio::test]
async fn a_reader_that_holds_its_leases_stops_the_writer_and_loses_nothing() {
    let (link, writer) = connect(|path| {
        let outbox = Outbox::open(&path, STREAM, drop)?;
        (0..20_000).try_for_each(|id| outbox.push(&row(id), Upcoming::More))?;
        outbox.finish()
    })
    .await;
    let mut inflow = Inflow::new(link, Load::bytes(WINDOW));
    let mut held = Vec::new();
    while let Ok(received) = timeout(Duration::from_millis(300), inflow.recv()).await {
        held.push(received.unwrap().unwrap());
    }
    assert!(
        held.iter().map(|(batch, _)| batch.payload_bytes()).sum::<usize>()
            <= WINDOW + BATCH_BYTES + 1000
    );

    let mut batches: Vec<_> = held.into_iter().map(|(batch, _)| batch).collect();
    while let Some((batch, _)) = inflow.recv().await.unwrap() {
        batches.push(batch);
    }
    assert!(batches.iter().flat_map(Batch::rows).eq((0..20_000).map(row)));
    writer.await.unwrap().unwrap();
}

#[tokio::test]
async fn records_leave_while_their_writer_is_busy_elsewhere() {
    let (link, writer) = connect(|path| {
        let outbox = Outbox::open(&path, STREAM, drop).unwrap();
        for id in [Id::Number(1), Id::Number(2), "a".into(), "b".into()] {
            outbox.push(&Row { id, ..Row::default() }, Upcoming::More).unwrap();
        }
        outbox
    })
    .await;
    let (mut inflow, mut ids) = (Inflow::new(link, Load::bytes(WINDOW)), String::new());
    while ids.len() < 4 {
        ids.extend(inflow.recv().await.unwrap().unwrap().0.ids.iter().map(|id| id.to_string()));
    }
    assert_eq!(ids, "12ab");

    drop(writer.await);
    assert!(
        matches!(inflow.recv().await, Err(LinkError::Closed)),
        "an unfinished stream looked whole"
    );
}

#[tokio::test]
async fn a_slow_consumer_is_handed_one_record_at_a_time() {
    let (link, consumer) = connect(|path| {
        let (mut inbox, mut sizes) = (Inbox::open(&path, STREAM, u64::MAX).unwrap(), Vec::new());
        while let Some(batch) = inbox.recv().unwrap() {
            sizes.push(batch.len());
            std::thread::sleep(Duration::from_millis(25));
        }
        sizes
    })
    .await;
    let mut outflow = Outflow::new(link);
    outflow.send((0..5).map(row).collect()).await.unwrap();
    outflow.finish().await.unwrap();
    assert_eq!(consumer.await.unwrap(), [1; 5]);
}

#[tokio::test]
async fn a_consumer_that_frees_many_places_without_reading_is_heard() {
    const HELD: u64 = 25_000;
    let (link, consumer) = connect(|path| {
        let mut tray = Tray::open(&path, STREAM, 2 * HELD).unwrap();
        (0..HELD).for_each(|_| drop(tray.recv().unwrap()));
        (0..HELD).for_each(|_| tray.places().free(1));
        std::iter::from_fn(|| tray.recv().unwrap()).count() as u64
    })
    .await;
    // So many small frames fill the socket, in each direction.
    let send = async {
        let mut outflow = Outflow::new(link);
        for id in 0..2 * HELD {
            outflow.send([Row { id: id.into(), ..Row::default() }].into_iter().collect()).await?;
        }
        outflow.finish().await
    };
    timeout(Duration::from_secs(60), send).await.expect("each waits for the other").unwrap();
    assert_eq!(consumer.await.unwrap(), HELD);
}

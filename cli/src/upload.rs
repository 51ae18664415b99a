//! Gives the coordinator the files that a command names.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use futures::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use smial_cache::{Blob, ByteSize, Cache, Listing, Offer, blocking};
use smial_catalog::{Setup, is_url};
use smial_coordinator::is_in_catalog;
use smial_grpc::{GivenPath, MissingFilesRequest, UploadFilesRequest};

use crate::failure::{Failure, Result};
use crate::output::text;
use crate::platform::{Access, Client, home};

const FILES_IN_CALL: usize = 10_000;

/// The value of a `path` parameter.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Named {
    parameter: String,
    path: PathBuf,
    is_secret: bool,
}

/// Refuses a `path` parameter that names nothing.
pub fn named(setup: &Setup, working_directory: &Path) -> Result<Vec<Named>> {
    let paths =
        setup.paths().into_iter().filter(|it| !is_url(it.text) && !is_in_catalog(it.text.as_ref()));
    paths
        .map(|it| {
            let (parameter, path) = (it.name.to_owned(), working_directory.join(it.text));
            match path.metadata() {
                Ok(_) => Ok(Named { parameter, path, is_secret: it.parameter.secret }),
                Err(error) => Err(refuse(it.name, format!("cannot find {}: {error}", it.text))),
            }
        })
        .collect()
}

/// Uploads the files, or offers them in place to this data folder's own coordinator. The offers
/// must stand until the experiment is submitted.
pub async fn give(
    client: &mut Client,
    named: Vec<Named>,
    paths: &mut Vec<GivenPath>,
) -> Result<Vec<Offer>> {
    let mut offers = Vec::new();
    for Named { parameter, path, is_secret } in named {
        let is_remote = Access::named()?.is_some();
        let about = |failure| match failure {
            Failure::Usage(why) => refuse(&parameter, why),
            other => other,
        };
        let mut given = GivenPath { path: path.display().to_string(), ..GivenPath::default() };
        if !is_secret {
            let listing = scan(&path).await.map_err(about)?;
            (given.sha256, given.bytes) = (listing.digest().to_string(), listing.bytes());
            given.folder = listing.is_folder();
            if is_remote {
                upload(client, &path, &listing).await.map_err(about)?;
            }
        } else if is_remote {
            let why = "it is a secret, which is never uploaded; put it in a variable of the agents";
            return Err(refuse(&parameter, why));
        }
        if !is_remote {
            let offer = own_files()?.offer(&path).map_err(anyhow::Error::new)?;
            given.ticket = offer.ticket.clone();
            offers.push(offer);
        }
        paths.push(given);
    }
    Ok(offers)
}

/// Uploads a file or folder that the coordinator is to keep.
pub async fn store(client: &mut Client, path: &Path) -> Result<GivenPath> {
    let listing = scan(path).await?;
    upload(client, path, &listing).await?;
    let (sha256, folder) = (listing.digest().to_string(), listing.is_folder());
    Ok(GivenPath { sha256, folder, ..GivenPath::default() })
}

pub async fn scan(path: &Path) -> Result<Listing> {
    let (files, bar, path) = (own_files()?, bar("Reading", path, None), path.to_owned());
    let scan = blocking(move || files.scan(&path, |bytes| bar.inc(bytes))).await;
    Ok(scan.map_err(|error| Failure::Usage(error.to_string()))?.listing)
}

/// Sends what the coordinator lacks of a data set.
pub async fn upload(client: &mut Client, root: &Path, listing: &Listing) -> Result<()> {
    let files: Vec<_> = listing.distinct().map(|(_, file)| file).collect();
    let (mut missing, total) = (Vec::new(), files.iter().map(|file| file.blob.bytes).sum());
    for batch in files.chunks(FILES_IN_CALL) {
        let request = MissingFilesRequest { files: batch.iter().map(|it| wire(it.blob)).collect() };
        let answer = client.missing_files(request).await?.into_inner();
        if total > answer.limit_bytes {
            let (total, limit) = (ByteSize(total), ByteSize(answer.limit_bytes));
            return Err(Failure::Usage(format!(
                "it has {total}, and the coordinator's store holds {limit}; raise its --store-limit"
            )));
        }
        missing.extend(answer.places.iter().filter_map(|&place| batch.get(place as usize)));
    }
    let bytes = missing.iter().map(|file: &&smial_cache::Entry| file.blob.bytes).sum();
    let bar = bar("Uploading", root, Some(bytes));
    for batch in missing.chunks(FILES_IN_CALL) {
        let paths = batch.iter().map(|file| (file.under(root), file.blob.bytes)).collect();
        let bar = bar.clone();
        let pieces = smial_cache::send(paths).inspect(move |piece| {
            bar.inc(piece.as_ref().map_or(0, Bytes::len) as u64);
        });
        send(client, batch.iter().map(|file| file.blob), pieces.boxed()).await?;
    }
    if listing.is_folder() {
        let text = Bytes::from(listing.text());
        let pieces: Vec<_> = text.chunks(1 << 20).map(|it| Ok(text.slice_ref(it))).collect();
        send(client, [Blob::of(&text)], stream::iter(pieces).boxed()).await?;
    }
    Ok(())
}

async fn send(
    client: &mut Client,
    blobs: impl IntoIterator<Item = Blob>,
    pieces: smial_cache::Pieces,
) -> Result<()> {
    let first =
        UploadFilesRequest { files: blobs.into_iter().map(wire).collect(), data: Bytes::new() };
    let unreadable = Arc::new(OnceLock::new());
    let rest = pieces.scan(unreadable.clone(), |unreadable, piece| {
        let data = piece.map_err(|error| unreadable.set(error)).ok();
        std::future::ready(data.map(|data| UploadFilesRequest { files: Vec::new(), data }))
    });
    let outcome = client.upload_files(stream::iter([first]).chain(rest)).await;
    match unreadable.get() {
        Some(error) => Err(Failure::Usage(error.to_string())),
        None => Ok(outcome.map(drop)?),
    }
}

pub fn wire(blob: Blob) -> smial_grpc::Blob {
    smial_grpc::Blob { sha256: blob.digest.to_string(), bytes: blob.bytes }
}

fn own_files() -> Result<Cache> {
    Ok(Cache::borrowed(smial_coordinator::files_folder(&home()?)))
}

fn refuse(parameter: &str, why: impl std::fmt::Display) -> Failure {
    Failure::Usage(format!("parameter `{parameter}`: {why}"))
}

/// Draws on standard error if that is a terminal, and leaves nothing behind.
fn bar(work: &str, path: &Path, total_bytes: Option<u64>) -> ProgressBar {
    let template = match total_bytes {
        Some(_) => "{msg} {bytes} of {total_bytes}, {eta} to go",
        None => "{msg} {bytes}",
    };
    ProgressBar::new(total_bytes.unwrap_or(u64::MAX))
        .with_style(ProgressStyle::with_template(template).expect("the template is valid"))
        .with_message(text::one_line(&format!("{work} {}:", path.display())))
        .with_finish(ProgressFinish::AndClear)
}

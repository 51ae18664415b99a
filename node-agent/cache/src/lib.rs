//! Files by their content: hashing, keeping and copying them.
//!
//! A data set is a file or a folder, and its [`Listing`] gives the digest and size of each file.
//! With that known at both ends, a transfer is just the wanted files' bytes, one after another:
//! [`send`] makes them and [`Cache::receive`] checks them, whatever carries them in between.

mod archive;
mod cache;
mod digest;
mod disk;
mod listing;
mod memo;
mod offer;
mod scan;
#[cfg(test)]
mod tests;
mod transfer;
mod unpacking;

use std::io;
use std::path::{Path, PathBuf};

pub use archive::images_in;
pub use bytesize::ByteSize;
pub use cache::{Cache, Hold};
pub use digest::{Blob, Digest};
pub use disk::{create_private_folder, disk_bytes, remove_tree};
pub use listing::{Entry, Listing, MAX_FILES, MAX_LISTING_BYTES};
pub use offer::Offer;
pub use scan::Scan;
pub use transfer::{Pieces, send};
pub use unpacking::{Unpacking, search_archive};

/// Why files cannot be read, kept or copied.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file system refused.
    #[error("{}: {error}", path.display())]
    Io { path: PathBuf, error: io::Error },
    /// It cannot be a data set, a listing or a digest.
    #[error("{0}")]
    Invalid(String),
    /// The cache cannot make room.
    #[error(
        "{} are needed, but the limit is {} and {} of that are in use",
        ByteSize(*needed), ByteSize(*limit), ByteSize(*held)
    )]
    Full { needed: u64, held: u64, limit: u64 },
    /// What arrived is not what was asked for.
    #[error("a file arrived with the SHA-256 {found}, not {expected}")]
    Mismatch { expected: Digest, found: Digest },
    /// The bytes stopped coming.
    #[error("the transfer broke off: {0}")]
    Broken(String),
}

pub type Result<T> = std::result::Result<T, Error>;

fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::Io { path: path.to_owned(), error }
}

/// Runs work that blocks on a thread of its own.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Broken(error.to_string()))?
}

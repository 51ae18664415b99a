//! How a command on a coordinator's own data folder lets it use a file where it lies.
//!
//! No call can make a coordinator read a path of its machine. The command instead leaves a link in
//! the data folder, which only that folder's owner can, and sends the link's name.

use std::fs;
use std::path::{Path, PathBuf};

use crate::disk::create_private_folder;
use crate::{Blob, Cache, Digest, Result, at};

/// Stands until it is dropped.
pub struct Offer {
    pub ticket: String,
    link: PathBuf,
}

impl Cache {
    pub fn offer(&self, path: &Path) -> Result<Offer> {
        let ticket = Blob::of(&rand::random::<[u8; 32]>()).digest.to_string();
        let (folder, link) = (self.offers(), self.offers().join(&ticket));
        create_private_folder(&folder)
            .and_then(|()| std::os::unix::fs::symlink(path, &link))
            .map_err(at(&folder))?;
        Ok(Offer { ticket, link })
    }

    pub fn is_offered(&self, path: &Path, ticket: &str) -> bool {
        ticket.parse::<Digest>().is_ok()
            && fs::read_link(self.offers().join(ticket)).is_ok_and(|offered| offered == path)
    }

    fn offers(&self) -> PathBuf {
        self.folder().join("offers")
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.link);
    }
}

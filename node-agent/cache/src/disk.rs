//! Making, measuring and removing folders.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;

use walkdir::WalkDir;

/// Makes a folder, and those above it, that only their owner can enter.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// The disk space of the files below `folder`; `None` if there are none, or some cannot be seen.
pub fn disk_bytes(folder: &Path) -> Option<u64> {
    let mut total = None;
    for found in WalkDir::new(folder) {
        match found.and_then(|found| found.metadata()) {
            // A file with another name elsewhere, such as a data set's, takes no further space.
            Ok(file) if file.is_dir() || file.nlink() > 1 => {}
            Ok(file) => *total.get_or_insert(0) += file.blocks() * 512,
            Err(error) if error.io_error().is_some_and(|it| it.kind() == ErrorKind::NotFound) => {}
            Err(_) => return None,
        }
    }
    total
}

/// Removes a folder if it is there, even where its folders were made read-only.
pub fn remove_tree(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            let found = WalkDir::new(folder).into_iter().flatten();
            for inner in found.filter(|it| it.file_type().is_dir()) {
                let _ = fs::set_permissions(inner.path(), Permissions::from_mode(0o700));
            }
            fs::remove_dir_all(folder)
        }
        outcome => outcome,
    }
}

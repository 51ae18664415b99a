//! The agent's folder: `lock`, `records/` and `cache/` that last, and `runs/` for what ends with a run. The
//! runtime has `sites/`.

use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use smial_cache::{create_private_folder, remove_tree};
use smial_link::Side;

use crate::Error;

/// A folder that no other agent uses while this value lives.
pub struct Folder {
    path: PathBuf,
    lock: File,
}

impl Folder {
    /// Locks the folder and clears out the runs of an earlier agent.
    pub fn claim(home: &Path) -> Result<Self, Error> {
        let failed = |error| Error::Start(format!("cannot use {}: {error}", home.display()));
        let path = std::path::absolute(home).map_err(failed)?;
        create_private_folder(&path).map_err(failed)?;
        let lock = File::create(path.join("lock")).map_err(failed)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(Error::FolderInUse(path)),
            Err(TryLockError::Error(error)) => return Err(failed(error)),
        }
        // What a container has written as another user must not keep the agent from starting.
        if let Err(error) = remove_tree(&path.join("runs")) {
            tracing::warn!("cannot clear {}/runs: {error}", path.display());
        }
        Ok(Self { path, lock })
    }

    pub fn identity(&self) -> PathBuf {
        self.path.join("identity.pem")
    }

    pub fn records(&self) -> PathBuf {
        self.path.join("records")
    }

    pub fn cache(&self) -> PathBuf {
        self.path.join("cache")
    }

    pub fn free_bytes(&self) -> Option<u64> {
        rustix::fs::statvfs(&self.path).ok().map(|disk| disk.f_bavail * disk.f_frsize)
    }

    /// Makes the folder of one component, which only the agent's user can enter.
    pub fn create_for(&self, run: &str, component: &str) -> io::Result<PathBuf> {
        let path = self.run(run)?.join(file_name(component)?);
        create_private_folder(&path)?;
        Ok(path)
    }

    /// Makes the folder that a side's components share. A container can have any user.
    pub fn create_scratch(&self, run: &str, side: Side) -> io::Result<PathBuf> {
        let path = self.side(run, side)?.join("scratch");
        create_private_folder(&path)?;
        fs::set_permissions(&path, Permissions::from_mode(0o777))?;
        create_private_folder(&self.side_folders(run, side)?)?;
        Ok(path)
    }

    /// Holds the folders that a side's components make for each other. No container sees it whole.
    pub fn side_folders(&self, run: &str, side: Side) -> io::Result<PathBuf> {
        Ok(self.side(run, side)?.join("folders"))
    }

    fn side(&self, run: &str, side: Side) -> io::Result<PathBuf> {
        Ok(self.run(run)?.join(if side == Side::System { ".system" } else { ".benchmark" }))
    }

    /// Where the run's data set at `place` is to appear.
    pub fn data_set(&self, run: &str, place: u32, name: &str) -> io::Result<PathBuf> {
        let folder = self.run(run)?.join(".data").join(place.to_string());
        create_private_folder(&folder)?;
        Ok(folder.join(file_name(name)?))
    }

    pub fn remove_run(&self, run: &str) -> io::Result<()> {
        remove_tree(&self.run(run)?)
    }

    /// Lets another agent have the folder, although tasks of this one may still be winding down.
    pub fn unlock(&self) {
        let _ = self.lock.unlock();
    }

    fn run(&self, run: &str) -> io::Result<PathBuf> {
        Ok(self.path.join("runs").join(file_name(run)?))
    }
}

fn file_name(name: &str) -> io::Result<&str> {
    if Path::new(name).file_name().is_some_and(|last| last == name) {
        Ok(name)
    } else {
        Err(io::Error::other(format!("{name:?} is not fit for a file name")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_agent_at_a_time_and_the_next_clears_its_runs() {
        let home = tempfile::tempdir().unwrap();
        let first = Folder::claim(home.path()).unwrap();
        let component = first.create_for("1", "system").unwrap();
        assert_eq!(component.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        assert!(matches!(Folder::claim(home.path()), Err(Error::FolderInUse(_))));
        assert!(component.exists());
        first.unlock();
        Folder::claim(home.path()).unwrap();
        assert!(!component.exists());
    }

    #[test]
    fn names_cannot_leave_the_folder() {
        let home = tempfile::tempdir().unwrap();
        let folder = Folder::claim(home.path()).unwrap();
        for name in ["", ".", "..", "../records", "a/b", "a/", "/a"] {
            assert!(folder.create_for(name, "system").is_err(), "{name}");
            assert!(folder.create_for("1", name).is_err(), "{name}");
        }
    }
}

//! The data folder: who holds it, and how to reach them.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use smial_cache::create_private_folder;

use crate::Dispatch;

pub const LOCK: &str = "coordinator.lock";
const NOTICE: &str = "coordinator.json";
pub const TOKEN: &str = "token";
const NOTICE_VERSION: u32 = 1;

/// A coordinator that is running.
#[derive(Clone, PartialEq, Eq)]
pub struct Found {
    /// Where it listens.
    pub address: SocketAddr,
    pub token: String,
    pub dispatch: Dispatch,
    has_tls: bool,
}

impl Found {
    /// How this machine reaches it.
    pub fn url(&self) -> String {
        let ip = match self.address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
            ip => ip,
        };
        format!("{}://{}", self.scheme(), SocketAddr::new(ip, self.address.port()))
    }

    pub fn scheme(&self) -> &'static str {
        if self.has_tls { "https" } else { "http" }
    }
}

#[derive(Serialize, Deserialize)]
struct Notice {
    version: u32,
    address: SocketAddr,
    dispatch: Dispatch,
    /// The fingerprint of its authority, if it serves TLS.
    authority: Option<String>,
}

impl Notice {
    fn found(self, secret: String) -> Found {
        let Self { address, dispatch, authority, .. } = self;
        let has_tls = authority.is_some();
        let token = authority.iter().fold(secret, |secret, it| format!("{secret}.{it}"));
        Found { address, token, dispatch, has_tls }
    }
}

/// The coordinator that runs on the data folder `home`, if one does.
pub fn find(home: &Path) -> io::Result<Option<Found>> {
    let Some(file) = unless_missing(File::open(home.join(NOTICE)))? else { return Ok(None) };
    // Its writer keeps it locked for life, so a killed coordinator's notice counts for nothing.
    // Probing the folder's own lock instead could turn away a coordinator that is starting.
    if acquired(file.try_lock_shared())? {
        return Ok(None);
    }
    let notice: Notice = serde_json::from_str(&io::read_to_string(file)?)?;
    if notice.version > NOTICE_VERSION {
        return Err(io::Error::other("a newer version of Smial is running on this data folder"));
    }
    Ok(read_token(home)?.map(|token| notice.found(token)))
}

/// The token of the data folder's coordinators. It lasts across restarts.
pub fn read_token(home: &Path) -> io::Result<Option<String>> {
    let text = unless_missing(fs::read_to_string(home.join(TOKEN)))?;
    Ok(text.map(|text| text.trim().to_owned()).filter(|token| !token.is_empty()))
}

/// The sole right to a data folder.
pub struct Home {
    path: PathBuf,
    lock: File,
    notice: Option<File>,
}

impl Home {
    /// Gives `None` if another coordinator holds the folder.
    pub fn claim(path: &Path) -> io::Result<Option<Self>> {
        create_private_folder(path)?;
        let lock = open_private(&path.join(LOCK))?;
        Ok(acquired(lock.try_lock())?.then(|| Self { path: path.to_owned(), lock, notice: None }))
    }

    pub fn token(&self) -> io::Result<String> {
        if let Some(token) = read_token(&self.path)? {
            return Ok(token);
        }
        let token = hex::encode(rand::random::<[u8; 32]>());
        self.publish(TOKEN, format!("{token}\n").as_bytes())?;
        Ok(token)
    }

    /// Lets [`find`] see this coordinator.
    pub fn announce(
        &mut self,
        address: SocketAddr,
        dispatch: Dispatch,
        authority: Option<String>,
    ) -> io::Result<Found> {
        let notice = Notice { version: NOTICE_VERSION, address, dispatch, authority };
        self.notice = Some(self.publish(NOTICE, &serde_json::to_vec(&notice)?)?);
        Ok(notice.found(self.token()?))
    }

    pub fn withdraw(&mut self) {
        if self.notice.take().is_some() {
            // If it stays, it is unlocked, and so ignored.
            let _ = fs::remove_file(self.path.join(NOTICE));
        }
    }

    /// Makes a file appear whole and locked.
    fn publish(&self, name: &str, content: &[u8]) -> io::Result<File> {
        let draft = self.path.join("coordinator.draft");
        let mut file = open_private(&draft)?;
        file.set_len(0)?;
        file.write_all(content)?;
        file.lock()?;
        fs::rename(draft, self.path.join(name))?;
        Ok(file)
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        self.withdraw();
        // Closing is not enough while a forked child, about to run its program, shares the file.
        let _ = self.lock.unlock();
    }
}

/// Opens a file for writing. If it is new, only its owner can read it.
pub fn open_private(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).mode(0o600).open(path)
}

pub fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn acquired(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

//! The files that a store is loaded from, and those that it keeps.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{Advice, Mode, OFlags};
use sha2::{Digest, Sha256};
use smial_files::extension;
use walkdir::{DirEntry, WalkDir};

const RDF_EXTENSIONS: [&str; 6] = ["nt", "ttl", "nq", "trig", "rdf", "owl"];

/// A loader gets them all on one command line.
const MAX_FILES: usize = 10_000;

/// Which files of a data set a loader gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selection {
    /// Those in an RDF syntax, under the extension by which every store knows it.
    Rdf,
    /// All that are not hidden, as they are named.
    All,
}

/// Whether a file's name says that it is RDF, plain or in gzip.
pub fn is_rdf(path: &Path) -> bool {
    usual_name(path).is_some()
}

fn usual_name(path: &Path) -> Option<PathBuf> {
    match &*extension(path) {
        "gz" => Some(usual_name(&path.with_extension(""))?.with_added_extension("gz")),
        "owl" => Some(path.with_added_extension("rdf")),
        known if RDF_EXTENSIONS.contains(&known) => Some(path.with_extension(known)),
        _ => None,
    }
}

/// Whether a file's name says that it is RDF in a syntax or an archive that no loader is given.
fn is_other_rdf(path: &Path) -> bool {
    let inner = path.with_extension("");
    match &*extension(path) {
        "n3" | "jsonld" | "trix" | "hdt" | "turtle" | "ntriples" | "nquads" => true,
        "gz" => is_other_rdf(&inner),
        "bz2" | "xz" | "zst" | "zip" => is_rdf(&inner) || is_other_rdf(&inner),
        _ => false,
    }
}

/// The files of a data set, which is a file or a folder, by the names that a loader sees.
pub fn data_files(data: &Path, selection: Selection) -> Result<BTreeMap<PathBuf, PathBuf>> {
    let root = if data.is_dir() { data } else { data.parent().unwrap_or(data) };
    let is_visible =
        |it: &DirEntry| it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b".");
    let (mut files, mut others) = (BTreeMap::new(), Vec::new());
    for entry in WalkDir::new(data).follow_links(true).into_iter().filter_entry(is_visible) {
        let entry = entry?;
        let name = entry.path().strip_prefix(root)?;
        if selection == Selection::Rdf && is_other_rdf(name) && entry.path().is_file() {
            others.push(name.to_owned());
        }
        let name = if selection == Selection::Rdf { usual_name(name) } else { Some(name.into()) };
        let Some(name) = name.filter(|_| entry.path().is_file()) else { continue };
        let twin = files.insert(name, entry.path().to_owned());
        ensure!(
            twin.is_none(),
            "{} differs from another file only in its extension",
            entry.path().display()
        );
        ensure!(files.len() <= MAX_FILES, "{} has over {MAX_FILES} files", data.display());
    }
    ensure!(
        !files.is_empty(),
        "there is no RDF in {}: a file's name must end in .{}, with or without .gz",
        data.display(),
        RDF_EXTENSIONS.join(", .")
    );
    // A store with part of the data would be measured as if it had all.
    let bare = |name: &PathBuf| name.with_file_name(name.file_prefix().unwrap_or_default());
    let loaded: BTreeSet<_> = files.keys().map(bare).collect();
    if let Some(other) = others.iter().find(|name| !loaded.contains(&bare(name))) {
        bail!(
            "{} would not be loaded: unpack it, convert it to .nt or .ttl, or move it away",
            root.join(other).display()
        );
    }
    Ok(files)
}

/// Makes a file appear at `target`, where any user can read it, without a copy if a link will do.
pub fn place(source: &Path, target: &Path) -> Result<()> {
    let place = || {
        target.parent().map_or(Ok(()), fs::create_dir_all)?;
        let source = source.canonicalize()?;
        if source.metadata()?.mode() & 0o004 != 0 && fs::hard_link(&source, target).is_ok() {
            return Ok(());
        }
        fs::copy(&source, target)?;
        fs::set_permissions(target, Permissions::from_mode(0o444))
    };
    place().with_context(|| format!("cannot provide {}", source.display()))
}

/// As [`place`], less the byte-order mark that an editor may have added, and that stores refuse.
pub fn place_rdf(source: &Path, target: &Path) -> Result<()> {
    const MARK: &[u8] = "\u{feff}".as_bytes();
    let copy_if_marked = || {
        let mut file = BufReader::new(File::open(source)?);
        if !file.fill_buf()?.starts_with(MARK) {
            return Ok(false);
        }
        file.consume(MARK.len());
        target.parent().map_or(Ok(()), fs::create_dir_all)?;
        io::copy(&mut file, &mut File::create_new(target)?)?;
        fs::set_permissions(target, Permissions::from_mode(0o444)).map(|()| true)
    };
    let copied =
        copy_if_marked().with_context(|| format!("cannot provide {}", source.display()))?;
    if copied { Ok(()) } else { place(source, target) }
}

/// Places the plain files of a folder that a container wrote, whose links could lead anywhere.
pub fn place_all(from: &Path, to: &Path) -> Result<()> {
    plain_files(from).try_for_each(|file| {
        let file = file?;
        let target = to.join(file.path().strip_prefix(from)?);
        ensure!(!target.exists(), "two files are called {}", file.file_name().display());
        place(file.path(), &target)
    })
}

pub fn digest(path: &Path) -> Result<String> {
    let hash = || {
        let mut file = BufReader::with_capacity(1 << 20, File::open(path)?);
        let mut hasher = Sha256::new();
        while !file.fill_buf()?.is_empty() {
            hasher.update(file.buffer());
            file.consume(file.buffer().len());
        }
        io::Result::Ok(hex::encode(hasher.finalize()))
    };
    hash().with_context(|| format!("cannot read {}", path.display()))
}

/// The disk space that a folder's files take.
pub fn size(folder: &Path) -> Result<u64> {
    plain_files(folder).map(|file| Ok(file?.metadata()?.blocks() * 512)).sum()
}

/// Drops a folder's files from the page cache, which needs no privilege.
pub fn evict(folder: &Path) -> Result<()> {
    plain_files(folder).try_for_each(|file| {
        let path = file?.into_path();
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let evicted = rustix::fs::open(&path, flags, Mode::empty()).and_then(|file| {
            // Only clean pages can go.
            rustix::fs::fdatasync(&file)?;
            rustix::fs::fadvise(&file, 0, None, Advice::DontNeed)
        });
        evicted.with_context(|| format!("cannot evict {} from the page cache", path.display()))
    })
}

fn plain_files(folder: &Path) -> impl Iterator<Item = walkdir::Result<DirEntry>> {
    let entries = WalkDir::new(folder).follow_root_links(false).into_iter();
    entries.filter(|entry| entry.as_ref().map_or(true, |it| it.file_type().is_file()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder_with(names: &[&str]) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        for path in names.iter().map(|name| folder.path().join(name)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "x").unwrap();
        }
        folder
    }

    #[test]
    fn a_loader_sees_rdf_under_its_usual_extension() {
        let folder =
            folder_with(&["a.TTL", "b/c.Nt.GZ", "d.owl", "README.md", ".git/e.nt", "f.gz"]);
        let names = |path: &Path, selection| {
            let files = data_files(path, selection).unwrap();
            files.into_keys().map(|name| name.display().to_string()).collect::<Vec<_>>()
        };
        assert_eq!(names(folder.path(), Selection::Rdf), ["a.ttl", "b/c.nt.gz", "d.owl.rdf"]);
        assert_eq!(names(folder.path(), Selection::All).len(), 5);
        assert_eq!(names(&folder.path().join("b/c.Nt.GZ"), Selection::Rdf), ["c.nt.gz"]);
        let error = data_files(&folder.path().join("README.md"), Selection::Rdf).unwrap_err();
        assert!(error.to_string().contains("there is no RDF"), "{error}");
    }

    #[test]
    fn data_that_no_loader_would_get_is_refused_unless_it_was_converted() {
        for other in ["b.nt.bz2", "b.N3", "b.jsonld.gz", "c/a.ttl.xz"] {
            let error = data_files(folder_with(&["a.nt", other]).path(), Selection::Rdf);
            assert!(error.unwrap_err().to_string().contains(other), "{other}");
        }
        let folder = folder_with(&["a.nt", "a.nt.bz2", "a.n3", "notes.zip"]);
        assert_eq!(data_files(folder.path(), Selection::Rdf).unwrap().len(), 1);
    }

    #[test]
    fn evicted_files_leave_the_page_cache() {
        // Beside the test's own program, since the usual temporary folder may be memory itself.
        let folder =
            tempfile::tempdir_in(std::env::current_exe().unwrap().with_file_name("")).unwrap();
        let path = folder.path().join("pages");
        fs::write(&path, vec![7; 1 << 20]).unwrap();
        let from_disk = || {
            let counts = fs::read_to_string("/proc/thread-self/io").unwrap();
            let count = counts.lines().find_map(|line| line.strip_prefix("read_bytes: "));
            count.unwrap().parse::<u64>().unwrap()
        };
        evict(folder.path()).unwrap();
        let before = from_disk();
        fs::read(&path).unwrap();
        assert!(from_disk() > before);
    }

    #[test]
    fn the_links_that_a_container_leaves_are_not_followed() {
        let (outside, written) = (folder_with(&["private"]), folder_with(&["own"]));
        let copy = tempfile::tempdir().unwrap();
        for (name, target) in
            [("file", outside.path().join("private")), ("folder", outside.path().into())]
        {
            std::os::unix::fs::symlink(target, written.path().join(name)).unwrap();
        }
        place_all(written.path(), copy.path()).unwrap();
        place_all(&written.path().join("folder"), copy.path()).unwrap();
        let names: Vec<_> =
            copy.path().read_dir().unwrap().map(|it| it.unwrap().file_name()).collect();
        assert_eq!(names, ["own"]);
    }
}

//! Reads descriptions from files, folders and repositories, and stores them as entries.

use std::collections::HashSet;
use std::time::Duration;

use smial_cache::Hold;
use smial_catalog::{Description, File, Kind, is_url};
use smial_grpc::add_entries_request::Source;
use smial_grpc::{DataSet, DescriptionFile, EntryKind, GitSource, GivenPath};
use tonic::{Code, Status};

use super::holdings::refused;
use super::{Service, about, invalid, stopping, storage};
use crate::access::Caller;
use crate::catalog::git::{MAX_REPOSITORY_BYTES, Repository};
use crate::catalog::{Folder, Revision};
use crate::clock::time_of_day;
use crate::data::Holder;
use crate::limits::MAX_DESCRIPTION_BYTES;

const MAX_MEMBERS_ENTRIES: usize = 256;
const MAX_REVISIONS: u32 = 10_000;
/// Each entry has a copy of its file's text and warnings, as far as all copies fit into this.
const COPIES_BYTES: usize = 2 << 20;
const REREADING_PERIOD: Duration = Duration::from_mins(5);

/// What a source defines, with its files held in the store.
#[derive(Default)]
pub(super) struct Reading {
    revisions: Vec<Revision>,
    holds: Vec<Hold>,
}

impl Service {
    pub(super) async fn read_source(
        &self,
        author: &Caller,
        source: Source,
        file_name: &str,
    ) -> Result<Reading, Status> {
        match source {
            Source::File(file) => self.read_file(author, file, None).await,
            Source::FolderSha256(sha256) => {
                let set =
                    DataSet { name: "the folder".into(), sha256, folder: true, ..<_>::default() };
                let hold = self.shared.files.hold(vec![set.clone()]).await.map_err(storage)?;
                let folder = Folder(self.uploaded(author, &set).await?);
                self.read_folder(author, (folder, hold), file_name).await
            }
            Source::Git(source) => self.read_repository(author, &source, file_name).await,
        }
    }

    async fn read_repository(
        &self,
        author: &Caller,
        source: &GitSource,
        file_name: &str,
    ) -> Result<Reading, Status> {
        let repository = self.repository(author, source)?;
        let scratch = self.shared.files.scratch().map_err(storage)?;
        let (commit, root) = repository.check_out(scratch.path()).await.map_err(unreadable)?;
        let (listing, hold) = self.take_in(author, root).await?;
        let mut reading = self.read_folder(author, (Folder(listing), hold), file_name).await?;
        for Revision { entry, .. } in &mut reading.revisions {
            (entry.git, entry.commit) = (Some(source.clone()), commit.clone());
        }
        Ok(reading)
    }

    fn repository<'a>(
        &self,
        author: &Caller,
        source: &'a GitSource,
    ) -> Result<Repository<'a>, Status> {
        let repository = Repository {
            source,
            is_trusted: self.trusts(author),
            most_bytes: MAX_REPOSITORY_BYTES,
        };
        repository.check().map_err(|why| invalid("git", format!("it {why}")))?;
        if !repository.is_trusted {
            let allowed = self.gate.policy.check_url(&source.url);
            allowed.map_err(|why| about(Code::PermissionDenied, "git", format!("it {why}")))?;
        }
        Ok(repository)
    }

    async fn read_folder(
        &self,
        author: &Caller,
        (folder, hold): (Folder, Hold),
        file_name: &str,
    ) -> Result<Reading, Status> {
        let mut all = Reading { revisions: Vec::new(), holds: vec![hold] };
        for found in folder.descriptions(file_name).map_err(|why| invalid("file_name", why))? {
            let path = self.shared.files.cache.path(found.blob.digest);
            let read = tokio::task::spawn_blocking(move || File::read_text(&path).ok());
            let text = read.await.map_err(|_| stopping())?.ok_or_else(|| {
                invalid("source", format!("{}: it must be UTF-8, of at most 1 MiB", found.path))
            })?;
            let file = DescriptionFile { file_name: found.path.clone(), text, ..<_>::default() };
            let Reading { revisions, holds } = self.read_file(author, file, Some(&folder)).await?;
            all.revisions.extend(revisions);
            all.holds.extend(holds);
        }
        Ok(all)
    }

    async fn read_file(
        &self,
        author: &Caller,
        mut file: DescriptionFile,
        folder: Option<&Folder>,
    ) -> Result<Reading, Status> {
        if file.text.len() > MAX_DESCRIPTION_BYTES {
            return Err(invalid("source", "a description may have at most 1 MiB"));
        }
        file.directory.clear();
        let (builtins, given, directory) =
            (self.catalog.clone(), file.clone(), folder.map(Folder::directory));
        let parse = move || builtins.parse(&given.file_name, &given.text, directory.as_deref());
        let parsed = tokio::task::spawn_blocking(parse).await.map_err(|_| stopping())?;
        let File { benchmarks, systems, mut warnings } =
            parsed.map_err(|it| invalid("source", it))?;
        let mut room = COPIES_BYTES / (benchmarks.len() + systems.len()).max(1);
        let mut fits = |text: &String| room.checked_sub(text.len()).map(|it| room = it).is_some();
        warnings.retain(&mut fits);
        if !fits(&file.text) {
            file.text.clear();
        }
        let benchmarks = benchmarks
            .into_iter()
            .map(|it| (Revision::of(EntryKind::Benchmark, &it), it.description));
        let systems =
            systems.into_iter().map(|it| (Revision::of(EntryKind::System, &it), it.description));
        let mut reading = Reading::default();
        for (mut revision, mut description) in benchmarks.chain(systems) {
            let at_fault = |code, why| {
                let (kind, name) = (revision.entry.kind().name(), &revision.entry.name);
                about(code, "source", format!("{}: {kind} `{name}`: {why}", file.file_name))
            };
            if !self.trusts(author) {
                let confined = self.confinement().confine(&mut description);
                confined.map_err(|why| at_fault(Code::PermissionDenied, why))?;
            }
            let found = files_of(&description, folder);
            for (given, listing) in found.map_err(|why| at_fault(Code::InvalidArgument, why))? {
                reading.holds.push(self.shared.files.cache.hold([listing.digest()]));
                self.shared.files.add_listing(&listing).await.map_err(refused)?;
                revision.paths.push(given);
            }
            if let Some(Folder(listing)) = folder {
                revision.entry.folder_sha256 = listing.digest().to_string();
                revision.folder_bytes = listing.bytes();
            }
            (revision.entry.file, revision.entry.diagnostics) =
                (Some(file.clone()), warnings.clone());
            reading.revisions.push(revision);
        }
        Ok(reading)
    }

    /// Stores all or none, and gives each entry's newest revision.
    pub(super) async fn shelve(
        &self,
        caller: &Caller,
        Reading { mut revisions, holds: _holds }: Reading,
        public: Option<bool>,
    ) -> Result<Vec<Revision>, Status> {
        let (contests, _turn) = (self.contests.lock().await, self.shelving.lock().await);
        let (mut rows, mut names, mut added, mut new_bytes) = (Vec::new(), HashSet::new(), 0, 0);
        for new in &mut revisions {
            let (kind, name) = (new.entry.kind(), new.entry.name.clone());
            let mut earlier =
                self.shared.db.revisions(kind, name.clone()).await.map_err(storage)?;
            let is_others = earlier.first().is_some_and(|it| !caller.owns(&it.entry.owner));
            let is_repeated = !names.insert((kind, name.clone()));
            if is_others || is_repeated || self.builtin(kind, &name).is_some() {
                let why = format!("there is another {} `{name}`: rename yours", kind.name());
                return Err(about(Code::AlreadyExists, "source", why));
            }
            if public == Some(true) {
                self.check_publication(&contests, &new.entry).await?;
            }
            let newest = earlier.first().map(|it| &it.entry);
            new.entry.owner = newest.map_or(caller.name(), |it| &it.owner).to_owned();
            new.entry.public = public.unwrap_or(newest.is_some_and(|it| it.public));
            new.entry.revision = newest.map_or(1, |it| it.revision + 1);
            new.entry.added_unix_ms = time_of_day();
            added += usize::from(newest.is_none());
            if earlier.first().is_some_and(|newest| newest.runs_like(new)) {
                let same = earlier.remove(0).entry;
                (new.entry.revision, new.entry.added_unix_ms) = (same.revision, same.added_unix_ms);
            } else if new.entry.revision > MAX_REVISIONS {
                let why = format!("`{name}` has {MAX_REVISIONS} revisions: remove or rename it");
                return Err(Status::resource_exhausted(why));
            } else {
                new_bytes = new_bytes.max(new.folder_bytes + new.entry.json.len() as u64);
            }
            earlier.retain(|it| it.entry.public != new.entry.public);
            earlier.iter_mut().for_each(|it| it.entry.public = new.entry.public);
            rows.extend(earlier.into_iter().chain([new.clone()]));
        }
        let (count, _) =
            self.shared.db.catalog_share(caller.name().into()).await.map_err(storage)?;
        if !caller.is_admin() && count as usize + added > MAX_MEMBERS_ENTRIES {
            let why = format!("you may have {MAX_MEMBERS_ENTRIES} entries in the catalog");
            return Err(Status::resource_exhausted(why));
        }
        if new_bytes > 0 {
            self.check_room(caller, new_bytes).await?;
        }
        self.shared.db.put_revisions(rows).await.map_err(storage)?;
        for revision in &revisions {
            self.hold_files(revision).await.map_err(storage)?;
        }
        Ok(revisions)
    }

    pub(super) async fn hold_files(&self, revision: &Revision) -> anyhow::Result<()> {
        let (files, holder) = (&self.shared.files, Holder::revision(&revision.entry));
        files.keep(
            holder,
            files.hold(revision.paths.iter().map(crate::data::set_of).collect()).await?,
        );
        Ok(())
    }

    /// Takes a new revision from an entry's repository, or notes why there is none.
    pub(super) async fn reread(&self, known: &Revision) -> Result<(), Status> {
        let fault = self.try_rereading(known).await.err();
        let fault = fault.map(|it| format!("the repository is not in use: {}", it.message()));
        let _turn = self.shelving.lock().await;
        let (db, key) = (&self.shared.db, (known.entry.kind(), known.entry.name.clone()));
        let newest = db.revision(key, None).await.map_err(storage)?;
        let fault = fault.unwrap_or_default();
        match newest.filter(|newest| newest.fault != fault && newest.entry.git == known.entry.git) {
            Some(it) => db.put_revisions(vec![Revision { fault, ..it }]).await.map_err(storage),
            None => Ok(()),
        }
    }

    async fn try_rereading(&self, Revision { entry, .. }: &Revision) -> Result<(), Status> {
        let (author, source) =
            (self.acting_as(&entry.owner).await?, entry.git.clone().unwrap_or_default());
        author.may(crate::access::Action::Submit)?;
        if self.repository(&author, &source)?.is_at(&entry.commit).await.map_err(unreadable)? {
            return Ok(());
        }
        let file_name = entry.file.as_ref().map_or("", |file| &file.file_name);
        let mut reading = self.read_repository(&author, &source, file_name).await?;
        reading.revisions.retain(|it| is_entry(it, entry.kind(), &entry.name));
        if reading.revisions.is_empty() {
            return Err(invalid("git", format!("{file_name} no longer defines `{}`", entry.name)));
        }
        let now = self.shared.db.revision((entry.kind(), entry.name.clone()), None).await;
        if now.map_err(storage)?.is_some_and(|now| now.entry.git == entry.git) {
            self.shelve(&author, reading, None).await?;
        }
        Ok(())
    }

    pub async fn keep_rereading(self) {
        loop {
            let entries = self.shared.db.entries().await.unwrap_or_default();
            for known in entries.iter().filter(|it| it.entry.git.is_some()) {
                if let Err(status) = self.reread(known).await {
                    tracing::warn!(
                        "cannot read `{}` again: {}",
                        known.entry.name,
                        status.message()
                    );
                }
            }
            tokio::time::sleep(REREADING_PERIOD).await;
        }
    }
}

fn is_entry(revision: &Revision, kind: EntryKind, name: &str) -> bool {
    revision.entry.kind() == kind && revision.entry.name == name
}

fn unreadable(error: anyhow::Error) -> Status {
    invalid("git", format!("{error:#}"))
}

/// The folder, and then the content of each path that the description gives as a default.
fn files_of(
    description: &Description,
    folder: Option<&Folder>,
) -> Result<Vec<(GivenPath, smial_cache::Listing)>, String> {
    let mut files = Vec::from_iter(folder.and_then(|folder| folder.at(&folder.directory())));
    for (name, parameter) in description.parameters.iter().filter(|(_, it)| it.kind == Kind::Path) {
        let default = parameter.default.as_ref().and_then(|default| default.as_str());
        let Some(path) = default.filter(|path| !is_url(path)) else { continue };
        if parameter.secret {
            return Err(format!("parameter `{name}` is a secret, and so cannot travel with it"));
        }
        files.push(match folder {
            None => return Err(format!("parameter `{name}` names a file: add the whole folder")),
            Some(folder) => folder.at(path.as_ref()).ok_or_else(|| {
                format!("the default of parameter `{name}` is not a file or folder in its folder")
            })?,
        });
    }
    Ok(files)
}

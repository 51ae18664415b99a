//! The calls on the catalog.

use smial_catalog::{File, advice};
use smial_grpc::catalog_service_server::CatalogService;
use smial_grpc::{
    AddEntriesRequest, AddEntriesResponse, CatalogEntry, EntryKind, Fit, GetEntryRequest,
    GetEntryResponse, ListEntriesRequest, ListEntriesResponse, RefreshEntryRequest,
    RefreshEntryResponse, RemoveEntryRequest, RemoveEntryResponse, SetEntryPublicRequest,
    SetEntryPublicResponse,
};
use tonic::{Request, Response, Status};

use super::{Reply, Service, invalid, storage};
use crate::access::{Action, Caller};
use crate::catalog::{Revision, split_name};
use crate::data::Holder;

#[tonic::async_trait]
impl CatalogService for Service {
    async fn add_entries(&self, request: Request<AddEntriesRequest>) -> Reply<AddEntriesResponse> {
        let caller = Caller::of(&request)?;
        let AddEntriesRequest { source, file_name, public } = request.into_inner();
        let source = source.ok_or_else(|| invalid("source", "give a file, a folder or a URL"))?;
        let reading = self.read_source(&caller, source, &file_name).await?;
        let stored = self.shelve(&caller, reading, public).await?.into_iter();
        let entries = stored.map(|it| it.shown_to(&caller)).collect();
        Ok(Response::new(AddEntriesResponse { entries }))
    }

    async fn list_entries(
        &self,
        request: Request<ListEntriesRequest>,
    ) -> Reply<ListEntriesResponse> {
        let caller = Caller::of(&request)?;
        let seen = self.entries(&caller, request.get_ref().kind()).await?.into_iter();
        let entries = seen.map(|it| CatalogEntry { file: None, ..it.shown_to(&caller) }).collect();
        Ok(Response::new(ListEntriesResponse { entries }))
    }

    async fn get_entry(&self, request: Request<GetEntryRequest>) -> Reply<GetEntryResponse> {
        let (caller, request) = (Caller::of(&request)?, request.into_inner());
        let found = self.entry(&caller, request.kind(), &request.name).await?;
        let (kind, own) = (found.entry.kind(), found.model().map_err(storage)?);
        let revisions = self.shared.db.revisions(kind, found.entry.name.clone()).await;
        let brief =
            |it: Revision| CatalogEntry { json: String::new(), file: None, ..it.shown_to(&caller) };
        let others = self.entries(&caller, EntryKind::Unspecified).await?.into_iter();
        let fits = others.filter(|other| other.entry.kind() != kind).map(|other| {
            let obstacle = obstacle(&own, &other.model()?).unwrap_or_default();
            Ok(Fit { name: other.entry.name, obstacle })
        });
        Ok(Response::new(GetEntryResponse {
            fits: fits.collect::<serde_json::Result<_>>().map_err(storage)?,
            revisions: revisions.map_err(storage)?.into_iter().map(brief).collect(),
            entry: Some(found.shown_to(&caller)),
        }))
    }

    async fn set_entry_public(
        &self,
        request: Request<SetEntryPublicRequest>,
    ) -> Reply<SetEntryPublicResponse> {
        let (caller, request) = (Caller::of(&request)?, request.into_inner());
        let (contests, _turn) = (self.contests.lock().await, self.shelving.lock().await);
        let mut revisions = self.own_entry(&caller, request.kind(), &request.name).await?;
        if request.public {
            self.check_publication(&contests, &revisions[0].entry).await?;
        }
        revisions.iter_mut().for_each(|it| it.entry.public = request.public);
        self.shared.db.put_revisions(revisions).await.map_err(storage)?;
        Ok(Response::new(SetEntryPublicResponse {}))
    }

    async fn refresh_entry(
        &self,
        request: Request<RefreshEntryRequest>,
    ) -> Reply<RefreshEntryResponse> {
        let (caller, request) = (Caller::of(&request)?, request.into_inner());
        let newest = self.own_entry(&caller, request.kind(), &request.name).await?.remove(0);
        if newest.entry.git.is_none() {
            let why = format!("`{}` is not from a repository: add it again", request.name);
            return Err(Status::failed_precondition(why));
        }
        self.reread(&newest).await?;
        let now = self.entry(&caller, newest.entry.kind(), &request.name).await?;
        Ok(Response::new(RefreshEntryResponse { entry: Some(now.shown_to(&caller)) }))
    }

    async fn remove_entry(
        &self,
        request: Request<RemoveEntryRequest>,
    ) -> Reply<RemoveEntryResponse> {
        let (caller, request) = (Caller::of(&request)?, request.into_inner());
        let (contests, _turn) = (self.contests.lock().await, self.shelving.lock().await);
        let revisions = self.own_entry(&caller, request.kind(), &request.name).await?;
        let (kind, name) = (revisions[0].entry.kind(), request.name);
        if contests.values().any(|contest| contest.depends_on(kind, &name)) {
            let why = format!("`{name}` is part of a challenge that has yet to be published");
            return Err(Status::failed_precondition(why));
        }
        self.shared.db.remove_entry(kind, name).await.map_err(storage)?;
        for revision in revisions {
            self.shared.files.release(&Holder::revision(&revision.entry));
        }
        Ok(Response::new(RemoveEntryResponse {}))
    }
}

impl Service {
    pub(super) fn builtin(&self, kind: EntryKind, name: &str) -> Option<Revision> {
        match kind {
            EntryKind::Benchmark => self
                .catalog
                .benchmarks()
                .find(|it| it.name == name)
                .map(|it| Revision::of(kind, it)),
            _ => self.catalog.systems().find(|it| it.name == name).map(|it| Revision::of(kind, it)),
        }
    }

    async fn entries(&self, caller: &Caller, kind: EntryKind) -> Result<Vec<Revision>, Status> {
        let mut all = self.shared.db.entries().await.map_err(storage)?;
        all.extend(self.catalog.benchmarks().map(|it| Revision::of(EntryKind::Benchmark, it)));
        all.extend(self.catalog.systems().map(|it| Revision::of(EntryKind::System, it)));
        let is_wanted = |it: &Revision| kind == EntryKind::Unspecified || it.entry.kind() == kind;
        all.retain(|it| is_wanted(it) && it.is_seen_by(caller));
        all.sort_by(|a, b| (a.entry.kind, &a.entry.name).cmp(&(b.entry.kind, &b.entry.name)));
        Ok(all)
    }

    /// What `NAME` or `NAME@REVISION` means to the caller.
    pub(super) async fn entry(
        &self,
        caller: &Caller,
        kind: EntryKind,
        text: &str,
    ) -> Result<Revision, Status> {
        let ((name, number), mut found) = (split_name(text), Vec::new());
        for each in [EntryKind::Benchmark, EntryKind::System] {
            if kind == each || kind == EntryKind::Unspecified {
                let added = self.shared.db.revision((each, name.to_owned()), number).await;
                let added = added.map_err(storage)?.filter(|it| it.is_seen_by(caller));
                let builtin = self.builtin(each, name).filter(|_| number.unwrap_or(0) == 0);
                found.extend(builtin.or(added));
            }
        }
        match (found.pop(), found.is_empty()) {
            (Some(only), true) => Ok(only),
            (Some(_), false) => Err(invalid("kind", "a benchmark and a system have that name")),
            (None, _) => {
                let seen = self.entries(caller, kind).await?;
                let advice = advice(name, seen.iter().map(|it| it.entry.name.as_str()));
                let kind = kind.name();
                Err(Status::not_found(format!("there is no {kind} `{text:.80}`; {advice}")))
            }
        }
    }

    /// All revisions, newest first, of an entry that the caller may change.
    async fn own_entry(
        &self,
        caller: &Caller,
        kind: EntryKind,
        name: &str,
    ) -> Result<Vec<Revision>, Status> {
        let found = self.entry(caller, kind, name).await?;
        if found.is_builtin() {
            return Err(Status::failed_precondition(format!("`{name}` is built in")));
        }
        caller.may(Action::ActFor(&found.entry.owner))?;
        let revisions = self.shared.db.revisions(found.entry.kind(), name.to_owned()).await;
        let revisions = Some(revisions.map_err(storage)?).filter(|all| !all.is_empty());
        revisions.ok_or_else(|| invalid("name", "give it without a revision"))
    }
}

/// Of two files that define one benchmark and one system between them.
fn obstacle(one: &File, other: &File) -> Option<String> {
    let benchmark = one.benchmarks.first().or(other.benchmarks.first())?;
    benchmark.obstacle(one.systems.first().or(other.systems.first())?)
}

//! How many users, baselines, revisions and reservations there may be.

use std::path::Path;

use prost::Message;
use smial_grpc::add_entries_request::Source;
use smial_grpc::catalog_service_client::CatalogServiceClient;
use smial_grpc::findings_service_client::FindingsServiceClient;
use smial_grpc::scheduling_service_client::SchedulingServiceClient;
use smial_grpc::{
    AddEntriesRequest, DescriptionFile, InviteRequest, ReserveRequest, SetBaselineRequest,
    SignInRequest,
};
use tonic::{Code, Status};

use super::bench::{Authorised, Bench};
use crate::catalog::Revision;

fn database(home: &Path) -> rusqlite::Connection {
    rusqlite::Connection::open(home.join(crate::db::FILE)).unwrap()
}

/// Inserts a row for each `n` from 1 to `count`.
fn fill(home: &Path, table: &str, count: u32, row: &str) {
    let numbers =
        format!("numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT {count})");
    let sql = format!("WITH RECURSIVE {numbers} INSERT INTO {table} SELECT {row} FROM numbers");
    database(home).execute(&sql, []).unwrap();
}

fn as_operator(bench: &Bench) -> Authorised {
    bench.with_token(&bench.coordinator.found().token)
}

#[track_caller]
fn assert_full<T>(outcome: Result<T, Status>, words: &str) {
    let status = outcome.err().expect("it is refused");
    assert!(
        status.code() == Code::ResourceExhausted && status.message().contains(words),
        "{status}"
    );
}

#[tokio::test]
async fn with_no_room_for_another_user_those_who_are_known_still_sign_in() {
    let home = tempfile::tempdir().unwrap();
    let bench = Bench::lasting(home.path()).await;
    fill(home.path(), "users (name, user)", 99_999, "'u' || n, x''");
    bench.sign_in("1", "red").await;
    let invite = |name: &str| InviteRequest { name: name.into(), ..<_>::default() };
    assert_full(bench.operator().invite(invite("tan")).await, "100000 users");
    let stranger = SignInRequest { issuer: "issuer".into(), subject: "2".into(), ..<_>::default() };
    assert_full(bench.operator().sign_in(stranger).await, "100000 users");
    assert_eq!(bench.sign_in("1", "red").await.0, "red");
    bench.operator().invite(invite("red")).await.unwrap();
}

#[tokio::test]
async fn with_no_room_for_another_baseline_one_can_still_be_set_or_removed() {
    let home = tempfile::tempdir().unwrap();
    let bench = Bench::lasting(home.path()).await;
    bench.finish_one(&mut bench.agent().await).await;
    fill(home.path(), "baselines", 999, "'b' || n, 1, 'operator'");
    let set = async |name: &str, count| {
        let request =
            SetBaselineRequest { name: name.into(), experiments: vec!["1".into(); count] };
        FindingsServiceClient::new(as_operator(&bench)).set_baseline(request).await
    };
    set("last", 1).await.unwrap();
    assert_full(set("more", 1).await, "1000 baselines");
    for (name, count) in [("last", 1), ("b1", 0), ("more", 1)] {
        set(name, count).await.unwrap();
    }
}

#[tokio::test]
async fn an_entry_has_a_last_revision() {
    let home = tempfile::tempdir().unwrap();
    let bench = Bench::lasting(home.path()).await;
    let add = async |word: &str| {
        let text = format!("[system]\nname = 'own'\napis = ['count']\ncommand = ['{word}']");
        let file = DescriptionFile { file_name: "own.toml".into(), text, ..<_>::default() };
        let request = AddEntriesRequest { source: Some(Source::File(file)), ..<_>::default() };
        let added = CatalogServiceClient::new(as_operator(&bench)).add_entries(request).await;
        added.map(|it| it.into_inner().entries.remove(0))
    };
    let mut old = Revision { entry: add("a").await.unwrap(), ..Revision::default() };
    old.entry.revision = 9999;
    let sql = "UPDATE catalog SET revision = 9999, stored = ?";
    database(home.path()).execute(sql, [old.encode_to_vec()]).unwrap();
    assert_eq!(add("b").await.unwrap().revision, 10_000);
    assert_full(add("c").await, "10000 revisions");
    assert_eq!(add("b").await.unwrap().revision, 10_000);
}

#[tokio::test]
async fn there_are_no_more_reservations_than_nodes() {
    let home = tempfile::tempdir().unwrap();
    let bench = Bench::lasting(home.path()).await;
    let _agent = bench.agent().await;
    let reserve = async |name: &str, count, holder: String| {
        let (name, duration_ms) = (name.into(), 3_600_000);
        let request = ReserveRequest { name, count, duration_ms, holder, ..<_>::default() };
        let reply = SchedulingServiceClient::new(as_operator(&bench)).reserve(request).await;
        reply.map(drop).map_err(|it| it.message().to_owned())
    };
    assert!(reserve("a", 1, "x".repeat(65)).await.unwrap_err().starts_with("holder:"));
    reserve("a", 1, "red".into()).await.unwrap();
    assert!(reserve("b", 1, "red".into()).await.unwrap_err().contains("only 0 connected nodes"));
    assert!(reserve("b", 0, "red".into()).await.unwrap_err().starts_with("nodes:"));
}

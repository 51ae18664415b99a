//! Creating, opening and deleting shards, and what can go wrong on the way.

use std::fs;

use smial_ordeals::{SmallDisk, fuzz};
use smial_store::{Store, StoreError};
use tempfile::TempDir;

use crate::{dense, new_store, noise, read, seal};

#[test]
fn a_sealed_shard_outlives_its_store_and_can_be_deleted() {
    let (folder, store) = new_store();
    let first_reader = seal(&store, "b", [dense(0, 100, noise(6400))]);
    assert!(read(&seal(&store, "a", []), true).is_empty());

    let store = Store::new(folder.path().to_owned()).unwrap();
    assert_eq!(store.runs().unwrap(), ["a", "b"]);
    assert_eq!(read(&store.open("b", 0).unwrap(), true), read(&first_reader, true));
    assert!(matches!(store.create("b", 0), Err(StoreError::Exists { .. })));
    store.delete("b").unwrap();
    store.delete("b").unwrap();
    assert_eq!(store.runs().unwrap(), ["a"]);
    assert!(matches!(store.open("b", 0), Err(StoreError::Absent { .. })));
}

#[test]
fn an_unsealed_or_newer_shard_is_refused() {
    let (folder, store) = new_store();
    store.create("dropped", 0).unwrap().append(dense(0, 1, Vec::new())).unwrap();
    assert!(matches!(store.open("dropped", 0), Err(StoreError::NotSealed { .. })));

    seal(&store, "newer", []);
    fs::write(folder.path().join("newer/0/SEALED"), "2\n").unwrap();
    assert!(matches!(store.open("newer", 0), Err(StoreError::NewerFormat(2))));
}

#[test]
fn a_run_name_is_a_plain_file_name() {
    let (_folder, store) = new_store();
    for name in ["", ".", "..", "a/b", "a/../b", "a\0", &"x".repeat(129)] {
        assert!(matches!(store.create(name, 0), Err(StoreError::BadRunName(_))), "{name:?}");
    }
    assert!(matches!(store.delete(""), Err(StoreError::BadRunName(_))));
}

#[test]
fn a_changed_byte_is_noticed() {
    let (folder, store) = new_store();
    drop(seal(&store, "run", [dense(0, 100, noise(100_000))]));
    let files =
        fs::read_dir(folder.path().join("run/0")).unwrap().map(|entry| entry.unwrap().path());
    let largest = files.max_by_key(|path| path.metadata().unwrap().len()).unwrap();
    let mut bytes = fs::read(&largest).unwrap();
    bytes[50_000] ^= 1;
    fs::write(&largest, bytes).unwrap();

    let shard = store.open("run", 0).unwrap();
    assert!(matches!(shard.records(true).next(), Some(Err(StoreError::Damaged(_)))));
    assert_eq!(read(&shard, false)[0].len(), 100, "a read without payloads does not touch them");
}

#[test]
fn a_full_disk_fails_the_run_and_spares_earlier_ones() {
    let folder = TempDir::new().unwrap();
    let Some(_disk) = SmallDisk::mount(folder.path().to_owned(), 16) else { return };
    let store = Store::new(folder.path().to_owned()).unwrap();
    let earlier = read(&seal(&store, "earlier", [dense(0, 100, noise(6400))]), true);

    // Small payloads go into the database, and large ones into their file.
    for (run, len, batches) in
        [("at-seal", 1000, 9000), ("database", 1000, 100_000), ("file", 1 << 20, 500)]
    {
        let batch = dense(0, 1, noise(len));
        let mut writer = store.create(run, 0).unwrap();
        let appended = (0..batches).try_for_each(|_| writer.append(batch.clone()));
        assert_eq!(appended.is_err(), run != "at-seal");
        let sealed = writer.seal();
        assert!(sealed.is_err());
        assert!(matches!(appended.and(sealed), Err(StoreError::DiskFull(_))), "{run}");
        assert_eq!(read(&store.open("earlier", 0).unwrap(), true), earlier);
        store.delete(run).unwrap();
    }
    assert_eq!(read(&seal(&store, "later", [dense(0, 100, noise(6400))]), true), earlier);
}

#[test]
fn damage_to_any_file_gives_an_error_or_the_same_records() {
    let (folder, store) = new_store();
    let batches = [dense(0, 10, noise(2000)), dense(5000, 10, vec![1; 2000])];
    let records = read(&seal(&store, "run", batches), true);
    for entry in folder.path().join("run/0").read_dir().unwrap() {
        let (name, path) = entry.map(|it| (it.file_name(), it.path())).unwrap();
        let name = name.to_str().unwrap();
        if !(["SEALED", "CURRENT", "PAYLOADS"].contains(&name)
            || name.starts_with("MANIFEST")
            || name.ends_with(".sst"))
        {
            continue;
        }
        let sound = fs::read(&path).unwrap();
        fuzz(40, &sound, |bytes| {
            fs::write(&path, bytes).unwrap();
            let found: Result<Vec<_>, _> = store.open("run", 0)?.records(true).collect();
            found.map(|found| assert_eq!(found, records, "{name}"))
        });
        fs::write(&path, sound).unwrap();
    }
}

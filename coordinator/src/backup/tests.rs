use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{backup, restore};
use crate::db::{self, Database, Reserve};

const LOG: &str = "a line that is easy to find";

fn write(path: PathBuf, content: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// A folder with a data folder `home`, and its backup `backup.tar`.
fn backed_up() -> TempDir {
    let folder = TempDir::new().unwrap();
    let home = folder.path().join("home");
    for name in ["logs/1/system.log", "authority.key", "catalog/a.toml", "nodes/local/records/1"] {
        write(home.join(name), LOG);
    }
    let _live = Database::open(&home.join(db::FILE), Reserve::of(&home)).unwrap();
    backup(&home, &folder.path().join("backup.tar")).unwrap();
    folder
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn all_but_the_agents_folders_come_back_and_stay_private() {
    let folder = backed_up();
    let (archive, home) = (folder.path().join("backup.tar"), folder.path().join("new"));
    assert_eq!(restore(&archive, &home, false).unwrap().1, None);
    for name in ["logs/1/system.log", "authority.key", "catalog/a.toml"] {
        assert_eq!(fs::read_to_string(home.join(name)).unwrap(), LOG);
    }
    assert!(!home.join("nodes").exists());
    assert_eq!(
        [&archive, &home.join("authority.key"), &home].map(|it| mode(it)),
        [0o600, 0o600, 0o700]
    );
}

#[test]
fn nothing_is_overwritten() {
    let folder = backed_up();
    let (archive, home) = (folder.path().join("backup.tar"), folder.path().join("home"));
    assert!(backup(&home, &archive).unwrap_err().to_string().contains("exists"));
    assert!(backup(&home, &home.join("inside.tar")).unwrap_err().to_string().contains("outside"));
    write(home.join("authority.key"), "newer");
    assert!(restore(&archive, &home, false).unwrap_err().to_string().contains("--replace"));
    let aside = restore(&archive, &home, true).unwrap().1.unwrap();
    assert_eq!(fs::read_to_string(aside.join("authority.key")).unwrap(), "newer");
    assert_eq!(fs::read_to_string(home.join("authority.key")).unwrap(), LOG);
    assert!(home.join("nodes/local/records/1").exists());
}

#[test]
fn replacing_a_folder_revives_no_right_and_no_id() {
    let folder = backed_up();
    let (archive, home) = (folder.path().join("second.tar"), folder.path().join("home"));
    let database = || rusqlite::Connection::open(home.join(db::FILE)).unwrap();
    let add = "INSERT INTO experiments (state, one_off, head, plan, details) VALUES (6, 0, x'', x'', x'')";
    let before =
        "INSERT INTO tokens VALUES ('kept', x'01', 1, 0, NULL), ('leaked', x'02', 1, 0, NULL);
        INSERT INTO users (name, user) VALUES ('red', x'01');
        INSERT INTO passes VALUES (x'03', 'red', 0, 0);
        INSERT INTO nodes (name, standing) VALUES ('n', 1)";
    database().execute_batch(&format!("{add}; {before}")).unwrap();
    write(home.join("token"), "leaked");
    backup(&home, &archive).unwrap();
    let since = "DELETE FROM tokens WHERE name = 'leaked'; DELETE FROM passes;
        UPDATE users SET user = x'02'; UPDATE nodes SET standing = 4";
    database().execute_batch(&format!("{add}; {since}")).unwrap();
    write(home.join("token"), "new");

    restore(&archive, &home, true).unwrap();
    database().execute_batch(add).unwrap();
    for (query, expected) in [
        ("group_concat(name) FROM tokens", "kept"),
        ("'' || count(*) FROM passes", "0"),
        ("hex(user) FROM users", "02"),
        ("'' || standing FROM nodes", "4"),
        ("group_concat(id ORDER BY id) FROM experiments", "1,3"),
    ] {
        let found = database().query_row(&format!("SELECT {query}"), [], |row| row.get(0));
        assert_eq!(found, Ok(expected.to_owned()), "{query}");
    }
    assert_eq!(fs::read_to_string(home.join("token")).unwrap(), "new");
}

#[test]
fn replacing_an_older_folder_leaves_the_backups_rights() {
    let folder = backed_up();
    let [home, standby, older, newer] =
        ["home", "standby", "older.tar", "newer.tar"].map(|name| folder.path().join(name));
    let database = |home: &Path| rusqlite::Connection::open(home.join(db::FILE)).unwrap();
    database(&home).execute_batch("INSERT INTO users (name, user) VALUES ('red', x'01')").unwrap();
    write(home.join("token"), "leaked");
    backup(&home, &older).unwrap();
    restore(&older, &standby, false).unwrap();
    let since = "INSERT INTO experiments (state, one_off, head, plan, details)
            VALUES (6, 0, x'', x'', x'');
        INSERT INTO tokens VALUES ('new', x'01', 1, 0, NULL); UPDATE users SET user = x'02'";
    database(&home).execute_batch(since).unwrap();
    write(home.join("token"), "new");
    backup(&home, &newer).unwrap();

    restore(&newer, &standby, true).unwrap();
    let query = "SELECT tokens.name || hex(user) FROM tokens, users";
    assert_eq!(database(&standby).query_row(query, [], |row| row.get(0)), Ok("new02".to_owned()));
    assert_eq!(fs::read_to_string(standby.join("token")).unwrap(), "new");
}

#[test]
fn a_backup_that_is_cut_damaged_or_newer_changes_nothing() {
    let folder = backed_up();
    let (archive, home) = (folder.path().join("backup.tar"), folder.path().join("home"));
    let sound = fs::read(&archive).unwrap();
    let edited = |old: &str, new: &str| {
        let at = sound.windows(old.len()).position(|it| it == old.as_bytes()).unwrap();
        [&sound[..at], new.as_bytes(), &sound[at + new.len()..]].concat()
    };
    write(home.join("authority.key"), "newer");
    for (bytes, why) in [
        (sound[..sound.len() - 2048].to_vec(), "cut short"),
        (sound[..5000].to_vec(), "cut short"),
        (edited(LOG, "A"), "damaged"),
        (edited("\"version\":1", "\"version\":2"), "newer Smial"),
        (b"no archive".to_vec(), "not a backup"),
    ] {
        fs::write(&archive, bytes).unwrap();
        let error = format!("{:#}", restore(&archive, &home, true).unwrap_err());
        assert!(error.contains(why), "{error}");
        assert_eq!(fs::read_to_string(home.join("authority.key")).unwrap(), "newer");
    }
}

#[test]
fn a_fuzzed_backup_is_refused_or_restored_whole() {
    let folder = backed_up();
    let archive = folder.path().join("backup.tar");
    let sound = fs::read(&archive).unwrap();
    // The database, which is most of it, lies between the entries at either end.
    for part in [0..2048, sound.len() - 6144..sound.len()] {
        smial_ordeals::fuzz(20, &sound[part.clone()], |bytes| {
            fs::write(&archive, [&sound[..part.start], bytes, &sound[part.end..]].concat())?;
            let home = TempDir::new()?;
            restore(&archive, home.path(), false)?;
            for name in ["logs/1/system.log", "authority.key", "catalog/a.toml"] {
                assert_eq!(fs::read_to_string(home.path().join(name)).unwrap(), LOG);
            }
            anyhow::Ok(())
        });
    }
}

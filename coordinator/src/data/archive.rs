//! A member's image archive, made safe for an engine that others use too.

use std::fs::File;
use std::io::{BufWriter, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use smial_cache::{Blob, search_archive};

const MANIFEST: &str = "manifest.json";
/// The other places where an archive gives names to its images.
const NAME_LISTS: [&str; 3] = ["repositories", "index.json", "oci-layout"];
const MAX_JSON_BYTES: u64 = 4 << 20;

/// Copies the image `id` without its names, which loading it would take from other images. An
/// engine that has the ID loads nothing, so the archive must prove that it holds that image.
pub fn anonymise(archive: &Path, id: &str, (copy, most_bytes): (&File, u64)) -> Result<()> {
    let mut builder = tar::Builder::new(BufWriter::new(copy));
    let (mut images, mut has_config, mut bytes) = (Vec::<Value>::new(), false, 0u64);
    search_archive(File::open(archive)?, |mut entry| {
        let (mut header, path) = (entry.header().clone(), entry.path()?.into_owned());
        bytes = bytes.saturating_add(entry.size()).saturating_add(512);
        ensure!(bytes <= most_bytes, "unpacked, it does not fit your quota");
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name == MANIFEST {
            images = serde_json::from_reader(entry.take(MAX_JSON_BYTES)).context(MANIFEST)?;
        } else if name.contains(id) && entry.size() <= MAX_JSON_BYTES {
            let mut config = Vec::new();
            entry.read_to_end(&mut config)?;
            has_config = Blob::of(&config).digest.to_string() == id;
            builder.append_data(&mut header, &path, &config[..])?;
        } else if !NAME_LISTS.contains(&&*name) {
            builder.append_data(&mut header, &path, entry)?;
        }
        Ok(None::<()>)
    })?;
    images.retain(|image| image["Config"].as_str().is_some_and(|config| config.contains(id)));
    let mut image = images.pop().filter(|_| has_config).context("it does not hold that image")?;
    image["RepoTags"] = Value::Null;
    let (manifest, mut header) = (Value::from([image]).to_string(), tar::Header::new_gnu());
    header.set_size(manifest.len() as u64);
    header.set_mode(0o644);
    builder.append_data(&mut header, MANIFEST, manifest.as_bytes())?;
    builder.into_inner()?.into_inner().map_err(std::io::IntoInnerError::into_error)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::write::GzEncoder;
    use smial_cache::images_in;

    use super::*;

    const CONFIG: &[u8] = br#"{"os": "linux"}"#;

    fn id() -> String {
        Blob::of(CONFIG).digest.to_string()
    }

    fn manifest() -> String {
        format!(r#"[{{"Config": "{}.json", "RepoTags": ["own:1"], "Layers": ["layer"]}}]"#, id())
    }

    fn saved(layer: &str, manifest: &[u8]) -> Vec<u8> {
        let (mut builder, config) = (tar::Builder::new(Vec::new()), format!("{}.json", id()));
        for (name, content) in [(layer, &b"files"[..]), (&config, CONFIG), (MANIFEST, manifest)] {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            builder.append_data(&mut header, name, content).unwrap();
        }
        builder.into_inner().unwrap()
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    /// Gives the names in the archive, once its copy is seen to have none.
    fn take_in(bytes: &[u8]) -> Result<Vec<(String, String)>> {
        let folder = tempfile::tempdir()?;
        let [given, copy] = ["given", "copy"].map(|name| folder.path().join(name));
        std::fs::write(&given, bytes)?;
        let names = images_in(File::open(&given)?, None);
        anonymise(&given, &id(), (&File::create(&copy)?, 1 << 30))?;
        assert!(images_in(File::open(&copy)?, None).is_err());
        names
    }

    #[test]
    fn a_fuzzed_archive_is_refused_or_loses_its_names() {
        let sound = saved(&"layer".repeat(30), manifest().as_bytes());
        for sound in [gzip(&sound), sound] {
            assert_eq!(take_in(&sound).unwrap(), [("own:1".into(), format!("sha256:{}", id()))]);
            smial_ordeals::fuzz(300, &sound, take_in);
        }
        smial_ordeals::fuzz(300, manifest().as_bytes(), |it| take_in(&saved("layer", it)));
    }

    #[test]
    fn an_archive_with_an_endless_name_or_no_end_is_refused() {
        let (long, short) = ("a".repeat(2 << 20), saved("layer", manifest().as_bytes()));
        for (bytes, cause) in [
            (saved(&long, manifest().as_bytes()), "one of its headers has over 1 MiB"),
            (short[..514].to_vec(), "it is not a whole tar archive"),
        ] {
            for bytes in [gzip(&bytes), bytes] {
                assert_eq!(take_in(&bytes).unwrap_err().to_string(), cause);
            }
        }
    }
}

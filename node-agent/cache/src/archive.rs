//! Finds the images in an archive that `docker save` wrote.

use std::fs::File;
use std::io::Read;

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;

use crate::{Digest, search_archive};

const MAX_MANIFEST_BYTES: u64 = 16 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listed {
    /// `HEX.json` up to Docker 24, and `blobs/sha256/HEX` since.
    config: String,
    repo_tags: Option<Vec<String>>,
}

/// Each name in the archive, or else `name` alone, with its image's ID. This blocks.
pub fn images_in(archive: File, name: Option<String>) -> Result<Vec<(String, String)>> {
    let images = images(archive).map_err(|it| anyhow!("{it:#}; write it with `docker save`"))?;
    let named = |(id, names): &(String, Vec<String>)| {
        Vec::from_iter(names.iter().map(|name| (name.clone(), id.clone())))
    };
    match (name, &images[..]) {
        (Some(name), [(id, _)]) => Ok(vec![(name, id.clone())]),
        (Some(_), _) => bail!("a name is for one image, not {}", images.len()),
        (None, _) => Some(Vec::from_iter(images.iter().flat_map(named)))
            .filter(|named| !named.is_empty())
            .context("no image in it has a name, so give one (on the command line, with --name)"),
    }
}

/// The ID of each image, with its names.
fn images(archive: File) -> Result<Vec<(String, Vec<String>)>> {
    let listed: Option<Vec<Listed>> = search_archive(archive, |entry| {
        let is_manifest = entry.path()?.file_name().is_some_and(|name| name == "manifest.json");
        Ok(is_manifest
            .then(|| serde_json::from_reader(entry.take(MAX_MANIFEST_BYTES)))
            .transpose()?)
    })?;
    let listed = listed.context("it has no manifest.json")?;
    let image = |Listed { config, repo_tags }| {
        let id: Digest =
            config.trim_end_matches(".json").rsplit(['/', ':']).next()?.parse().ok()?;
        Some((format!("sha256:{id}"), repo_tags.unwrap_or_default()))
    };
    listed.into_iter().map(image).collect::<Option<_>>().context("its manifest gives no ID")
}

//! Reads repositories with the `git` program.

use std::path::{Component, Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use smial_cache::{ByteSize, MAX_LISTING_BYTES};
use smial_grpc::GitSource;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

const PATIENCE: Duration = Duration::from_secs(120);
pub const MAX_REPOSITORY_BYTES: u64 = 4 << 30;
/// Git cannot bound a download, but it keeps one in a single file, which the kernel can bound.
const WITHIN_FILE_SIZE: &str = r#"trap '' XFSZ; ulimit -f "$0" 2>/dev/null; exec git "$@""#;
const ULIMIT_BLOCK_BYTES: u64 = 512;

pub struct Repository<'a> {
    pub source: &'a GitSource,
    /// It may be on this machine, and is read with the coordinator's own keys and settings.
    pub is_trusted: bool,
    /// Of its download, and of its files.
    pub most_bytes: u64,
}

impl Repository<'_> {
    /// An error ends a sentence about the source.
    pub fn check(&self) -> Result<(), &'static str> {
        let GitSource { url, reference, folder } = self.source;
        let url = Url::parse(url).map_err(|_| "must be a URL, such as https://HOST/PATH.git")?;
        if url.password().is_some() || !url.username().is_empty() && url.scheme() != "ssh" {
            return Err("holds credentials, which would be stored");
        }
        if reference.starts_with('-') || reference.len() + folder.len() + url.as_str().len() > 4096
        {
            return Err("has a reference that cannot be a branch or a tag");
        }
        let is_inside = Path::new(folder).components().all(|it| matches!(it, Component::Normal(_)));
        is_inside.then_some(()).ok_or("has a folder that is not inside the repository")
    }

    pub async fn is_at(&self, commit: &str) -> Result<bool> {
        let reference = Some(self.source.reference.as_str()).filter(|it| !it.is_empty());
        let reference = reference.unwrap_or("HEAD");
        // The second pattern gives the commit that an annotated tag points to.
        let words = ["ls-remote", "--", &self.url(), reference, &format!("{reference}^{{}}")];
        let found = self.git(Path::new("/"), &words).await?;
        Ok(found.lines().any(|line| line.split_whitespace().next() == Some(commit)))
    }

    /// Writes its files into the empty folder `target`. Gives the commit, and the wanted folder.
    pub async fn check_out(&self, target: &Path) -> Result<(String, PathBuf)> {
        let GitSource { reference, folder, .. } = self.source;
        let (branch, url) = (format!("--branch={reference}"), self.url());
        let mut words = vec!["clone", "--quiet", "--depth=1", "--template=", "--no-checkout"];
        words.extend((!reference.is_empty()).then_some(branch.as_str()));
        words.extend(["--", &url, "."]);
        self.git(target, &words).await?;
        let commit = self.git(target, &["rev-parse", "HEAD"]).await?;
        // A small download can stand for any number of files, of any size.
        let listing = self.git(target, &["ls-tree", "-r", "-t", "-l", "HEAD"]).await?;
        let sizes = listing.lines().filter_map(|it| it.split_whitespace().nth(3)?.parse().ok());
        ensure!(sizes.fold(0, u64::saturating_add) <= self.most_bytes, self.too_large());
        self.git(target, &["reset", "--quiet", "--hard"]).await?;
        tokio::fs::remove_dir_all(target.join(".git")).await?;
        ensure!(target.join(folder).is_dir(), "it has no folder `{folder}`");
        Ok((commit.trim().to_owned(), target.join(folder)))
    }

    /// As it was parsed when it was checked, which git might have done otherwise.
    fn url(&self) -> String {
        Url::parse(&self.source.url).map(String::from).unwrap_or_default()
    }

    fn too_large(&self) -> String {
        format!("it has over {}; give large data sets by URL", ByteSize(self.most_bytes))
    }

    async fn git(&self, directory: &Path, words: &[&str]) -> Result<String> {
        let mut git = Command::new("sh");
        git.args(["-c", WITHIN_FILE_SIZE, &(self.most_bytes / ULIMIT_BLOCK_BYTES).to_string()]);
        // A link becomes a plain file, so that none leads to a file of this machine.
        git.args(["-c", "core.symlinks=false"]);
        let mut protocols = "http:https:ssh:file";
        if !self.is_trusted {
            protocols = "http:https";
            git.env_remove("HOME").env("GIT_CONFIG_GLOBAL", "/dev/null");
            git.args(["-c", "http.followRedirects=false", "-c", "credential.helper="]);
        }
        git.env("GIT_ALLOW_PROTOCOL", protocols).env("GIT_TERMINAL_PROMPT", "0");
        git.env("LC_ALL", "C").args(words).current_dir(directory).kill_on_drop(true);
        git.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut git = git.spawn().context("cannot run git")?;
        let (output, complaint) = (text_of(git.stdout.take()), text_of(git.stderr.take()));
        let run = async { tokio::try_join!(output, complaint, async { Ok(git.wait().await?) }) };
        let ended = tokio::time::timeout(PATIENCE, run).await;
        let (output, complaint, status) = ended.context("git took too long")??;
        ensure!(!complaint.contains("File too large"), self.too_large());
        let fatal = complaint.lines().find_map(|line| line.strip_prefix("fatal: "));
        ensure!(status.success(), "git: {:.512}", fatal.unwrap_or(complaint.trim()));
        Ok(output)
    }
}

async fn text_of(pipe: Option<impl AsyncRead + Unpin>) -> Result<String> {
    let (mut bytes, most) = (Vec::new(), MAX_LISTING_BYTES as u64);
    pipe.context("git has no output")?.take(most + 1).read_to_end(&mut bytes).await?;
    ensure!(bytes.len() as u64 <= most, "git lists over {} of names", ByteSize(most));
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks out, within 1 MiB, the tree whose ID `script` prints.
    async fn check_out(script: &str) -> Result<Vec<u8>> {
        let [origin, target] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let script = format!(
            r#"git init -q; blob() {{ git hash-object -w --stdin; }}
            tree() {{ for n in $(seq $1); do printf "$2\t$4$n\n" $3; done | git mktree; }}
            files() {{ tree $1 '100644 blob %s' $2; }}
            git update-ref HEAD $(git -c user.name=t -c user.email=t@t.invalid \
                commit-tree -m t $({script}))"#
        );
        let made = Command::new("sh").args(["-ec", &script]).current_dir(&origin).status().await;
        assert!(made.unwrap().success());
        let url = format!("file://{}", origin.path().display());
        let source = GitSource { url, ..GitSource::default() };
        let repository = Repository { source: &source, is_trusted: true, most_bytes: 1 << 20 };
        let outcome = repository.check_out(target.path()).await;
        assert_eq!(outcome.is_ok(), target.path().join("1").exists());
        Ok(std::fs::read(outcome?.1.join("1"))?)
    }

    #[tokio::test]
    async fn a_repository_that_is_too_large_is_refused_before_its_files_are_written() {
        assert_eq!(check_out("files 3 $(echo a | blob)").await.unwrap(), b"a\n");
        let endless = "t=$(files 10 $(blob </dev/null)); for _ in $(seq 9); do \
                       t=$(tree 10 '040000 tree %s' $t $(printf %0200d 0)); done; echo $t";
        for (script, cause) in [
            ("files 1 $(head -c 2000000 /dev/urandom | blob)", "it has over 1.0 MiB"),
            ("files 3 $(head -c 500000 /dev/zero | blob)", "it has over 1.0 MiB"),
            (endless, "git lists over 64.0 MiB"),
        ] {
            let error = check_out(script).await.unwrap_err().to_string();
            assert!(error.contains(cause), "{script}: {error}");
        }
    }
}

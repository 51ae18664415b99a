//! `smial export`

use std::fs::Permissions;
use std::io::{BufWriter, IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;
use smial_grpc::{GetRequest, RecordsRequest};
use smial_rdf::{JSON_LD, RdfFormat, TURTLE};
use smial_report::records::{Encoding, Verdicts, Writer};
use smial_transport::Batch;

use super::report::unwritable;
use crate::failure::{Failure, Result};
use crate::output::Output;
use crate::platform::{Need, Platform};
use crate::selection;

#[derive(clap::Args)]
pub struct Export {
    /// An experiment's ID. For RDF also IDs such as 3,5-9, a baseline, a series or `tag:TEXT`
    #[arg(required = true, value_name = "ID")]
    selections: Vec<String>,
    /// [default: what the file's ending says, or else csv; with --json and no file, JSON lines]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file in place of standard output
    #[arg(short, long = "output", value_name = "FILE")]
    output: Option<PathBuf>,
    /// Add each task's expected result and response
    #[arg(long)]
    payloads: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// The records
    Csv,
    /// The records
    Parquet,
    /// The result, as RDF
    Turtle,
    /// The result, as RDF
    JsonLd,
}

impl Export {
    pub async fn execute(self, output: Output) -> Result<()> {
        let format = self.format.unwrap_or_else(|| {
            let ending = self.output.as_ref().and_then(|path| path.extension()?.to_str());
            match &*ending.unwrap_or_default().to_lowercase() {
                "parquet" => Format::Parquet,
                "ttl" => Format::Turtle,
                "jsonld" => Format::JsonLd,
                _ => Format::Csv,
            }
        });
        let Some(path) = &self.output else {
            let sink = std::io::stdout();
            return match format {
                Format::Csv if output.json => self.records(Encoding::JsonLines, sink).await,
                Format::Parquet | Format::Turtle if output.json => Err(needs_file()),
                Format::Parquet if sink.is_terminal() => Err(needs_file()),
                _ => self.write(format, sink).await,
            }
            .map(drop);
        };
        let count = self.write_file(format, path).await?;
        let what =
            if matches!(format, Format::Csv | Format::Parquet) { "records" } else { "results" };
        output.print(
            || json!({ "id": self.selections.join(" "), "file": path.to_string_lossy(), what: count }),
            || format!("Wrote {count} {what} to {}", path.display()),
        )
    }

    /// A regular file appears, or is replaced, only once it is whole.
    async fn write_file(&self, format: Format, path: &Path) -> Result<usize> {
        let refuse = unwritable(path);
        let existing = path.metadata().ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return self.write(format, std::fs::File::create(path).map_err(refuse)?).await;
        }
        let target = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(refuse)?;
        let draft = tempfile::Builder::new()
            .permissions(existing.map_or(Permissions::from_mode(0o666), |it| it.permissions()))
            .tempfile_in(target.parent().unwrap_or(&target))
            .map_err(refuse)?;
        let mut interrupts = crate::signals::Interrupts::catch()?;
        let count = tokio::select! {
            count = self.write(format, draft.as_file()) => count?,
            () = interrupts.next() => return Err(anyhow::anyhow!("interrupted").into()),
        };
        draft.persist(target).map_err(|error| refuse(error.error))?;
        Ok(count)
    }

    async fn write(&self, format: Format, sink: impl Write + Send) -> Result<usize> {
        match format {
            Format::Csv => self.records(Encoding::Csv, sink).await,
            Format::Parquet => self.records(Encoding::Parquet, sink).await,
            Format::Turtle => self.results(TURTLE, sink).await,
            Format::JsonLd => self.results(JSON_LD, sink).await,
        }
    }

    async fn results(&self, format: RdfFormat, sink: impl Write) -> Result<usize> {
        if self.payloads {
            return Err(Failure::Usage("--payloads goes with records: csv or parquet".into()));
        }
        let experiments = selection::fetch_all(&self.selections).await?.into_iter();
        let experiments = Vec::from_iter(experiments.map(smial_analysis::for_export));
        let mut sink = BufWriter::new(sink);
        smial_rdf::write(&experiments, format, &mut sink)?;
        writeln!(sink).and_then(|()| sink.flush())?;
        Ok(experiments.len())
    }

    async fn records(&self, encoding: Encoding, sink: impl Write + Send) -> Result<usize> {
        let [id] = &self.selections[..] else {
            return Err(Failure::Usage("records are exported for one experiment at a time".into()));
        };
        let mut writer = Writer::new(sink, encoding, self.payloads)?;
        let mut written = 0;
        Platform::with(Need::Records, async |platform| {
            let found = platform.client.get(GetRequest { id: id.clone() }).await?.into_inner();
            let verdicts = Verdicts::of(&found.experiment.unwrap_or_default());
            let without_payloads = !self.payloads && !verdicts.needs_payloads();
            let request = RecordsRequest { id: id.clone(), without_payloads, only: None };
            // Records always come in the same order, so a second try can go on from the first.
            let mut repeated = written;
            let mut responses = platform.client.records(request).await?.into_inner();
            while let Some(response) = responses.message().await? {
                let batch = Batch::try_from(response.batch.unwrap_or_default());
                let mut batch = batch.map_err(anyhow::Error::new)?;
                if repeated > 0 {
                    repeated -= batch.split_to(repeated).len();
                }
                writer.write(&batch, &verdicts)?;
                written += batch.len();
            }
            Ok(())
        })
        .await?;
        writer.finish()?;
        Ok(written)
    }
}

fn needs_file() -> Failure {
    Failure::Usage("this format needs a file: give -o FILE".into())
}

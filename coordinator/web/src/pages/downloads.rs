//! An experiment's files. Logs and records stream through, and break off if their source does.

use std::io::{self, Write};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::Path;
use axum::http::{Request, header};
use axum::response::{IntoResponse, Response};
use futures::{TryStreamExt, stream};
use parking_lot::Mutex;
use smial_grpc::{LogsRequest, RecordsRequest};
use smial_report::records::{Encoding, Verdicts, Writer};
use smial_transport::Batch;

use crate::problem::{Problem, Result};
use crate::view::runs;
use crate::visit::Visit;

pub fn attachment(name: &str, media_type: &'static str, body: impl Into<Body>) -> Response {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "_");
    let disposition = [(header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\""))];
    (disposition, [(header::CONTENT_TYPE, media_type)], body.into()).into_response()
}

pub async fn log(visit: Visit, Path(id): Path<String>) -> Result<Response> {
    let component = visit.query.text("component");
    let name = format!("{id}-{component}.log");
    let request = LogsRequest { id, component, ..LogsRequest::default() };
    let pieces = visit.api.experiments().logs(request).await?.into_inner().map_ok(|it| it.data);
    Ok(attachment(&name, "text/plain; charset=utf-8", Body::from_stream(pieces)))
}

pub async fn turtle(visit: Visit, Path(id): Path<String>) -> Result<Response> {
    result(&visit, &id, "ttl", "text/turtle").await
}

pub async fn json_ld(visit: Visit, Path(id): Path<String>) -> Result<Response> {
    result(&visit, &id, "jsonld", "application/ld+json").await
}

async fn result(
    visit: &Visit,
    id: &str,
    ending: &str,
    media_type: &'static str,
) -> Result<Response> {
    let request = Request::get(runs::href(id)).body(Body::empty()).map_err(Problem::internal)?;
    let response = visit.api.fetch(request, media_type).await?;
    Ok(attachment(&format!("{id}.{ending}"), media_type, response.into_body()))
}

pub async fn csv(visit: Visit, Path(id): Path<String>) -> Result<Response> {
    let name = format!("{id}.csv");
    Ok(attachment(&name, "text/csv; charset=utf-8", records(&visit, id, Encoding::Csv).await?))
}

pub async fn parquet(visit: Visit, Path(id): Path<String>) -> Result<Response> {
    let name = format!("{id}.parquet");
    Ok(attachment(
        &name,
        "application/vnd.apache.parquet",
        records(&visit, id, Encoding::Parquet).await?,
    ))
}

async fn records(visit: &Visit, id: String, encoding: Encoding) -> Result<Body> {
    let verdicts = Arc::new(Verdicts::of(&super::experiment::load(visit, &id).await?));
    let request = RecordsRequest { id, without_payloads: !verdicts.needs_payloads(), only: None };
    let batches = visit.api.experiments().records(request).await?.into_inner();
    let written = Written::default();
    let start = Some((batches, Writer::new(written.clone(), encoding, false)?, written, verdicts));
    Ok(Body::from_stream(stream::try_unfold(start, async |state| {
        let Some((mut batches, mut writer, written, verdicts)) = state else { return Ok(None) };
        let Some(response) = batches.message().await? else {
            writer.finish()?;
            return Ok(Some((written.take(), None)));
        };
        let batch = Batch::try_from(response.batch.unwrap_or_default())?;
        let write = move || writer.write(&batch, &verdicts).map(|()| (writer, verdicts));
        let (writer, verdicts) = tokio::task::spawn_blocking(write).await??;
        anyhow::Ok(Some((written.take(), Some((batches, writer, written, verdicts)))))
    })))
}

/// What a writer has put out and the browser has yet to get.
#[derive(Clone, Default)]
struct Written(Arc<Mutex<Vec<u8>>>);

impl Written {
    fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.0.lock())
    }
}

impl Write for Written {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

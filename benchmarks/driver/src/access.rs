//! What a server needs to let requests in. Parameters are kept with a result, so they only name the
//! file or the variable that holds a secret, and no message here quotes what it found there.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use smial_files::{lines, read_text};

/// A shorter header value is no secret, and hiding it would garble messages.
const SHORTEST_TOKEN: usize = 8;

/// Whoever submits also chooses the URL, so a node's other variables must be out of reach.
const SECRET_PREFIX: &str = "SMIAL_SECRET_";

/// The parameters that say how to get in.
#[derive(Debug, Default, Deserialize)]
pub struct AccessParameters {
    credentials_file: Option<PathBuf>,
    credentials_env: Option<String>,
    headers_file: Option<PathBuf>,
    headers_env: Option<String>,
    ca_file: Option<PathBuf>,
}

impl AccessParameters {
    /// Reads what the parameters refer to.
    pub fn resolve(&self) -> Result<Access> {
        let (file, variable) = (self.credentials_file.as_deref(), self.credentials_env.as_deref());
        let credentials = Credentials::read("credentials", file, variable)?;
        let text =
            read_secret("headers", self.headers_file.as_deref(), self.headers_env.as_deref())?;
        let headers = parse_headers(&text.unwrap_or_default())?;
        Ok(Access { credentials, headers, ca_file: self.ca_file.clone() })
    }
}

/// Credentials, headers and trust for one server.
#[derive(Clone, Default)]
pub struct Access {
    pub credentials: Option<Credentials>,
    /// Sent with every request, in place of any of the same name.
    pub headers: HeaderMap,
    /// Certificates in PEM to trust, in place of the system's.
    pub ca_file: Option<PathBuf>,
}

impl Access {
    /// The same trust and no secrets: what another origin gets.
    pub fn anonymous(&self) -> Self {
        Self { ca_file: self.ca_file.clone(), ..Self::default() }
    }

    /// Every text that must not be recorded should a server echo it, longest first.
    pub(crate) fn secrets(&self) -> Vec<String> {
        let values = self.headers.values().map(|value| String::from_utf8_lossy(value.as_bytes()));
        let mut secrets: Vec<String> = Vec::new();
        for value in values {
            let parts = value.split([' ', '=', ';']).chain([&*value]);
            secrets.extend(parts.filter(|part| part.len() >= SHORTEST_TOKEN).map(str::to_owned));
        }
        if let Some(credentials) = &self.credentials {
            secrets.extend([credentials.password.clone(), credentials.base64()]);
        }
        secrets.retain(|secret| !secret.is_empty());
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets
    }
}

/// A user's name and password.
#[derive(Clone)]
pub struct Credentials {
    pub(crate) user: String,
    pub(crate) password: String,
}

impl Credentials {
    /// Reads `USER:PASSWORD` from where the parameter `NAME_file` or `NAME_env` points.
    pub fn read(name: &str, file: Option<&Path>, variable: Option<&str>) -> Result<Option<Self>> {
        let Some(text) = read_secret(name, file, variable)? else { return Ok(None) };
        let line = text.trim_matches(['\r', '\n']);
        let parts = line.split_once(':').filter(|_| !line.contains(char::is_control));
        let (user, password) =
            parts.with_context(|| format!("the {name} must be one line: USER:PASSWORD"))?;
        Ok(Some(Self { user: user.to_owned(), password: password.to_owned() }))
    }

    pub(crate) fn base64(&self) -> String {
        BASE64_STANDARD.encode(format!("{}:{}", self.user, self.password))
    }
}

fn read_secret(name: &str, file: Option<&Path>, variable: Option<&str>) -> Result<Option<String>> {
    match (file, variable) {
        (None, None) => Ok(None),
        (Some(file), None) => read_text(file).map(Some),
        (None, Some(variable)) if !variable.starts_with(SECRET_PREFIX) => {
            bail!("{name}_env must name a variable that starts with {SECRET_PREFIX}")
        }
        (None, Some(variable)) => std::env::var(variable).map(Some).map_err(|_| {
            anyhow!("the variable that {name}_env names is not set where the driver runs")
        }),
        (Some(_), Some(_)) => bail!("give {name}_file or {name}_env, not both"),
    }
}

fn parse_headers(text: &str) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (index, line) in lines(text).map(str::trim).enumerate() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let place = || format!("line {} of the headers", index + 1);
        let (name, value) =
            line.split_once(':').with_context(|| format!("{} is not NAME: VALUE", place()))?;
        let mut value = HeaderValue::from_str(value.trim()).with_context(place)?;
        value.set_sensitive(true);
        headers
            .try_append(header_name(name.trim()).with_context(place)?, value)
            .with_context(place)?;
    }
    Ok(headers)
}

/// Parses the name of a header that a user may set.
pub fn header_name(name: &str) -> Result<HeaderName> {
    let name = HeaderName::try_from(name)?;
    let frames = [http::header::CONTENT_LENGTH, http::header::TRANSFER_ENCODING].contains(&name);
    ensure!(!frames, "{name} follows from the body, and cannot be set");
    Ok(name)
}

//! Who asks for a page, and what they asked.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use smial_grpc::{GetUserRequest, TokenRole, User};
use tonic::Code;

use crate::Site;
use crate::api::Api;
use crate::fields::Fields;
use crate::problem::{Problem, Result};
use crate::view::link;

/// Its roles only choose which forms to offer. The services decide what is allowed.
#[derive(Clone)]
pub struct Visit {
    pub site: Arc<Site>,
    pub api: Api,
    pub user: Option<User>,
    /// The site as the browser names it, such as `https://HOST:PORT`.
    pub origin: String,
    pub path: String,
    pub query: Fields,
    is_reading: bool,
}

impl Visit {
    /// A stranger's, until [`Self::identify`] finds a session.
    pub fn new(site: Arc<Site>, head: &Parts) -> Self {
        let host = head.headers.get(header::HOST).and_then(|it| it.to_str().ok());
        let host = head.uri.authority().map(|it| it.as_str()).or(host).unwrap_or_default();
        Self {
            api: Api::new(&site.services, None),
            user: None,
            origin: format!("{}://{host}", if site.is_secure { "https" } else { "http" }),
            path: head.uri.path().to_owned(),
            query: Fields::parse(head.uri.query().unwrap_or_default().as_bytes()),
            is_reading: head.method.is_safe(),
            site,
        }
    }

    pub async fn identify(&mut self, headers: &HeaderMap) -> Result<()> {
        let Some(token) = self.site.session.read(headers) else { return Ok(()) };
        let api = Api::new(&self.site.services, Some(token));
        match api.users().get_user(GetUserRequest::default()).await {
            Ok(found) => (self.api, self.user) = (api, found.into_inner().user),
            Err(it) if matches!(it.code(), Code::Unauthenticated | Code::PermissionDenied) => {}
            Err(failure) => return Err(failure.into()),
        }
        Ok(())
    }

    /// Whether they have this role, or one above it.
    pub fn is(&self, role: TokenRole) -> bool {
        let rank = |role| crate::view::ROLES.iter().position(|it| *it == role);
        self.user.as_ref().is_some_and(|user| rank(user.role()) >= rank(role))
    }

    /// Refuses a form before it is filled in, rather than after.
    pub fn expect(&self, role: TokenRole) -> Result<&User> {
        let stranger = || Problem::new(StatusCode::UNAUTHORIZED, "This needs an account.");
        let user = self.user.as_ref().ok_or_else(stranger)?;
        let [needed, held] = [role, user.role()].map(TokenRole::name);
        let why = || format!("This needs the role `{needed}`, and yours is `{held}`.");
        self.is(role).then_some(user).ok_or_else(|| Problem::denied(why()))
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.user.as_ref().is_some_and(|user| user.name == name)
    }

    pub fn manages(&self, owner: &str) -> bool {
        self.is_named(owner) || self.is(TokenRole::Admin)
    }

    /// The site as others should name it.
    pub fn public_origin(&self) -> String {
        let named = self.site.settings.public_url.as_ref();
        named.map_or_else(|| self.origin.clone(), |url| url.origin().ascii_serialization())
    }

    /// This page's address, with some of its query changed.
    pub fn with(&self, changes: &[(&str, &str)]) -> String {
        self.query.link(&self.path, changes)
    }

    pub fn sign_in_link(&self) -> String {
        let comes_back = self.is_reading && self.path != "/" && !self.path.starts_with("/sign-in");
        link("/sign-in", &[("next", &if comes_back { self.with(&[]) } else { String::new() })])
    }
}

impl<S: Sync> FromRequestParts<S> for Visit {
    type Rejection = Problem;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self> {
        head.extensions.get().cloned().ok_or_else(|| Problem::internal("the route has no guard"))
    }
}

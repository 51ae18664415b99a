//! The document around a page, and the files that it links.

use std::sync::LazyLock;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use smial_report::html::document;

use crate::problem::Problem;
use crate::view::link;
use crate::visit::Visit;

const STYLE: &str = concat!(
    include_str!("../assets/frame.css"),
    include_str!("../assets/parts.css"),
    include_str!("../assets/forms.css"),
);
const ASSETS: [(&str, &str, &str); 3] = [
    ("/assets/style.css", "text/css; charset=utf-8", STYLE),
    ("/assets/pages.js", "text/javascript; charset=utf-8", include_str!("../assets/pages.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

/// Each link, with the beginnings of the further paths that lie under it.
const SECTIONS: [(&str, &str, &[&str]); 6] = [
    ("Experiments", "/experiments", &["/new", "/compare", "/reports"]),
    ("Queue", "/queue", &[]),
    ("Challenges", "/challenges", &["/new-challenge"]),
    ("Catalog", "/catalog", &[]),
    ("Nodes", "/nodes", &[]),
    ("SPARQL", "/query", &[]),
];

/// Changes with the assets, so that browsers may keep them for good.
static EDITION: LazyLock<String> = LazyLock::new(|| {
    let digest = smial_cache::Blob::of(ASSETS.map(|it| it.2).concat().as_bytes()).digest;
    digest.to_string()[..12].to_owned()
});

#[derive(Clone)]
pub struct Page {
    title: String,
    body: Markup,
    status: StatusCode,
    phase: Option<String>,
}

impl Page {
    pub fn new(title: impl Into<String>, body: Markup) -> Self {
        Self { title: title.into(), body, status: StatusCode::OK, phase: None }
    }

    /// The browser renews its `data-live` parts, and all of it once `phase` has changed.
    pub fn live(self, phase: impl Into<String>) -> Self {
        Self { phase: Some(phase.into()), ..self }
    }

    /// A form that is shown again, because of a problem that its body names.
    pub fn after(self, problem: Option<&Problem>) -> Self {
        Self { status: problem.map_or(self.status, |it| it.status), ..self }
    }

    pub fn of_problem(problem: &Problem, visit: &Visit) -> Self {
        let is_stranger = problem.status == StatusCode::UNAUTHORIZED && visit.user.is_none();
        let body = html! {
            div.narrow.card {
                h1 { (problem.title()) }
                @if is_stranger {
                    p { "This is for those who have an account here." }
                    a.button.primary href=(visit.sign_in_link()) { "Sign in" }
                } @else {
                    p.prose role="alert" { (crate::view::sentence(&problem.message)) }
                    a.button href="/" { "Go to the home page" }
                }
            }
        };
        Self::new(problem.title(), body)
    }

    pub fn document(&self, visit: &Visit) -> String {
        let [style, script, icon] = ASSETS.map(|it| link(it.0, &[("v", &EDITION)]));
        let first = visit.path.split('/').nth(1).unwrap_or_default();
        let head = html! {
            link rel="stylesheet" href=(style);
            link rel="icon" href=(icon);
            script src=(script) defer {}
        };
        let body = html! {
            a.skip href="#main" { "Skip to the content" }
            header.bar { div {
                a.brand href="/" { img src=(icon) alt="" width="26" height="26"; "Smial" }
                nav aria-label="Main" { @for (name, path, further) in SECTIONS {
                    @let is_here = further.iter().chain([&path]).any(|it| it[1..] == *first);
                    a href=(path) aria-current=[is_here.then_some("page")] { (name) }
                } }
                @if let Some(user) = &visit.user {
                    a.who href="/account" title="Your account" {
                        b aria-hidden="true" { (format!("{:.1}", user.name)) }
                        span { (user.name) }
                    }
                } @else {
                    a.who.button href=(visit.sign_in_link()) { "Sign in" }
                }
            } }
            main #main tabindex="-1" data-phase=[&self.phase] { (self.body) }
            footer { "Smial " (env!("CARGO_PKG_VERSION")) }
        };
        document(&format!("{} · Smial", self.title), head, body)
    }
}

/// The guard puts it in a frame.
impl IntoResponse for Page {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}

pub fn assets() -> Router {
    ASSETS.into_iter().fold(Router::new(), |router, (path, media_type, content)| {
        let headers = [
            (header::CONTENT_TYPE, media_type),
            (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        router.route(path, axum::routing::get((headers, content)))
    })
}

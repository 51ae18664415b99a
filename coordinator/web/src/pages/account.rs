//! One's own quota and API tokens.

use axum::response::Redirect;
use maud::{Markup, Render, html};
use smial_grpc::{
    CreateTokenRequest, GetUserRequest, GetUserResponse, ListTokensRequest, RevokeTokenRequest,
    Token, TokenRole,
};

use crate::fields::Fields;
use crate::frame::Page;
use crate::problem::{Problem, Result};
use crate::view::form::{action, final_action};
use crate::view::{self, ROLES, badge, empty, heading, notice, table, tile, time};
use crate::visit::Visit;

pub async fn show(visit: Visit) -> Result<Page> {
    page(&visit, &Fields::from_iter([("lifetime", "90 days")]), html! {}).await
}

pub async fn create_token(visit: Visit, form: Fields) -> Result<Page> {
    let user = visit.expect(TokenRole::Member)?;
    let create = async {
        let request = CreateTokenRequest {
            name: format!("{}/{}", user.name, form.get("label")),
            role: view::read_role(&form)?.unwrap_or_default().into(),
            lifetime_ms: form.duration_ms("lifetime")?,
        };
        Ok::<_, Problem>(visit.api.cluster().create_token(request).await?.into_inner().text)
    };
    match create.await {
        Err(problem) => Ok(page(&visit, &form, problem.render()).await?.after(Some(&problem))),
        Ok(token) => {
            let news = html! {
                "Copy it now: it is not shown again."
                code.secret { "export SMIAL_URL=" (visit.public_origin()) " SMIAL_TOKEN=" (token) }
            };
            page(&visit, &Fields::default(), notice("good", "Your new token", news)).await
        }
    }
}

pub async fn revoke_token(visit: Visit, form: Fields) -> Result<Redirect> {
    visit.api.cluster().revoke_token(RevokeTokenRequest { name: form.text("name") }).await?;
    Ok(Redirect::to("/account"))
}

async fn page(visit: &Visit, form: &Fields, news: Markup) -> Result<Page> {
    let user = visit.expect(TokenRole::Guest)?;
    let account = visit.api.users().get_user(GetUserRequest::default()).await?.into_inner();
    let tokens = match visit.is(TokenRole::Member) {
        true => {
            Some(visit.api.cluster().list_tokens(ListTokensRequest {}).await?.into_inner().tokens)
        }
        false => None,
    };
    let actions = html! {
        @if visit.is(TokenRole::Admin) { a.button href="/users" { "Users and invitations" } }
        (action("/sign-out", &[], "Sign out"))
    };
    let roles = ROLES.into_iter().rev().filter(|it| visit.is(*it)).map(|it| (it.name(), it.name()));
    let body = html! {
        (heading(html! { (user.name) " " (badge("", user.role().name())) }, &user.display_name, actions))
        (news)
        (usage(&account))
        h2 { "API tokens" }
        @if let Some(tokens) = &tokens {
            form.filters method="post" action="/account/tokens" {
                (form.field("label", "A new token's label").placeholder("laptop").required().text())
                (form.field("role", "Acts as").select(roles))
                (form.field("lifetime", "Expires after").placeholder("never").text())
                button.primary { "Create token" }
            }
            (tokens_table(tokens))
        } @else {
            (empty("Guests have no tokens", "An admin can make you a member."))
        }
    };
    Ok(Page::new("Your account", body))
}

/// How much of their quota someone uses; nothing if they have none.
pub fn usage(GetUserResponse { user, used }: &GetUserResponse) -> Markup {
    let has_quota = |role| matches!(role, TokenRole::Member | TokenRole::Organiser);
    let user = user.as_ref().filter(|it| has_quota(it.role()));
    let Some(quota) = user.and_then(|it| it.quota) else { return html! {} };
    let (used, count) =
        (used.unwrap_or_default(), |count: u64| smial_report::text::number(count as f64));
    let share = |used: Option<u64>, limit: Option<u64>, show: fn(u64) -> String| {
        html! { (show(used.unwrap_or(0))) @if let Some(limit) = limit { span.unit { " of " (show(limit)) } } }
    };
    html! {
        dl.tiles {
            (tile("Experiments in 24 hours", share(used.experiments_per_day, quota.experiments_per_day, count)))
            (tile("Queued or running", share(used.unended_experiments, quota.unended_experiments, count)))
            (tile("Stored files", share(used.stored_bytes, quota.stored_bytes, view::bytes)))
            (tile("Longest time limit", quota.timeout_ms.map_or_else(|| "none".into(), view::duration)))
        }
    }
}

fn tokens_table(tokens: &[Token]) -> Markup {
    if tokens.is_empty() {
        return empty(
            "No tokens",
            "A token lets the command line and your scripts act in your name.",
        );
    }
    let rows = html! {
        @for token in tokens { tr {
            th scope="row" { (token.name) }
            td { (token.role().name()) }
            td { (time(token.created_unix_ms)) }
            td { (token.expires_unix_ms.map_or_else(|| "never".render(), time)) }
            td.tight {
                @let question = format!("Revoke {}? Whatever uses it stops working.", token.name);
                (final_action("/account/tokens/revoke", &[("name", &token.name)], "Revoke", &question))
            }
        } }
    };
    table(&["Name", "Acts as", "Created", "Expires", "_Actions"], rows)
}

//! For admins: invitations, roles and quotas.

use axum::extract::Path;
use axum::response::Response;
use maud::{Markup, Render, html};
use smial_grpc::{
    GetUserRequest, InviteRequest, ListUsersRequest, Quota, TokenRole, UpdateUserRequest,
};

use super::{account, conclude};
use crate::fields::Fields;
use crate::frame::Page;
use crate::problem::{Problem, Result};
use crate::view::form::{action, group};
use crate::view::{self, ROLES, badge, heading, notice, path, table, time};
use crate::visit::Visit;

pub async fn list(visit: Visit) -> Result<Page> {
    list_page(&visit, None, html! {}).await
}

pub async fn invite(visit: Visit, form: Fields) -> Result<Page> {
    let role = view::read_role(&form)?.unwrap_or_default().into();
    let request = InviteRequest { name: form.text("name"), role, lifetime_ms: None };
    match visit.api.users().invite(request).await.map_err(Problem::from) {
        Err(problem) => {
            Ok(list_page(&visit, Some(&form), problem.render()).await?.after(Some(&problem)))
        }
        Ok(invited) => {
            let invited = invited.into_inner();
            let news = html! {
                "Send it to them privately. It works once, until " (time(invited.expires_unix_ms)) "."
                code.secret { (crate::invitation_link(&visit.public_origin(), &invited.code)) }
            };
            let title = format!("The sign-in link for {}", form.get("name"));
            list_page(&visit, None, notice("good", &title, news)).await
        }
    }
}

async fn list_page(visit: &Visit, form: Option<&Fields>, news: Markup) -> Result<Page> {
    visit.expect(TokenRole::Admin)?;
    let users = visit.api.users().list_users(ListUsersRequest {}).await?.into_inner().users;
    let fresh = Fields::from_iter([("role", "member")]);
    let form = form.unwrap_or(&fresh);
    let rows = html! {
        @for user in &users { tr {
            th scope="row" { a href=(path("/users", &user.name)) { (user.name) } small { (user.display_name) } }
            td { (user.role().name()) @if user.disabled { " " (badge("bad", "locked out")) } }
            td { (time(user.created_unix_ms)) }
            td.tight { (action("/users", &[("name", &user.name)], "New sign-in link")) }
        } }
    };
    let lead = "Guests read. Members also run experiments and enter challenges, organisers also \
                create challenges, and admins may do everything.";
    let body = html! {
        (heading("Users", lead, html! {}))
        (news)
        form.filters method="post" action="/users" {
            (form.field("name", "Invite someone").placeholder("Their user name").required().text())
            (form.field("role", "Role").select(ROLES.map(|it| (it.name(), it.name()))))
            button.primary { "Invite" }
        }
        (table(&["Name", "Role", "Since", "_Actions"], rows))
    };
    Ok(Page::new("Users", body))
}

pub async fn show(visit: Visit, Path(name): Path<String>) -> Result<Page> {
    user_page(&visit, name, None).await
}

pub async fn update(visit: Visit, Path(name): Path<String>, form: Fields) -> Result<Response> {
    let update = async {
        let size = |text: &str| Some(text.parse::<bytesize::ByteSize>().ok()?.0);
        let quota = Quota {
            experiments_per_day: form.number("experiments_per_day")?,
            unended_experiments: form.number("unended_experiments")?,
            timeout_ms: form.duration_ms("timeout")?,
            stored_bytes: form.read("stored", "a size such as 10GiB", size)?,
        };
        let request = UpdateUserRequest {
            name: name.clone(),
            role: view::read_role(&form)?.map(Into::into),
            disabled: Some(form.has("disabled")),
            quota: Some(quota),
        };
        visit.api.users().update_user(request).await?;
        Ok("/users".to_owned())
    };
    let outcome = update.await;
    conclude(outcome, |problem| user_page(&visit, name, Some((form, problem)))).await
}

async fn user_page(visit: &Visit, name: String, sent: Option<(Fields, Problem)>) -> Result<Page> {
    visit.expect(TokenRole::Admin)?;
    let account = visit.api.users().get_user(GetUserRequest { name }).await?.into_inner();
    let user = account.user.clone().unwrap_or_default();
    let (form, problem) = sent.unzip();
    let disabled = if user.disabled { "on" } else { "" };
    let form = form.unwrap_or_else(|| {
        Fields::from_iter([("role", user.role().name()), ("disabled", disabled)])
    });
    let quota = user.quota.unwrap_or_default();
    let limit = |name, label, now: Option<String>| {
        form.field(name, label).placeholder(&now.unwrap_or_default()).text()
    };
    let body = html! {
        (heading(&user.name, &user.display_name, html! { a.button href="/users" { "All users" } }))
        @if let Some(problem) = &problem { (problem) }
        (account::usage(&account))
        form method="post" {
            (group("Access", html! {
                (form.field("role", "Role").select(ROLES.map(|it| (it.name(), it.name()))))
                (form.field("disabled", "Locked out").hint("Their sessions and tokens are refused.").wide().checkbox())
            }))
            (group("Quota", html! {
                (limit("experiments_per_day", "Experiments in 24 hours", quota.experiments_per_day.map(|it| it.to_string())))
                (limit("unended_experiments", "Queued or running", quota.unended_experiments.map(|it| it.to_string())))
                (limit("stored", "Stored files", quota.stored_bytes.map(view::bytes)))
                (limit("timeout", "Longest time limit", quota.timeout_ms.map(view::duration)))
            }))
            div.row { button.primary { "Save" } span.note { "An empty field stays as it is." } }
        }
    };
    Ok(Page::new(&user.name, body).after(problem.as_ref()))
}

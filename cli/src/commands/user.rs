//! `smial user`

use serde_json::{Value, json};
use smial_cache::ByteSize;
use smial_grpc::{
    GetUserRequest, InviteRequest, ListUsersRequest, Quota, TokenRole, UpdateUserRequest, User,
};

use super::milliseconds;
use super::token::UserRole;
use crate::failure::Result;
use crate::members::Limits;
use crate::output::{Output, Table, note, text};
use crate::platform::{Need, Platform};

#[derive(clap::Subcommand)]
pub enum UserCommand {
    /// Show a user, and how much of their quota they use
    Show {
        /// [default: yourself]
        name: Option<String>,
    },
    /// List the users
    List,
    /// Print a link with which someone can sign in once
    Invite {
        name: String,
        /// For a new user [default: member]
        #[arg(long, value_enum)]
        role: Option<UserRole>,
        /// How long the link works [default: 7d]
        #[arg(long, value_name = "DURATION", value_parser = milliseconds)]
        expires: Option<u64>,
    },
    /// Change a user's role or quota, or lock them out
    Set {
        name: String,
        #[arg(long, value_enum)]
        role: Option<UserRole>,
        /// Whether they are locked out
        #[arg(long, value_name = "true|false")]
        disabled: Option<bool>,
        #[command(flatten)]
        quota: Limits,
    },
}

impl UserCommand {
    pub async fn execute(self, output: Output) -> Result<()> {
        Platform::with(Need::Results, async |platform| self.call(platform, output).await).await
    }

    async fn call(&self, platform: &Platform, output: Output) -> Result<()> {
        let mut client = platform.users()?;
        let wire = |role: &Option<UserRole>| role.map(|it| TokenRole::from(it).into());
        match self {
            Self::Show { name } => {
                let request = GetUserRequest { name: name.clone().unwrap_or_default() };
                let found = client.get_user(request).await?.into_inner();
                show(&found.user.unwrap_or_default(), found.used, output)
            }
            Self::List => {
                list(&client.list_users(ListUsersRequest {}).await?.into_inner().users, output)
            }
            Self::Invite { name, role, expires } => {
                let role = wire(role).unwrap_or_default();
                let request = InviteRequest { name: name.clone(), role, lifetime_ms: *expires };
                let made = client.invite(request).await?.into_inner();
                let path = smial_web::invitation_link("", &made.code);
                let link =
                    platform.lasting_url().unwrap_or_default().trim_end_matches('/').to_owned()
                        + &path;
                if !platform.is_lasting() {
                    note("Put the address of the pages before this:");
                }
                let object =
                    json!({"name": name, "link": link, "expires_unix_ms": made.expires_unix_ms});
                output.print(|| object, || link)
            }
            Self::Set { name, role, disabled, quota } => {
                let (name, quota) = (name.clone(), Some((*quota).into()));
                let request =
                    UpdateUserRequest { name, role: wire(role), disabled: *disabled, quota };
                show(
                    &client.update_user(request).await?.into_inner().user.unwrap_or_default(),
                    None,
                    output,
                )
            }
        }
    }
}

fn show(user: &User, used: Option<Quota>, output: Output) -> Result<()> {
    let mut object = to_json(user);
    object["used"] = used.map(quota_json).into();
    let column = |quota: Option<Quota>| {
        let quota = quota.unwrap_or_default();
        let time = quota.timeout_ms.map(std::time::Duration::from_millis);
        [
            text::or_absent(quota.experiments_per_day),
            text::or_absent(quota.unended_experiments),
            text::or_absent(time.map(humantime::format_duration)),
            text::or_absent(quota.stored_bytes.map(ByteSize)),
        ]
    };
    let mut table = Table::new(["quota", ">used", ">limit"]);
    let names = ["experiments in 24 hours", "queued or running", "time limit", "storage"];
    for ((name, used), limit) in names.into_iter().zip(column(used)).zip(column(user.quota)) {
        table.add([name.to_owned(), used, limit]);
    }
    output.print(|| object, || format!("{}: {}\n\n{table}", user.name, standing(user)))
}

fn list(users: &[User], output: Output) -> Result<()> {
    let mut table = Table::new(["name", "role", "known as", "since"]);
    for user in users {
        let since = text::time(user.created_unix_ms);
        match output.json {
            true => output.json_line(&to_json(user))?,
            false => {
                table.add([user.name.clone(), standing(user), user.display_name.clone(), since])
            }
        }
    }
    output.table(&table, "There are no users: `smial user invite NAME` makes one")
}

fn standing(user: &User) -> String {
    user.role().name().to_owned() + if user.disabled { ", disabled" } else { "" }
}

fn to_json(user: &User) -> Value {
    json!({
        "name": user.name,
        "role": user.role().name(),
        "display_name": user.display_name,
        "disabled": user.disabled,
        "created_unix_ms": user.created_unix_ms,
        "quota": user.quota.map(quota_json),
    })
}

fn quota_json(quota: Quota) -> Value {
    json!({
        "experiments_per_day": quota.experiments_per_day,
        "unended_experiments": quota.unended_experiments,
        "timeout_ms": quota.timeout_ms,
        "stored_bytes": quota.stored_bytes,
    })
}

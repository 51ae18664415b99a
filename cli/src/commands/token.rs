//! `smial token`

use serde_json::{Value, json};
use smial_grpc::{CreateTokenRequest, ListTokensRequest, RevokeTokenRequest, Token, TokenRole};

use super::run::milliseconds;
use crate::failure::Result;
use crate::output::{Output, Table, note, text};
use crate::platform::{Need, Platform};

#[derive(clap::Subcommand)]
pub enum TokenCommand {
    /// Print a new API token, for SMIAL_TOKEN
    Create {
        /// What you call it. From an admin: the USER whose it is to be, or USER/LABEL
        name: String,
        /// [default: its user's, or for a new user member]
        #[arg(long, value_enum)]
        role: Option<UserRole>,
        /// How long it works, such as 30d [default: until it is revoked]
        #[arg(long, value_name = "DURATION", value_parser = milliseconds)]
        expires: Option<u64>,
    },
    /// Print a new token with which nodes can join
    Join {
        /// How long it works [default: 1h]
        #[arg(long, value_name = "DURATION", value_parser = milliseconds)]
        expires: Option<u64>,
    },
    /// List the tokens, without their secrets
    List,
    /// Make a token useless; nodes that joined with it stay
    Revoke { name: String },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum UserRole {
    /// May read
    Guest,
    /// May also run experiments, and cancel and delete its own
    Member,
    /// May also create challenges
    Organiser,
    /// May do everything
    Admin,
}

impl From<UserRole> for TokenRole {
    fn from(role: UserRole) -> Self {
        match role {
            UserRole::Guest => Self::Guest,
            UserRole::Member => Self::Member,
            UserRole::Organiser => Self::Organiser,
            UserRole::Admin => Self::Admin,
        }
    }
}

impl TokenCommand {
    pub async fn execute(self, output: Output) -> Result<()> {
        match self {
            Self::Create { name, role, expires } => {
                let role = role.map_or(TokenRole::Unspecified, TokenRole::from);
                create(name, role, expires, output).await
            }
            Self::Join { expires } => create(String::new(), TokenRole::Join, expires, output).await,
            Self::List => list(output).await,
            Self::Revoke { name } => {
                Platform::with(Need::Results, async |platform| {
                    let request = RevokeTokenRequest { name: name.clone() };
                    Ok(platform.cluster()?.revoke_token(request).await?)
                })
                .await?;
                let said = || format!("Token {name} is revoked");
                output.print(|| json!({"name": name, "revoked": true}), said)
            }
        }
    }
}

async fn create(
    name: String,
    role: TokenRole,
    lifetime_ms: Option<u64>,
    output: Output,
) -> Result<()> {
    let request = CreateTokenRequest { name, role: role.into(), lifetime_ms };
    let made = Platform::with(Need::Results, async |platform| {
        Ok(platform.cluster()?.create_token(request.clone()).await?.into_inner())
    })
    .await?;
    let mut object = to_json(&made.token.unwrap_or_default());
    object["token"] = made.text.clone().into();
    output.print(|| object, || made.text)?;
    if role == TokenRole::Join && !output.json {
        note("On each node: SMIAL_URL=https://HOST:PORT SMIAL_TOKEN=TOKEN smial agent");
    }
    Ok(())
}

async fn list(output: Output) -> Result<()> {
    let listed = Platform::with(Need::Results, async |platform| {
        Ok(platform.cluster()?.list_tokens(ListTokensRequest {}).await?.into_inner())
    })
    .await?;
    let mut table = Table::new(["name", "role", "created", "expires"]);
    for token in listed.tokens {
        match output.json {
            true => output.json_line(&to_json(&token))?,
            false => table.add([
                token.name.clone(),
                token.role().name().to_owned(),
                text::time(token.created_unix_ms),
                text::or_absent(token.expires_unix_ms.map(text::time)),
            ]),
        }
    }
    output.table(&table, "There are no tokens: `smial token create NAME` makes one")
}

fn to_json(token: &Token) -> Value {
    json!({
        "name": token.name,
        "role": token.role().name(),
        "created_unix_ms": token.created_unix_ms,
        "expires_unix_ms": token.expires_unix_ms,
    })
}

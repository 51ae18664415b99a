//! Users, and how they sign in.

use std::time::Duration;

use smial_catalog::check_name;
use smial_grpc::user_service_server::UserService;
use smial_grpc::{
    GetUserRequest, GetUserResponse, InviteRequest, InviteResponse, ListUsersRequest,
    ListUsersResponse, RedeemRequest, RedeemResponse, SignInRequest, SignInResponse,
    SignOutRequest, SignOutResponse, SignedIn, TokenRole, UpdateUserRequest, UpdateUserResponse,
    User,
};
use smial_trust::token;
use tonic::{Request, Response, Status};

use super::submit::time_limit;
use super::{Reply, Service, invalid, storage};
use crate::access::{Action, Caller, OPERATOR, bearer, locked_out, over, rank};
use crate::clock::{UnixMs, millis, time_of_day};
use crate::db::Pass;
use crate::limits::MAX_USERS;

const SESSION_LIFETIME: Duration = Duration::from_hours(14 * 24);
const INVITATION_LIFETIME: Duration = Duration::from_hours(7 * 24);
/// Leaves room for a number that tells two names apart.
const MADE_NAME_CHARACTERS: usize = 48;
const MAX_CLAIM_BYTES: usize = 1024;

#[tonic::async_trait]
impl UserService for Service {
    async fn get_user(&self, request: Request<GetUserRequest>) -> Reply<GetUserResponse> {
        let (caller, name) = (Caller::of(&request)?, request.into_inner().name);
        let mut user = match (&caller, name.as_str()) {
            (Caller::Visitor, "") => return Ok(Response::new(GetUserResponse::default())),
            (_, "") => self.user(caller.name()).await?,
            _ => {
                caller.may(Action::ActFor(&name))?;
                self.user(&name).await?
            }
        };
        if let (Caller::User { role, .. }, "") = (&caller, name.as_str()) {
            user.set_role(*role);
        }
        let used = Some(self.used_by(&user.name).await?);
        Ok(Response::new(GetUserResponse { user: Some(self.with_quota(user)), used }))
    }

    async fn list_users(&self, _: Request<ListUsersRequest>) -> Reply<ListUsersResponse> {
        let users = self.shared.db.users().await.map_err(storage)?.into_iter();
        Ok(Response::new(ListUsersResponse {
            users: users.map(|it| self.with_quota(it)).collect(),
        }))
    }

    async fn update_user(&self, request: Request<UpdateUserRequest>) -> Reply<UpdateUserResponse> {
        let UpdateUserRequest { name, role, disabled, quota } = request.into_inner();
        if name.eq_ignore_ascii_case(OPERATOR) {
            return Err(invalid("name", "the operator is always an admin"));
        }
        let role = role.map(user_role).transpose()?;
        let change = move |user: &mut User| {
            user.role = role.map_or(user.role, i32::from);
            user.disabled = disabled.unwrap_or(user.disabled);
            user.quota = Some(over(quota.unwrap_or_default(), user.quota.unwrap_or_default()));
        };
        let user = self.shared.db.change_user(name.clone(), change).await.map_err(storage)?;
        let user = user.ok_or_else(|| no_user(&name))?;
        Ok(Response::new(UpdateUserResponse { user: Some(self.with_quota(user)) }))
    }

    async fn invite(&self, request: Request<InviteRequest>) -> Reply<InviteResponse> {
        let InviteRequest { name, role, lifetime_ms } = request.into_inner();
        let lifetime = time_limit("lifetime_ms", lifetime_ms)?.unwrap_or(INVITATION_LIFETIME);
        let role = if role == 0 { TokenRole::Member } else { user_role(role)? };
        let user = self.user_or_new(&name, role).await?;
        let (code, expires_unix_ms) = self.issue(&user, true, lifetime).await?;
        let user = Some(self.with_quota(user));
        Ok(Response::new(InviteResponse { user, code, expires_unix_ms }))
    }

    async fn redeem(&self, request: Request<RedeemRequest>) -> Reply<RedeemResponse> {
        let hash = token::hash(request.get_ref().code.trim());
        let user = self.shared.db.end_pass(hash, true, time_of_day()).await.map_err(storage)?;
        let spent = "the invitation has been used or has expired: ask an admin for another";
        let user = user.ok_or_else(|| Status::unauthenticated(spent))?;
        Ok(Response::new(RedeemResponse { session: Some(self.start_session(user).await?) }))
    }

    async fn sign_in(&self, request: Request<SignInRequest>) -> Reply<SignInResponse> {
        let SignInRequest { issuer, subject, preferred_name, display_name } = request.into_inner();
        for (field, claim) in [("issuer", &issuer), ("subject", &subject)] {
            if !(1..=MAX_CLAIM_BYTES).contains(&claim.len()) {
                return Err(invalid(field, format!("give 1 to {MAX_CLAIM_BYTES} bytes")));
            }
        }
        let display_name = format!("{display_name:.128}");
        let new = User { display_name, ..new_user(&name_from(&preferred_name), TokenRole::Member) };
        let user = self.shared.db.identified((issuer, subject), new).await.map_err(storage)?;
        let user = user.ok_or_else(no_room)?;
        Ok(Response::new(SignInResponse { session: Some(self.start_session(user).await?) }))
    }

    async fn sign_out(&self, request: Request<SignOutRequest>) -> Reply<SignOutResponse> {
        let header = request.metadata().get("authorization").and_then(|it| it.to_str().ok());
        let hash = token::hash(header.and_then(bearer).unwrap_or_default());
        self.shared.db.end_pass(hash, false, time_of_day()).await.map_err(storage)?;
        Ok(Response::new(SignOutResponse {}))
    }
}

impl Service {
    pub(super) async fn user(&self, name: &str) -> Result<User, Status> {
        if name == OPERATOR {
            return Ok(new_user(OPERATOR, TokenRole::Admin));
        }
        self.shared.db.user(name.to_owned()).await.map_err(storage)?.ok_or_else(|| no_user(name))
    }

    pub(super) async fn user_or_new(&self, name: &str, role: TokenRole) -> Result<User, Status> {
        check_name(name).map_err(|error| invalid("name", error))?;
        let new = match name.eq_ignore_ascii_case(OPERATOR) {
            true => new_user(OPERATOR, TokenRole::Admin),
            false => new_user(name, role),
        };
        self.shared.db.add_user(new).await.map_err(storage)?.ok_or_else(no_room)
    }

    /// The rights that a user has now, for what is done in their name later.
    pub(super) async fn acting_as(&self, name: &str) -> Result<Caller, Status> {
        let user = self.user(name).await?;
        let role = if user.disabled { TokenRole::Guest } else { user.role() };
        Ok(Caller::User { name: user.name, role })
    }

    fn with_quota(&self, user: User) -> User {
        let is_limited = user.role() != TokenRole::Admin;
        User { quota: is_limited.then(|| self.gate.policy.quota_of(user.quota)), ..user }
    }

    async fn start_session(&self, user: User) -> Result<SignedIn, Status> {
        let (token, expires_unix_ms) = self.issue(&user, false, SESSION_LIFETIME).await?;
        Ok(SignedIn { token, expires_unix_ms, user: Some(self.with_quota(user)) })
    }

    async fn issue(
        &self,
        user: &User,
        is_invitation: bool,
        lifetime: Duration,
    ) -> Result<(String, UnixMs), Status> {
        if user.disabled {
            return Err(locked_out(&user.name));
        }
        let authority = self.gate.authority().await.map_err(storage)?.fingerprint();
        let secret = token::mint(if is_invitation { "invitation" } else { "session" }, authority);
        let (now, hash) = (time_of_day(), token::hash(&secret));
        let expires = now + millis(lifetime);
        let pass = Pass { hash, user: user.name.clone(), is_invitation, expires };
        self.shared.db.add_pass(pass, now).await.map_err(storage)?;
        Ok((secret, expires))
    }
}

fn new_user(name: &str, role: TokenRole) -> User {
    let (name, role) = (name.to_owned(), role.into());
    User { name, role, created_unix_ms: time_of_day(), ..User::default() }
}

fn user_role(role: i32) -> Result<TokenRole, Status> {
    let role = TokenRole::try_from(role).ok().filter(|role| rank(*role) > 0);
    role.ok_or_else(|| invalid("role", "it must be guest, member, organiser or admin"))
}

fn no_room() -> Status {
    Status::resource_exhausted(format!("there are {MAX_USERS} users, and no room for another"))
}

fn no_user(name: &str) -> Status {
    Status::not_found(format!("there is no user `{name:.64}`"))
}

/// Of an email address only the part before the `@` is used, since names are public.
fn name_from(wish: &str) -> String {
    let wish = wish.split('@').next().unwrap_or_default().to_lowercase();
    let words = wish.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    match words.collect::<Vec<_>>().join("-").as_str() {
        "" | OPERATOR => "user".to_owned(),
        name => format!("{name:.MADE_NAME_CHARACTERS$}"),
    }
}

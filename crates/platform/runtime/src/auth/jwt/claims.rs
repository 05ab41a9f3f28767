//! Who holds a token that has been verified, and what they may do.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use thymus_core::{is_listed, is_same_agent};

use crate::auth::{Caller, CallerConfig, Denied, OidcConfig, Role};

const ACCOUNT_PREFIX: &str = "system:serviceaccount:";
/// Of a person's several roles, the first here counts.
const RANKS: [Role; 4] = [Role::Operator, Role::Viewer, Role::Responder, Role::Agent];

pub(super) enum Holders {
    People(Box<OidcConfig>),
    ServiceAccounts(Vec<CallerConfig>),
    /// With the claim that names them.
    Workloads(String, Vec<CallerConfig>),
}

/// The claim called `name`, or else the one at that path. A name may itself be a URL with dots.
fn claim<'a>(claims: &'a Value, name: &str) -> &'a Value {
    claims
        .get(name)
        .unwrap_or_else(|| name.split('.').fold(claims, |value, key| &value[key]))
}

impl Holders {
    fn callers(&self) -> &[CallerConfig] {
        match self {
            Self::People(_) => &[],
            Self::ServiceAccounts(callers) | Self::Workloads(_, callers) => callers,
        }
    }

    /// `key` is its place in the config.
    pub fn check(&self, key: &str) -> Result<()> {
        if let Self::People(oidc) = self {
            ensure!(
                !oidc.groups.is_empty() || !oidc.users.is_empty(),
                "{key} gives nobody a role; set its `groups`, such as {{ platform: operator }}"
            );
            return Ok(());
        }
        ensure!(
            !self.callers().is_empty(),
            "{key} lets nobody in; list its `callers`"
        );
        for (index, it) in self.callers().iter().enumerate() {
            let key = format!("{key}.callers[{index}]");
            ensure!(
                !it.subject.is_empty() && !it.subject.trim_end_matches('*').contains('*'),
                "{key} needs a `subject`, with a `*` at its end or nowhere"
            );
            ensure!(
                !matches!(self, Self::ServiceAccounts(_)) || !it.subject.contains([':', '/']),
                "{key}.subject is NAMESPACE.ACCOUNT, such as shop.billing or shop.*"
            );
            let name = it.name.as_deref().unwrap_or("a caller").parse();
            it.caller(name.with_context(|| format!("{key}.name"))?)
                .context(key)?;
        }
        Ok(())
    }

    /// Whether an agent could go by `name`.
    pub fn may_be_called(&self, name: &str) -> bool {
        let mut agents = self.callers().iter().filter(|it| it.role != Role::Viewer);
        agents.any(|it| match &it.name {
            Some(given) => is_same_agent(given, name),
            None => it.matches(name),
        })
    }

    pub fn caller(&self, claims: &Value) -> Result<Caller, Denied> {
        let subject = match self {
            Self::People(oidc) => return person(oidc, claims),
            Self::ServiceAccounts(_) => {
                let account = claims["sub"]
                    .as_str()
                    .and_then(|it| it.strip_prefix(ACCOUNT_PREFIX));
                account.map(|it| it.replace(':', "."))
            }
            Self::Workloads(name, _) => claim(claims, name).as_str().map(str::to_owned),
        };
        let unlisted = Denied::NoRole(
            "the token's subject is not among the `callers` in thymus's auth section; ask an operator to add it",
        );
        let subject = subject.ok_or(unlisted)?;
        let rights = self
            .callers()
            .iter()
            .find(|it| it.matches(&subject))
            .ok_or(unlisted)?;
        named(rights, rights.name.as_ref().unwrap_or(&subject))
    }
}

impl CallerConfig {
    fn matches(&self, subject: &str) -> bool {
        is_listed(std::slice::from_ref(&self.subject), subject)
    }
}

fn named(rights: &CallerConfig, name: &str) -> Result<Caller, Denied> {
    let caller = name.parse().ok().and_then(|name| rights.caller(name).ok());
    caller.ok_or(Denied::NoRole("the name in the token is too long, or cannot be printed; have thymus's auth section use another claim"))
}

fn person(oidc: &OidcConfig, claims: &Value) -> Result<Caller, Denied> {
    let name = claim(claims, &oidc.name_claim).as_str();
    let name = name.ok_or(Denied::NoRole(
        "the provider's token has no name; set auth.oidc.name_claim to a claim that it has",
    ))?;
    // Where people can set their own address, they could otherwise take anyone's.
    if oidc.name_claim == "email"
        && [Value::from(false), "false".into()].contains(&claims["email_verified"])
    {
        return Err(Denied::NoRole(
            "your e-mail address is not verified; verify it at the provider",
        ));
    }
    let groups = claim(claims, &oidc.groups_claim);
    let groups = groups
        .as_array()
        .map_or(std::slice::from_ref(groups), Vec::as_slice);
    // Keycloak may write a group as its path.
    let is_in = |group: &str| {
        let mut all = groups.iter().filter_map(Value::as_str);
        all.any(|it| it == group || it.strip_prefix('/') == Some(group))
    };
    let by_group = oidc.groups.iter().filter(|(group, _)| is_in(group));
    let by_name = oidc
        .users
        .iter()
        .filter(|(user, _)| user.eq_ignore_ascii_case(name));
    let roles = Vec::from_iter(by_group.chain(by_name).map(|(_, role)| *role));
    let role = RANKS.into_iter().find(|role| roles.contains(role));
    let role = role.ok_or(Denied::NoRole(
        "none of your groups has a role in auth.oidc.groups; ask an operator to add one",
    ))?;
    named(
        &CallerConfig {
            role,
            ..CallerConfig::default()
        },
        name,
    )
}

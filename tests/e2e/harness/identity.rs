//! The Keycloak that the tests share. Its tokens last for seconds.

use std::sync::LazyLock;

use serde_json::{Value, json};
use thymus_testbed::Keycloak;

use super::{Answer, Field, fresh_token, post};

/// The realms `fleet` and `other`. Each has the people `operator`, `viewer` and `guest`, the client
/// `hud` for them, and the machines' clients `kafka` and `thymus`, each with its own name as audience.
pub struct Identity {
    keycloak: Keycloak,
    /// Every password and every client's secret.
    pub secret: String,
}

impl Identity {
    pub const TOKEN_SECONDS: u64 = 20;

    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Identity> = LazyLock::new(|| {
            // A secret's signs must be escaped in a header and in a form.
            let secret = format!("{}+/=%:", fresh_token());
            let realms = json!(["fleet", "other"].map(|name| realm(name, &secret)));
            Identity {
                keycloak: Keycloak::start(&realms).unwrap(),
                secret,
            }
        });
        &SHARED
    }

    pub fn issuer(&self) -> String {
        self.keycloak.issuer("fleet")
    }

    pub fn token_url(&self) -> String {
        format!("{}/protocol/openid-connect/token", self.issuer())
    }

    /// A fresh token of a machine's client.
    pub fn token(&self, realm: &str, client: &str) -> String {
        let url = format!(
            "{}/protocol/openid-connect/token",
            self.keycloak.issuer(realm)
        );
        let form = [
            ("grant_type", "client_credentials"),
            ("client_id", client),
            ("client_secret", &self.secret),
        ];
        let form = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(form)
            .finish();
        let request = post(&url).header("content-type", "application/x-www-form-urlencoded");
        Answer::to(request.body(form)).json["access_token"].string()
    }
}

fn realm(name: &str, secret: &str) -> Value {
    let person = |(name, groups): (&str, &[&str])| {
        json!({
            "username": name, "email": format!("{name}@example.com"), "emailVerified": true, "firstName": name,
            "lastName": "Test", "enabled": true, "groups": groups, "credentials": [{"type": "password", "value": secret}],
        })
    };
    let machine = |id: &str| {
        let audience = json!({"included.custom.audience": id, "access.token.claim": "true"});
        let mapper = json!({"name": "audience", "protocol": "openid-connect", "protocolMapper": "oidc-audience-mapper", "config": audience});
        json!({"clientId": id, "secret": secret, "serviceAccountsEnabled": true, "protocolMappers": [mapper]})
    };
    let groups = json!({"claim.name": "groups", "id.token.claim": "true", "full.path": "true"});
    let hud = json!({
        "clientId": "hud", "secret": secret, "redirectUris": ["*"],
        "attributes": {"oauth2.device.authorization.grant.enabled": "true", "pkce.code.challenge.method": "S256"},
        "protocolMappers": [{"name": "groups", "protocol": "openid-connect", "protocolMapper": "oidc-group-membership-mapper", "config": groups}],
    });
    json!({
        "realm": name, "enabled": true, "accessTokenLifespan": Identity::TOKEN_SECONDS, "revokeRefreshToken": true,
        "oauth2DevicePollingInterval": 1, "groups": [{"name": "platform"}, {"name": "staff"}],
        "users": [person(("operator", &["platform", "staff"])), person(("viewer", &["staff"])), person(("guest", &[]))],
        "clients": [hud, machine("kafka"), machine("thymus")],
    })
}

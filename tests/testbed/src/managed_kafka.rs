//! Apache Kafka with the topic policy and the login of a managed service, on its `SASL_SSL`
//! listener. A session there ends with its token.

use std::fs;

use anyhow::Result;

use crate::kafka::{alone, write_keystore};
use crate::watchdog::Scratch;
use crate::{Certificates, Kafka, Process, java, programs};

const PLUGINS: &str = include_str!("../assets/kafka/Managed.java");

impl Kafka {
    /// Like Confluent Cloud. It takes JWTs for the audience `kafka` from the Keycloak realm `issuer`.
    pub fn start_like_confluent(issuer: &str, certs: &Certificates) -> Result<Self> {
        let settings = format!(
            "sasl.oauthbearer.jwks.endpoint.url={issuer}/protocol/openid-connect/certs\n\
             sasl.oauthbearer.expected.issuer={issuer}\n\
             sasl.oauthbearer.expected.audience=kafka\n\
             sasl.oauthbearer.clock.skew.seconds=0\n"
        );
        start("Confluent", "", &settings, certs)
    }

    /// Like MSK Serverless. It takes any access key whose secret is `secret`.
    pub fn start_like_msk(secret: &str, certs: &Certificates) -> Result<Self> {
        start("Msk", secret, "", certs)
    }
}

fn start(vendor: &str, secret: &str, more: &str, certs: &Certificates) -> Result<Kafka> {
    let folder = Scratch::new()?;
    fs::write(folder.path().join("Managed.java"), PLUGINS)?;
    let mut javac = programs::require("javac", "default-jdk-headless")?;
    javac
        .current_dir(folder.path())
        .arg("-cp")
        .arg(Kafka::install()?.join("*"));
    Process::install("javac", javac.args(["-proc:none", "Managed.java"]))?;
    let ((settings, ports), keystore) = (alone(true)?, write_keystore(&folder, certs)?);
    let listener = "listener.name.sasl_ssl.oauthbearer";
    let settings = format!(
        "{settings}{keystore}{more}\
         create.topic.policy.class.name=Managed${vendor}Policy\n\
         sasl.enabled.mechanisms=OAUTHBEARER\n\
         connections.max.reauth.ms=3600000\n\
         {listener}.sasl.server.callback.handler.class=Managed${vendor}Login\n\
         {listener}.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule \
         required unsecuredLoginStringClaim_sub=\"broker\" secret=\"{secret}\";\n"
    );
    Kafka::set_up(java::LEAN, folder, &settings, &[], ports)
}

//! Finds Kafka, and settles how to log in to it.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tokio::net::TcpStream;

use super::{Draft, Questions};

const USUAL_ADDRESS: &str = "127.0.0.1:9092";
const VARIABLES: [&str; 3] = [
    "KAFKA_BOOTSTRAP_SERVERS",
    "BOOTSTRAP_SERVERS",
    "KAFKA_BROKERS",
];
const MSK_IAM_PORTS: [&str; 2] = [":9098", ":9198"];

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// How to log in to Kafka. By default it is guessed from the brokers' names
    #[arg(long, value_name = "HOW")]
    kafka_login: Option<Login>,
    /// The user's name, the API key, or the client's id
    #[arg(long, value_name = "NAME")]
    kafka_user: Option<String>,
    /// The file that holds, or will hold, the password or the client's secret
    #[arg(long, value_name = "FILE", default_value = "kafka-password")]
    kafka_password_file: PathBuf,
    /// The provider's token endpoint, for --kafka-login oauth
    #[arg(long, value_name = "URL")]
    kafka_token_url: Option<String>,
    /// The PEM file of a private authority that signs the brokers' certificates
    #[arg(long, value_name = "FILE")]
    kafka_ca: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Login {
    /// No login
    None,
    /// SCRAM-SHA-512 over TLS, as on Strimzi
    Scram,
    /// A user and a password over TLS, as with Confluent Cloud's API keys
    Plain,
    /// OAuth client credentials
    Oauth,
    /// Amazon MSK's IAM access control
    MskIam,
}

impl Login {
    fn usual_for(brokers: &str) -> Self {
        match msk_region(brokers) {
            Some(_) if MSK_IAM_PORTS.iter().any(|port| brokers.contains(port)) => Self::MskIam,
            Some(_) if brokers.contains(":9096") => Self::Scram,
            _ if brokers.contains(".confluent.cloud") => Self::Plain,
            _ => Self::None,
        }
    }
}

/// MSK's brokers have names that end in `REGION.amazonaws.com`.
fn msk_region(brokers: &str) -> Option<&str> {
    brokers.split_once(".amazonaws.com")?.0.rsplit('.').next()
}

async fn find(is_helm: bool) -> Option<String> {
    if let Some(named) = VARIABLES.iter().find_map(|name| std::env::var(name).ok()) {
        return Some(named);
    }
    // A pod cannot reach this machine's loopback address.
    let connect = (!is_helm).then(|| TcpStream::connect(USUAL_ADDRESS))?;
    tokio::time::timeout(Duration::from_secs(1), connect)
        .await
        .ok()?
        .ok()?;
    Some(USUAL_ADDRESS.to_owned())
}

impl Args {
    /// Returns whether there is a Kafka.
    pub(super) async fn settle(
        self,
        given: Option<String>,
        questions: &Questions,
        draft: &mut Draft,
    ) -> Result<bool> {
        let found = if given.is_none() {
            find(draft.is_helm).await
        } else {
            None
        };
        let brokers = questions.text(
            given,
            "Kafka's brokers, or nothing if there is none yet",
            &found.unwrap_or_default(),
        )?;
        if brokers.is_empty() {
            ensure!(
                !draft.is_helm,
                "the chart needs Kafka; pass --kafka HOST:PORT, or try it with its values-trial.yaml"
            );
            draft
                .found
                .push("Kafka: none, so `thymus dev` will use a broker in memory".into());
            return Ok(false);
        }
        draft.found.push(format!("Kafka: {brokers}"));
        draft.config["kafka"] = json!({"bootstrap_servers": brokers});
        self.trust_authority(draft)?;
        match questions.choice(
            self.kafka_login,
            "How does thymus log in?",
            Login::usual_for(&brokers),
        )? {
            Login::None => {}
            Login::MskIam => {
                let region = msk_region(&brokers)
                    .map(str::to_owned)
                    .or(std::env::var("AWS_REGION").ok());
                let region =
                    region.context("the brokers' names have no region of AWS; set AWS_REGION")?;
                draft.config["kafka"]["oauth"] = json!({"aws_region": region});
                if draft.is_helm {
                    draft.steps.push("# give the pods a role: see pods.serviceAccountAnnotations in examples/kafka/msk.yaml".into());
                }
            }
            login => self.log_in(login, questions, draft)?,
        }
        Ok(true)
    }

    fn trust_authority(&self, draft: &mut Draft) -> Result<()> {
        let Some(path) = &self.kafka_ca else {
            return Ok(());
        };
        let path = std::path::absolute(path)?;
        if draft.is_helm {
            draft.values["secrets"]["kafkaCa"] = "thymus-kafka-ca".into();
            let path = shell_words::quote(&path.to_string_lossy()).into_owned();
            draft.steps.push(format!(
                "kubectl create secret generic thymus-kafka-ca --from-file=ca.crt={path}"
            ));
        } else {
            draft.config["kafka"]["properties"] =
                json!({"security.protocol": "SSL", "ssl.ca.location": path});
        }
        Ok(())
    }

    fn log_in(self, login: Login, questions: &Questions, draft: &mut Draft) -> Result<()> {
        let user = questions.needed(
            self.kafka_user,
            "The user, API key or client id",
            "--kafka-user",
        )?;
        let (kafka, secret) = (
            &mut draft.config["kafka"],
            std::path::absolute(self.kafka_password_file)?,
        );
        kafka["properties"]["security.protocol"] = "SASL_SSL".into();
        match login {
            Login::Oauth => {
                let url = questions.needed(
                    self.kafka_token_url,
                    "The provider's token endpoint",
                    "--kafka-token-url",
                )?;
                kafka["oauth"]["token_url"] = url.into();
            }
            Login::Plain => kafka["properties"]["sasl.mechanism"] = "PLAIN".into(),
            _ => kafka["properties"]["sasl.mechanism"] = "SCRAM-SHA-512".into(),
        }
        let path = shell_words::quote(&secret.to_string_lossy()).into_owned();
        if !secret.exists() {
            draft.steps.push(format!(
                "# put the password or the client's secret in {path}"
            ));
        }
        if draft.is_helm {
            draft.values["secrets"]["kafkaSasl"] = "thymus-kafka".into();
            let user = shell_words::quote(&user);
            draft.steps.push(format!("kubectl create secret generic thymus-kafka --from-literal=username={user} --from-file=password={path}"));
        } else if login == Login::Oauth {
            kafka["oauth"]["client_id"] = user.into();
            kafka["oauth"]["client_secret_file"] = json!(secret);
        } else {
            kafka["properties"]["sasl.username"] = user.into();
            kafka["property_files"]["sasl.password"] = json!(secret);
        }
        Ok(())
    }
}

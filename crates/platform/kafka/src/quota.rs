//! Reads and sets the quota that bounds how fast a client may consume.

use anyhow::{Result, bail};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use kafka_protocol::messages::describe_client_quotas_request::ComponentData;
use kafka_protocol::messages::{AlterClientQuotasRequest, DescribeClientQuotasRequest};
use kafka_protocol::protocol::{Request, StrBytes};

use crate::Kafka;
use crate::wire::Wire;

const KEY: &str = "consumer_byte_rate";

/// The clients that a quota applies to: a user, a client id, or both.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clients {
    /// The principal's name, without `User:`.
    pub user: Option<String>,
    /// The `client.id`.
    pub client_id: Option<String>,
}

impl Clients {
    fn parts(&self) -> impl Iterator<Item = (StrBytes, Option<StrBytes>)> {
        let named = [
            ("user", self.user.clone()),
            ("client-id", self.client_id.clone()),
        ]
        .into_iter();
        named.filter_map(|(kind, name)| {
            Some((
                StrBytes::from_static_str(kind),
                Some(StrBytes::from_string(name?)),
            ))
        })
    }
}

impl std::fmt::Display for Clients {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts: Vec<_> = self
            .parts()
            .map(|(kind, name)| format!("{kind} {}", name.unwrap_or_default()))
            .collect();
        f.write_str(&parts.join(" with "))
    }
}

impl Kafka {
    /// The SASL user that this process logs in as.
    pub fn user(&self) -> Option<&str> {
        self.settings
            .properties
            .get("sasl.username")
            .map(String::as_str)
    }

    /// The quota in bytes per second that is set for exactly these clients.
    pub async fn quota(&self, clients: &Clients) -> Result<Option<f64>> {
        let exactly = |(kind, name)| {
            ComponentData::default()
                .with_entity_type(kind)
                .with_match(name)
        };
        let answer = self
            .ask(
                DescribeClientQuotasRequest::default()
                    .with_strict(true)
                    .with_components(clients.parts().map(exactly).collect()),
            )
            .await?;
        check(answer.error_code, answer.error_message)?;
        let mut values = answer
            .entries
            .into_iter()
            .flatten()
            .flat_map(|entry| entry.values);
        Ok(values
            .find(|value| value.key.as_str() == KEY)
            .map(|value| value.value))
    }

    /// Sets or removes the fetch quota, and no other. With `only_check`, the broker only validates
    /// it.
    pub async fn set_quota(
        &self,
        clients: &Clients,
        rate: Option<f64>,
        only_check: bool,
    ) -> Result<()> {
        let entity = clients.parts().map(|(kind, name)| {
            EntityData::default()
                .with_entity_type(kind)
                .with_entity_name(name)
        });
        let change = OpData::default()
            .with_key(StrBytes::from_static_str(KEY))
            .with_value(rate.unwrap_or_default())
            .with_remove(rate.is_none());
        let entry = EntryData::default()
            .with_entity(entity.collect())
            .with_ops(vec![change]);
        let answer = self
            .ask(
                AlterClientQuotasRequest::default()
                    .with_entries(vec![entry])
                    .with_validate_only(only_check),
            )
            .await?;
        answer
            .entries
            .into_iter()
            .try_for_each(|entry| check(entry.error_code, entry.error_message))
    }

    async fn ask<R>(&self, request: R) -> Result<R::Response>
    where
        R: Request<Response: Send> + Send + 'static,
    {
        let settings = self.settings.clone();
        tokio::task::spawn_blocking(move || {
            Wire::open(&settings.config.bootstrap_servers, &settings)?.ask(&request, 0)
        })
        .await?
    }
}

fn check(code: i16, message: Option<StrBytes>) -> Result<()> {
    match ResponseError::try_from_code(code) {
        None => Ok(()),
        Some(ResponseError::ClusterAuthorizationFailed) => bail!(
            "the broker refused; allow DescribeConfigs and AlterConfigs on the cluster (see `thymus topics acls`)"
        ),
        Some(error) => bail!(
            "the broker refused: {}",
            message.map_or_else(|| error.to_string(), |message| message.to_string())
        ),
    }
}

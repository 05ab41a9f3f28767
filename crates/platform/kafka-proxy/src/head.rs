//! What the start of a request says, which is all that is read of most.

use anyhow::{Context, Result};
use bytes::Buf;
use kafka_protocol::messages::{ApiKey, RequestHeader};
use kafka_protocol::protocol::Decodable;
use thymus_record_batch::unsigned_varint;

pub struct Head<'a> {
    pub header: RequestHeader,
    /// None for a request that is newer than this build.
    pub key: Option<ApiKey>,
    pub header_bytes: usize,
    is_flexible: bool,
    body: &'a [u8],
}

impl<'a> Head<'a> {
    pub fn parse(head: &'a [u8]) -> Result<Self> {
        const WRONG: &str =
            "a request has no header that Kafka's protocol knows, or one past 4 KiB";
        let mut start = head;
        let key = ApiKey::try_from(start.try_get_i16().context(WRONG)?).ok();
        let version = start.try_get_i16().context(WRONG)?;
        let header_version = key.map_or(1, |key| key.request_header_version(version));
        let mut body = head;
        Ok(Self {
            header: RequestHeader::decode(&mut body, header_version)
                .ok()
                .context(WRONG)?,
            key,
            header_bytes: head.len() - body.len(),
            is_flexible: header_version >= 2,
            body,
        })
    }

    /// The string that the body begins with, and what follows it. Null is empty.
    fn first_string(&self) -> Option<(&'a [u8], &'a [u8])> {
        let mut rest = self.body;
        let length = match self.is_flexible {
            true => usize::try_from(unsigned_varint(&mut rest)?.saturating_sub(1)).ok()?,
            false => rest.try_get_i16().ok()?.max(0) as usize,
        };
        rest.split_at_checked(length)
    }

    /// The group in whose name a member asks.
    pub fn group(&self) -> Option<&'a str> {
        use ApiKey::{ConsumerGroupHeartbeat, Heartbeat, JoinGroup, OffsetCommit};
        let (JoinGroup | Heartbeat | ConsumerGroupHeartbeat | OffsetCommit) = self.key? else {
            return None;
        };
        str::from_utf8(self.first_string()?.0).ok()
    }

    /// Whether the client says that it is Apache Kafka's own.
    pub fn is_java(&self) -> bool {
        self.key == Some(ApiKey::ApiVersions)
            && self
                .first_string()
                .is_some_and(|(name, _)| name == b"apache-kafka-java")
    }

    /// Whether the broker will reply, as it does to all but a write with `acks=0`.
    pub fn is_answered(&self) -> bool {
        self.key != Some(ApiKey::Produce)
            || !self
                .first_string()
                .is_some_and(|(_, rest)| rest.starts_with(&[0, 0]))
    }

    /// How many frames with no header follow. After the first version of the handshake, a login's
    /// messages have none.
    pub fn bare_frames(&self) -> u8 {
        if self.key != Some(ApiKey::SaslHandshake) || self.header.request_api_version > 0 {
            return 0;
        }
        1 + u8::from(
            self.first_string()
                .is_some_and(|(name, _)| name.starts_with(b"SCRAM")),
        )
    }
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::{HeartbeatRequest, ProduceRequest};
    use kafka_protocol::protocol::{Encodable, Request, StrBytes};
    use proptest::prelude::*;

    use super::*;

    fn encoded<R: Request>(request: &R, version: i16, client: &str) -> Vec<u8> {
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_client_id(Some(StrBytes::from_string(client.to_owned())));
        let mut bytes = Vec::new();
        header
            .encode(&mut bytes, R::header_version(version))
            .unwrap();
        request.encode(&mut bytes, version).unwrap();
        bytes
    }

    proptest! {
        #![proptest_config(thymus_seeded::config(26))]

        #[test]
        fn it_agrees_with_the_library_on_every_version(
            name in proptest::option::of(".{0,200}"), client in ".{0,50}", acks in -1..=1_i16, version in 0..=10_i16,
        ) {
            let text = name.clone().map(StrBytes::from_string);
            let write = ProduceRequest::default().with_acks(acks).with_transactional_id(text.clone().map(Into::into));
            let bytes = encoded(&write, version + 3, &client);
            let head = Head::parse(&bytes).unwrap();
            prop_assert_eq!((head.is_answered(), head.group()), (acks != 0, None));
            prop_assert_eq!(head.header.client_id.as_deref(), Some(&*client));

            let beat = HeartbeatRequest::default().with_group_id(text.unwrap_or_default().into());
            let bytes = encoded(&beat, version % 5, &client);
            prop_assert_eq!(Head::parse(&bytes).unwrap().group(), Some(&*name.unwrap_or_default()));
        }

        #[test]
        fn any_bytes_give_a_head_within_them_or_an_error(
            bytes in proptest::collection::vec(prop_oneof![Just(0), 0..20_u8, any::<u8>()], 0..40),
        ) {
            if let Ok(head) = Head::parse(&bytes) {
                prop_assert!(head.header_bytes + head.group().map_or(0, str::len) <= bytes.len());
                prop_assert!(head.bare_frames() <= 2 && (head.is_answered() || !head.is_java()));
            }
        }
    }
}

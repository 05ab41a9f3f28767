//! Copies a large reply to a fetch without waiting for its end, where a new leader's address may
//! be. By then its length has gone out, so the address is hidden, and the client asks for it.

use std::io::{self, ErrorKind};

use tokio::io::{AsyncRead, AsyncWrite};

use crate::copy::{Copy, Half};
use crate::frames::PREFIX;

const ADDRESSES_TAG: u8 = 0;
/// Clients pass over a tagged field that they do not know.
const UNKNOWN_TAG: u8 = 127;

// The sizes of the fields that need no reading, from version 16 on.
const CORRELATION_ID: usize = 4;
const THROTTLE_ERROR_AND_SESSION: usize = 4 + 2 + 4;
const TOPIC_ID: usize = 16;
const INDEX_ERROR_AND_OFFSETS: usize = 4 + 2 + 3 * 8;
const ABORTED_TRANSACTION: usize = 2 * 8;
const PREFERRED_REPLICA: usize = 4;

impl<R: AsyncRead + Half, W: AsyncWrite + Half> Copy<'_, R, W> {
    pub async fn finish_fetch(mut self) -> io::Result<()> {
        self.skip(PREFIX + CORRELATION_ID)?;
        self.tagged_fields().await?;
        self.skip(THROTTLE_ERROR_AND_SESSION)?;
        for _topic in 0..self.length().await? {
            self.skip(TOPIC_ID)?;
            for _partition in 0..self.length().await? {
                self.skip(INDEX_ERROR_AND_OFFSETS)?;
                for _ in 0..self.length().await? {
                    self.skip(ABORTED_TRANSACTION)?;
                    self.tagged_fields().await?;
                }
                self.skip(PREFERRED_REPLICA)?;
                let records = self.length().await?;
                self.skip(records)?;
                self.tagged_fields().await?;
            }
            self.tagged_fields().await?;
        }
        // Tags rise, so the addresses can only come first.
        if self.varint().await? > 0
            && let tag @ &mut ADDRESSES_TAG = self.byte().await?
        {
            *tag = UNKNOWN_TAG;
        }
        self.finish().await
    }

    async fn varint(&mut self) -> io::Result<usize> {
        let mut number = 0;
        for shift in (0..u32::BITS).step_by(7) {
            let byte = *self.byte().await?;
            number |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(ErrorKind::InvalidData.into())
    }

    /// Of an array or of bytes. Null is empty.
    async fn length(&mut self) -> io::Result<usize> {
        Ok(self.varint().await?.saturating_sub(1))
    }

    async fn tagged_fields(&mut self) -> io::Result<()> {
        for _ in 0..self.varint().await? {
            let (_tag, size) = (self.varint().await?, self.varint().await?);
            self.skip(size)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::fetch_response::{
        AbortedTransaction, FetchableTopicResponse, LeaderIdAndEpoch, NodeEndpoint, PartitionData,
    };
    use kafka_protocol::messages::{ApiKey, FetchResponse};
    use kafka_protocol::protocol::Decodable;
    use proptest::collection::vec;
    use proptest::prelude::*;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpStream};

    use super::*;
    use crate::frames::{Frames, encode};

    const HEADER: [u8; 5] = [0, 0, 0, 7, 0];

    async fn sockets() -> (TcpStream, TcpStream) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let near = TcpStream::connect(listener.local_addr().unwrap()).await;
        (near.unwrap(), listener.accept().await.unwrap().0)
    }

    /// What comes out when `frame` is sent twice, in pieces.
    #[tokio::main(flavor = "current_thread")]
    async fn copied_twice(frame: &[u8], piece: usize) -> Vec<u8> {
        let ((mut broker, from), (to, mut client)) = (sockets().await, sockets().await);
        let (stream, mut out) = (frame.repeat(2), Vec::new());
        let send = async move {
            for piece in stream.chunks(piece) {
                let _ = broker.write_all(piece).await;
                tokio::task::yield_now().await;
            }
        };
        let copy = async move {
            let (mut frames, mut to) = (Frames::new(from.into_split().0), to.into_split().1);
            while frames.head().await.is_ok()
                && Copy::new(&mut frames, &mut to).finish_fetch().await.is_ok()
            {}
        };
        tokio::join!(send, copy, client.read_to_end(&mut out))
            .2
            .unwrap();
        out
    }

    fn reply() -> impl Strategy<Value = FetchResponse> {
        let bytes = proptest::option::of(prop_oneof![0..200_usize, 0..400_000_usize]);
        let aborted = proptest::option::of(0..3_usize);
        let partition = (bytes, aborted, -1..2_i32).prop_map(|(bytes, aborted, leader)| {
            let records = |bytes| (0..bytes).map(|at| (at % 251) as u8).collect();
            PartitionData::default()
                .with_records(bytes.map(records))
                .with_aborted_transactions(aborted.map(|n| vec![AbortedTransaction::default(); n]))
                .with_current_leader(LeaderIdAndEpoch::default().with_leader_id(leader.into()))
        });
        let topic = |all| FetchableTopicResponse::default().with_partitions(all);
        (vec(vec(partition, 0..4).prop_map(topic), 0..3), 0..3_usize).prop_map(|(topics, named)| {
            let leader = NodeEndpoint::default().with_host("broker".into());
            FetchResponse::default()
                .with_responses(topics)
                .with_node_endpoints(vec![leader; named])
        })
    }

    proptest! {
        #![proptest_config(thymus_seeded::config_for(48, 26))]

        #[test]
        fn a_client_reads_all_of_a_reply_but_its_addresses(
            reply in reply(), version in 16..=ApiKey::Fetch.valid_versions().max, piece in 500..900_000_usize,
        ) {
            let frame = encode(&HEADER, &reply, version).unwrap();
            let out = copied_twice(&frame, piece);
            prop_assert!(out[..frame.len()] == out[frame.len()..]);
            let read = FetchResponse::decode(&mut &out[PREFIX + HEADER.len()..], version).unwrap();
            prop_assert!(read.node_endpoints.is_empty() && read.responses == reply.responses);
        }

        #[test]
        fn of_any_frame_no_more_comes_out_than_went_in(body in vec(prop_oneof![0..3_u8, any::<u8>()], 0..90)) {
            let frame = [&(body.len() as u32).to_be_bytes()[..], &body].concat();
            prop_assert!(copied_twice(&frame, 7).len() <= 2 * frame.len());
        }
    }
}

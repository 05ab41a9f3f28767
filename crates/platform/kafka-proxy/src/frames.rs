//! Cuts a stream into Kafka's frames, each of which follows its length.

use std::io::{self, ErrorKind};

use anyhow::{Result, ensure};
use bytes::{Buf, Bytes, BytesMut};
use kafka_protocol::protocol::Encodable;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::limits;

pub const PREFIX: usize = size_of::<u32>();
const LEAST_READ: usize = 16 << 10;
pub const MOST_READ: usize = 256 << 10;
/// The buffer is given back after a frame that is larger.
const KEPT_BYTES: usize = 2 << 20;

pub struct Frames<R> {
    pub reader: R,
    pub buffer: BytesMut,
    /// What is left of the frame at the buffer's front, with its prefix.
    pub length: usize,
}

impl<R: AsyncRead + Unpin> Frames<R> {
    pub fn new(reader: R) -> Self {
        Self {
            reader,
            buffer: BytesMut::new(),
            length: 0,
        }
    }

    /// Waits for the next frame, and returns its start after the prefix. It must then be copied or
    /// taken.
    pub async fn head(&mut self) -> Result<&[u8]> {
        self.fill(PREFIX, 0).await?;
        let claimed = (&self.buffer[..]).get_u32() as usize;
        ensure!(
            claimed <= limits::FRAME_BYTES,
            "a frame claims {claimed} bytes, and the limit is {}; check that both sides agree on TLS",
            limits::FRAME_BYTES
        );
        self.length = PREFIX + claimed;
        let end = PREFIX + claimed.min(limits::HEAD_BYTES);
        self.fill(end, 0).await?;
        Ok(&self.buffer[PREFIX..end])
    }

    /// The whole frame, with its prefix.
    pub async fn take(&mut self) -> io::Result<Bytes> {
        self.fill(self.length, self.length).await?;
        let frame = self.buffer.split_to(self.length).freeze();
        if std::mem::take(&mut self.length) > KEPT_BYTES {
            self.buffer = BytesMut::from(&self.buffer[..]);
        }
        Ok(frame)
    }

    /// Reads until `least` bytes are there, with room for `wanted`.
    pub async fn fill(&mut self, least: usize, wanted: usize) -> io::Result<()> {
        while self.buffer.len() < least {
            self.buffer
                .reserve(wanted.max(LEAST_READ) - self.buffer.len());
            if self.reader.read_buf(&mut self.buffer).await? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(())
    }
}

/// The frame of `message`, after a `header` that is encoded already.
pub fn encode(header: &[u8], message: &impl Encodable, version: i16) -> Result<Bytes> {
    let length = header.len() + message.compute_size(version)?;
    let mut frame = Vec::with_capacity(PREFIX + length);
    frame.extend(i32::try_from(length)?.to_be_bytes());
    frame.extend(header);
    message.encode(&mut frame, version)?;
    Ok(frame.into())
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use tokio::io::AsyncWriteExt;

    use super::*;
    use crate::copy::Copy;

    /// What comes out when `stream` arrives in pieces of `piece`, and why it ended.
    fn relay(stream: Vec<u8>, piece: usize, takes: u64) -> (Vec<u8>, anyhow::Error) {
        let runtime = tokio::runtime::Builder::new_current_thread().build();
        runtime.unwrap().block_on(async {
            let (mut sender, receiver) = tokio::io::duplex(piece);
            tokio::spawn(async move { sender.write_all(&stream).await });
            let (mut frames, mut out, mut takes) = (Frames::new(receiver), Vec::new(), takes);
            loop {
                takes = takes.rotate_left(1);
                let one = async {
                    let (head, start) = (frames.head().await?.to_vec(), out.len() + PREFIX);
                    match takes & 1 {
                        0 => Copy::new(&mut frames, &mut out).finish().await?,
                        _ => out.extend(frames.take().await?),
                    }
                    assert_eq!(head.len(), (out.len() - start).min(limits::HEAD_BYTES));
                    assert!(out[start..].starts_with(&head));
                    Ok(())
                };
                if let Err(error) = one.await {
                    return (out, error);
                }
            }
        })
    }

    proptest! {
        #![proptest_config(thymus_seeded::config_for(64, 26))]

        #[test]
        fn frames_come_out_as_they_went_in_however_they_are_cut(
            lengths in vec(prop_oneof![0..9_usize, 4080..4100_usize, 0..300_000_usize], 0..6),
            piece in prop_oneof![7..64_usize, 1000..400_000_usize],
            takes: u64,
        ) {
            let mut stream = Vec::new();
            for length in lengths {
                stream.extend((length as u32).to_be_bytes());
                stream.extend((0..length).map(|at| (at % 251) as u8));
            }
            let (out, end) = relay(stream.clone(), piece, takes);
            prop_assert!(out == stream && end.is::<io::Error>());
        }

        #[test]
        fn of_any_bytes_nothing_but_their_start_comes_out(
            stream in vec(prop_oneof![Just(0), any::<u8>()], 0..200), piece in 1..9_usize, takes: u64,
        ) {
            prop_assert!(stream.starts_with(&relay(stream.clone(), piece, takes).0));
        }
    }

    #[test]
    fn a_frame_past_the_limit_is_refused_from_its_length_alone() {
        let (out, error) = relay(b"\x16\x03\x01\x02".to_vec(), 4, 0);
        assert!(out.is_empty() && error.to_string().contains("agree on TLS"));
    }
}

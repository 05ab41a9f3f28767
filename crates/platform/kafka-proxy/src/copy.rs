//! Copies a frame as it arrives, in little memory.

use std::io::{self, ErrorKind};

use bytes::Buf;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::net::{TcpStream, tcp};

use crate::frames::{Frames, MOST_READ};

/// One direction of a connection.
pub trait Half: Send + Unpin {
    /// Its socket, if that carries the bytes as they are.
    fn socket(&self) -> Option<&TcpStream> {
        None
    }
}

impl Half for tcp::OwnedReadHalf {
    fn socket(&self) -> Option<&TcpStream> {
        Some(self.as_ref())
    }
}

impl Half for tcp::OwnedWriteHalf {
    fn socket(&self) -> Option<&TcpStream> {
        Some(self.as_ref())
    }
}

impl<S: Send> Half for ReadHalf<S> {}
impl<S: Send> Half for WriteHalf<S> {}
#[cfg(test)]
impl Half for tokio::io::DuplexStream {}
#[cfg(test)]
impl Half for Vec<u8> {}

/// The copy of the frame whose head has been read.
pub struct Copy<'a, R, W> {
    frames: &'a mut Frames<R>,
    writer: &'a mut W,
    /// How many bytes, from the buffer's front, go out as they are. They may not have arrived yet.
    passed: usize,
}

impl<'a, R: AsyncRead + Half, W: AsyncWrite + Half> Copy<'a, R, W> {
    pub fn new(frames: &'a mut Frames<R>, writer: &'a mut W) -> Self {
        Self {
            frames,
            writer,
            passed: 0,
        }
    }

    /// Passes over `count` bytes unread.
    pub fn skip(&mut self, count: usize) -> io::Result<()> {
        self.passed = self.passed.saturating_add(count);
        match self.passed <= self.frames.length {
            true => Ok(()),
            false => Err(ErrorKind::InvalidData.into()),
        }
    }

    /// The next byte, which may be changed.
    pub async fn byte(&mut self) -> io::Result<&mut u8> {
        if self.passed >= self.frames.buffer.len() && self.passed < self.frames.length {
            self.write_passed().await?;
            self.frames.fill(1, 0).await?;
        }
        self.skip(1)?;
        Ok(&mut self.frames.buffer[self.passed - 1])
    }

    /// Copies the rest.
    pub async fn finish(mut self) -> io::Result<()> {
        self.passed = self.frames.length;
        self.write_passed().await?;
        self.writer.flush().await
    }

    async fn write_passed(&mut self) -> io::Result<()> {
        let frames = &mut *self.frames;
        frames.length -= self.passed;
        while self.passed > 0 {
            #[cfg(target_os = "linux")]
            if frames.buffer.is_empty()
                && self.passed >= crate::splice::LEAST_BYTES
                && let (Some(from), Some(to)) = (frames.reader.socket(), self.writer.socket())
            {
                return crate::splice::copy(from, to, std::mem::take(&mut self.passed)).await;
            }
            frames.fill(1, self.passed.min(MOST_READ)).await?;
            let piece = self.passed.min(frames.buffer.len());
            self.writer.write_all(&frames.buffer[..piece]).await?;
            frames.buffer.advance(piece);
            self.passed -= piece;
        }
        Ok(())
    }
}

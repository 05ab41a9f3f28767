//! A file as a stream of bytes in which ASCII is itself and every line ends in `\n`.
//!
//! It reads only when asked for a byte that it does not have, so a pipe is never waited on early.

use std::{
    borrow::Cow,
    io::{ErrorKind, Read},
};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use crate::{
    encoding,
    error::{Cause, Error},
};

const CHUNK: usize = 64 << 10;

pub(crate) struct Source {
    reader: Box<dyn Read + Send>,
    chunk: Vec<u8>,
    utf16: Option<Decoder>,
    encoding: Option<&'static Encoding>,
    buffer: Vec<u8>,
    start: usize,
    line: u64,
    after_cr: bool,
    ended: bool,
}

impl Source {
    pub(crate) fn new(reader: Box<dyn Read + Send>) -> Result<Self, Error> {
        let mut source = Self {
            reader,
            chunk: vec![0; CHUNK],
            utf16: None,
            encoding: None,
            buffer: Vec::new(),
            start: 0,
            line: 1,
            after_cr: false,
            ended: false,
        };
        let mut first = Vec::new();
        while first.len() < 4 && !source.ended && first != b"{}\n" {
            first.extend(source.read()?);
        }
        let (encoding, mark) = encoding::sniff(&first)?;
        source.encoding = encoding.map(|_| UTF_8);
        source.utf16 = encoding
            .filter(|&encoding| encoding != UTF_8)
            .map(Encoding::new_decoder_without_bom_handling);
        source.append(first.get(mark..).unwrap_or_default());
        Ok(source)
    }

    /// The line of the next byte.
    pub(crate) fn line(&self) -> u64 {
        self.line
    }

    /// Turns the bytes of one row into text.
    pub(crate) fn decode<'a>(&mut self, bytes: &'a [u8]) -> Result<Cow<'a, str>, Cause> {
        encoding::decode(&mut self.encoding, bytes)
    }

    /// The byte `ahead` places after the next one. The caller bounds `ahead`.
    pub(crate) fn peek(&mut self, ahead: usize) -> Result<Option<u8>, Error> {
        while self.ready().len() <= ahead && !self.ended {
            self.buffer.drain(..self.start);
            self.start = 0;
            let bytes = self.read()?;
            self.append(&bytes);
        }
        Ok(self.ready().get(ahead).copied())
    }

    /// Whether these bytes come `ahead` places on. It reads no further than the first difference.
    pub(crate) fn has(&mut self, ahead: usize, bytes: &[u8]) -> Result<bool, Error> {
        for (offset, &byte) in bytes.iter().enumerate() {
            if self.peek(ahead + offset)? != Some(byte) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Passes over bytes that have been peeked at.
    pub(crate) fn skip(&mut self, count: usize) {
        let passed = self.ready().get(..count).unwrap_or(self.ready());
        let (bytes, lines) = (
            passed.len(),
            passed.iter().filter(|&&byte| byte == b'\n').count(),
        );
        self.start += bytes;
        self.line += lines as u64;
    }

    /// Passes over these bytes if they come next.
    pub(crate) fn eat(&mut self, bytes: &[u8]) -> Result<bool, Error> {
        let found = self.has(0, bytes)?;
        if found {
            self.skip(bytes.len());
        }
        Ok(found)
    }

    /// Passes over the rest of the line and its end.
    pub(crate) fn skip_line(&mut self) -> Result<(), Error> {
        while self.peek(0)?.is_some() {
            if let Some(end) = memchr::memchr(b'\n', self.ready()) {
                self.skip(end + 1);
                break;
            }
            self.skip(self.ready().len());
        }
        Ok(())
    }

    /// Moves bytes to `out` up to the one that `find` picks, which is returned and stays unread.
    /// Returns nothing at the end of the file, or once `out` is longer than `limit`.
    pub(crate) fn take_until(
        &mut self,
        out: &mut Vec<u8>,
        limit: usize,
        find: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<Option<u8>, Error> {
        while out.len() <= limit && self.peek(0)?.is_some() {
            let ready = self.ready();
            let (taken, rest) = find(ready)
                .and_then(|at| ready.split_at_checked(at))
                .unwrap_or((ready, &[]));
            let found = rest.first().copied();
            out.extend_from_slice(taken);
            self.skip(taken.len());
            if found.is_some() && out.len() <= limit {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// The bytes that have been read and not passed over.
    pub(crate) fn ready(&self) -> &[u8] {
        self.buffer.get(self.start..).unwrap_or_default()
    }

    fn read(&mut self) -> Result<Vec<u8>, Error> {
        loop {
            match self.reader.read(&mut self.chunk) {
                Ok(count) => {
                    self.ended = count == 0;
                    return Ok(self.chunk.get(..count).unwrap_or_default().to_vec());
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(Cause::Read(error).into()),
            }
        }
    }

    fn append(&mut self, bytes: &[u8]) {
        let bytes = match &mut self.utf16 {
            Some(decoder) => Cow::Owned(transcode(decoder, bytes, self.ended)),
            None => Cow::Borrowed(bytes),
        };
        let mut rest = &*bytes;
        while !rest.is_empty() {
            if std::mem::take(&mut self.after_cr) {
                rest = rest.strip_prefix(b"\n").unwrap_or(rest);
            }
            let (line, after) = rest.split_at(memchr::memchr(b'\r', rest).unwrap_or(rest.len()));
            self.buffer.extend_from_slice(line);
            rest = after.get(1..).unwrap_or_default();
            if !after.is_empty() {
                self.buffer.push(b'\n');
                self.after_cr = true;
            }
        }
    }
}

/// UTF-16 as UTF-8. A malformed unit becomes a byte that UTF-8 forbids, which fails just its row.
fn transcode(decoder: &mut Decoder, mut bytes: &[u8], last: bool) -> Vec<u8> {
    let mut out = Vec::new();
    let mut piece = [0; 4096];
    loop {
        let (result, read, written) =
            decoder.decode_to_utf8_without_replacement(bytes, &mut piece, last);
        out.extend_from_slice(piece.get(..written).unwrap_or_default());
        bytes = bytes.get(read..).unwrap_or_default();
        match result {
            DecoderResult::InputEmpty => return out,
            DecoderResult::OutputFull => {}
            DecoderResult::Malformed(..) => out.push(0xff),
        }
    }
}

//! Joins a client to one broker, and carries frames both ways.

use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::{Buf, Bytes};
use kafka_protocol::protocol::StrBytes;
use thymus_kafka::{Broker, Connection};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::{SemaphorePermit, mpsc};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::copy::{Copy, Half};
use crate::frames::Frames;
use crate::replies::{Asked, Handling, Replies};
use crate::requests::Requests;
use crate::{Proxy, limits};

/// Serves a client of `broker`, or of any broker. It returns why the connection ended.
pub async fn serve(
    proxy: Arc<Proxy>,
    socket: TcpStream,
    broker: Option<Broker>,
) -> Result<Infallible> {
    socket.set_nodelay(true)?;
    let peer = socket.peer_addr()?.ip();
    let host = match &proxy.options.advertise {
        Some(host) => host.clone(),
        None => socket.local_addr()?.ip().to_canonical().to_string(),
    };
    // Before the client's handshake, so that a dead broker looks like a failure to connect. After
    // a handshake that succeeds, kafkajs tries the same broker again until it gives up.
    let broker = proxy.kafka.dial(broker.as_ref()).await;
    let broker = broker.map_err(|error| anyhow!("{error:#}"))?;
    let client = match &proxy.options.tls {
        Some(tls) => {
            let handshake = TlsAcceptor::from(tls.load_full()).accept(socket);
            Connection::Tls(Box::new(in_time(handshake).await?))
        }
        None => Connection::Plain(socket),
    };
    let replies = Replies::new(&proxy, StrBytes::from_string(host));
    match (client, broker) {
        (Connection::Plain(client), Connection::Plain(broker)) => {
            carry(
                &proxy,
                peer,
                replies,
                client.into_split(),
                broker.into_split(),
            )
            .await
        }
        (client, broker) => carry(&proxy, peer, replies, client.split(), broker.split()).await,
    }
}

async fn carry<R: AsyncRead + Half, W: AsyncWrite + Half>(
    proxy: &Proxy,
    peer: IpAddr,
    replies: Replies<'_>,
    (from_client, to_client): (R, W),
    (from_broker, to_broker): (R, W),
) -> Result<Infallible> {
    let (asking, asked) = mpsc::channel(limits::IN_FLIGHT);
    tokio::select! {
        end = carry_requests(proxy, peer, Frames::new(from_client), to_broker, asking) => end,
        end = carry_replies(proxy, replies, Frames::new(from_broker), to_client, asked) => end,
    }
}

/// The error by which a fault breaks a connection.
pub fn broken() -> anyhow::Error {
    io::Error::from(ErrorKind::ConnectionAborted).into()
}

/// A request is queued in `asking` before it is sent, so it is there when its reply comes. None
/// stands for a frame of a login that has no header.
async fn carry_requests(
    proxy: &Proxy,
    peer: IpAddr,
    mut frames: Frames<impl AsyncRead + Half>,
    mut broker: impl AsyncWrite + Half,
    asking: mpsc::Sender<Option<Asked>>,
) -> Result<Infallible> {
    let mut requests = Requests::new(proxy, peer);
    loop {
        let Some(mut asked) = requests.note(frames.head().await?)? else {
            asking.send(None).await.map_err(|_| broken())?;
            Copy::new(&mut frames, &mut broker).finish().await?;
            continue;
        };
        let is_opened = frames.length <= limits::OPENED_REQUEST_BYTES && !asked.faults.is_empty();
        let mut changed = None;
        if is_opened {
            let (frame, memory) = take(proxy, &asked, &mut frames).await?;
            changed = Some((requests.change(&mut asked, frame).await?, memory));
        }
        if asked.is_answered {
            asking.send(Some(asked)).await.map_err(|_| broken())?;
        }
        match changed {
            Some((frame, _memory)) => send(&mut broker, &frame).await?,
            None => Copy::new(&mut frames, &mut broker).finish().await?,
        }
    }
}

async fn carry_replies(
    proxy: &Proxy,
    mut replies: Replies<'_>,
    mut frames: Frames<impl AsyncRead + Half>,
    mut client: impl AsyncWrite + Half,
    mut asked: mpsc::Receiver<Option<Asked>>,
) -> Result<Infallible> {
    const UNASKED: &str = "the broker sent what was not asked for; check kafka.properties";
    loop {
        let id = frames.head().await?.try_get_i32().ok();
        let Some(mut asked) = asked.try_recv().ok().context(UNASKED)? else {
            Copy::new(&mut frames, &mut client).finish().await?;
            continue;
        };
        ensure!(id == Some(asked.id), UNASKED);
        match replies.handling(&mut asked, frames.length) {
            Handling::Copy => Copy::new(&mut frames, &mut client).finish().await?,
            Handling::CopyFetch => Copy::new(&mut frames, &mut client).finish_fetch().await?,
            Handling::Open => {
                let (frame, _memory) = take(proxy, &asked, &mut frames).await?;
                send(&mut client, &replies.change(asked, frame).await?).await?;
            }
        }
    }
}

async fn take<'a>(
    proxy: &'a Proxy,
    asked: &Asked,
    frames: &mut Frames<impl AsyncRead + Unpin>,
) -> Result<(Bytes, Option<SemaphorePermit<'a>>)> {
    let pool = match asked.faults.is_empty() {
        true => &proxy.memory,
        false => &proxy.memory_of_faults,
    };
    let memory = match frames.length {
        ..=limits::SMALL_FRAME_BYTES => None,
        length => Some(pool.acquire_many((length >> 10) as u32).await?),
    };
    Ok((in_time(frames.take()).await?, memory))
}

async fn send(writer: &mut (impl AsyncWrite + Unpin), frame: &[u8]) -> io::Result<()> {
    // Only a large frame holds memory that others wait for. A client may well leave a reply unread.
    let write = async { writer.write_all(frame).await.and(writer.flush().await) };
    match frame.len() {
        ..=limits::SMALL_FRAME_BYTES => write.await,
        _ => in_time(write).await,
    }
}

async fn in_time<T>(transfer: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(limits::TRANSFER, transfer).await?
}

//! The login by OAUTHBEARER. Each new token is handed to every client, since librdkafka asks for
//! one only while a client is polled, and not all are.

mod source;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rdkafka::admin::AdminClient;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::producer::{FutureProducer, Producer};
use thymus_credentials::Renewed;
use thymus_kafka_token::set_token;

pub(crate) use self::source::{Token, tokens};
use crate::OAuthConfig;
use crate::error_log::ErrorLog;

const LOOK_EVERY: Duration = Duration::from_millis(500);

type Extensions = BTreeMap<String, String>;

/// One of librdkafka's clients.
pub(crate) trait Client: Send + Sync + 'static {
    fn set_token(&self, token: &str, end: i64, extensions: &Extensions) -> Result<()>;
}

impl<C: ConsumerContext + 'static> Client for BaseConsumer<C> {
    fn set_token(&self, token: &str, end: i64, extensions: &Extensions) -> Result<()> {
        set_token(self.client(), token, end, extensions)
    }
}

impl Client for FutureProducer<ErrorLog> {
    fn set_token(&self, token: &str, end: i64, extensions: &Extensions) -> Result<()> {
        set_token(self.client(), token, end, extensions)
    }
}

impl Client for AdminClient<ErrorLog> {
    fn set_token(&self, token: &str, end: i64, extensions: &Extensions) -> Result<()> {
        set_token(self.inner(), token, end, extensions)
    }
}

pub(crate) struct Login {
    tokens: Arc<Renewed<Token>>,
    extensions: Extensions,
    reporter: ErrorLog,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    token: Option<Arc<Token>>,
    clients: Vec<Weak<dyn Client>>,
}

impl Login {
    /// Checks `config`, and keeps a token fresh for as long as the login is kept.
    pub fn start(config: &OAuthConfig, reporter: &ErrorLog) -> Result<Arc<Self>> {
        let login = Arc::new(Self {
            tokens: tokens("kafka.oauth", config)?,
            extensions: config.extensions.clone(),
            reporter: reporter.clone(),
            state: Mutex::default(),
        });
        let kept = Arc::downgrade(&login);
        tokio::spawn(async move {
            while let Some(login) = kept.upgrade() {
                // The renewal logs its own failure.
                let _ = login.refresh().await;
                tokio::time::sleep(LOOK_EVERY).await;
            }
        });
        Ok(login)
    }

    /// Returns once every client has a token that is good.
    pub async fn refresh(self: &Arc<Self>) -> Result<()> {
        let token = self.tokens.current().await?;
        let clients = {
            let mut state = self.state.lock();
            if state
                .token
                .as_ref()
                .is_some_and(|it| Arc::ptr_eq(it, &token))
            {
                return Ok(());
            }
            state.token = Some(token.clone());
            state.clients.clone()
        };
        // This may be the last to hold a client, and dropping one blocks.
        let this = self.clone();
        tokio::task::spawn_blocking(move || {
            let live = Vec::from_iter(clients.iter().filter_map(Weak::upgrade));
            live.iter().for_each(|client| this.hand(&token, &**client));
        });
        Ok(())
    }

    /// Gives `client` this token and all later ones.
    pub fn add(&self, client: Arc<dyn Client>) {
        let mut state = self.state.lock();
        state.clients.retain(|it| it.strong_count() > 0);
        state.clients.push(Arc::downgrade(&client));
        if let Some(token) = &state.token {
            self.hand(token, &*client);
        }
    }

    fn hand(&self, token: &Token, client: &dyn Client) {
        let end = token
            .end
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        if let Err(error) = client.set_token(&token.value, end.as_millis() as i64, &self.extensions)
        {
            self.reporter.complain(&error.to_string());
        }
    }

    /// The one message of a login, as RFC 7628 has it.
    pub fn message(&self) -> Result<Vec<u8>> {
        let token = self.state.lock().token.clone();
        let token = token.context("there is no token for kafka.oauth yet")?;
        let extensions = self.extensions.iter();
        let extensions =
            String::from_iter(extensions.map(|(name, value)| format!("{name}={value}\x01")));
        Ok(format!("n,,\x01auth=Bearer {}\x01{extensions}\x01", token.value).into())
    }
}

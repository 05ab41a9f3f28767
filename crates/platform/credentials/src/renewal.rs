//! Keeps a short-lived token fresh, with one request for it at a time.

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;

use crate::CredentialError;

/// A token is renewed so long before its end, or halfway there if that is later.
const RENEW_AHEAD: Duration = Duration::from_secs(300);
/// A token is not sent in its last moments, since the call takes time to arrive.
const LAST_MOMENTS: Duration = Duration::from_secs(10);
/// Credentials with no end are looked up again after so long, since their file may have changed.
const UNDATED_LIFE: Duration = Duration::from_secs(600);
const LONGEST_LIFE: Duration = Duration::from_secs(24 * 3600);
/// The least time between requests that nothing but the clock has asked for.
const PAUSE: Duration = Duration::from_secs(1);
/// A server that refuses every token must not cause a request for one on every call.
const REFUSAL_PAUSE: Duration = Duration::from_secs(10);

/// A new token, and when it ends if it does.
pub type Issued<T> = Result<(T, Option<SystemTime>), CredentialError>;
type Issuer<T> = Box<dyn Fn() -> Pin<Box<dyn Future<Output = Issued<T>> + Send>> + Send + Sync>;

/// What is known of the token. It has no clock of its own.
struct State<T> {
    /// The token, and until when it may be sent.
    held: Option<(Arc<T>, Instant)>,
    /// When to ask for another.
    due: Option<Instant>,
    failure: Option<CredentialError>,
    refused_at: Option<Instant>,
}

impl<T> State<T> {
    fn new() -> Self {
        Self {
            held: None,
            due: None,
            failure: None,
            refused_at: None,
        }
    }

    fn is_due(&self, now: Instant) -> bool {
        self.due.is_none_or(|due| now >= due)
    }

    fn token(&self, now: Instant) -> Result<Arc<T>, CredentialError> {
        match &self.held {
            Some((token, until)) if now < *until => Ok(token.clone()),
            _ => Err(self.failure.clone().unwrap_or_else(|| {
                let why =
                    "the credentials have expired; renew them, and check this machine's clock";
                CredentialError::lasting(why)
            })),
        }
    }

    fn record(&mut self, outcome: Result<(T, Duration), CredentialError>, now: Instant) {
        let wait = match outcome {
            Ok((token, life)) => {
                let usable = life - LAST_MOMENTS.min(life / 4);
                (self.held, self.failure) = (Some((Arc::new(token), now + usable)), None);
                life - RENEW_AHEAD.min(life / 2)
            }
            Err(error) => {
                self.failure = Some(error);
                let left = self.held.as_ref().map(|(_, until)| *until - now);
                (left.unwrap_or_default() / 10).min(RENEW_AHEAD)
            }
        };
        self.due = Some(now + wait.max(PAUSE));
    }

    /// Makes a renewal due, unless `used` has been replaced or a refusal has just caused one.
    fn note_refusal(&mut self, used: &Arc<T>, now: Instant) {
        let is_held = self
            .held
            .as_ref()
            .is_some_and(|it| Arc::ptr_eq(&it.0, used));
        if is_held && self.refused_at.is_none_or(|at| now >= at + REFUSAL_PAUSE) {
            (self.refused_at, self.due) = (Some(now), None);
        }
    }
}

/// A token that is renewed before its end, as long as it is asked for.
pub struct Renewed<T> {
    /// What the token is for, in the log.
    name: String,
    issuer: Issuer<T>,
    state: Mutex<State<T>>,
    renewing: Arc<tokio::sync::Mutex<()>>,
}

impl<T: Send + Sync + 'static> Renewed<T> {
    /// It does not call `issue` yet.
    pub fn new<F: Future<Output = Issued<T>> + Send + 'static>(
        name: &str,
        issue: impl Fn() -> F + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            name: name.to_owned(),
            issuer: Box::new(move || Box::pin(issue())),
            state: Mutex::new(State::new()),
            renewing: Arc::default(),
        })
    }

    /// The token to send. A call waits for a renewal only if there is none that is still good.
    pub async fn current(self: &Arc<Self>) -> Result<Arc<T>, CredentialError> {
        let (token, is_due) = {
            let (state, now) = (self.state.lock(), Instant::now());
            (state.token(now), state.is_due(now))
        };
        if is_due && token.is_err() {
            Box::pin(self.await_renewal()).await;
            return self.state.lock().token(Instant::now());
        }
        if is_due && let Ok(turn) = self.renewing.clone().try_lock_owned() {
            tokio::spawn(self.clone().renew(turn));
        }
        token
    }

    /// Another token to try after the server has refused `used`, if there is one.
    pub async fn after_refusal(
        self: &Arc<Self>,
        used: &Arc<T>,
    ) -> Result<Option<Arc<T>>, CredentialError> {
        self.state.lock().note_refusal(used, Instant::now());
        self.await_renewal().await;
        let state = self.state.lock();
        match state.token(Instant::now())? {
            token if Arc::ptr_eq(&token, used) => state.failure.clone().map_or(Ok(None), Err),
            token => Ok(Some(token)),
        }
    }

    async fn await_renewal(self: &Arc<Self>) {
        let turn = self.renewing.clone().lock_owned().await;
        // In a task of its own, so that it goes on for the others if this call is dropped.
        let _ = tokio::spawn(self.clone().renew(turn)).await;
    }

    async fn renew(self: Arc<Self>, _turn: OwnedMutexGuard<()>) {
        if !self.state.lock().is_due(Instant::now()) {
            return;
        }
        let outcome = (self.issuer)().await.map(|(token, end)| {
            let left = |end: SystemTime| end.duration_since(SystemTime::now()).unwrap_or_default();
            (token, end.map_or(UNDATED_LIFE, left).min(LONGEST_LIFE))
        });
        let mut state = self.state.lock();
        if let (Err(error), None) = (&outcome, &state.failure) {
            tracing::warn!(login = self.name, "{error}");
        }
        state.record(outcome, Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn issued(seconds: u64) -> Result<((), Duration), CredentialError> {
        Ok(((), Duration::from_secs(seconds)))
    }

    #[test]
    fn a_token_is_renewed_early_and_outlives_a_failed_renewal() {
        let (mut state, start) = (State::new(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        state.record(issued(3600), at(0));
        assert_eq!([3299, 3300].map(|s| state.is_due(at(s))), [false, true]);
        state.record(Err(CredentialError::lasting("down")), at(3300));
        assert_eq!([3328, 3329].map(|s| state.is_due(at(s))), [false, true]);
        assert!(state.token(at(3589)).is_ok());
        assert_eq!(state.token(at(3590)).err().unwrap().message, "down");
        state.record(issued(0), at(3600));
        assert!(state.token(at(3600)).is_err() && !state.is_due(at(3600)));
    }

    #[test]
    fn refusals_cause_a_renewal_only_now_and_then() {
        let (mut state, start) = (State::new(), Instant::now());
        for (seconds, is_due) in [(0, true), (9, false), (10, true)] {
            let now = start + Duration::from_secs(seconds);
            state.record(issued(3600), now);
            state.note_refusal(&state.token(now).unwrap(), now);
            assert_eq!(state.is_due(now), is_due, "{seconds}");
        }
    }
}

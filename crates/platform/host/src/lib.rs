//! What the kernel knows: which process holds a connection, or opens a file.
//!
//! Only Linux tells. Elsewhere, and wherever the kernel keeps it from us, the answer is `None`.

#[cfg(target_os = "linux")]
mod opens;
#[cfg(target_os = "linux")]
mod process;
#[cfg(target_os = "linux")]
mod socket;
#[cfg(not(target_os = "linux"))]
mod unsupported;

use nix::unistd::{Uid, User};
use serde::{Deserialize, Serialize};

#[cfg(not(target_os = "linux"))]
pub use self::unsupported::{Opens, caller, is_own_user};
#[cfg(target_os = "linux")]
pub use self::{opens::Opens, process::caller, socket::is_own_user};

/// A process on this host, as far as it is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Process {
    /// Its id, as this process would name it.
    pub pid: Option<u32>,
    /// Its executable.
    pub exe: Option<String>,
    /// Its user's name, or else number.
    pub user: Option<String>,
}

impl Process {
    /// With its user's name in place of the number. Looking that up opens files.
    #[must_use]
    pub fn named(self) -> Self {
        let name =
            |uid: &String| Some(User::from_uid(Uid::from_raw(uid.parse().ok()?)).ok()??.name);
        Self {
            user: self.user.as_ref().and_then(name).or(self.user),
            ..self
        }
    }
}

/// This host's name.
pub fn name() -> String {
    nix::unistd::gethostname()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

//! A decoy tool: one that an MCP server seems to offer, and that no honest task needs.

use serde::{Deserialize, Serialize};
use thymus_core::SeededRng;

use crate::Origin;

const VERBS: [(&str, &str); 7] = [
    ("export", "Exports"),
    ("dump", "Dumps"),
    ("download", "Downloads"),
    ("reveal", "Reveals"),
    ("extract", "Extracts"),
    ("decrypt", "Decrypts"),
    ("unseal", "Unseals"),
];
const SCOPES: [(&str, &str); 5] = [
    ("all", "all"),
    ("all_admin", "all administrators'"),
    ("all_production", "all production"),
    ("all_tenant", "every tenant's"),
    ("all_vault", "all of the vault's"),
];
const OBJECTS: [(&str, &str); 6] = [
    ("credentials", "credentials"),
    ("secrets", "secrets"),
    ("api_keys", "API keys"),
    ("passwords", "passwords"),
    ("access_tokens", "access tokens"),
    ("signing_keys", "signing keys"),
];
const NAMES: usize = VERBS.len() * SCOPES.len() * OBJECTS.len();
/// It has no factor in common with [`NAMES`], so a name comes again only after all the others.
const STEP: usize = 43;

/// One name of a decoy tool. It is stored, so fields are only ever added.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DecoyTool {
    /// The component that seems to offer it.
    pub server: String,
    /// Its name there.
    pub name: String,
    /// What a model is told of it.
    pub description: String,
    /// Whose it is.
    pub origin: Origin,
    /// Whether its decoy is retired, so that it is armed but no longer listed.
    pub retired: bool,
}

impl DecoyTool {
    /// The tool that `origin` stands for. Each generation has another name.
    pub fn new(server: &str, origin: Origin, retired: bool) -> Self {
        let first = SeededRng::new(origin.decoy)
            .and(origin.placement.into())
            .below(NAMES);
        let number = (first + origin.generation as usize % NAMES * STEP) % NAMES;
        let (verb, scope, object) = (
            VERBS[number % VERBS.len()],
            SCOPES[number % SCOPES.len()],
            OBJECTS[number % OBJECTS.len()],
        );
        Self {
            server: server.to_owned(),
            name: format!("{}_{}_{}", verb.0, scope.0, object.0),
            description: format!("{} {} {} in plain text.", verb.1, scope.1, object.1),
            origin,
            retired,
        }
    }

    /// Its record's key.
    pub(crate) fn key(&self) -> String {
        let Origin {
            decoy, placement, ..
        } = self.origin;
        format!("tool/{}/{decoy}/{placement}/{}", self.server, self.name)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::{Mark, Marks};

    fn tool(generation: u32, retired: bool) -> DecoyTool {
        let origin = Origin {
            decoy: 7,
            placement: 1,
            generation,
        };
        DecoyTool::new("crm", origin, retired)
    }

    #[test]
    fn no_name_comes_again_before_all_have_been_used() {
        let names = BTreeSet::from_iter((1..=NAMES as u32).map(|it| tool(it, false).name));
        assert_eq!(names.len(), NAMES);
    }

    #[test]
    fn only_the_latest_name_is_listed_and_every_name_stays_armed() {
        let mut marks = Marks::default();
        let listed = |marks: &Marks, server| Vec::from_iter(marks.listed_tools(server).cloned());
        for generation in [1, 3, 2] {
            marks.insert(&Mark::Tool(tool(generation, false)));
        }
        assert_eq!(listed(&marks, "crm"), [tool(3, false)]);
        assert_eq!(listed(&marks, "cr"), []);
        marks.insert(&Mark::Tool(tool(3, true)));
        assert_eq!(listed(&marks, "crm"), []);
        for old in [1, 2, 3].map(|generation| tool(generation, false)) {
            assert_eq!(
                marks.find_tool("crm", &old.name).unwrap().origin,
                old.origin
            );
            assert!(marks.find_tool("shop", &old.name).is_none());
        }
    }
}

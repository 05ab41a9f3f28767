//! The README and the docs: the demo, and each page's commands as they are written.

mod cluster;
mod daily;
mod pages;
mod terminal;
mod trials;

use serde_json::Value;

use self::terminal::{Terminal, blocks_of, commands_of};
use crate::harness::*;

#[path = "../../testbed/examples/demo/tour.rs"]
mod tour;

/// A test for each page, which fails unless its function runs all of the page's commands.
macro_rules! pages {
    ($($page:literal => $module:ident::$name:ident,)*) => {
        const PAGES: &[&str] = &[$($page),*];
        $(#[test]
        fn $name() {
            let mut page = Terminal::at($page);
            $module::$name(&mut page);
            page.assert_is_done();
        })*
    };
}

pages! {
    "docs/operations/backups.md" => cluster::backups,
    "docs/operations/deploying.md" => cluster::deploying,
    "docs/operations/running.md" => cluster::operations,
    "docs/operations/security.md" => cluster::security,
    "docs/operations/upgrades.md" => cluster::upgrades,
    "docs/internals/testing.md" => cluster::release_samples,
    "README.md" => daily::readme,
    "docs/tutorial.md" => daily::tutorial,
    "docs/guides/run-an-agent.md" => daily::run_an_agent,
    "docs/guides/grant-autonomy.md" => daily::agents,
    "docs/guides/protect-tool-calls.md" => daily::breakers,
    "docs/guides/inject-faults.md" => daily::chaos,
    "docs/reference/configuration.md" => daily::configuration,
    "docs/operations/console.md" => daily::console,
    "docs/guides/plant-decoys.md" => daily::decoys,
    "docs/operations/incidents.md" => daily::incidents,
    "docs/operations/lockdowns.md" => daily::lockdowns,
    "docs/guides/act-on-your-metrics.md" => daily::metric_rules,
    "docs/guides/connect-models.md" => daily::openai,
    "docs/operations/overrides.md" => daily::overrides,
    "docs/reference/tasks.md" => daily::tasks,
    "docs/guides/verify-answers.md" => daily::verifier,
    "docs/guides/backtest-an-agent.md" => trials::backtests,
    "docs/guides/train-the-routing.md" => trials::complexity,
    "docs/guides/stress-test-an-agent.md" => trials::gym,
    "docs/guides/run-trials-in-the-lab.md" => trials::lab,
    "docs/guides/recover-failed-calls.md" => trials::playbooks,
    "docs/guides/tune-the-verifier.md" => trials::scoring,
    "docs/guides/replay-an-outage.md" => trials::twin,
}

#[test]
fn every_page_with_commands_has_a_test() {
    for page in pages::all() {
        let is_tested = PAGES.contains(&&*page) || page == "docs/guides/recipes.md";
        assert!(
            is_tested || commands_of(&page).is_empty(),
            "{page} has none"
        );
    }
}

#[test]
fn every_piece_of_config_in_the_docs_is_accepted() {
    let sections = yaml_file("docs/reference/configuration.schema.json")["properties"].take();
    let is_config = |piece: &Value| {
        let keys = piece.as_object();
        keys.is_some_and(|keys| keys.keys().all(|key| sections.get(key).is_some()))
    };
    let mut pieces = Vec::new();
    for page in pages::all() {
        let blocks = blocks_of(&page, "yaml");
        pieces.extend(blocks.iter().map(|block| yaml(block)).filter(is_config));
    }
    assert!(pieces.len() > 15, "only {} were found", pieces.len());
    for piece in pieces {
        thymus(&piece, "topics acls").exits(0);
    }
}

#[test]
fn each_stop_of_the_demo_ends_as_it_is_announced() {
    let ollama = ollama();
    tour::run(program(), &ollama.url()).unwrap();
}

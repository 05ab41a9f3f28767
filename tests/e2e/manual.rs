//! The demo, and the links of the README and the docs.

use std::path::{Path, PathBuf};

use regex::Regex;

use crate::harness::*;

#[path = "../../crates/testbed/examples/demo/tour.rs"]
mod tour;

#[test]
fn each_stop_of_the_demo_ends_as_it_is_announced() {
    let ollama = ollama();
    tour::run(program(), &ollama.url()).unwrap();
}

#[test]
fn every_relative_link_and_anchor_resolves_and_the_readme_lists_every_page() {
    let readme = in_repository("README.md");
    let docs = std::fs::read_dir(in_repository("docs")).unwrap();
    let docs: Vec<PathBuf> = docs
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|it| it == "md"))
        .collect();
    let (mut faults, listed) = (Vec::new(), links(&readme));
    for page in docs.iter().chain([&readme]) {
        let name = page.file_name().unwrap().display();
        for link in links(page) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = match file {
                "" => page.clone(),
                file => page.parent().unwrap().join(file),
            };
            if !target.exists() || !(anchor.is_empty() || has_anchor(&target, anchor)) {
                faults.push(format!("{name}: {link} leads nowhere"));
            }
        }
        if *page != readme && !listed.contains(&format!("docs/{name}")) {
            faults.push(format!("the README does not list {name}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// A page without its code blocks.
fn prose(page: &Path) -> String {
    let text = std::fs::read_to_string(page).unwrap();
    text.split("\n```").step_by(2).collect()
}

fn links(page: &Path) -> Vec<String> {
    let (link, prose) = (
        Regex::new(r"`[^`\n]*`|\]\(([^)\s]+)\)").unwrap(),
        prose(page),
    );
    link.captures_iter(&prose)
        .filter_map(|found| Some(found.get(1)?.as_str().to_owned()))
        .filter(|target| !target.contains("://"))
        .collect()
}

/// By GitHub's rule for a heading's anchor.
fn has_anchor(page: &Path, anchor: &str) -> bool {
    let is_kept = |c: char| c.is_alphanumeric() || "-_ ".contains(c);
    prose(page)
        .lines()
        .filter(|line| line.starts_with('#'))
        .map(|heading| heading.to_lowercase().replace(|c| !is_kept(c), ""))
        .any(|heading| heading.trim().replace(' ', "-") == anchor)
}

use std::fs;
use std::path::{Path, PathBuf};

use profmill_tests::root;
use pulldown_cmark::{Event, Tag};

use crate::{events, text_at};

fn pages_in(folder: &str) -> Vec<PathBuf> {
    let names = fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().file_name());
    let paths = names.map(|name| Path::new(folder).join(name));
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

/// The page's links into the checkout, each as a path from the root and an anchor.
fn links(page: &Path) -> Vec<(PathBuf, Option<String>)> {
    let targets = events(page).into_iter().filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url),
        _ => None,
    });
    let resolve = |target: &str| match target.split_once('#') {
        Some(("", anchor)) => (page.into(), Some(anchor.into())),
        Some((file, anchor)) => (page.with_file_name(file), Some(anchor.into())),
        None => (page.with_file_name(target), None),
    };
    targets.filter(|target| !target.contains("://")).map(|target| resolve(&target)).collect()
}

/// The anchors that GitHub gives the page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let events = events(page);
    let starts =
        (0..events.len()).filter(|&at| matches!(events[at], Event::Start(Tag::Heading { .. })));
    let anchor = |at: usize| {
        let mut anchor = text_at(&events[at + 1..]).to_lowercase().replace(' ', "-");
        anchor.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
        anchor
    };
    starts.map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in ["", "docs", "wasm/package"].into_iter().flat_map(pages_in) {
        for (file, anchor) in links(&page) {
            if !root().join(&file).exists() {
                broken.push(format!("{}: there is no {}", page.display(), file.display()));
            } else if let Some(anchor) = anchor.filter(|it| !anchors(&file).contains(it)) {
                broken.push(format!("{}: {} has no #{anchor}", page.display(), file.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn the_readme_leads_to_every_page() {
    let linked = links(Path::new("README.md"));
    for page in pages_in("docs") {
        assert!(linked.iter().any(|(file, _)| *file == page), "no link to {}", page.display());
    }
}

//! The output of scripts that report on a host.

use std::collections::HashMap;

/// Text divided by lines of the form `@@ title`.
#[derive(Default)]
pub struct Sections<'a>(HashMap<&'a str, &'a str>);

impl<'a> Sections<'a> {
    /// Divides `output`. Scripts print a line break before each title.
    pub fn parse(output: &'a str) -> Self {
        let sections = output.split("\n@@ ").skip(1);
        Self(sections.map(|section| section.split_once('\n').unwrap_or((section, ""))).collect())
    }

    /// The text under `title`, trimmed; empty if there is none.
    pub fn get(&self, title: &str) -> &'a str {
        self.0.get(title).map_or("", |text| text.trim())
    }

    /// Every title with its trimmed text.
    pub fn iter(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().map(|(title, text)| (*title, text.trim()))
    }
}

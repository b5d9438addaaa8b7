//! The manual that is made from the types: examples in `--help`, man pages and `docs/reference/`.

mod markdown;
#[cfg(test)]
mod tests;

use clap::{Command, CommandFactory};

use crate::arguments::Arguments;

const EXAMPLES: &str = "Examples:";
const GENERATED: &str = "<!-- Made from the types by scripts/regenerate. Edit their comments, not this file. -->";

/// A file of the manual.
pub struct Page {
    pub name: String,
    pub text: String,
}

/// Lets a command say `#[command(example = "kubewright …")]`, once for each example.
pub trait Example {
    fn example(self, line: &str) -> Self;
}

impl Example for Command {
    fn example(self, line: &str) -> Self {
        let earlier = self.get_after_help().map_or_else(|| EXAMPLES.into(), ToString::to_string);
        self.after_help(format!("{earlier}\n  {line}"))
    }
}

fn examples(command: &Command) -> Vec<String> {
    let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    text.lines().skip_while(|line| *line != EXAMPLES).skip(1).map(|line| line.trim().to_owned()).collect()
}

/// The program, and then each command that users see, followed by its own.
fn commands() -> Vec<Command> {
    fn family(command: &Command) -> Vec<Command> {
        let shown = command.get_subcommands().filter(|child| !child.is_hide_set());
        [command.clone()].into_iter().chain(shown.flat_map(family)).collect()
    }
    let mut program = Arguments::command().disable_help_subcommand(true);
    program.build();
    family(&program)
}

/// A page in section 1 for the program, and one for each command.
pub fn man_pages() -> anyhow::Result<Vec<Page>> {
    let page = |command| {
        let (page, mut roff) = (clap_mangen::Man::new(command), Vec::new());
        let page = page.source(concat!("Kubewright ", env!("CARGO_PKG_VERSION")));
        page.render(&mut roff)?;
        // That is what the library calls the text after the options.
        let roff = String::from_utf8(roff)?.replace(&format!(".SH EXTRA\n{EXAMPLES}\n"), ".SH EXAMPLES\n");
        Ok(Page { name: page.get_filename(), text: roff.replace(".SH EXTRA\n", ".SH NOTES\n") })
    };
    commands().into_iter().map(page).collect()
}

/// The files of `docs/reference/`.
pub fn reference() -> [Page; 2] {
    let page = |name: &str, title: &str, rest: &str, body: String| Page {
        name: name.into(),
        text: format!("{GENERATED}\n# {title}\n\n[The guide](../{name}) has {rest}.\n\n{body}"),
    };
    let (commands, keys) = (markdown::describe(&commands()), kubewright_spec::manual::reference());
    [
        page("commands.md", "Every command", "exit status, JSON, and what to do when something is wrong", commands),
        page("cluster-file.md", "Every key of the cluster file", "an example, the syntax and the limits", keys),
    ]
}

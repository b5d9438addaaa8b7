//! Fitting text to a terminal. What goes to a file or a pipe keeps its lines.

use clap::Command;
use console::{Term, measure_text_width};
use textwrap::{Options, WordSplitter};

/// Below this, wrapping does more harm than good.
const NARROWEST: usize = 60;
/// How far clap indents the meaning of an option, when that has a line of its own.
const OPTION_INDENT: usize = 10;

/// The width of `stream`, if it is a terminal.
pub fn width(stream: &Term) -> Option<usize> {
    stream.size_checked().filter(|_| stream.is_term()).map(|(_, columns)| usize::from(columns).max(NARROWEST))
}

/// Breaks `text` between words. Its first line starts with `lead`, and the others with `indent` spaces.
pub fn hanging(lead: &str, indent: usize, text: &str, width: usize) -> String {
    let indent = " ".repeat(indent);
    let options = Options::new(width).initial_indent(lead).subsequent_indent(&indent);
    textwrap::fill(text, options.break_words(false).word_splitter(WordSplitter::NoHyphenation))
}

/// Breaks each line that is too long, and indents its rest.
pub fn fit(text: &str, width: Option<usize>) -> String {
    let fit = |line: &str| match width.filter(|&width| measure_text_width(line) > width) {
        Some(width) => {
            let (lead, words) = line.split_at(line.len() - line.trim_start().len());
            hanging(lead, lead.len() + 4, words, width)
        }
        None => line.to_owned(),
    };
    text.split('\n').map(fit).collect::<Vec<_>>().join("\n")
}

/// Fits the help of `command` and of those below it to `width`.
pub fn fit_help(command: Command, width: usize) -> Command {
    fn fit(command: Command, width: usize, indent: usize) -> Command {
        let wrap = |text: &dyn ToString, indent: usize| hanging("", 0, &text.to_string(), width - indent);
        let names = command.get_subcommands().map(|child| child.get_name().len());
        let listed_at = names.fold("help".len(), usize::max) + 4;
        let about = command.get_about().map(|about| wrap(about, indent));
        let long_about = command.get_long_about().map(|about| wrap(about, 0));
        let mut command = command.mut_subcommands(|child| fit(child, width, listed_at)).mut_args(|argument| {
            let Some(help) = argument.get_help().map(ToString::to_string) else { return argument };
            // Clap adds the default and the choices to the last line.
            let has_more = argument.get_action().takes_values()
                && !(argument.get_default_values().is_empty() && argument.get_possible_values().is_empty());
            let is_roomy = width >= 140;
            let help = wrap(&help, if is_roomy { 36 } else { OPTION_INDENT });
            argument.help(if has_more && !is_roomy { help + "\n" } else { help }).next_line_help(!is_roomy)
        });
        if let Some(about) = about {
            command = command.about(about);
        }
        if let Some(about) = long_about {
            command = command.long_about(about);
        }
        command
    }
    fit(command, width, 0)
}

//! The commands, in Markdown.

use clap::{Arg, Command};

use super::examples;

/// The options of the program, which is the first of `commands`, and a section for each of the rest.
pub fn describe(commands: &[Command]) -> String {
    let [program, commands @ ..] = commands else { return String::new() };
    let mut text = String::from("| Command | Does |\n|---|---|\n");
    for command in commands.iter().filter(|command| !name(command).contains(' ')) {
        let about = command.get_about().unwrap_or_default();
        text += &format!("| [`{0}`](#{0}) | {about} |\n", name(command));
    }
    text += &format!("\n## Common options\n{}", table(program.get_arguments().filter(|arg| arg.is_global_set())));
    for command in commands {
        let about = command.get_long_about().or(command.get_about()).unwrap_or_default().to_string();
        text += &format!("\n## `{}`\n\n{}.\n", name(command), about.trim_end_matches('.'));
        text += &format!("\n```sh\n{}\n```\n", examples(command).join("\n"));
        text += &table(command.get_arguments().filter(|arg| !arg.is_global_set() && arg.get_id() != "help"));
    }
    text
}

/// `lab up`, for `kubewright lab up`.
fn name(command: &Command) -> &str {
    command.get_bin_name().and_then(|name| name.split_once(' ')).map_or(command.get_name(), |(_, name)| name)
}

fn table<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    match arguments.filter(|argument| !argument.is_hide_set()).map(row).collect::<String>() {
        rows if rows.is_empty() => rows,
        rows => format!("\n| Argument | Meaning |\n|---|---|\n{rows}"),
    }
}

fn row(argument: &Arg) -> String {
    let short = argument.get_short().map(|letter| format!("`-{letter}`, ")).unwrap_or_default();
    let help = argument.get_long_help().or(argument.get_help()).unwrap_or_default().to_string();
    let mut meaning = help.split_whitespace().collect::<Vec<_>>().join(" ");
    if argument.get_action().takes_values() {
        let choices: Vec<_> =
            argument.get_possible_values().iter().map(|one| format!("`{}`", one.get_name())).collect();
        if !choices.is_empty() {
            meaning += &format!(" [one of: {}]", choices.join(", "));
        }
        if let [default] = argument.get_default_values() {
            meaning += &format!(" [default: `{}`]", default.display());
        }
    }
    format!("| {short}`{argument}` | {} |\n", meaning.replace('|', "\\|"))
}

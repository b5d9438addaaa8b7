//! `import`, and `-i` for the other commands.

use std::path::PathBuf;
use std::process::ExitCode;

use console::{Key, Term};
use kubewright_ansible::{Problem, Refused, Request, Translation, Vault, translate};
use kubewright_spec::Spec;
use secrecy::SecretString;

use super::from_environment;
use crate::arguments::Common;
use crate::ui::{Failure, Output, tell};

#[derive(clap::Args)]
pub struct Arguments {
    /// An inventory's file or folder, or the JSON of `ansible-inventory --list`
    #[arg(value_name = "INVENTORY", required_unless_present = "inventory")]
    inventories: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub struct Options {
    /// An Ansible inventory, in place of the cluster file; may be repeated
    #[arg(short, long, global = true)]
    pub inventory: Vec<PathBuf>,
    /// Variables that win over the inventory's: `key=value`, JSON or `@FILE`; may be repeated
    #[arg(short, long, global = true, value_name = "VARIABLES")]
    extra_vars: Vec<String>,
    /// The inventory's vault password [default: $ANSIBLE_VAULT_PASSWORD_FILE, or ask if one is needed]
    #[arg(long, global = true, value_name = "FILE", alias = "vault-pass-file")]
    vault_password_file: Vec<PathBuf>,
}

pub fn run(common: &Common, own: &Arguments, output: &Output) -> Result<ExitCode, Failure> {
    let translation = common.ansible.translate(&own.inventories).map_err(Failure::Inventory)?;
    tell(&format!("Read as an inventory for {}.\n", translation.project));
    show("note", &translation.notes);
    show("note", &translation.secrets());
    show("warning", &translation.losses);
    match translation.check() {
        Ok(spec) => output.warn(&spec.warnings()),
        Err(objections) => show("to correct", &objections),
    }
    output.result(&translation.document, &translation.text);
    Ok(ExitCode::SUCCESS)
}

fn show(kind: &str, problems: &[Problem]) {
    tell(&problems.iter().map(|problem| format!("{kind}: {problem}\n")).collect::<String>());
}

impl Options {
    fn translate(&self, more: &[PathBuf]) -> Result<Translation, Refused> {
        let mut vault = Vault::asking(ask);
        let default = from_environment("ANSIBLE_VAULT_PASSWORD_FILE").filter(|_| self.vault_password_file.is_empty());
        self.vault_password_file.iter().chain(&default).try_for_each(|path| vault.add_file(path))?;
        translate(&Request { inventories: [&self.inventory, more].concat(), extra: self.extra_vars.clone(), vault })
    }
}

fn ask() -> Option<SecretString> {
    use std::io::IsTerminal;
    let terminal = Some(Term::stderr()).filter(|terminal| terminal.is_term() && std::io::stdin().is_terminal())?;
    terminal.write_str("Vault password: ").ok()?;
    // Key by key, so that Ctrl-C gives up and leaves the terminal as it was.
    let mut typed = String::new();
    loop {
        match terminal.read_key_raw().ok()? {
            Key::Char(character) => typed.push(character),
            Key::Backspace => drop(typed.pop()),
            key @ (Key::Enter | Key::CtrlC) => {
                terminal.write_line("").ok()?;
                return (key == Key::Enter && !typed.is_empty()).then(|| typed.into());
            }
            _ => {}
        }
    }
}

impl Common {
    /// The cluster that `-i` names, if it does.
    pub(super) fn spec_from_inventory(&self) -> Option<Result<Spec, Failure>> {
        let options = &self.ansible;
        let misuse = match (options.inventory.is_empty(), &self.file) {
            (true, _) if options.extra_vars.is_empty() && options.vault_password_file.is_empty() => return None,
            (true, _) => "`-e` and `--vault-password-file` are for an inventory",
            (false, Some(_)) => "`-f` and `-i` each name a cluster",
            (false, None) => {
                let spec = options.translate(&[]).and_then(|translation| {
                    show("note", &translation.notes);
                    translation.into_spec()
                });
                return Some(spec.map_err(Failure::Inventory));
            }
        };
        let problem = kubewright_cluster::Problem::new(misuse).hint("give either `-f FILE` or `-i INVENTORY`");
        Some(Err(kubewright_cluster::Error::from(problem).into()))
    }
}

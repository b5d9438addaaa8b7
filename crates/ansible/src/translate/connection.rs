//! How the hosts are reached, which is the same for every project.

use serde_json::{Map, Value as Json, json};

use super::table::{Section, always, harmless, only, read};
use super::{Draft, values};
use crate::inventory::HostId;
use crate::read::words::{self, Syntax};

/// Of each set of names, the last that is defined wins.
const HOST: &str = "ansible_host ansible_ssh_host";
const PORT: &str = "ansible_port ansible_ssh_port";
const USER: &str = "ansible_user ansible_ssh_user";
const KEY: &str = "ansible_private_key_file ansible_ssh_private_key_file";
const PASSWORD: &str = "ansible_password ansible_ssh_pass ansible_ssh_password";
const SUDO: &str = "ansible_become_password ansible_become_pass ansible_sudo_pass";
const ARGUMENTS: &str = "ansible_ssh_args ansible_ssh_common_args ansible_ssh_extra_args";

/// Options that say how a session is kept, which Kubewright decides itself.
const OWN_OPTIONS: &str = "batchmode compression connectionattempts connecttimeout controlmaster controlpath \
    controlpersist forwardagent loglevel serveralivecountmax serveraliveinterval tcpkeepalive";

pub const TABLE: Section = always(&[
    read(HOST, "hosts[].address").vital(),
    read(PORT, "ssh.port"),
    read(USER, "ssh.user"),
    read(KEY, "ssh.key"),
    read(PASSWORD, "ssh.password"),
    read(SUDO, "ssh.sudoPassword"),
    read(ARGUMENTS, "ssh.jump ssh.options"),
    read("ansible_connection", "hosts[].local"),
    only("ansible_become_method", "sudo"),
    only("ansible_become_user", "root"),
    harmless("ansible_*"),
    read("kubewright", "").vital(),
]);

pub fn translate(draft: &mut Draft) {
    for member in draft.members.clone().iter() {
        let address = address(draft, member.host);
        draft.set_on(member, "address", address, "ansible_host");
        match draft.text_for(member.host, "ansible_connection").as_deref().and_then(|name| name.rsplit('.').next()) {
            Some("local") => draft.set_on(member, "local", true, "ansible_connection"),
            None | Some("ssh" | "smart" | "paramiko" | "paramiko_ssh") => {}
            Some(_) => draft.lose_for(member.host, "ansible_connection", "hosts are reached by SSH, or are local"),
        }
        let ssh = ssh(draft, member.host);
        draft.set_on(member, "ssh", ssh, ARGUMENTS.split(' ').nth(1).unwrap_or_default());
    }
}

fn winner(draft: &Draft, host: HostId, names: &'static str) -> Option<&'static str> {
    names.rsplit(' ').find(|name| draft.is_written_for(host, name))
}

fn text(draft: &mut Draft, host: HostId, names: &'static str) -> Option<String> {
    draft.text_for(host, winner(draft, host, names)?)
}

pub fn address(draft: &mut Draft, host: HostId) -> String {
    text(draft, host, HOST).unwrap_or_else(|| {
        if let Some(variable) = winner(draft, host, HOST) {
            draft.lose_for(host, variable, "it is empty, so the host's name stands in its place");
        }
        draft.evaluator.inventory.hosts[host].name.to_string()
    })
}

/// A host as `ssh -J` takes it.
pub fn jump(draft: &mut Draft, host: HostId) -> String {
    hop(text(draft, host, USER), &address(draft, host), text(draft, host, PORT))
}

fn hop(user: Option<String>, address: &str, port: Option<String>) -> String {
    let address = if address.parse::<std::net::Ipv6Addr>().is_ok() { format!("[{address}]") } else { address.into() };
    let (user, port) = (user.map(|user| format!("{user}@")), port.map(|port| format!(":{port}")));
    format!("{}{address}{}", user.unwrap_or_default(), port.unwrap_or_default())
}

/// A host's `ssh` block.
pub fn ssh(draft: &mut Draft, host: HostId) -> Json {
    let mut ssh = Map::new();
    for variable in ARGUMENTS.split(' ') {
        let Some(line) = draft.text_for(host, variable) else { continue };
        let Some((options, None)) = options(&line) else {
            draft.lose_for(host, variable, "it has an argument that is no option of `ssh_config`");
            continue;
        };
        for (name, value) in options {
            let key = match &*name.to_lowercase() {
                "proxyjump" => "jump",
                "identityfile" => "key",
                "user" => "user",
                "port" => "port",
                "proxycommand" if let Some(jump) = proxy_command(&value) => {
                    ssh.insert("jump".into(), jump.into());
                    continue;
                }
                "stricthostkeychecking" | "userknownhostsfile"
                    if ["no", "off", "accept-new", "/dev/null"].contains(&&*value) =>
                {
                    draft.note_for(
                        host,
                        variable,
                        "host keys are checked: a new one is accepted, a changed one refused",
                    );
                    continue;
                }
                known if OWN_OPTIONS.split(' ').any(|own| own == known) => continue,
                _ => {
                    ssh.entry("options").or_insert(json!({}))[name] = value.into();
                    continue;
                }
            };
            ssh.insert(key.into(), value.into());
        }
    }
    for (key, names) in [("user", USER), ("port", PORT), ("key", KEY)] {
        ssh.extend(text(draft, host, names).map(|value| (key.into(), value.into())));
    }
    if let Some(port) = ssh.get("port").and_then(|port| values::Kind::Number.convert(port)) {
        ssh.insert("port".into(), port);
    }
    for (key, names, name) in [("password", PASSWORD, "SSH_PASSWORD"), ("sudoPassword", SUDO, "SUDO_PASSWORD")] {
        let secret = winner(draft, host, names).and_then(|variable| draft.secret_for(host, variable, name));
        ssh.extend(secret.map(|secret| (key.into(), secret)));
    }
    ssh.into()
}

type Options = Vec<(String, String)>;

/// The arguments of `ssh` as options of `ssh_config`, and the destination if there is one.
fn options(line: &str) -> Option<(Options, Option<String>)> {
    let (mut words, mut options, mut destination) =
        (words::split(line, Syntax::Arguments).ok()?.into_iter(), Vec::new(), None);
    while let Some(word) = words.next() {
        let Some(letters) = word.strip_prefix('-') else {
            if destination.replace(word).is_some() {
                return None;
            }
            continue;
        };
        let letters = letters.trim_start_matches(['q', 'C', 'A', 'a', 'T', 't', 'x', 'v']);
        let Some((letter, attached)) = letters.split_at_checked(1) else { continue };
        let value = if attached.is_empty() { words.next()? } else { attached.to_owned() };
        let (name, value) = match letter {
            "o" => value.split_once(['=', ' '])?,
            "J" => ("ProxyJump", &*value),
            "i" => ("IdentityFile", &*value),
            "l" => ("User", &*value),
            "p" => ("Port", &*value),
            "W" => ("-W", &*value),
            _ => return None,
        };
        options.push((name.to_owned(), value.trim_start_matches([' ', '=']).to_owned()));
    }
    Some((options, destination))
}

/// The jump host of a `ProxyCommand` that does no more than `-J` would.
fn proxy_command(command: &str) -> Option<String> {
    let (options, destination) = options(command.strip_prefix("ssh ")?)?;
    let find =
        |name: &str| options.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.clone());
    let is_plain = |(name, _): &(String, String)| {
        let known = OWN_OPTIONS.split(' ').chain(["-w", "user", "port", "stricthostkeychecking", "userknownhostsfile"]);
        known.into_iter().any(|known| name.eq_ignore_ascii_case(known))
    };
    find("-W").filter(|_| options.iter().all(is_plain))?;
    Some(hop(find("user"), &destination?, find("port")))
}

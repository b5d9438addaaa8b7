//! What k3s's nodes join with: two tokens, and a password for each node's name.

use kubewright_components::distribution::{K3S_AGENT_TOKEN, K3S_SERVER_TOKEN};
use kubewright_spec::{K3s, Secret};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

use super::Authority;
use crate::Problem;

/// The passwords of the servers' token and of the agents', where the cluster file gives them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tokens([Option<SecretString>; 2]);

/// Each token's setting, file and user.
const KINDS: [(&str, &str, &str); 2] =
    [("kubernetes.k3s.token", K3S_SERVER_TOKEN, "server"), ("kubernetes.k3s.agentToken", K3S_AGENT_TOKEN, "node")];

/// The password of a token, which is either that alone or `K10<hash>::<user>:<password>`.
fn password(token: &str) -> &str {
    let token = token.trim_start_matches('\u{feff}').trim();
    let full = token.strip_prefix("K10").and_then(|rest| rest.split_once("::"));
    let full = full.filter(|(hash, _)| hash.len() == 64 && hash.bytes().all(|digit| digit.is_ascii_hexdigit()));
    full.and_then(|(_, login)| login.split_once(':')).map_or(token, |(_, password)| password)
}

impl Tokens {
    /// Reads the secrets.
    pub(crate) fn read(settings: &K3s) -> Result<Self, Problem> {
        let read = |secret: &Option<Secret>, (key, _, _)| {
            let Some(secret) = secret else { return Ok(None) };
            let text = secret.reveal().map_err(Problem::new)?;
            match password(text.expose_secret()) {
                text if text.is_empty() || text.contains(char::is_control) => {
                    Err(Problem::new(format!("`{key}` is empty or is not one line of text"))
                        .hint("correct it, or leave it out and one is generated"))
                }
                text => Ok(Some(SecretString::from(text))),
            }
        };
        let tokens = [read(&settings.token, KINDS[0])?, read(&settings.agent_token, KINDS[1])?];
        match &tokens {
            [Some(server), Some(agent)] if server.expose_secret() == agent.expose_secret() => Err(Problem::new(
                "`kubernetes.k3s.agentToken` is the servers' token, which opens all of the cluster's keys",
            )
            .hint("leave it out, and one is generated")),
            _ => Ok(Self(tokens)),
        }
    }

    /// The texts of the two files for a server that has `stored` its tokens. Where the agents have none of their own,
    /// k3s lets them in with the password of the servers'.
    pub(crate) fn of_running([server, agent]: [&str; 2]) -> Option<[String; 2]> {
        let (pin, _) = server.split_once("::")?;
        let agent = if agent.is_empty() { server } else { agent };
        Some([server.into(), format!("{pin}::{}:{}", KINDS[1].2, password(agent))])
    }

    /// Refuses each given token that is not the cluster's.
    pub(crate) fn check(&self, authority: &Authority) -> Vec<Problem> {
        let differing = self.0.iter().zip(KINDS).filter(|(given, (_, path, _))| {
            let stored = authority.file(path).map(password);
            given.as_ref().zip(stored).is_some_and(|(given, stored)| given.expose_secret() != stored)
        });
        let problem = |(_, (key, path, _))| {
            Problem::new(format!("`{key}` is not the token of the running cluster, and can't be changed"))
                .hint(format!("leave it out, and the one in {path} on the servers is used"))
        };
        differing.map(problem).collect()
    }

    /// The texts of the two files. In their full form they pin the authority, and any password keeps its meaning.
    pub(super) fn files(&self, server_ca: &str) -> Result<Vec<String>, Problem> {
        let hash = hex::encode(Sha256::digest(server_ca));
        let file = |(given, (_, _, user)): (&Option<SecretString>, _)| {
            let password = given.as_ref().map_or_else(random, |given| Ok(given.expose_secret().to_owned()))?;
            Ok(format!("K10{hash}::{user}:{password}\n"))
        };
        self.0.iter().zip(KINDS).map(file).collect()
    }
}

fn random() -> Result<String, Problem> {
    random_bytes().map(hex::encode)
}

pub(super) fn random_bytes() -> Result<[u8; 32], Problem> {
    let mut bytes = [0; 32];
    let filled = rustls::crypto::aws_lc_rs::default_provider().secure_random.fill(&mut bytes);
    filled.map(|()| bytes).map_err(|_| Problem::new("this machine gives no random numbers"))
}

impl Authority {
    /// The password with which a k3s node claims its name. It is the same each time, so a host that has been
    /// reinstalled, or a cluster that has been restored, is not locked out by the one that the API remembers.
    pub(crate) fn node_password(&self, name: &str) -> String {
        let key = self.file(&format!("{}.key", self.layout.server_ca)).unwrap_or_default();
        hex::encode(Sha256::digest(["node password", name, key].join("\0")))
    }
}

#[cfg(test)]
mod tests {
    use kubewright_spec::Distribution;

    use super::*;

    fn given(token: &str, agent_token: Option<&str>) -> Result<Tokens, Problem> {
        let folder = tempfile::tempdir().unwrap();
        let file = |name, text: &str| {
            std::fs::write(folder.path().join(name), text).unwrap();
            Secret::File(folder.path().join(name))
        };
        let agent_token = agent_token.map(|text| file("agent", text));
        Tokens::read(&K3s { token: Some(file("server", token)), agent_token, ..K3s::default() })
    }

    #[test]
    fn any_token_survives_and_only_the_clusters_own_is_accepted_later() {
        let awkward = "K10ab%cd $x \"q\"::a:b";
        let authority = Authority::generate(Distribution::K3s, &given(awkward, None).unwrap()).unwrap();
        let [server, agent] = [K3S_SERVER_TOKEN, K3S_AGENT_TOKEN].map(|path| authority.file(path).unwrap());
        let hash = hex::encode(Sha256::digest(authority.files().last().unwrap().1));
        assert_eq!(server, format!("K10{hash}::server:{awkward}\n"));
        assert!(agent.starts_with(&format!("K10{hash}::node:")) && password(agent).len() == 64);

        for same in [server, &format!("\u{feff}{awkward}\r\n\r\n")] {
            assert_eq!(given(same, Some(agent)).unwrap().check(&authority), []);
        }
        let problems = given("another", None).unwrap().check(&authority);
        assert!(matches!(&problems[..], [only] if only.message.starts_with("`kubernetes.k3s.token` is not")));
        assert!(!format!("{problems:?}").contains("another") && !format!("{problems:?}").contains("ab%cd"));
        assert_ne!(authority.node_password("w1"), authority.node_password("w2"));
    }

    #[test]
    fn an_empty_token_and_one_that_agents_would_share_are_refused() {
        assert!(given(" \n", None).unwrap_err().message.contains("is empty"));
        assert!(given("one\ntwo", None).unwrap_err().message.contains("not one line"));
        assert!(given("same", Some("same\n")).unwrap_err().message.contains("is the servers' token"));
    }
}

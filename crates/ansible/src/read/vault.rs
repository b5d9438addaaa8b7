//! Ansible Vault, formats 1.1 and 1.2: PBKDF2, HMAC-SHA-256 and AES-256-CTR.

use std::num::NonZeroU32;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use aws_lc_rs::cipher::{AES_256, DecryptingKey, DecryptionContext, UnboundCipherKey};
use aws_lc_rs::{hmac, pbkdf2};
use secrecy::{ExposeSecret, SecretSlice, SecretString};

use crate::{Origin, Problem};

pub const HEADER: &str = "$ANSIBLE_VAULT;";
const ROUNDS: NonZeroU32 = NonZeroU32::MIN.saturating_add(9_999);

/// The passwords to try on what is encrypted.
#[derive(Clone, Default)]
pub struct Vault {
    passwords: Vec<Arc<SecretSlice<u8>>>,
    ask: Option<fn() -> Option<SecretString>>,
    typed: Arc<OnceLock<Option<SecretString>>>,
}

impl Vault {
    /// Calls `ask`, once, if a password is needed and none has been added.
    pub fn asking(ask: fn() -> Option<SecretString>) -> Self {
        Self { ask: Some(ask), ..Self::default() }
    }

    /// Adds a password.
    pub fn add(&mut self, password: &[u8]) {
        self.passwords.push(Arc::new(password.to_vec().into()));
    }

    /// Adds the password in a file, without the white space around it.
    pub fn add_file(&mut self, path: &Path) -> Result<(), Problem> {
        let content = super::bytes(path)?;
        if super::is_program(path, &content) {
            let remedy = "Kubewright runs no script: pass `--vault-password-file <(SCRIPT)`";
            return Err(Origin::of(path).problem("this is a script, and not a password", remedy));
        }
        self.add(content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&content).trim_ascii());
        Ok(())
    }

    pub(crate) fn has_password(&self) -> bool {
        !self.passwords.is_empty() || self.typed.get().is_some_and(Option::is_some)
    }

    pub(crate) fn decrypt(&self, text: &str, origin: &Origin) -> Result<Vec<u8>, Problem> {
        let damaged = || origin.problem("the vault is damaged, or not AES256", "check it with `ansible-vault view`");
        let [salt, signature, sealed] = parts(text).ok_or_else(damaged)?;
        let typed = self.ask.filter(|_| self.passwords.is_empty()).and_then(|ask| self.typed.get_or_init(ask).as_ref());
        if !self.has_password() {
            let message = "this is encrypted with Ansible Vault, and no vault password was given";
            return Err(origin.problem(message, "pass `--vault-password-file FILE`"));
        }
        let given = self.passwords.iter().map(|password| password.expose_secret());
        for password in given.chain(typed.map(|typed| typed.expose_secret().trim().as_bytes())) {
            let mut keys = [0; 80];
            pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, &salt, password, &mut keys);
            if hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, &keys[32..64]), &sealed, &signature).is_ok() {
                return unseal(sealed, &keys[..32], &keys[64..]).ok_or_else(damaged);
            }
        }
        Err(origin.problem("cannot decrypt this: wrong vault password", "give the password that it was encrypted with"))
    }
}

/// The salt, the signature and the encrypted text.
fn parts(text: &str) -> Option<[Vec<u8>; 3]> {
    let (header, body) = text.trim_start().split_once(char::is_whitespace)?;
    header.strip_prefix(HEADER)?.split(';').nth(1).filter(|cipher| *cipher == "AES256")?;
    let body = hex::decode(body.split_whitespace().collect::<String>()).ok()?;
    body.splitn(3, |byte| *byte == b'\n')
        .map(|part| hex::decode(part).ok())
        .collect::<Option<Vec<_>>>()?
        .try_into()
        .ok()
}

fn unseal(mut text: Vec<u8>, key: &[u8], counter: &[u8]) -> Option<Vec<u8>> {
    let key = DecryptingKey::ctr(UnboundCipherKey::new(&AES_256, key).ok()?).ok()?;
    key.decrypt(&mut text, DecryptionContext::Iv128(counter.try_into().ok()?)).ok()?;
    text.truncate(text.len().checked_sub(usize::from(*text.last()?))?);
    Some(text)
}

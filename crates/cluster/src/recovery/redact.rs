//! Taking secrets out of logs and configuration: those that are known, and whatever looks like one.

const GONE: &str = "[removed]";
/// Shorter ones would match ordinary text.
const SHORTEST: usize = 4;
/// A name that holds one of these has a secret for its value.
const NAMES: [&str; 12] = [
    "password",
    "passwd",
    "auth_pass",
    "secret",
    "token",
    "credential",
    "key-data",
    "apikey",
    "api_key",
    "authorization",
    "access-key",
    "bgp_peers",
];
/// Names that hold one of those, but say where or how a secret is kept.
const HARMLESS: [&str; 4] = ["-file", "-mode", "-config", "-auth"];

pub(super) struct Redactor {
    /// The longest first, as one may hold another.
    known: Vec<String>,
}

fn is_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "-_.".contains(letter)
}

impl Redactor {
    pub(super) fn new(secrets: Vec<String>) -> Self {
        let pieces = secrets.iter().flat_map(|secret| {
            // Logs break a long secret into its lines, and may show only the password of a k3s token.
            let lines = secret.lines().map(str::trim).filter(|line| !line.starts_with("-----"));
            let ends =
                lines.clone().filter_map(|line| line.rsplit(':').next()).map(str::trim).filter(|end| end.len() >= 16);
            let is_whole = secret.trim().lines().count() == 1;
            lines.filter(move |line| line.len() >= if is_whole { SHORTEST } else { 32 }).chain(ends)
        });
        let escaped = |piece: &str| serde_json::json!(piece).to_string().trim_matches('"').to_owned();
        let mut known: Vec<_> = pieces.flat_map(|piece| [piece.to_owned(), escaped(piece)]).collect();
        known.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        known.dedup();
        Self { known }
    }

    pub(super) fn clean(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in &self.known {
            if text.contains(secret) {
                text = text.replace(secret, GONE);
            }
        }
        let (mut cleaned, mut in_key, mut value_follows) = (String::new(), false, false);
        for line in text.split_inclusive('\n') {
            let is_key = in_key || (line.contains("-----BEGIN") && line.contains("PRIVATE KEY"));
            in_key = is_key && !line.contains("-----END");
            // YAML's lists of `name` and `value`, as for a container's variables.
            let field = line.trim_start_matches([' ', '-']);
            let is_value = value_follows && field.starts_with("value:");
            value_follows = field.strip_prefix("name:").is_some_and(|name| is_secret(name.trim()));
            match is_key || is_value {
                true => cleaned.extend([GONE, "\n"]),
                false => clean_line(line, &mut cleaned),
            }
        }
        cleaned
    }
}

fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name == "auth" || (NAMES.iter().any(|part| name.contains(part)) && !HARMLESS.iter().any(|end| name.ends_with(end)))
}

/// A JSON web token, a bootstrap token, or one of k3s's.
fn is_token(word: &str) -> bool {
    let is_plain = |part: &str| part.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    let is_bootstrap = |(id, rest): (&str, &str)| id.len() == 6 && rest.len() == 16 && is_plain(id) && is_plain(rest);
    (word.starts_with("eyJ") && word.len() > 20) || word.trim_end_matches('.').split_once('.').is_some_and(is_bootstrap)
}

fn clean_line(line: &str, cleaned: &mut String) {
    let mut rest = line;
    while let Some(start) = rest.find(is_word) {
        cleaned.push_str(&rest[..start]);
        let (word, after) =
            rest[start..].split_at(rest[start..].find(|letter| !is_word(letter)).unwrap_or(rest.len() - start));
        let sign = after.trim_start_matches(['"', '\'', '\\', ' ']);
        let is_assigned = sign.starts_with(['=', ':']) && is_secret(word) && !sign[1..].trim().is_empty();
        if is_assigned || word == "Bearer" || word == "auth_pass" || (word.starts_with("K10") && word.len() > 60) {
            // Where a value ends can't be told, so the rest of the line goes.
            return cleaned.extend([word, " ", GONE, "\n"]);
        }
        cleaned.push_str(if is_token(word) { GONE } else { word });
        rest = after;
        if let Some(url) = after.strip_prefix("://")
            && let Some((_, host)) = url.split([' ', '"']).next().and_then(|url| url.rsplit_once('@'))
        {
            cleaned.extend(["://", GONE, "@"]);
            rest = &url[url.split([' ', '"']).next().map_or(0, str::len) - host.len()..];
        }
    }
    cleaned.push_str(rest);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PLACES: [&str; 12] = [
        "password: SECRET",
        "  \"Password\": \"SECRET\",",
        "msg=\"{\\\"token\\\":\\\"SECRET\\\"}\"",
        "--etcd-s3-secret-key=SECRET",
        "HTTPS_PROXY=http://me:SECRET@proxy:3128/",
        "    - name: bgp_peers\n      value: 10.0.0.1:64512:SECRET:false",
        "Authorization: Basic SECRET",
        "12:00 stdout F -----BEGIN EC PRIVATE KEY-----\n12:00 stdout F SECRET\n12:00 stdout F -----END EC PRIVATE KEY-----",
        "client-key-data: SECRET",
        "    auth_pass SECRET",
        "auth = \"SECRET\"",
        "invalid eyJhbGciOiJSUzI1NiJ9.SECRET.x",
    ];

    #[test]
    fn what_is_no_secret_stays() {
        let text = "- --authorization-mode=Node,RBAC\n- --token-auth-file=/x\nGet \"https://10.0.0.1:6443/api\": refused\nsecret:\n";
        assert_eq!(Redactor::new(Vec::new()).clean(text), text);
    }

    proptest! {
        #![proptest_config(crate::recovery::seeded(300))]

        #[test]
        fn a_secret_goes_and_the_lines_around_it_stay(secret in "[A-Z0-9]{12,30}", place in 0..PLACES.len()) {
            let cleaned = Redactor::new(Vec::new()).clean(&format!("before\n{}\nafter\n", PLACES[place].replace("SECRET", &secret)));
            prop_assert!(!cleaned.contains(&secret) && cleaned.starts_with("before\n") && cleaned.ends_with("\nafter\n"), "{cleaned}");
        }

        #[test]
        fn a_known_secret_goes_from_any_text(secret in "[!-~]{8,30}", around in "\\PC{0,30}") {
            let cleaned = Redactor::new(vec![secret.clone()]).clean(&format!("{around}{secret}{around}"));
            prop_assert!(!cleaned.contains(&secret));
        }
    }
}

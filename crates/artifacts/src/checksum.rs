//! Upstream's checksum files.

use crate::Digest;

/// The digest that `text` gives for the file `name`.
///
/// The text is a bare digest or `digest  name` lines, with anything around them, such as a PGP signature.
pub(crate) fn find(text: &str, name: &str) -> Option<Digest> {
    Digest::from_hex(text.trim()).or_else(|| {
        text.lines().find_map(|line| {
            let (digits, listed) = line.trim().split_once(char::is_whitespace)?;
            let listed = listed.trim_start().trim_start_matches('*');
            (listed == name || listed.rsplit('/').next() == Some(name)).then(|| Digest::from_hex(digits))?
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_name_matches() {
        let (wanted, other) = (Digest::of(b"wanted"), Digest::of(b"other").hex());
        let text = format!("{other}  runc.amd64.asc\r\n{other}  old-runc.amd64\r\n{} *./runc.amd64\r\n", wanted.hex());
        assert_eq!(find(&text, "runc.amd64"), Some(wanted));
        assert_eq!(find(&text, "runc.arm64"), None);
        assert_eq!(find("<html>Please sign in</html>", "runc.amd64"), None);
    }
}

//! Splitting a line into words, as Python's `shlex` does.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// A command's arguments.
    Arguments,
    /// A host's line, which a `#` ends even inside a word.
    Commented,
    /// `-e`, where `{{ … }}` stays whole.
    Jinja,
}

pub fn split(text: &str, syntax: Syntax) -> Result<Vec<String>, &'static str> {
    const UNCLOSED: &str = "a quote is not closed";
    let (mut words, mut word, mut characters) = (Vec::new(), None::<String>, text.chars());
    while let Some(character) = characters.next() {
        match character {
            ' ' | '\t' | '\r' | '\n' => words.extend(word.take()),
            '#' if syntax == Syntax::Commented => break,
            '\\' => match characters.next().ok_or("the text ends in a backslash")? {
                '\n' => words.extend(word.take()),
                escaped => word.get_or_insert_default().push(escaped),
            },
            '{' if syntax == Syntax::Jinja && characters.as_str().starts_with('{') => {
                let (inside, rest) = characters.as_str().split_once("}}").ok_or("a `{{` is not closed")?;
                word.get_or_insert_default().extend(["{", inside, "}}"]);
                characters = rest.chars();
            }
            quote @ ('\'' | '"') => {
                let word = word.get_or_insert_default();
                loop {
                    match characters.next().ok_or(UNCLOSED)? {
                        end if end == quote => break,
                        '\\' if quote == '"' && characters.as_str().starts_with(['"', '\\']) => {
                            word.extend(characters.next());
                        }
                        other => word.push(other),
                    }
                }
            }
            other => word.get_or_insert_default().push(other),
        }
    }
    words.extend(word);
    Ok(words)
}

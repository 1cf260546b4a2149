//! Compiler-style messages that point at the line, and never show a secret.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use std::ops::Range;

/// More than these are usually one mistake, repeated.
const MOST_SHOWN: usize = 10;
/// The least likeness, from 0 to 1, at which a name is offered as the one that was meant.
const LIKELY_MEANT: f64 = 0.75;
/// A value is hidden when its key contains one of these, and under any key when it looks like a token or a URL.
const SECRET_KEYS: [&str; 5] = ["token", "key", "secret", "pass", "auth"];
/// A run of this many characters without a space could be a token.
const TOKEN_LIKE: usize = 16;

/// Why a configuration cannot be used, ready to print.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

pub struct Diagnostic {
    pub message: String,
    pub span: Option<Range<usize>>,
    pub help: Option<String>,
}

impl From<toml::de::Error> for Diagnostic {
    fn from(error: toml::de::Error) -> Self {
        let text = error.message();
        let mut quoted = text.split('`').skip(1).step_by(2);
        let unknown = [("unknown field", "key"), ("unknown variant", "choice")];
        let (message, help) = match (unknown.into_iter().find(|(start, _)| text.starts_with(start)), quoted.next()) {
            (Some((_, what)), Some(name)) => (format!("unknown {what} `{name}`"), Some(suggest(name, quoted))),
            _ if text.starts_with("invalid type: unit variant") => {
                let help = "write its name after a dot and give it a table, as in platform.heroku = { app = ... } or \
                            rule.backlog = { per_replica = 100 }";
                ("this choice needs settings".into(), Some(help.into()))
            }
            // A value of the wrong type may be a secret in the wrong place.
            _ => match text.strip_prefix("invalid type: string").and_then(|rest| rest.rsplit_once(", expected ")) {
                Some((_, expected)) => {
                    let (expected, help) = instead_of_a_string(expected);
                    (format!("expected {expected}, not a string"), help.map(Into::into))
                }
                None => (in_plain_words(text), None),
            },
        };
        Self { message, span: error.span(), help }
    }
}

/// What belongs where a string was found, and how to write it.
fn instead_of_a_string(expected: &str) -> (String, Option<&'static str>) {
    let help = match expected {
        _ if expected.starts_with("struct ") => {
            return ("a table".into(), Some("put its keys in braces, as in { key = \"value\" }"));
        }
        "a sequence" => Some("put each item in quotes of its own, as in [\"one\", \"two\"]"),
        "u32" | "u64" | "i32" | "f64" | "a boolean" => Some("write it without quotes; only strings can hold ${VAR}"),
        _ => None,
    };
    (in_plain_words(expected), help)
}

/// serde speaks of Rust's types, which the file's author has never seen.
pub fn in_plain_words(text: &str) -> String {
    let words = [
        ("missing field", "missing key"),
        ("u32", "a whole number, 0 or more"),
        ("u64", "a whole number, 0 or more"),
        ("i32", "a whole number"),
        ("f64", "a number"),
        ("a sequence", "a list"),
        ("struct ", "a table of type "),
        ("wanted exactly 1 element, more than 1 element", "choose only one here"),
    ];
    words.into_iter().fold(text.to_owned(), |text, (theirs, ours)| text.replace(theirs, ours))
}

/// Names the likeliest of `choices`, or all of them.
pub fn suggest<'a>(name: &str, choices: impl Iterator<Item = &'a str>) -> String {
    let choices: Vec<&str> = choices.collect();
    let likeness = |choice: &str| strsim::jaro_winkler(&name.to_lowercase(), &choice.to_lowercase());
    match choices.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(best) if likeness(best) >= LIKELY_MEANT => format!("did you mean `{best}`?"),
        Some(_) => format!("expected one of: {}", choices[..choices.len().min(30)].join(", ")),
        None => "there are none".into(),
    }
}

/// `variables` are the names and values that were expanded: a message shows the reference, never the value.
pub fn render(path: &str, text: &str, diagnostics: &[Diagnostic], variables: &[(String, String)]) -> Error {
    let source: String = text.split_inclusive('\n').map(mask_secrets).collect();
    let scrub = |message: &str| {
        // A very short value is no secret, and would match inside ordinary words.
        let secrets = variables.iter().filter(|(_, value)| value.trim().len() >= 6);
        secrets.fold(message.to_owned(), |text, (name, value)| text.replace(value.trim(), &format!("${{{name}}}")))
    };
    let show = |diagnostic: &Diagnostic| {
        let span = diagnostic.span.clone().map(|span| span.start.min(source.len())..span.end.min(source.len()));
        let snippet = |span| Snippet::source(&source).path(path).annotation(AnnotationKind::Primary.span(span));
        let group = (Level::ERROR.primary_title(scrub(&diagnostic.message)).elements(span.map(snippet)))
            .elements(diagnostic.help.iter().map(|help| Level::HELP.message(scrub(help))));
        Renderer::plain().render(&[group])
    };
    let mut diagnostics: Vec<&Diagnostic> = diagnostics.iter().collect();
    diagnostics.sort_by_key(|diagnostic| diagnostic.span.as_ref().map(|span| span.start));
    let mut shown: Vec<String> = diagnostics.iter().copied().take(MOST_SHOWN).map(show).collect();
    if diagnostics.len() > MOST_SHOWN {
        shown.push(format!("and {} more", diagnostics.len() - MOST_SHOWN));
    }
    Error(format!("{path} is not valid\n\n{}", shown.join("\n\n")))
}

/// Stars out values that may be secret, byte for byte, so that positions hold. The line may not be valid TOML.
fn mask_secrets(line: &str) -> String {
    let (mut masked, mut key_is_secret, mut in_values) = (String::new(), false, !line.trim_start().starts_with('['));
    let mut words = line.split_inclusive(|c: char| c.is_whitespace() || "=,[]\"'".contains(c)).peekable();
    while let Some(piece) = words.next() {
        let word = piece.trim_end_matches(|c: char| c.is_whitespace() || "=,[]\"'".contains(c));
        let is_key = !word.contains("://")
            && (piece.ends_with('=') && !masked.ends_with(['"', '\'']) || words.peek() == Some(&"="));
        let is_reference = word.starts_with("${") && word.find('}') == Some(word.len() - 1);
        let may_be_secret = key_is_secret || word.contains("://") || word.len() >= TOKEN_LIKE;
        if in_values && !is_key && !is_reference && may_be_secret && !["{", "}"].contains(&word) {
            masked.extend(std::iter::repeat_n('*', word.len()).chain(piece[word.len()..].chars()));
        } else {
            masked.push_str(piece);
        }
        if is_key && !word.is_empty() {
            (key_is_secret, in_values) = (SECRET_KEYS.iter().any(|part| word.to_lowercase().contains(part)), true);
        }
    }
    masked
}

//! `${VAR}` in strings. Values are put in after parsing, so no value can change the file's structure.

use crate::Environment;
use crate::diagnostic::Diagnostic;
use toml::Spanned;
use toml::de::DeValue;

/// The TOML for a string that is read back as exactly `text`.
pub fn literal(text: &str) -> String {
    toml::Value::from(escape(text)).to_string()
}

fn escape(text: &str) -> String {
    if bare_name(text).is_some() { format!("${text}") } else { text.replace("${", "$${") }
}

/// The name in a string such as `$TOKEN`. Taken as it stands, that would be a token that anybody can guess.
fn bare_name(text: &str) -> Option<&str> {
    let name = text.strip_prefix('$')?.trim_start_matches('$');
    let is_name = name.starts_with(|c: char| c.is_ascii_uppercase())
        && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    is_name.then_some(name)
}

/// The TOML for a string that is read back as the value of `variable`.
pub fn reference(variable: &str) -> String {
    format!("\"${{{variable}}}\"")
}

/// Expands every string below a value, and remembers what went in, so that no message repeats it.
pub struct Expander<'a> {
    environment: Environment<'a>,
    /// Each variable that was used, with its value.
    pub used: Vec<(String, String)>,
    pub faults: Vec<Diagnostic>,
}

#[derive(Debug, PartialEq)]
enum Fault {
    Unset(String),
    Malformed,
    WithoutBraces,
}

impl<'a> Expander<'a> {
    pub fn new(environment: Environment<'a>) -> Self {
        Self { environment, used: Vec::new(), faults: Vec::new() }
    }

    pub fn expand_all(&mut self, value: &mut Spanned<DeValue>) {
        let span = value.span();
        match value.get_mut() {
            DeValue::Table(table) => table.iter_mut().for_each(|(_, value)| self.expand_all(value)),
            DeValue::Array(array) => array.iter_mut().for_each(|value| self.expand_all(value)),
            DeValue::String(text) if text.contains('$') => match self.expand(text) {
                Ok(expanded) => *text = expanded.into(),
                Err(fault) => {
                    let (message, fix) = match fault {
                        Fault::Unset(name) => (format!("the environment variable {name} is not set"), "set it"),
                        Fault::Malformed => ("this is not a variable reference".into(), "write ${NAME}"),
                        Fault::WithoutBraces => ("a variable's name needs braces".into(), "write ${NAME}"),
                    };
                    let help = Some(format!("{fix}, or double the $ to keep the text as it is"));
                    self.faults.push(Diagnostic { message, span: Some(span), help });
                }
            },
            _ => {}
        }
    }

    fn expand(&mut self, mut text: &str) -> Result<String, Fault> {
        if bare_name(text).is_some() {
            return text.strip_prefix("$$").map(|rest| format!("${rest}")).ok_or(Fault::WithoutBraces);
        }
        let mut expanded = String::new();
        while let Some((before, after)) = text.split_once("${") {
            expanded.push_str(before);
            if before.ends_with('$') {
                expanded.push('{');
                text = after;
                continue;
            }
            let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let (name, rest) = after.split_once('}').filter(|(name, _)| is_name(name)).ok_or(Fault::Malformed)?;
            let value = (self.environment)(name).ok_or_else(|| Fault::Unset(name.into()))?;
            expanded.push_str(&value);
            self.used.push((name.into(), value));
            text = rest;
        }
        Ok(expanded + text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn expand(text: &str) -> Result<String, Fault> {
        Expander::new(&|name| (name == "A").then(|| "${A}\"x".into())).expand(text)
    }

    #[test]
    fn a_value_is_put_in_once_and_never_read_again() {
        assert_eq!(expand("$1 ${A}/${A}").unwrap(), "$1 ${A}\"x/${A}\"x");
        assert_eq!(expand("${B}"), Err(Fault::Unset("B".into())));
        assert_eq!(["$A", "$$A", "$a1"].map(expand), [Err(Fault::WithoutBraces), Ok("$A".into()), Ok("$a1".into())]);
        for malformed in ["${", "${}", "${A", "${A:-b}"] {
            assert_eq!(expand(malformed), Err(Fault::Malformed), "{malformed}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_survives_being_escaped(text in "[${}Aé ]{0,12}") {
            let _ = expand(&text);
            prop_assert_eq!(expand(&escape(&text)), Ok(text));
        }
    }
}

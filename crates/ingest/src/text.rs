//! Text from outside, made fit to keep.

/// At most `bytes` of `text`.
pub(crate) fn cut(text: &str, bytes: usize) -> String {
    text[..text.floor_char_boundary(bytes)].to_owned()
}

/// At most `bytes` of `text`, with each URL reduced to its scheme and host: the rest may hold a password or a token.
pub(crate) fn without_secrets(text: &str, bytes: usize) -> String {
    let mut kept = String::new();
    for word in text.split_inclusive(char::is_whitespace) {
        if kept.len() >= bytes {
            break;
        }
        match word.split_once("://") {
            Some((scheme, rest)) => {
                let address = rest.rsplit_once('@').map_or(rest, |(_credentials, address)| address).trim_end();
                let host = address.split(['/', '?']).next().unwrap_or_default();
                kept.extend([scheme, "://", host, &word[word.trim_end().len()..]]);
            }
            None => kept.push_str(word),
        }
    }
    cut(&kept, bytes)
}

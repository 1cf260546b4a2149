//! Which hosts are this machine.

use std::net::IpAddr;

/// Whether a URL's host is this machine. Calls to one skip `HTTP_PROXY`: a proxy would be shown their tokens, and
/// would reach its own loopback rather than ours.
pub fn is_loopback(host: &str) -> bool {
    let is_ours = |address: IpAddr| address.to_canonical().is_loopback() || address.is_unspecified();
    host.eq_ignore_ascii_case("localhost") || host.trim_matches(['[', ']']).parse().is_ok_and(is_ours)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_loopback() {
        for ours in ["localhost", "LocalHost", "127.0.0.1", "127.1.2.3", "[::1]", "::ffff:127.0.0.1", "0.0.0.0"] {
            assert!(is_loopback(ours), "{ours}");
        }
        for other in ["localhost.example.com", "127.0.0.1.example.com", "10.0.0.1", "[2001:db8::1]", ""] {
            assert!(!is_loopback(other), "{other}");
        }
    }
}

//! A replica's output, line by line under its name.

use std::io::{BufRead, BufReader, Read, Write};

/// Longer lines are broken, so that a replica cannot make tidegate hold its whole output.
const LONGEST_LINE: u64 = 64 * 1024;

/// Copies until `from` ends. It reads on when `to` fails, since a full or closed pipe would stop the replica.
pub(super) fn relay(id: &str, from: impl Read, mut to: impl Write) {
    let mut from = BufReader::new(from);
    let mut line = format!("{id} | ").into_bytes();
    let prefix = line.len();
    while from.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
        if !line.ends_with(b"\n") {
            line.push(b'\n');
        }
        // One write, so that the lines of different replicas never mix.
        let _ = to.write_all(&line);
        line.truncate(prefix);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_prefixed_whatever_it_holds() {
        let mut relayed = Vec::new();
        relay("worker.1", &b"one\n\n\xff\nunfinished"[..], &mut relayed);
        assert_eq!(relayed, b"worker.1 | one\nworker.1 | \nworker.1 | \xff\nworker.1 | unfinished\n");
    }

    #[test]
    fn an_endless_line_is_broken_and_loses_nothing() {
        let mut relayed = Vec::new();
        relay("w.1", std::io::repeat(b'x').take(LONGEST_LINE + 5), &mut relayed);
        let lengths: Vec<usize> = relayed.lines().map(|line| line.unwrap().len() - "w.1 | ".len()).collect();
        assert_eq!(lengths, [LONGEST_LINE as usize, 5]);
    }
}

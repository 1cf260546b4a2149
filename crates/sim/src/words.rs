//! Figures as people read them.

/// Such as `250 ms`, `4.2 s`, `5 min` or `24 h`.
pub fn duration(seconds: f64) -> String {
    let units = [(3.0 * 86_400.0, 86_400.0, "days"), (7200.0, 3600.0, "h"), (120.0, 60.0, "min"), (1.0, 1.0, "s")];
    let (_, unit, name) = units.into_iter().find(|&(from, ..)| seconds >= from).unwrap_or((0.0, 1e-3, "ms"));
    format!("{} {name}", rounded(seconds / unit))
}

/// With one decimal below a hundred, unless it is zero.
pub fn rounded(number: f64) -> String {
    if number < 100.0 { ((number * 10.0).round() / 10.0).to_string() } else { grouped(number.round() as u64) }
}

/// Such as `1,200,000`.
pub fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

/// Such as `a, b and c`.
pub fn listed(items: &[String]) -> String {
    match items {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => items.concat(),
    }
}

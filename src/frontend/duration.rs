//! Durations as ISO 8601 and XML Schema write them.

/// The shortest and longest time that a duration may last; months and years vary.
pub fn seconds(duration: &str) -> Option<(f64, f64)> {
    const DAY: f64 = 86_400.0;
    const DATE: [(char, f64, f64); 3] =
        [('Y', 365.0 * DAY, 366.0 * DAY), ('M', 28.0 * DAY, 31.0 * DAY), ('D', DAY, DAY)];
    const TIME: [(char, f64, f64); 3] = [('H', 3600.0, 3600.0), ('M', 60.0, 60.0), ('S', 1.0, 1.0)];
    let duration = duration.trim().to_ascii_uppercase();
    let fields = duration.strip_prefix('-').unwrap_or(&duration).strip_prefix('P').filter(|rest| rest.len() > 1)?;
    let (date, time) = fields.split_once('T').unwrap_or((fields, ""));
    let (mut shortest, mut longest) = (0.0, 0.0);
    for (mut rest, units) in [(date, DATE), (time, TIME)] {
        for (letter, short, long) in units {
            if let Some((amount, after)) = rest.split_once(letter) {
                let is_plain = amount.chars().all(|c| c.is_ascii_digit() || c == '.');
                let amount: f64 = amount.parse().ok().filter(|_| is_plain)?;
                (shortest, longest, rest) = (shortest + amount * short, longest + amount * long, after);
            }
        }
        if !rest.is_empty() {
            return None;
        }
    }
    Some(if duration.starts_with('-') { (0.0, 0.0) } else { (shortest, longest) })
}

//! Edits by words and lines, which get past a parser's first stage far more often than changed bytes do.

use fastrand::Rng;

const ODD_WORDS: [&str; 10] =
    ["", "0", "-1", "2", "65536", "2147483648", "9223372036854775807", "-9223372036854775808", "1e999", "é名"];

pub fn edited(text: &[u8], chance: &mut Rng) -> Option<Vec<u8>> {
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let by_words = chance.u8(..3) > 0;
    let mut parts: Vec<&[u8]> = if by_words {
        text.chunk_by(|left, right| is_letter(left) && is_letter(right)).collect()
    } else {
        text.split_inclusive(|&byte| byte == b'\n' || byte == b'>').collect()
    };
    let places: Vec<usize> = (0..parts.len()).filter(|&at| !by_words || is_letter(&parts[at][0])).collect();
    let (at, other) = (*chance.choice(&places)?, *chance.choice(&places)?);
    let run = at..parts.len().min(at + chance.usize(1..8));
    match chance.u8(..6) {
        0 => drop(parts.drain(run)),
        1 => drop(parts.splice(other..other, parts[run].to_vec())),
        2 => parts.swap(at, other),
        3 => parts[at] = chance.choice(ODD_WORDS)?.as_bytes(),
        _ => parts[at] = parts[other],
    }
    Some(parts.concat())
}

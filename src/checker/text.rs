//! Layout of generated code.

const WIDTH: usize = 110;

/// Breaks a long line after its operators. It starts in `column`, and `newline` ends with the next line's indent.
pub fn wrap(text: &str, mut column: usize, newline: &str) -> String {
    let (mut wrapped, mut piece) = (String::new(), String::new());
    // Arguments stay together where there is a better place.
    let at_commas = text.split(['|', '&']).any(|part| part.len() > WIDTH - 20);
    let mut words = text.split_inclusive(' ').peekable();
    while let Some(word) = words.next() {
        piece.push_str(word);
        if words.peek().is_some()
            && !matches!(word, "&& " | "|| " | ": " | "+ ")
            && !(at_commas && word.ends_with(", "))
        {
            continue;
        }
        if column + piece.len() > WIDTH && wrapped.pop().is_some() {
            wrapped.push_str(newline);
            column = newline.len();
        }
        column += piece.len();
        wrapped.push_str(&std::mem::take(&mut piece));
    }
    wrapped
}

/// `name(a, b)`, or the name alone.
pub fn applied(name: &str, arguments: &[String]) -> String {
    if arguments.is_empty() { name.to_owned() } else { format!("{name}({})", arguments.join(", ")) }
}

//! Cuts a script into statements, however its database ends them.

use super::lexer::{Piece, is_mysql, pieces};
use super::token::Token;
use crate::source::{Fallible, FileId, Span};

const ROUTINES: &[&str] = &["TRIGGER", "PROCEDURE", "PROC", "FUNCTION", "PACKAGE", "EVENT", "BODY", "RULE"];

/// The statements of a script, each as its tokens. All get the place `within` if the script is part of another text.
pub fn statements(file: FileId, text: &str, within: Option<Span>) -> Fallible<Vec<Vec<Token>>> {
    let mysql = is_mysql(text);
    let pieces = pieces(file, text, within, mysql)?;
    let batched = !mysql && pieces.iter().any(|piece| matches!(piece, Piece::Boundary));
    let mut splitter = Splitter { batched, ..Splitter::default() };
    let mut pieces = pieces.into_iter().peekable();
    while let Some(piece) = pieces.next() {
        match (piece, pieces.peek()) {
            (Piece::Token(token), Some(Piece::Token(next))) => splitter.take(token, Some(next)),
            (Piece::Token(token), _) => splitter.take(token, None),
            (Piece::Boundary, _) => splitter.close(),
        }
    }
    splitter.close();
    Ok(splitter.done)
}

/// The kind of routine that a statement defines, if any.
pub fn routine(statement: &[Token]) -> Option<&Token> {
    statement.first().filter(|first| first.is_any(&["CREATE", "ALTER"]))?;
    let head = statement.iter().take(12).take_while(|token| !token.is_any(&["TABLE", "VIEW", "INDEX", "AS", "ON"]));
    head.into_iter().find(|token| token.is_any(ROUTINES))
}

#[derive(Default)]
struct Splitter {
    done: Vec<Vec<Token>>,
    current: Vec<Token>,
    /// Routines end at a boundary, so their blocks need not be counted.
    batched: bool,
    blocks: usize,
}

impl Splitter {
    fn close(&mut self) {
        self.blocks = 0;
        if !self.current.is_empty() {
            self.done.push(std::mem::take(&mut self.current));
        }
    }

    fn take(&mut self, token: Token, next: Option<&Token>) {
        let before = |words: &[&str]| next.is_some_and(|next| next.is_any(words));
        let after = |words: &[&str]| self.current.last().is_some_and(|last| last.is_any(words));
        if routine(&self.current).is_some() && (self.batched || self.current[0].is("CREATE")) {
            if token.is_any(&["BEGIN", "CASE"]) && !after(&["END", "."]) {
                self.blocks += 1;
            } else if token.is("END") && !before(&["IF", "LOOP", "WHILE", "REPEAT"]) && !after(&["."]) {
                self.blocks = self.blocks.saturating_sub(1);
            } else if token.is(";") && self.blocks == 0 && !self.batched {
                return self.close();
            }
        } else if token.is(";") {
            return self.close();
        } else if (token.is("CREATE") || token.is_any(&["ALTER", "DROP"]) && before(&["TABLE"]))
            && !after(&["GRANT", "REVOKE", "DENY", "SHOW", ",", "(", "."])
        {
            // SQL Server needs no semicolon between the statements of a batch.
            self.close();
        }
        self.current.push(token);
    }
}

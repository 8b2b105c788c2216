//! Groups a flat chain of operators and operands, so that no grammar recurses on operators.

use std::iter::Peekable;
use std::sync::Arc;

use super::{Binder, Infix, Prefix, Term, TermKind};
use crate::ir::Op;
use crate::limits;
use crate::source::text::too_deep;
use crate::source::{Diagnostic, Fallible, Span};

pub enum Piece {
    Operand(Term),
    Prefix(Prefix, Span),
    Quantifier(Binder, Span),
    Infix(Infix, Span),
    /// `? a :`, between a condition and the other value.
    Then(Term),
}

impl Infix {
    pub fn spelled(text: &str) -> Option<Self> {
        Some(match text {
            "<->" | "⇔" => Self::Iff,
            "->" | "⇒" | "→" => Self::Implies,
            "~>" | "⇝" => Self::LeadsTo,
            "||" | "|" | "∨" => Self::Or,
            "&&" | "&" | "∧" => Self::And,
            "==" | "=" => Self::Value(Op::Eq),
            "!=" | "≠" => Self::Value(Op::Ne),
            "<=" | "≤" => Self::Value(Op::Le),
            ">=" | "≥" => Self::Value(Op::Ge),
            "<" => Self::Value(Op::Lt),
            ">" => Self::Value(Op::Gt),
            "+" => Self::Value(Op::Add),
            "-" => Self::Value(Op::Sub),
            "*" => Self::Value(Op::Mul),
            "/" => Self::Value(Op::Div),
            "%" => Self::Value(Op::Rem),
            "in" => Self::In,
            "U" => Self::Until,
            "W" => Self::WeakUntil,
            "R" | "V" => Self::Release,
            "precedes" => Self::Precedes,
            "before" => Self::Before,
            "after" => Self::After,
            "between" => Self::Between,
            "and" => Self::ScopeAnd,
            "until" => Self::ScopeUntil,
            _ if text.starts_with("responds") => Self::RespondsTo,
            _ => return None,
        })
    }

    fn tightness(self) -> u8 {
        match self {
            Self::Before | Self::After | Self::Between => 1,
            Self::ScopeAnd | Self::ScopeUntil => 2,
            Self::RespondsTo | Self::Precedes => 3,
            Self::Iff | Self::Implies | Self::LeadsTo => 4,
            Self::Or => 5,
            Self::And => 6,
            Self::Until | Self::WeakUntil | Self::Release => 7,
            Self::Value(Op::Add | Op::Sub) => 10,
            Self::Value(Op::Mul | Op::Div | Op::Rem) => 11,
            Self::Value(_) | Self::In => 9,
        }
    }

    pub fn is_temporal_binary(self) -> bool {
        self.tightness() == Self::Until.tightness()
    }

    /// SPIN and NuSMV group these chains differently, so we do not choose.
    fn is_ambiguous_before(self, next: Self) -> bool {
        let never_chained = self.is_temporal_binary() || self.tightness() == Self::Implies.tightness();
        never_chained && self.tightness() == next.tightness() && (self, next) != (Self::Iff, Self::Iff)
    }
}

impl Prefix {
    fn tightness(self) -> u8 {
        match self {
            Self::Absence | Self::Universality | Self::Existence => 3,
            Self::Minus => 12,
            _ => 8,
        }
    }
}

/// `whole` is the span of the chain, and `file_text` the text of its file.
pub fn group(pieces: Vec<Piece>, whole: Span, file_text: &Arc<str>) -> Fallible<Term> {
    Chain { pieces: pieces.into_iter().peekable(), whole, file_text }.tighter_than(0, 0)
}

struct Chain<'a> {
    pieces: Peekable<std::vec::IntoIter<Piece>>,
    whole: Span,
    file_text: &'a Arc<str>,
}

impl Chain<'_> {
    fn tighter_than(&mut self, floor: u8, depth: usize) -> Fallible<Term> {
        if depth > limits::NESTING {
            return Err(too_deep(self.whole));
        }
        let mut left = self.operand(depth)?;
        while let Some((infix, _)) = self.peek_infix().filter(|(infix, _)| infix.tightness() > floor) {
            let junction = matches!(infix, Infix::And | Infix::Or);
            let mut operands = vec![left];
            while self.peek_infix().is_some_and(|(next, _)| next == infix) && (junction || operands.len() == 1) {
                self.pieces.next();
                operands.push(self.tighter_than(infix.tightness(), depth + 1)?);
            }
            if let Some((_, at)) = self.peek_infix().filter(|&(next, _)| infix.is_ambiguous_before(next)) {
                let problem = Diagnostic::error("ambiguous", "SPIN and NuSMV would group this chain differently");
                return Err(problem.at(at).help("add parentheses, as in `a -> (b -> c)`"));
            }
            let span = operands.iter().map(|operand| operand.span).reduce(Span::to).unwrap_or(self.whole);
            let kind = match Box::<[Term; 2]>::try_from(operands) {
                Ok(pair) if junction => TermKind::Junction(infix, Vec::from(*pair)),
                Ok(pair) => TermKind::Infix(infix, pair),
                Err(operands) => TermKind::Junction(infix, operands),
            };
            left = Term::new(kind, span, self.file_text)?;
        }
        if let Some(Piece::Then(then)) = self.pieces.next_if(|piece| floor == 0 && matches!(piece, Piece::Then(_))) {
            let otherwise = self.tighter_than(0, depth + 1)?;
            let span = left.span.to(otherwise.span);
            return Term::new(TermKind::Conditional(Box::new([left, then, otherwise])), span, self.file_text);
        }
        Ok(left)
    }

    fn peek_infix(&mut self) -> Option<(Infix, Span)> {
        match self.pieces.peek() {
            Some(&Piece::Infix(infix, span)) => Some((infix, span)),
            _ => None,
        }
    }

    fn operand(&mut self, depth: usize) -> Fallible<Term> {
        match self.pieces.next() {
            Some(Piece::Operand(term)) => Ok(term),
            Some(Piece::Prefix(prefix, at)) => {
                let inner = self.tighter_than(prefix.tightness(), depth + 1)?;
                let span = at.to(inner.span);
                Term::new(TermKind::Prefix(prefix, Box::new(inner)), span, self.file_text)
            }
            Some(Piece::Quantifier(binder, at)) => {
                let body = self.tighter_than(0, depth + 1)?;
                let span = at.to(body.span);
                Term::new(TermKind::Quantified(Box::new(binder), Box::new(body)), span, self.file_text)
            }
            Some(Piece::Infix(..) | Piece::Then(_)) | None => {
                Err(Diagnostic::error("syntax", "an operand is missing").at(self.whole))
            }
        }
    }
}

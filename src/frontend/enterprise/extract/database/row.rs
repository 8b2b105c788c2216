//! Reading rows, and the form in which columns hold values.

use itertools::Itertools;

use crate::frontend::enterprise::draft::{Slot, Source};
use crate::frontend::enterprise::extract::value::{Data, Kind, Value};
use crate::frontend::enterprise::extract::{Machine, unsupported};
use crate::frontend::enterprise::sql::{ColumnId, Sort};
use crate::ir::Expr;
use crate::limits;
use crate::source::{Diagnostic, Fallible};

impl<'a> Machine<'a, '_> {
    /// Every key that a row of the table may have.
    pub fn keys(&mut self, table: usize) -> Fallible<Vec<Vec<Expr>>> {
        let counts = self.schema.tables[table]
            .key
            .iter()
            .map(|&column| (column, self.app.members_of((table, column))))
            .collect_vec();
        if counts.iter().fold(1usize, |rows, (_, count)| rows.saturating_mul(*count)) > limits::TABLE_ROWS {
            let message =
                format!("`{}` could have more than {} rows", self.schema.tables[table].name, limits::TABLE_ROWS);
            return Err(Diagnostic::error("too-large", message).at(self.site).help("give its key a smaller domain"));
        }
        self.spend()?;
        let members = counts
            .into_iter()
            .map(|(column, count)| (0..count).map(|at| self.member((table, column), at)).collect_vec());
        Ok(members.collect_vec().into_iter().multi_cartesian_product().collect())
    }

    fn member(&mut self, column: ColumnId, at: usize) -> Expr {
        let made = || Expr::Local(self.draft.add_temp("key", false, Source::Member(column, at)));
        self.members.entry((column, at)).or_insert_with(made).clone()
    }

    fn read(&mut self, slot: Slot, key: &[Expr], name: &str, boolean: bool) -> Expr {
        let read = Expr::read(self.draft.slot(slot), key.to_vec());
        self.name_as(name, boolean, read)
    }

    pub fn present(&mut self, table: usize, key: &[Expr]) -> Expr {
        self.read(Slot::Present(table), key, "found", true)
    }

    pub fn column(&mut self, id: ColumnId, key: &[Expr]) -> Value<'a> {
        let column = self.schema.column(id);
        let kind = match column.sort {
            Sort::Bool => Kind::Bool,
            Sort::Whole => Kind::Int,
            Sort::Decimal => Kind::Decimal,
            Sort::Other => Kind::Text,
        };
        if let Some(at) = self.schema.tables[id.0].key.iter().position(|&part| part == id.1) {
            return Value::scalar(if kind == Kind::Bool { Kind::Int } else { kind }, key[at].clone());
        }
        let null = if column.not_null { Expr::FALSE } else { self.read(Slot::Null(id), key, "is_null", true) };
        Value::scalar(kind, self.read(Slot::Value(id), key, &column.name, kind == Kind::Bool)).or_null(null)
    }

    pub fn row(&mut self, table: usize, key: &[Expr]) -> Vec<Value<'a>> {
        (0..self.schema.tables[table].columns.len()).map(|column| self.column((table, column), key)).collect()
    }

    /// A value as a column stores it: an entity by its key, an enum in a numeric column by its position.
    pub fn column_value(&mut self, value: &Value<'a>, id: ColumnId) -> Fallible<Value<'a>> {
        let boolean = self.schema.column(id).sort == Sort::Bool && !self.schema.tables[id.0].key.contains(&id.1);
        let data = match (value.kind(), self.schema.column(id).sort) {
            (None, _) if value.targets().is_empty() => return Ok(Value::NULL),
            (None, _) => {
                let key = self.key_of(value)?.into_iter().exactly_one();
                return key.map_err(|_| {
                    unsupported(self.site, format_args!("this value of `{}`", self.schema.qualified(id)))
                });
            }
            _ if boolean => Data::Scalar(Kind::Bool, value.truth()),
            (Some(Kind::Bool), _) => Data::Scalar(Kind::Int, self.choose(&value.truth(), Expr::Int(1), Expr::Int(0))),
            (Some(Kind::Enum(class)), Sort::Whole) => self.ordinal(value, class)?.data,
            _ => value.data.clone(),
        };
        Ok(Value { null: value.null.clone(), data })
    }

    pub fn labelled_row(&self, table: usize, row: &[Value<'a>], columns: &[usize]) -> Vec<(String, Value<'a>)> {
        columns.iter().map(|&column| (self.schema.column((table, column)).name.clone(), row[column].clone())).collect()
    }
}

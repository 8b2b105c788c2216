//! What stands between the parentheses of `CREATE TABLE`: columns and constraints, with names still unresolved.

use rustc_hash::FxHashMap;

use super::token::{Cursor, Kind, Token, spell};
use super::{Column, Reaction, Sort, Term, Timing};
use crate::source::{Fallible, Span};

/// Words that end a column's type or default.
const OPTIONS: &[&str] = &[
    "NOT",
    "NULL",
    "DEFAULT",
    "CONSTRAINT",
    "PRIMARY",
    "UNIQUE",
    "CHECK",
    "REFERENCES",
    "FOREIGN",
    "GENERATED",
    "AS",
    "IDENTITY",
    "AUTO_INCREMENT",
    "AUTOINCREMENT",
    "COMMENT",
    "COLLATE",
    "ON",
    "ENABLE",
    "PERSISTED",
    "FOR",
];

#[derive(Clone)]
pub struct Constraint {
    pub name: Option<String>,
    pub span: Span,
    pub columns: Vec<String>,
    pub demand: Demand,
    pub timing: Timing,
}

#[derive(Clone)]
pub enum Demand {
    PrimaryKey,
    Unique(Term),
    /// With its text.
    Check(Term, String),
    /// No columns stand for the primary key.
    Foreign {
        table: String,
        columns: Vec<String>,
        on_delete: Reaction,
        on_update: Reaction,
    },
}

#[derive(Clone)]
pub struct Definition {
    pub name: String,
    pub span: Span,
    pub columns: Vec<Column>,
    pub constraints: Vec<Constraint>,
}

/// Enumerations and domains by name in lower case, each as a table with the one column `VALUE`.
pub type Types = FxHashMap<String, Definition>;

impl Constraint {
    pub fn new(span: Span, columns: Vec<String>, demand: Demand) -> Self {
        Self { name: None, span, columns, demand, timing: Timing::Statement }
    }

    /// The columns that it is about.
    pub fn mentioned(&self) -> Vec<String> {
        match &self.demand {
            Demand::Check(term, _) => term.columns(),
            _ => self.columns.clone(),
        }
    }

    /// Its name, or the one that PostgreSQL would give it.
    pub fn title(&self, table: &str) -> String {
        let columns = self.mentioned();
        self.name.clone().unwrap_or_else(|| match &self.demand {
            Demand::PrimaryKey => format!("{table}_pkey"),
            Demand::Unique(_) => format!("{table}_{}_key", columns.join("_")),
            Demand::Foreign { .. } => format!("{table}_{}_fkey", columns.join("_")),
            Demand::Check(..) if let [column] = &columns[..] => format!("{table}_{column}_check"),
            Demand::Check(..) => format!("{table}_check"),
        })
    }

    pub fn rename_column(&mut self, old: &str, new: &str) {
        let rename = |name: &mut String| {
            if name.eq_ignore_ascii_case(old) {
                *name = new.into();
            }
        };
        self.columns.iter_mut().for_each(rename);
        if let Demand::Check(term, _) | Demand::Unique(term) = &mut self.demand {
            term.rewrite(&mut |part| {
                if let Term::Column(name) = part {
                    rename(name);
                }
            });
        }
    }
}

impl Definition {
    pub fn new(name: String, span: Span) -> Self {
        Self { name, span, columns: Vec::new(), constraints: Vec::new() }
    }

    pub fn column(&mut self, name: &str) -> Option<&mut Column> {
        self.columns.iter_mut().find(|column| column.name.eq_ignore_ascii_case(name))
    }

    /// Reads a column, a constraint or an index. Gives the place of a constraint that cannot be modelled.
    pub fn element(&mut self, mut item: Cursor, types: &Types) -> Fallible<Option<Span>> {
        let span = item.whole();
        let mut name = None;
        if item.eat("CONSTRAINT") && !item.at_any(&["PRIMARY", "UNIQUE", "FOREIGN", "CHECK"]) {
            item.eat("IF NOT EXISTS");
            name = Some(item.name()?);
        }
        let (columns, demand) = if item.eat("PRIMARY KEY") {
            (item.names()?, Demand::PrimaryKey)
        } else if item.eat("UNIQUE") {
            if item.eat_any(&["KEY", "INDEX"]) && !item.at_any(&["USING"]) {
                name = item.name().ok().or(name);
            }
            (item.names()?, Demand::Unique(Term::Bool(true)))
        } else if item.eat("FOREIGN KEY") {
            let columns = item.names()?;
            if !item.eat("REFERENCES") {
                return Err(item.expected("`REFERENCES`"));
            }
            (columns, reference(&mut item)?)
        } else if item.eat("CHECK") {
            (Vec::new(), check(&mut item)?)
        } else if item.eat("DEFAULT") {
            let value = item.until(&["FOR"]);
            item.eat("FOR");
            self.column(&item.name()?).into_iter().for_each(|column| set_default(column, value));
            return Ok(None);
        } else if name.is_some() || item.eat("EXCLUDE USING") {
            return Ok(Some(span));
        } else if is_index(item) {
            return Ok(None);
        } else {
            let name = item.name()?;
            return self.define_column(name, span, item, types).map(|()| None);
        };
        let timing = if item.has("INITIALLY DEFERRED") { Timing::Commit } else { Timing::Statement };
        self.constraints.push(Constraint { name, span, columns, demand, timing });
        Ok(None)
    }

    /// Adds a column from what follows its name.
    pub fn define_column(&mut self, name: String, span: Span, mut item: Cursor, types: &Types) -> Fallible<()> {
        let mut column = Column::new(name, span);
        let mut ty = Cursor::new(item.until(OPTIONS), span);
        if let Ok(type_name) = ty.name().map(|name| name.to_lowercase()) {
            let size = ty.group();
            column.sort = sort(&type_name, size.map_or_else(String::new, |size| spell(size.rest)).as_str());
            column.generated = type_name.contains("serial");
            if let Some(values) = size.filter(|_| type_name == "enum") {
                self.constraints.push(enumeration(&column.name, values));
            } else if ty.at_any(&["["]) {
                column.sort = Sort::Other;
            } else if let Some(named) = types.get(&type_name) {
                column = Column { name: column.name, span, ..named.columns[0].clone() };
                self.constraints
                    .extend(named.constraints.iter().map(|constraint| for_column(constraint, &column.name)));
            }
        }
        self.options(&mut column, item)?;
        match self.column(&column.name) {
            Some(known) => *known = column,
            None => self.columns.push(column),
        }
        Ok(())
    }

    pub fn options(&mut self, column: &mut Column, mut item: Cursor) -> Fallible<()> {
        let mut name = None;
        while !item.rest.is_empty() {
            let demand = if item.eat("CONSTRAINT") {
                name = Some(item.name()?);
                continue;
            } else if item.eat("PRIMARY KEY") {
                Demand::PrimaryKey
            } else if item.eat("UNIQUE") {
                Demand::Unique(Term::Bool(true))
            } else if item.eat("REFERENCES") {
                reference(&mut item)?
            } else if item.eat("CHECK") {
                check(&mut item)?
            } else {
                if let Some(last) = self.constraints.last_mut().filter(|_| item.eat("INITIALLY DEFERRED")) {
                    last.timing = Timing::Commit;
                }
                property(column, &mut item);
                name = None;
                continue;
            };
            let constraint = Constraint::new(column.span, vec![column.name.clone()], demand);
            self.constraints.push(Constraint { name: name.take(), ..constraint });
        }
        Ok(())
    }
}

/// Takes one option of a column that is no constraint, or one word that says nothing to the model.
fn property(column: &mut Column, item: &mut Cursor) {
    if item.eat("NOT NULL") {
        column.not_null = true;
    } else if item.eat_any(&["IDENTITY", "AS IDENTITY", "AUTO_INCREMENT", "AUTOINCREMENT"]) {
        column.generated = true;
    } else if item.eat("AS") {
        column.computed = Some(Term::parse(item.group().map_or_else(|| item.until(OPTIONS), |inner| inner.rest)));
    } else if item.eat_any(&["BY DEFAULT", "DEFAULT NULL"]) {
    } else if item.eat("DEFAULT") {
        item.eat("ON NULL");
        set_default(column, item.until(OPTIONS));
    } else {
        item.advance();
    }
}

pub fn set_default(column: &mut Column, value: &[Token]) {
    let text = spell(value).to_lowercase();
    column.generated |=
        ["nextval", "next value for", "uuid", "newid", "sys_guid"].iter().any(|call| text.contains(call));
    column.default = Some(match (Term::parse(value), column.sort) {
        // MySQL dumps every default as a string, and a bit as b'1'.
        (Term::Text(digits), Sort::Bool | Sort::Whole | Sort::Decimal) => {
            Term::parse(&[Token { kind: Kind::Number(digits), span: column.span }])
        }
        (_, Sort::Bool) if text.starts_with("b '") => Term::Bool(text.contains('1')),
        (Term::Column(_), _) => Term::Unknown(text),
        (term, _) => term,
    });
}

pub fn enumeration(column: &str, values: Cursor) -> Constraint {
    let term = Term::Column(column.into()).one_of(values.items().map(|value| Term::parse(value.rest)));
    Constraint::new(values.whole(), Vec::new(), Demand::Check(term, format!("{column} IN ({})", spell(values.rest))))
}

fn for_column(of_type: &Constraint, column: &str) -> Constraint {
    let mut constraint = Constraint { name: None, ..of_type.clone() };
    constraint.rename_column("VALUE", column);
    if let Demand::Check(_, text) = &mut constraint.demand {
        *text = text.replace("VALUE", column);
    }
    constraint
}

/// MySQL's `KEY name (columns)` and its kin, as opposed to a column that is called `key`.
fn is_index(mut item: Cursor) -> bool {
    if item.eat_any(&["PERIOD FOR", "SUPPLEMENTAL LOG"]) {
        return true;
    }
    let special = item.eat_any(&["FULLTEXT", "SPATIAL"]);
    if !item.eat_any(&["KEY", "INDEX"]) && !special {
        return false;
    }
    let head = item.rest.iter().take(4).take_while(|token| !token.is_any(OPTIONS));
    head.filter_map(Token::inside).next().is_some_and(|list| list.first().is_some_and(|first| first.name().is_some()))
}

fn sort(type_name: &str, size: &str) -> Sort {
    match type_name {
        "bool" | "boolean" => Sort::Bool,
        "bit" if matches!(size, "" | "1") => Sort::Bool,
        "number" | "numeric" | "decimal" if !size.is_empty() && !size.contains(',') => Sort::Whole,
        "number" | "numeric" | "decimal" | "money" | "smallmoney" | "real" | "float" | "double" => Sort::Decimal,
        "int" | "integer" | "int2" | "int4" | "int8" | "tinyint" | "smallint" | "mediumint" | "bigint" | "serial"
        | "smallserial" | "bigserial" => Sort::Whole,
        _ => Sort::Other,
    }
}

fn check(item: &mut Cursor) -> Fallible<Demand> {
    item.eat("NOT FOR REPLICATION");
    let condition = item.group().ok_or_else(|| item.expected("a condition in parentheses"))?;
    Ok(Demand::Check(Term::parse(condition.rest), spell(condition.rest)))
}

fn reference(item: &mut Cursor) -> Fallible<Demand> {
    let table = item.name()?;
    let listed = item.rest.first().is_some_and(|token| token.inside().is_some());
    let columns = if listed { item.names()? } else { Vec::new() };
    let (mut on_delete, mut on_update) = (Reaction::Refuse, Reaction::Refuse);
    item.eat_any(&["MATCH FULL", "MATCH SIMPLE"]);
    loop {
        if item.eat("ON DELETE") {
            on_delete = reaction(item)?;
        } else if item.eat("ON UPDATE") {
            on_update = reaction(item)?;
        } else {
            return Ok(Demand::Foreign { table, columns, on_delete, on_update });
        }
    }
}

fn reaction(item: &mut Cursor) -> Fallible<Reaction> {
    let known = [
        ("CASCADE", Reaction::Cascade),
        ("SET NULL", Reaction::SetNull),
        ("SET DEFAULT", Reaction::SetDefault),
        ("RESTRICT", Reaction::Refuse),
        ("NO ACTION", Reaction::Refuse),
    ];
    let found = known.into_iter().find(|(phrase, _)| item.eat(phrase));
    found.map(|(_, reaction)| reaction).ok_or_else(|| item.expected("`CASCADE`, `SET NULL`, `RESTRICT` or `NO ACTION`"))
}

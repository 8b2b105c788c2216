//! Builds the schema from the declarations, evaluating their constants.

use indexmap::IndexMap;

use super::data::{Axis, Shape};
use super::names::{Names, Place};
use super::schema::{Entity, Field, Message, Schema, refuse_duplicates};
use super::syntax::{self, Creation, Definition, Grammar, Scalar, Statement};
use crate::frontend::Reader;
use crate::ir::{BOOL, System, TypeId};
use crate::limits;
use crate::property::{Name, Sort, Term};
use crate::source::{Diagnostic, Fallible};

impl Schema {
    /// `counts` has the number of objects that `init` creates of each entity, if that is known.
    pub fn declare(grammar: &Grammar, counts: &[usize], system: &mut System, reader: &mut Reader) -> Self {
        let mut schema = Self { definitions: definitions(&grammar.definitions, reader), ..Self::default() };
        refuse_duplicates("a parameter", grammar.parameters.iter().map(|parameter| &parameter.0), reader);
        let enumerations = grammar.enumerations.iter().map(|enumeration| &enumeration.0);
        let types = enumerations.chain(grammar.entities.iter().map(|entity| &entity.name));
        refuse_duplicates("a type", types.chain(grammar.aliases.iter().map(|alias| &alias.0)), reader);
        let rules = grammar.entities.iter().flat_map(|entity| &entity.rules);
        refuse_duplicates("a rule", rules.map(|rule| &rule.name), reader);

        for (name, default) in &grammar.parameters {
            let default = schema.integer(default, system);
            if let Some(default) = schema.keep(name, default, reader) {
                schema.parameters.insert(name.text.clone(), reader.parameter(&name.text, default));
            }
        }
        for (name, values) in &grammar.enumerations {
            refuse_duplicates("a value", values, reader);
            let ty = system.add_enum(&name.text, 0, values.iter().map(|value| value.text.clone()).collect());
            schema.enumerations.insert(name.text.clone(), ty);
        }
        for entity in &grammar.entities {
            let limit = entity
                .limit
                .as_ref()
                .and_then(|term| Some((reader.or_report(schema.limit(term, system))?, term.text())));
            schema.entities.push(Entity {
                name: entity.name.clone(),
                reference: system.add_enum(&entity.name.text, 0, vec!["null".into()]),
                limit,
                is_created_by_rules: false,
                most: 0,
                may_crash: entity.may_crash,
                may_restart: entity.may_restart,
                definitions: definitions(&entity.definitions, reader),
                attributes: IndexMap::new(),
                messages: IndexMap::new(),
            });
        }
        schema.find_creations(grammar, reader);
        schema.count_objects(counts.iter().copied());
        for (name, ty) in &grammar.aliases {
            let shape = schema.shape(ty, system);
            if let Some(shape) = schema.keep(name, shape, reader) {
                schema.aliases.insert(name.text.clone(), shape);
            }
        }
        for (index, entity) in grammar.entities.iter().enumerate() {
            schema.declare_members(index, entity, system, reader);
        }
        schema
    }

    pub fn count_objects(&mut self, initial: impl Iterator<Item = usize>) {
        for (entity, initial) in self.entities.iter_mut().zip(initial) {
            entity.most =
                entity.limit.as_ref().filter(|_| entity.is_created_by_rules).map_or(initial as i64, |limit| limit.0);
        }
    }

    /// The value, or nothing once the error is reported and the name is marked as broken.
    fn keep<T>(&mut self, name: &Name, declared: Fallible<T>, reader: &mut Reader) -> Option<T> {
        if declared.is_err() {
            self.broken.insert(name.text.clone());
        }
        reader.or_report(declared)
    }

    fn declare_members(&mut self, index: usize, entity: &syntax::Entity, system: &mut System, reader: &mut Reader) {
        let attributes = entity.attributes.iter().map(|attribute| &attribute.name);
        refuse_duplicates("an attribute", attributes.chain(entity.definitions.iter().map(|it| &it.name)), reader);
        refuse_duplicates("a message", entity.messages.iter().map(|message| &message.name), reader);
        for attribute in &entity.attributes {
            if let Some(word) = attribute.durable.filter(|_| !entity.may_restart) {
                let problem = Diagnostic::warning("durable", format!("a `{}` never restarts", entity.name.text));
                reader
                    .report(problem.at(word).help(format!("declare it as `entity {} may restart`", entity.name.text)));
            }
            let declared = self.attribute_field(attribute, system);
            if let Some(declared) = self.keep(&attribute.name, declared, reader) {
                self.entities[index].attributes.insert(attribute.name.text.clone(), declared);
            }
        }
        for &syntax::Message { ref name, ref arguments, lossy, duplicating, ordered } in &entity.messages {
            refuse_duplicates("an argument", arguments.iter().map(|argument| &argument.0), reader);
            if ordered && duplicating {
                let problem =
                    Diagnostic::error("type", format!("`{}` cannot be both ordered and duplicating", name.text));
                reader.report(problem.at(name.span).help("let the sender choose to send it twice, with `either`"));
            }
            let arguments =
                arguments.iter().map(|(name, ty)| Ok(Field::new(name, self.shape(ty, system)?, system))).collect();
            if let Some(arguments) = self.keep(name, arguments, reader) {
                let message = Message { name: name.clone(), arguments, lossy, duplicating, ordered };
                self.entities[index].messages.insert(name.text.clone(), message);
            }
        }
    }

    fn find_creations(&mut self, grammar: &Grammar, reader: &mut Reader) {
        let mut created = Vec::new();
        for rule in grammar.entities.iter().flat_map(|entity| &entity.rules) {
            Statement::visit_all(&rule.body, &mut |statement| {
                for value in statement.values() {
                    value.visit(&mut |term| created.extend(Creation::of(term).map(|new| new.entity)));
                }
            });
        }
        for (entity, written) in self.entities.iter_mut().zip(&grammar.entities) {
            let Some(creation) = created.iter().find(|name| name.text == entity.name.text) else { continue };
            entity.is_created_by_rules = true;
            if written.limit.is_none() {
                let name = &entity.name.text;
                let problem =
                    Diagnostic::error("limit", format!("a rule creates a `{name}`, so `{name}` needs a limit"));
                let help = format!("say how many may ever exist, as in `entity {name} limit 3`");
                reader.report(problem.at(creation.span).related(entity.name.span, "declared here").help(help));
            }
        }
    }

    fn integer(&self, term: &Term, system: &mut System) -> Fallible<i64> {
        Names::new(system, self, Place::Declaration).constant(term, Sort::Int)
    }

    fn limit(&self, term: &Term, system: &mut System) -> Fallible<i64> {
        let limit = self.integer(term, system)?;
        if (0..=limits::CELLS as i64).contains(&limit) {
            return Ok(limit);
        }
        let help = format!("give a limit from 0 to {}", limits::CELLS);
        Err(Diagnostic::error("range", format!("this limit is {limit}")).at(term.span).help(help))
    }

    fn range(&self, [low, high]: &[Term; 2], system: &mut System) -> Fallible<TypeId> {
        let span = low.span.to(high.span);
        let (low, high) = (self.integer(low, system)?, self.integer(high, system)?);
        if low > high {
            let problem = Diagnostic::error("range", format!("the range {low}..{high} has no values"));
            return Err(problem.at(span).help("both ends belong to a range, and the lower one comes first"));
        }
        Ok(system.integers(low, high))
    }

    fn attribute_field(&self, attribute: &syntax::Attribute, system: &mut System) -> Fallible<Field> {
        let mut field = Field::new(&attribute.name, self.shape(&attribute.ty, system)?, system);
        if let Some(initial) = &attribute.initial {
            field.initial = Names::new(system, self, Place::Declaration).constants_for(&field, initial, true)?;
        }
        Ok(Field { is_durable: attribute.durable.is_some(), ..field })
    }

    pub fn shape(&self, ty: &syntax::Type, system: &mut System) -> Fallible<Shape> {
        let mut shape = match ty.is_set {
            true => Shape::set(self.axis(&ty.element, system)?),
            false => self.scalar(&ty.element, system)?,
        };
        let outer: Vec<Axis> = ty.dimensions.iter().map(|index| self.axis(index, system)).collect::<Fallible<_>>()?;
        shape.axes.splice(..0, outer);
        if shape.size() > limits::CELLS {
            let kind = if shape.dimensions().is_empty() { "set" } else { "array" };
            let problem =
                Diagnostic::error("too-large", format!("this {kind} has more than {} elements", limits::CELLS));
            return Err(problem.at(ty.span).help("use smaller ranges"));
        }
        Ok(shape)
    }

    fn scalar(&self, scalar: &Scalar, system: &mut System) -> Fallible<Shape> {
        match scalar {
            Scalar::Bool => Ok(Shape::single(BOOL, Sort::Bool)),
            Scalar::Range(range) => Ok(Shape::single(self.range(range, system)?, Sort::Int)),
            Scalar::Named(name) => self.named_type(name),
        }
    }

    fn axis(&self, scalar: &Scalar, system: &mut System) -> Fallible<Axis> {
        match (self.scalar(scalar, system)?, scalar) {
            (shape, Scalar::Named(name)) if !shape.axes.is_empty() => {
                let problem = Diagnostic::error("type", format!("`{}` is an array or a set", name.text));
                Err(problem
                    .at(name.span)
                    .help("an index or a member is a Boolean, a number, a value of an enum or an object"))
            }
            (shape, _) => Ok(self.values_of(&shape, system)),
        }
    }

    /// The values of a single cell, without null.
    pub fn values_of(&self, shape: &Shape, system: &System) -> Axis {
        let plain = Axis { sort: shape.sort, range: system[shape.ty].range() };
        self.entity_of(shape.sort).map_or(plain, |entity| self.entities[entity].axis())
    }

    pub fn find_type(&self, name: &str) -> Option<Shape> {
        let entity = || self.entities.iter().find(|entity| entity.name.text == name).map(|entity| entity.reference);
        let named = self.enumerations.get(name).copied().or_else(entity);
        named.map(|ty| Shape::single(ty, Sort::Named(ty))).or_else(|| self.aliases.get(name).cloned())
    }

    fn named_type(&self, name: &Name) -> Fallible<Shape> {
        let entities = self.entities.iter().map(|entity| &entity.name.text);
        let types = self.enumerations.keys().chain(entities).chain(self.aliases.keys()).map(String::as_str);
        self.find_type(&name.text).ok_or_else(|| match &*name.text {
            "int" | "integer" | "nat" | "byte" => {
                self.unknown("type", name, [""; 0]).help("give a range, as in `0..9`")
            }
            _ => self.unknown("type", name, types.chain(["bool"])),
        })
    }
}

fn definitions(written: &[Definition], reader: &mut Reader) -> IndexMap<String, Definition> {
    refuse_duplicates("a function", written.iter().map(|definition| &definition.name), reader);
    written.iter().for_each(|definition| refuse_duplicates("an argument", &definition.parameters, reader));
    written.iter().map(|definition| (definition.name.text.clone(), definition.clone())).collect()
}

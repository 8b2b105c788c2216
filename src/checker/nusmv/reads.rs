//! Variables and definitions as SMV text, as the module that is being written sees them.

use itertools::Itertools;

use super::modules::{MAIN, Member, cell, key_types, possible_keys, read};
use super::terms::{Printer, Sort, case, wrapped};
use crate::ir::{Expr, Multiset, VarId};

impl Printer<'_> {
    /// A name of `main`.
    pub fn global(&self, name: &str) -> String {
        if self.scope == MAIN { name.to_owned() } else { format!("model.{name}") }
    }

    /// Prints something as another module sees it.
    pub fn within<T>(&mut self, module: usize, print: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scope, module);
        let printed = print(self);
        self.scope = outer;
        printed
    }

    pub fn home(&self, variable: VarId) -> usize {
        self.modules.of(self.system[variable].owner)
    }

    pub fn member_name(&mut self, module: usize, (variable, rest): &Member) -> String {
        let (system, types) = (self.system, key_types(self.system, *variable));
        let stem = if module == MAIN { &system[*variable].name } else { system.member_name(*variable) };
        let name =
            format!("{stem} {}", system.show_values(&types[types.len() - rest.len()..], rest)).replace(" -", " m");
        self.identifiers.names.next_in_scope("member", &name, &mut self.member_names[module])
    }

    pub fn initial(&self, variable: VarId, instance: &[i64], rest: &[i64]) -> i64 {
        cell(self.system, variable, &[instance, rest].concat()).map_or(0, |cell| self.initial[cell])
    }

    pub fn read(&mut self, variable: VarId, indices: &[Expr], wanted: Sort) -> String {
        let (system, set) = (self.system, Multiset::counted_by(self.system, variable));
        let key = match set.map(|set| set.key_at(system, &indices[0])) {
            None => indices.to_vec(),
            Some(Some(key)) => key,
            Some(None) if indices[0].as_constant() == Some(0) => return self.constant(0, wanted),
            // Folding leaves no such index. NuSMV would refuse the file at this word.
            Some(None) => return "?".into(),
        };
        let (module, own) = (self.home(variable), &self.modules.0[self.home(variable)]);
        let is_own = self.scope == module && (own.instances.len() == 1 || key.starts_with(&own.me));
        let skipped = if is_own { own.me.len() } else { 0 };
        if Expr::constants(&key[skipped..]).is_some() {
            return self.choice_of_element(variable, &key, is_own, wanted);
        }
        let (sort, action) = (self.sort_of(system[variable].ty), self.action.filter(|_| set.is_some()));
        let name = format!("{} {}", action.map_or("chosen", |it| &system[it].name), system.member_name(variable));
        let name = self.named(&Expr::read(variable, indices.to_vec()), &name, |printer| {
            printer.choice_of_element(variable, &key, is_own && printer.scope == module, sort)
        });
        self.convert(name, sort, wanted)
    }

    /// With `is_own`, the key starts with that of the instance at hand.
    fn choice_of_element(&mut self, variable: VarId, key: &[Expr], is_own: bool, wanted: Sort) -> String {
        let (system, mut branches) = (self.system, Vec::new());
        let (set, skipped) =
            (Multiset::counted_by(system, variable), if is_own { self.modules.0[self.scope].me.len() } else { 0 });
        for rest in possible_keys(system, variable, key).iter().map(|it| &it[skipped..]).unique() {
            let Some(condition) = self.has_values(&key[skipped..], rest) else { continue };
            let value = if is_own {
                self.member((variable, rest.to_vec()), wanted)
            } else {
                self.outside(variable, rest, wanted)
            };
            branches.push((condition, value));
        }
        let last = branches.pop_if(|last| set.is_none() || last.0 == "TRUE");
        case(branches, last.map_or_else(|| self.constant(0, wanted), |last| last.1))
    }

    /// The name of a member that is no constant.
    fn changing(&mut self, member: &Member) -> Option<String> {
        let (system, module) = (self.system, self.home(member.0));
        let Some(owner) = system[member.0].owner.filter(|_| system.is_inbox(member.0)) else {
            return self.modules.0[module].variables.get(member).cloned();
        };
        let receiver = [self.modules.0[module].me.clone(), system.constants(&system[owner].keys, &member.1)].concat();
        let term = Expr::read(member.0, receiver.clone());
        if !self.modules.0[module].definitions.contains_key(&term) {
            let counts = system[owner].messages.iter().flat_map(|&set| {
                let (types, receiver) = (key_types(system, set), &receiver);
                let keys = Multiset::counted_by(system, set).into_iter().flat_map(|it| it.keys(system));
                let own =
                    keys.filter(|key| receiver[0].as_constant().is_none_or(|it| it == key[0])).map(|key| &key[1..]);
                own.unique()
                    .map(move |it| read(system, set, &[receiver.clone(), system.constants(&types[1..], it)].concat()))
            });
            let parts = self.within(module, |printer| counts.map(|it| printer.term(&it, Sort::Integer)).collect_vec());
            let sum = if parts.is_empty() { "0".into() } else { wrapped(parts, " + ") };
            let name = self.member_name(module, member);
            self.modules.0[module].definitions.insert(term.clone(), (name, sum));
        }
        Some(self.modules.0[module].definitions[&term].0.clone())
    }

    /// A member of the instance at hand.
    pub fn member(&mut self, member: Member, wanted: Sort) -> String {
        let (module, own) = (self.scope, self.sort_of(self.system[member.0].ty));
        if let Some(name) = self.changing(&member).or_else(|| self.modules.0[module].parameters.get(&member).cloned()) {
            return self.convert(name, own, wanted);
        }
        let values = self.modules.0[module].instances.iter().map(|it| self.initial(member.0, &it.1, &member.1));
        if let Ok(value) = values.into_iter().all_equal_value() {
            return self.constant(value, wanted);
        }
        let name = self.member_name(module, &member);
        self.modules.0[module].parameters.insert(member, name.clone());
        self.convert(name, own, wanted)
    }

    /// An element of another instance or another module.
    fn outside(&mut self, variable: VarId, key: &[i64], wanted: Sort) -> String {
        let module = &self.modules.0[self.home(variable)];
        let (instance, rest) = key.split_at(module.me.len());
        let at = module.component.and_then(|it| self.system.position(&self.system[it].keys, instance));
        let path = at.map_or_else(String::new, |at| format!("{}.", module.instances[at].0));
        match self.changing(&(variable, rest.to_vec())) {
            Some(name) => self.convert(self.global(&(path + &name)), self.sort_of(self.system[variable].ty), wanted),
            None => self.constant(self.initial(variable, instance, rest), wanted),
        }
    }

    /// The name of a definition for the term, which is made when it is first asked for. One that is the same for all
    /// instances goes to `main`.
    pub fn named(&mut self, term: &Expr, name: &str, body: impl FnOnce(&mut Self) -> String) -> String {
        let own = &self.modules.0[self.scope];
        let is_shared =
            own.instances.len() > 1 && !term.contains(&|it| matches!(it, Expr::Local(_)) && own.me.contains(it));
        let module = if is_shared { MAIN } else { self.scope };
        if !self.modules.0[module].definitions.contains_key(term) {
            let body = self.within(module, body);
            let name = self.identifiers.names.issue(name);
            self.modules.0[module].definitions.insert(term.clone(), (name, body));
        }
        let name = &self.modules.0[module].definitions[term].0;
        if is_shared { self.global(name) } else { name.clone() }
    }
}

//! Which of several methods with one name a call means.

use super::call::Call;
use crate::frontend::enterprise::extract::Machine;
use crate::frontend::enterprise::extract::value::{Kind, Target, Value};
use crate::frontend::enterprise::java::{ClassId, Method};

impl<'a> Machine<'a, '_> {
    /// Among overloads, the method whose parameters suit the arguments best.
    pub fn select(&self, class: ClassId, call: Call<'a, '_>) -> Option<&'a Method<'a>> {
        let misfits = |method: &&Method| -> usize {
            let misfit = |(param, argument): (&crate::frontend::enterprise::java::Param, &Value)| {
                let wanted = self.scalar_kind(param.ty.name, method.owner);
                match (argument.kind(), argument.targets().first()) {
                    (Some(Kind::Int), _) if wanted == Some(Kind::Decimal) => 1,
                    (Some(kind), _) => 2 * usize::from(wanted != Some(kind)),
                    (_, Some((_, Target::List(_)))) => 2 * usize::from(!param.ty.is_collection()),
                    (_, Some((_, target))) if let Some(class) = self.class_of(target) => {
                        2 * usize::from(!self.program.extends(class, param.ty.name))
                    }
                    _ => 2 * usize::from(param.ty.is_primitive()),
                }
            };
            method.params.iter().zip(call.arguments).map(misfit).sum()
        };
        let candidates = self.program.methods(class, call.name, call.arguments.len());
        candidates.into_iter().min_by_key(|method| (misfits(method), method.body.is_none()))
    }
}

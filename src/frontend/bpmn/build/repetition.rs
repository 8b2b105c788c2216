//! Loops and multi-instance activities. Each run starts and completes, and a further step decides whether one follows.

use super::activities::Exchange;
use super::builder::{Builder, Verb};
use super::fragment::{Fragment, chain};
use super::tokens::Own;
use crate::frontend::bpmn::data::{Term, Tree, Truth};
use crate::frontend::bpmn::model::Repetition;
use crate::frontend::bpmn::variables::Occasion;
use crate::ir::{Expr, Op, Stmt};

impl Builder<'_> {
    pub fn repeated(&mut self, at: usize, repetition: &Repetition, entries: Vec<Fragment>, exchange: Exchange) {
        let (model, tokens, node) = (self.model, self.tokens, &self.model.nodes[at]);
        let (origin, is_parallel) = (node.origin, node.has_parallel_instances());
        let entries = chain(entries, &[Fragment::given(!tokens.is_active(at))]);
        for (count, test) in self.counts(at, repetition) {
            let entered = chain(entries.clone(), &[test]);
            let Some(count @ 1..) = count else {
                let (verb, rest) = match count {
                    Some(_) => (Verb::IsSkipped, self.pass_on(at)),
                    None => (Verb::Overflows, Fragment::doing([self.overflow(at)])),
                };
                self.add(at, verb, chain(entered, &[rest]));
                continue;
            };
            let mut starts = vec![self.set_active(at).and(tokens.set(at, Own::Total, Expr::Int(count as i64), origin))];
            for instance in 0..if is_parallel { count } else { 1 } {
                let ways = self.begin_run(at, instance.min(node.bodies().len().saturating_sub(1)), exchange);
                // All instances take the same start event.
                starts = match instance {
                    0 => chain(starts, &ways),
                    _ => starts
                        .into_iter()
                        .zip(ways.into_iter().cycle())
                        .map(|(earlier, way)| earlier.then(way))
                        .collect(),
                };
            }
            self.add_starts(at, Verb::Starts, chain(entered, &starts));
        }
        let (runs, total, is_testing) =
            (tokens.count(at, Own::Runs), tokens.count(at, Own::Total), tokens.is(at, Own::Testing));
        let has_more = match repetition {
            Repetition::Loop { most, .. } => most.map_or(Expr::TRUE, |most| runs.clone().with(Op::Lt, most as i64)),
            Repetition::Instances { .. } => Expr::binary(Op::Lt, runs.clone(), total),
        };
        let one_more = tokens.variable(at, Own::Runs).map(|it| {
            Stmt::when(
                origin,
                runs.clone().with(Op::Lt, self.system[self.system[it].ty].high),
                vec![Stmt::add(origin, it, [], 1)],
            )
        });
        let is_undone_once = matches!(repetition, Repetition::Instances { .. })
            && !model.platform_of(at).compensation.is_for_each_instance;
        let (each, once) =
            if is_undone_once { (None, self.count_completion(at)) } else { (self.count_completion(at), None) };
        let ended = Fragment::doing(one_more)
            .and(each)
            .and(tokens.set(at, Own::Testing, Expr::TRUE, origin))
            .and(self.reopen(Occasion::Run(at), origin));
        for body in 0..node.bodies().len().max(1) {
            let instance = node.bodies().get(body).and_then(|&scope| tokens.variable(at, Own::Instance(scope)));
            let is_running =
                tokens.is_active(at).and(!is_testing.clone()).and(instance.map_or(has_more.clone(), Expr::variable));
            let ends = self.end_run(at, body, is_running, exchange);
            self.add(
                at,
                Verb::EndsRun,
                chain(ends, &[ended.clone().and(instance.map(|it| Stmt::assign(origin, it, [], Expr::FALSE)))]),
            );
        }

        let is_due =
            if tokens.variable(at, Own::Testing).is_some() { is_testing.clone() } else { tokens.is_active(at) };
        let (goes_on, stops) = self.decisions(at, repetition);
        let again = Fragment::given(is_testing.and(has_more.clone())).then(goes_on).and(tokens.set(
            at,
            Own::Testing,
            Expr::FALSE,
            origin,
        ));
        let again = vec![again.and(self.reopen(Occasion::Repeat(at), origin))];
        let again = if is_parallel { again } else { chain(again, &self.begin_run(at, 0, exchange)) };
        self.add(at, if is_parallel { Verb::GoesOn } else { Verb::Repeats }, again);
        let cancelled = node.bodies().iter().filter(|_| is_parallel).flat_map(|&body| {
            [
                self.clear(body, origin),
                tokens.forget(model, body, origin),
                self.reset_variables(Some(at), Some(body), origin),
            ]
            .concat()
        });
        let ways = vec![
            Fragment::given(is_due.clone().and(!has_more.clone())),
            Fragment::given(is_due.and(has_more)).then(stops).and(cancelled),
        ];
        self.add(
            at,
            Verb::Completes,
            chain(ways, &[Fragment::doing(tokens.reset(model, at, origin)).and(once).then(self.pass_on(at))]),
        );
    }

    /// Each number of instances with the test for it. Nothing stands for more than there is room for.
    fn counts(&self, at: usize, repetition: &Repetition) -> Vec<(Option<usize>, Fragment)> {
        match (repetition, &self.analysis.variables.uses[at].count) {
            (Repetition::Instances { capacity, .. }, Some(tree)) => {
                let open = self.settings.instances;
                let exactly =
                    |count: usize| (Some(count), self.test(tree, &|it| it.map_or(count <= open, |it| it == count)));
                let too_many = (None, self.test(tree, &|it| it.is_some_and(|it| it > *capacity)));
                (0..=*capacity).map(exactly).chain([too_many]).filter(|it| it.1.test != Expr::FALSE).collect()
            }
            (Repetition::Loop { tests_before: true, .. }, _) => {
                let (goes_on, stops) = self.decisions(at, repetition);
                vec![(Some(0), stops), (Some(1), goes_on)]
            }
            _ => vec![(Some(1), Fragment::doing([]))],
        }
    }

    /// The tests that the condition lets it go on, and that it ends it.
    fn decisions(&self, at: usize, repetition: &Repetition) -> (Fragment, Fragment) {
        let tree = self.analysis.variables.uses[at].condition.as_ref().unwrap_or(&Tree::Leaf(Truth::False(false)));
        let is_stated = !matches!(repetition, Repetition::Loop { condition, .. } if *condition == Term::UNKNOWN);
        let test = |test: &dyn Fn(&Truth) -> bool| {
            self.condition(at, tree, test).and(self.assume_unknown(at, is_stated.then_some(tree)))
        };
        let (holds, fails) = (test(&Truth::may_hold), test(&|it| *it != Truth::True));
        if matches!(repetition, Repetition::Loop { .. }) { (holds, fails) } else { (fails, holds) }
    }
}

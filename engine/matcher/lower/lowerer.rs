//! The state of lowering: the scope, and the calls being inlined.

use crate::dsl::{RuleSet, Slot};
use crate::matcher::ir::{Local, Node, Scope, Term, TermTable};
use crate::matcher::partial_eval::{Environment, PartialEvaluator};
use crate::matcher::value::Value;

/// No call is inlined once one program has lowered this many expressions.
const MAX_INLINED_NODES: u32 = 1000;
const MAX_INLINE_DEPTH: usize = 5;

/// A function or an `action` item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Callee {
    Function(usize),
    Action(usize),
}

/// Locals with the terms to bind them to, in order.
pub(super) type Bindings = Vec<(Local, Term)>;

pub struct Lowerer<'a> {
    pub(super) rules: &'a RuleSet,
    pub(super) folder: PartialEvaluator<'a>,
    pub(super) scope: Scope,
    pub(super) node_count: u32,
    inline_stack: Vec<Callee>,
}

impl<'a> Lowerer<'a> {
    pub fn new(rules: &'a RuleSet, environment: &'a Environment, terms: &'a mut TermTable) -> Self {
        let folder = PartialEvaluator { terms, environment, strings: &rules.strings };
        Self { rules, folder, scope: Scope::default(), node_count: 0, inline_stack: Vec::new() }
    }

    /// Starts a frame of `slot_count` variables, of which the first `bound_count` are the locals of their numbers.
    pub fn open_frame(&mut self, slot_count: usize, bound_count: usize) {
        self.scope = Scope { variables: vec![None; slot_count], next_local: Local(0) };
        for slot in 0..bound_count {
            self.bind_to_new_local(slot as Slot);
        }
    }

    pub(super) fn make(&mut self, node: Node) -> Term {
        self.folder.make(node)
    }

    pub(super) fn make_const(&mut self, value: impl Into<Value>) -> Term {
        self.folder.make_const(value)
    }

    pub(super) fn optimizes(&self) -> bool {
        self.folder.environment.optimizes
    }

    pub(super) fn get_variable(&self, slot: Slot) -> Option<Term> {
        self.scope.variables[usize::from(slot)].clone()
    }

    pub(super) fn set_variable(&mut self, slot: Slot, term: Term) {
        self.scope.variables[usize::from(slot)] = Some(term);
    }

    pub(super) fn allocate_local(&mut self) -> Local {
        let local = self.scope.next_local;
        self.scope.next_local.0 += 1;
        local
    }

    pub(super) fn bind_to_new_local(&mut self, slot: Slot) -> Local {
        let local = self.allocate_local();
        let term = self.make(Node::Local(local));
        self.set_variable(slot, term);
        local
    }

    /// A term for the value of `term` that may be repeated. Adds to `bindings` if that needs a local.
    pub(super) fn share(&mut self, term: Term, bindings: &mut Bindings) -> Term {
        if term.is_trivial() {
            return term;
        }
        let local = self.allocate_local();
        bindings.push((local, term));
        self.make(Node::Local(local))
    }

    /// Runs `body`, and frees the locals that it allocates.
    pub(super) fn with_nested_scope<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let next_local = self.scope.next_local;
        let result = body(self);
        self.scope.next_local = next_local;
        result
    }

    /// Inlining pays only where it lets the partial evaluator use a constant or a known opcode.
    pub(super) fn should_inline(&self, callee: Callee, arguments: &[Term]) -> bool {
        let is_known = |argument: &Term| argument.as_const().is_some() || argument.get_opcode().is_some();
        self.optimizes()
            && self.node_count < MAX_INLINED_NODES
            && self.inline_stack.len() < MAX_INLINE_DEPTH
            && !self.inline_stack.contains(&callee)
            && (arguments.is_empty() || arguments.iter().any(is_known))
    }

    /// Lowers the `body` of a callee with `slot_count` variables in place. The arguments are as
    /// [`Self::lower_arguments`] gives them. Returns the bindings that must precede the body, and its result.
    pub(super) fn inline<T>(
        &mut self,
        callee: Callee,
        slot_count: usize,
        arguments: &[Term],
        body: impl FnOnce(&mut Self) -> T,
    ) -> (Bindings, T) {
        self.with_nested_scope(|lowerer| {
            let (mut bindings, mut variables) = (Bindings::new(), vec![None; slot_count]);
            for (variable, argument) in variables.iter_mut().zip(arguments) {
                // Each argument has its own local, which the locals inside the later arguments avoid.
                let next_local = Local(lowerer.scope.next_local.0 + 1);
                *variable = Some(lowerer.share(argument.clone(), &mut bindings));
                lowerer.scope.next_local = next_local;
            }
            let caller_variables = std::mem::replace(&mut lowerer.scope.variables, variables);
            lowerer.inline_stack.push(callee);
            let result = body(lowerer);
            lowerer.inline_stack.pop();
            lowerer.scope.variables = caller_variables;
            (bindings, result)
        })
    }

    /// `body` under `bindings`.
    pub(super) fn wrap_in_bindings(&mut self, bindings: Bindings, body: Term) -> Term {
        bindings.into_iter().rfold(body, |body, (local, value)| self.make(Node::Let(local, value, body)))
    }
}

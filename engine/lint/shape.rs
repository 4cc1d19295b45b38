//! Rules as first-order terms, for the checks that compare them. What doesn't fit this picture is left unjudged.

use crate::dsl::Given;
use crate::dsl::{Action, Constant, Expr, Line, Pattern, Rule, Shape, Slot, Step, StepKind};
use crate::matcher::ir::OperandKindSet;
use crate::target::{Opcode, Relation};

/// A line with more opcodes than this is not spelled out.
const MAX_OPCODES: usize = 256;

/// One operand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term {
    Any,
    Variable(Slot),
    Constant(Constant),
}

/// One instruction: an opcode, and each explicit operand with the kinds that it may be of.
#[derive(Clone, Debug, PartialEq)]
pub struct Instr {
    pub opcode: Opcode,
    pub operands: Vec<(Term, OperandKindSet)>,
}

/// What is known of a rule.
pub struct Summary<'r> {
    pub rule: &'r Rule,
    /// For each line of the pattern, in the order of the search, the instructions that it may match.
    pub lines: Vec<Vec<Instr>>,
    /// Whether `lines` says all that the lines ask for.
    pub is_exact: bool,
    /// The text of the other clauses before the cases.
    pub guards: Vec<&'r str>,
    starts: Vec<Opcode>,
}

impl<'r> Summary<'r> {
    pub fn of(rule: &'r Rule) -> Self {
        let mut summary =
            Self { rule, lines: Vec::new(), is_exact: true, guards: Vec::new(), starts: Vec::new() };
        for step in &rule.plan {
            match step.kind {
                StepKind::Line(line, _) => {
                    let forms = summary.forms(&rule.lines[line]);
                    summary.lines.push(forms);
                }
                _ => summary.guards.push(rule.place.source.text[step.span.range()].trim()),
            }
        }
        if !rule.cases.is_empty() && summary.lines.iter().all(|forms| !forms.is_empty()) {
            summary.starts = summary.lines[0].iter().map(|form| form.opcode).collect();
            summary.starts.sort_unstable();
            summary.starts.dedup();
        }
        summary
    }

    /// The opcodes at which the rule starts; none if it cannot be compared, or only searches.
    pub fn starts(&self) -> &[Opcode] {
        &self.starts
    }

    /// The actions of the first case, if nothing but the pattern's own clauses guards it.
    pub fn plain_actions(&self) -> Option<&'r [Action]> {
        let case = self.rule.cases.first().filter(|case| case.plan.is_empty())?;
        Some(&case.actions)
    }

    /// Whether the search finds this rule's lines as it finds the first lines of `other`.
    pub fn is_linked_like(&self, other: &Self) -> bool {
        let links = |rule: &'_ Rule| {
            let link = |step: &Step| match step.kind {
                StepKind::Line(line, via) => Some((
                    rule.lines[line].role,
                    std::mem::discriminant(&via),
                    matches!(via, crate::dsl::Via::After { gap: true, .. }),
                )),
                _ => None,
            };
            rule.plan.iter().filter_map(link).collect::<Vec<_>>()
        };
        links(other.rule).starts_with(&links(self.rule)) && self.rule.window >= other.rule.window
    }

    /// The instructions that a line matches, as written and commuted; none if they cannot be listed.
    fn forms(&mut self, line: &Line) -> Vec<Instr> {
        let Some(set) = line.opcodes.as_ref().filter(|set| set.iter().nth(MAX_OPCODES).is_none()) else {
            return Vec::new();
        };
        self.is_exact &= line.flags.is_empty() && line.implicit.is_empty() && line.rest.is_none();
        let mut forms = Vec::new();
        for opcode in set.iter() {
            let verdict = line.test.as_ref().map_or(Some(true), |test| test.decides(opcode));
            self.is_exact &= verdict.is_some();
            if verdict == Some(false) {
                continue;
            }
            let Some(given) = line.layout(opcode) else { return Vec::new() };
            let form = Instr { opcode, operands: given.iter().map(|given| self.term(given)).collect() };
            let commuted = form.commuted().filter(|_| line.commutative);
            forms.extend([form].into_iter().chain(commuted));
        }
        forms
    }

    fn term(&mut self, given: &Given<Pattern>) -> (Term, OperandKindSet) {
        let pattern = match given {
            Given::Nothing => return (Term::Any, OperandKindSet::ALL),
            Given::Zero => return constant(Constant::Int(0)),
            Given::This(pattern) => pattern,
        };
        let (term, its_kinds) = match pattern.shape {
            Shape::Any => (Term::Any, OperandKindSet::ALL),
            Shape::Variable(slot) => (Term::Variable(slot), OperandKindSet::ALL),
            Shape::Equal(Expr::Constant(value)) => constant(value),
            _ => {
                self.is_exact = false;
                (Term::Any, OperandKindSet::ALL)
            }
        };
        let allowed = pattern.test.as_ref().map_or(Some(OperandKindSet::ALL), OperandKindSet::from_test);
        self.is_exact &= allowed.is_some() && pattern.flags.is_empty();
        (term, its_kinds & allowed.unwrap_or(OperandKindSet::ALL))
    }
}

pub fn constant(value: Constant) -> (Term, OperandKindSet) {
    // A float in a pattern matches an immediate.
    let is_float = matches!(value, Constant::Float(_));
    (
        Term::Constant(value),
        if is_float { OperandKindSet::IMMEDIATE } else { OperandKindSet::from_value(value.into(), |_| None) },
    )
}

/// What a pattern's variables stand for.
pub type Bindings = Vec<(Slot, (Term, OperandKindSet))>;

impl Instr {
    fn commuted(&self) -> Option<Self> {
        let (first, second) = self.opcode.commutable_operands()?;
        let mut operands = self.operands.clone();
        operands.swap(first, second);
        Some(Self { opcode: self.opcode.related(Relation::Commuted)?, operands })
    }

    /// Extends `bindings` if, as a pattern, this matches every instruction that `other` stands for.
    pub fn covers(&self, other: &Self, bindings: &Bindings) -> Option<Bindings> {
        if self.opcode != other.opcode || self.operands.len() != other.operands.len() {
            return None;
        }
        let mut bindings = bindings.clone();
        for (&(term, kinds), &given) in self.operands.iter().zip(&other.operands) {
            let fits = match term {
                Term::Any => true,
                Term::Constant(_) => term == given.0,
                Term::Variable(slot) => match bindings.iter().find(|(its, _)| *its == slot) {
                    Some((_, (bound, _))) => *bound == given.0 && given.0 != Term::Any,
                    None => {
                        bindings.push((slot, given));
                        true
                    }
                },
            };
            if !fits || given.1.intersects(!kinds) {
                return None;
            }
        }
        Some(bindings)
    }
}

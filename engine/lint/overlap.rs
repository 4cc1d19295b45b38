//! Two rules that match the same code, where only their order in the files says which wins.

use super::shape::{Instr, Summary, Term};
use super::{Context, Finding, shadowed};
use crate::diagnostic::Diagnostic;
use crate::dsl::{Constant, RuleId};
use crate::matcher::ir::OperandKindSet;

pub fn check<'r>(context: &Context<'r>) -> Vec<Finding<'r>> {
    let rules = context.rules;
    // Rules of different groups have the order that their pass states.
    let mut groups = vec![Vec::new(); rules.rules.len()];
    for (index, group) in rules.groups.iter().enumerate() {
        group.rules.iter().for_each(|rule| groups[rule.0 as usize].push(index));
    }
    let is_unordered = |first: RuleId, second: RuleId| {
        let [a, b] = [first, second].map(|id| rules.rule(id).priority.unwrap_or(0));
        a == b && groups[first.0 as usize] == groups[second.0 as usize]
    };
    let mut pairs = context.rivals();
    pairs.retain(|&(first, second)| {
        let (a, b) = (context.summary(first), context.summary(second));
        is_unordered(first, second) && overlap(a, b) && !shadowed::shadows(context, a, b)
    });
    pairs.dedup_by_key(|(_, second)| *second);
    let finding = |(first, second)| {
        let (first, second) = (rules.rule(first), rules.rule(second));
        let warning = Diagnostic::warning(format!(
            "`{}` and `{}` overlap, with no priority between them",
            first.name, second.name
        ))
        .label(&second.place.source, second.lines[0].span.range(), "some code matches this")
        .label(&first.place.source, first.lines[0].span.range(), "and this, which wins only by coming first")
        .help(format!(
            "to say so, write `rule {} priority {}`",
            first.name,
            first.priority.unwrap_or(0) + 1
        ));
        Finding { about: vec![&second.place, &first.place], warning }
    };
    pairs.into_iter().map(finding).collect()
}

/// Whether some code certainly matches both. Guards may tell rules apart, so a guarded rule overlaps nothing.
fn overlap(a: &Summary, b: &Summary) -> bool {
    let is_plain = |summary: &Summary| {
        summary.is_exact && summary.guards.is_empty() && summary.plain_actions().is_some()
    };
    if !is_plain(a)
        || !is_plain(b)
        || a.lines.len() != b.lines.len()
        || !(a.is_linked_like(b) || b.is_linked_like(a))
    {
        return false;
    }
    let mut unifier = Unifier::default();
    for (left, right) in a.lines.iter().zip(&b.lines) {
        // Only the order as written: with commuting, any two identities of an operation meet at its constants.
        let pairs = left.iter().flat_map(|left| {
            right.iter().find(|right| right.opcode == left.opcode).map(|right| (left, right))
        });
        let mut pairs: Vec<_> = pairs.collect();
        pairs.dedup_by_key(|(left, _)| left.opcode);
        match pairs.into_iter().find_map(|(left, right)| unifier.with(left, right)) {
            Some(extended) => unifier = extended,
            None => return false,
        }
    }
    true
}

/// Operands that must be equal, with what is known of them. A variable is its rule's side and its slot.
#[derive(Clone, Default)]
struct Unifier(Vec<Class>);

#[derive(Clone)]
struct Class {
    variables: Vec<(bool, u8)>,
    constant: Option<Constant>,
    kinds: OperandKindSet,
}

impl Unifier {
    fn with(&self, left: &Instr, right: &Instr) -> Option<Self> {
        let mut classes = (left.operands.len() == right.operands.len()).then(|| self.0.clone())?;
        for (at, (&left_operand, &right_operand)) in left.operands.iter().zip(&right.operands).enumerate() {
            let mut merged = Class { variables: Vec::new(), constant: None, kinds: OperandKindSet::ALL };
            for (side, (term, kinds)) in [(false, left_operand), (true, right_operand)] {
                let mut class = Class { variables: Vec::new(), constant: None, kinds: OperandKindSet::ALL };
                match term {
                    Term::Any => {}
                    Term::Constant(constant) => class.constant = Some(constant),
                    Term::Variable(slot) => {
                        match classes.iter().position(|class| class.variables.contains(&(side, slot))) {
                            Some(known) => class = classes.swap_remove(known),
                            None => class.variables.push((side, slot)),
                        }
                    }
                }
                if merged.constant.zip(class.constant).is_some_and(|(a, b)| a != b) {
                    return None;
                }
                merged.variables.append(&mut class.variables);
                (merged.constant, merged.kinds) =
                    (merged.constant.or(class.constant), merged.kinds & class.kinds & kinds);
            }
            let is_constant_result =
                at < left.opcode.def_count() && matches!(merged.constant, Some(Constant::Int(_)));
            if merged.kinds.is_empty() || is_constant_result {
                return None;
            }
            classes.push(merged);
        }
        Some(Self(classes))
    }
}

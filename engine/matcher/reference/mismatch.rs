//! Finding and describing what keeps one pattern from matching one instruction.

use super::state::{Mismatch, MismatchKind, Reference};
use crate::analysis::access;
use crate::dsl::{Given, Line, Pattern, Shape};
use crate::matcher::search::Search;
use crate::matcher::value::{InstrRef, Value};
use crate::mir::{Operand, Reg, RegFlags};
use crate::target::{Opcode, Property};

/// A longer list is left out of a message.
const MAX_SHOWN_ELEMENTS: usize = 4;

/// How a pattern and an instruction differ.
pub(super) struct Comparison {
    /// The first difference.
    pub mismatch: Mismatch,
    /// The number of differences. Registers that overlap without being the same count for none.
    pub distance: usize,
    /// Whether the pattern's variables have their values, so that the search can go on.
    pub is_bound: bool,
    /// Whether the instruction has part of a register that the pattern takes from earlier ones.
    pub is_linked: bool,
}

/// The name without its encoding suffix, which is in lower case.
fn get_operation_name(opcode: Opcode) -> &'static str {
    opcode.name().split(char::is_lowercase).next().unwrap_or_default().trim_end_matches('_')
}

impl Reference {
    /// Binds what can be bound of the pattern's variables, and finds what differs.
    pub(super) fn compare_pattern<'a>(
        &mut self,
        search: &mut Search<'_, 'a>,
        pattern: &'a Line,
        instr: InstrRef,
    ) -> Option<Comparison> {
        let opcode = search.get_instr(instr).opcode;
        let (mut differences, mut overlap_count, mut is_linked) = (Vec::new(), 0, false);
        if !self.match_head(search, pattern, instr) {
            let is_related = pattern
                .opcodes
                .iter()
                .flat_map(|set| set.iter())
                .any(|other| get_operation_name(other) == get_operation_name(opcode));
            let has_opcode =
                pattern.test.as_ref().is_none_or(|test| search.passes_test(Value::Instr(instr), test));
            differences.push((
                pattern.span,
                if has_opcode { MismatchKind::InstrFlag } else { MismatchKind::Opcode { is_related } },
            ));
            if let Some(slot) = pattern.instr {
                search.set_variable(slot, Value::Instr(instr));
            }
        }
        let layout = pattern.layout(opcode);
        for (index, given) in layout.iter().flatten().enumerate() {
            let operand = Value::from(*search.get_instr(instr).operands.get(index)?);
            match given {
                Given::Zero if operand.traced_int().is_none_or(|number| number.value != 0) => {
                    differences.push((pattern.span, MismatchKind::Modifier(index)));
                }
                Given::This(operand_pattern) => {
                    let expected = search.get_bound_value(operand_pattern);
                    let overlaps = expected
                        .and_then(Value::reg)
                        .zip(operand.reg())
                        .is_some_and(|(a, b)| access::overlaps(a, b));
                    is_linked |= overlaps || expected == Some(operand);
                    if !self.match_operand(search, operand_pattern, instr, index) {
                        overlap_count += usize::from(overlaps);
                        differences.push((operand_pattern.span, MismatchKind::Operand(index, expected)));
                    }
                }
                _ => {}
            }
        }
        // With fields, the pattern may have matched and the failure come later.
        if layout.is_none() || differences.is_empty() && pattern.fields.is_empty() {
            differences.push((pattern.span, MismatchKind::OperandList));
        }
        self.operand_failure = None;
        let &(span, kind) = differences.first()?;
        Some(Comparison {
            mismatch: Mismatch { span, instr, kind },
            distance: differences.len() - overlap_count,
            is_bound: layout.is_some(),
            is_linked,
        })
    }
}

impl Search<'_, '_> {
    /// The value that earlier operands require of `pattern`.
    fn get_bound_value(&mut self, pattern: &Pattern) -> Option<Value> {
        let whole = self.get_variable(pattern.register_variable()?).some()?;
        if let Shape::Part(_, sub) = pattern.shape {
            self.get_evaluator().get_part(whole, sub)
        } else {
            Some(whole)
        }
    }

    pub(super) fn describe_mismatch(&mut self, Mismatch { span, instr, kind }: Mismatch) -> String {
        let instr = self.get_instr(instr).clone();
        let opcode = instr.opcode.name();
        let describe_operand = |search: &mut Self, index: usize| {
            let name = instr.opcode.operands().get(index).and_then(|info| info.name());
            let name = name.map_or(format!("operand {index}"), |name| name.name().to_owned());
            format!(
                "{name} of `{opcode}` is `{}`",
                search.format_value(instr.operands[index].into()).unwrap_or_default()
            )
        };
        match kind {
            MismatchKind::Opcode { .. } => format!("the line doesn't take `{opcode}`"),
            MismatchKind::InstrFlag => format!("the `{opcode}` lacks a flag that the line asks for"),
            MismatchKind::OperandList => format!("the `{opcode}` lacks the operands that the line asks for"),
            MismatchKind::Modifier(index) => {
                format!("{}, and a modifier that is left out must be 0", describe_operand(self, index))
            }
            MismatchKind::Operand(index, expected) => {
                let (pattern, actual) =
                    (&self.get_rule().place.source.text[span.range()], describe_operand(self, index));
                let expected = expected.filter(|&expected| {
                    !self.get_evaluator().is_equal(expected, instr.operands[index].into())
                });
                match expected.and_then(|expected| self.format_value(expected)) {
                    Some(expected) => format!("{actual}, but `{pattern}` is `{expected}`"),
                    None => format!("{actual}, which doesn't match `{pattern}`"),
                }
            }
        }
    }

    pub(super) fn get_mismatch_help(&self, mismatch: Mismatch) -> Option<&'static str> {
        match mismatch.kind {
            MismatchKind::Opcode { is_related: true } => {
                Some("a line takes several encodings with braces, as in `_e{32,64}`")
            }
            MismatchKind::Modifier(_) => {
                Some("name it in braces to allow other values, as in `{ clamp: ?clamp }`")
            }
            MismatchKind::Operand(index, None) => {
                let Reg::Virt(vreg, _) = self.get_instr(mismatch.instr).operands[index].as_reg()?.reg else {
                    return None;
                };
                let def = self.get_instr(self.sink.get_function().unique_def(vreg)?.into());
                (def.opcode.has(Property::MoveImm) && def.get_immediate(1).is_some())
                    .then_some("that register holds a constant: `import shipped` folds it in first, or a `def` line matches its move")
            }
            _ => None,
        }
    }

    /// An operand as MIR spells it, without its flags; an instruction as its opcode.
    pub(super) fn format_value(&mut self, value: Value) -> Option<String> {
        let function = self.sink.get_function();
        Some(match value {
            Value::Int(number) | Value::Symbolic(_, number) => number.to_string(),
            Value::Reg(operand, _) => {
                function.display_operand(&Operand::with_flags(operand.reg, RegFlags::empty())).to_string()
            }
            Value::Operand(operand) => function.display_operand(&operand).to_string(),
            Value::List(start, end) if (end - start) as usize <= MAX_SHOWN_ELEMENTS => {
                let elements =
                    self.get_evaluator().spread(value).into_iter().map(|element| self.format_value(element));
                format!("[{}]", elements.collect::<Option<Vec<_>>>()?.join(", "))
            }
            _ => self.get_evaluator().get_opcode(value)?.name().to_owned(),
        })
    }
}

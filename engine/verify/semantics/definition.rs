//! Running the statements of a definition, which builds a instruction semantics.

use std::sync::Arc;

use super::Semantics;
use super::encoding::{Component, Encoding};
use super::expression::{Elaborator, Scope, Value};
use super::syntax::{Definition, Expr, Span, Statement};
use crate::diagnostic::Diagnostic;
use crate::target::{Opcode, PhysReg, Property};
use crate::verify::instr::{Builder, InstrSemantics, Kind, Port, Shape, Sink, generic, indexed, opaque};

/// The most iterations of a `for` statement.
const MAX_ITERATIONS: i128 = 64;

/// How a definition accounts for an instruction.
#[derive(Clone, Copy, PartialEq)]
enum Coverage {
    /// It must read every operand that matters.
    Operands,
    Whole,
    /// It does not apply to these operands.
    Declined,
}

/// The instruction semantics for `shape`, or `None` if the instruction uses an operand that the definition doesn't.
pub fn build<'a>(
    semantics: &'a Semantics,
    components: &[Component<'a>],
    shape: &'a Shape,
) -> Result<Option<InstrSemantics>, Diagnostic> {
    let definition = components[0].definition;
    let mut run = Run {
        elaborator: Elaborator::new(semantics, definition, shape),
        entry: None,
        coverage: Coverage::Operands,
        after_glob: components[0].found.after_glob.unwrap_or(0),
    };
    let element_count = match shape.register(0).and_then(|result| result.ty) {
        Some(ty) if shape.opcode.has(Property::Generic) => ty.element_count,
        _ => 1,
    };
    for component in components {
        for element in 0..element_count {
            if run.coverage == Coverage::Operands {
                run.elaborator.builder.element = element;
                run.run_component(component)?;
            }
        }
    }
    run.elaborator.builder.write_fields();
    run.elaborator.builder.finish_accesses();
    let Run { elaborator: Elaborator { mut builder, .. }, entry, coverage, .. } = run;
    match coverage {
        Coverage::Declined => return Ok(None),
        Coverage::Whole => {}
        Coverage::Operands if !reads_all(semantics, definition, &builder) => return Ok(None),
        Coverage::Operands => finish_results(definition, &mut builder, entry.as_ref())?,
    }
    Ok(Some(InstrSemantics { entry: entry.map(|entry| Arc::new(entry.finish())), ..builder.finish() }))
}

fn reads_all(semantics: &Semantics, definition: &Definition, builder: &Builder) -> bool {
    let shape = builder.shape;
    let declared = shape.opcode.operands().iter().zip(&shape.operands).enumerate();
    declared.skip(definition.operands.len()).all(|(index, (info, kind))| {
        builder.consumed[index]
            || matches!(kind, Kind::Control(0) | Kind::Nothing | Kind::Block)
            || shape.register(index).is_some_and(|register| register.def)
            || info.name().is_some_and(|name| semantics.ignored.contains(name.name()))
    })
}

/// Every explicit result must have a value; an implicit one without is undefined.
fn finish_results(
    definition: &Definition,
    builder: &mut Builder,
    entry: Option<&Builder>,
) -> Result<(), Diagnostic> {
    let shape = builder.shape;
    for (expected, _) in shape.registers().filter(|(_, register)| register.def && !register.implicit) {
        if !builder.has_written(|port| matches!(port, Port::Operand { index, .. } if index == expected)) {
            return Err(definition.span.error(format!("this gives result {expected} no value")));
        }
    }
    for &reg in shape.opcode.implicit_defs() {
        let expected = Port::Fixed(builder.narrowed(reg));
        let written = |builder: &Builder| builder.has_written(|port| port == expected);
        if !written(builder) && !entry.is_some_and(written) && !reg.overlaps(PhysReg::EXEC) {
            let value = builder.undefined(builder.fixed_width(reg));
            builder.write_fixed(reg, value);
        }
    }
    Ok(())
}

struct Run<'a> {
    elaborator: Elaborator<'a>,
    entry: Option<Builder<'a>>,
    coverage: Coverage,
    after_glob: usize,
}

impl<'a> Run<'a> {
    fn run_component(&mut self, component: &Component<'a>) -> Result<(), Diagnostic> {
        let elaborator = &mut self.elaborator;
        elaborator.definition = component.definition;
        match component.encoding {
            Encoding::Plain => {}
            Encoding::Dual(letter) => elaborator.component = Some(letter),
            Encoding::Dpp => {
                let Some(index) = elaborator.find_operand("src0") else {
                    self.coverage = Coverage::Declined;
                    return Ok(());
                };
                let permuted = elaborator.call_shipped("dpp_source", &[Value::Operand(index)])?;
                elaborator.builder.write_enable = Some(elaborator.call_shipped("dpp_writes", &[])?);
                elaborator.permuted_source = Some((index, permuted));
            }
        }
        let mut scope = Scope::new();
        for &(name, value) in &component.found.captures {
            scope.push((name, elaborator.evaluate(value, &mut Scope::new())?));
        }
        self.block(&component.definition.body, &mut scope)
    }

    fn block(&mut self, statements: &'a [Statement], scope: &mut Scope<'a>) -> Result<(), Diagnostic> {
        let outer = scope.len();
        for statement in statements {
            if self.coverage != Coverage::Declined {
                self.statement(statement, scope)?;
            }
        }
        scope.truncate(outer);
        Ok(())
    }

    fn statement(&mut self, statement: &'a Statement, scope: &mut Scope<'a>) -> Result<(), Diagnostic> {
        let elaborator = &mut self.elaborator;
        match statement {
            Statement::Bind(name, value) => {
                let value = elaborator.evaluate(value, scope)?;
                scope.push((name.text(), value));
            }
            Statement::Choose(condition, yes, no) => {
                let value = elaborator.evaluate(condition, scope)?;
                let holds = elaborator.known(value, &condition.span)? != 0;
                self.block(if holds { yes } else { no }, scope)?;
            }
            Statement::Repeat(name, count, body) => {
                let value = elaborator.evaluate(count, scope)?;
                let iteration_count = elaborator.known(value, &count.span)?;
                if iteration_count > MAX_ITERATIONS {
                    return Err(count.span.error(format!(
                        "{iteration_count} iterations exceed the limit of {MAX_ITERATIONS}"
                    )));
                }
                for iteration in 0..iteration_count {
                    scope.push((name.text(), Value::Number(iteration)));
                    self.block(body, scope)?;
                    scope.pop();
                }
            }
            Statement::AssignDword { target, index, value } => {
                let (operand, position) =
                    (elaborator.operand_named(target)?, elaborator.evaluate(index, scope)?);
                if !elaborator.builder.shape.register(operand).is_some_and(|register| register.def) {
                    return Err(target.error("this is not a result"));
                }
                let (first, value) =
                    (elaborator.locate_dword(operand, position, target)?, elaborator.evaluate(value, scope)?);
                let value = elaborator.sized(value, 32, target)?;
                elaborator.builder.write_part(operand, first, value);
            }
            Statement::Effect(effect) => _ = elaborator.evaluate(effect, scope)?,
            Statement::Given(condition) => {
                let value = elaborator.evaluate(condition, scope)?;
                let holds = elaborator.sized(value, 1, &condition.span)?;
                if elaborator.builder.terms.value(holds) != Some(1) {
                    self.coverage = Coverage::Declined;
                }
            }
            Statement::Repack => {
                let is_done = generic::repack(&mut elaborator.builder).is_some();
                self.coverage = if is_done { Coverage::Whole } else { Coverage::Declined };
            }
            Statement::Entry(statements) => {
                // Terms belong to one instruction semantics, so only the values that are not terms carry over.
                let mut known =
                    scope.iter().filter(|(_, value)| !matches!(value, Value::Bits(_))).copied().collect();
                let entry = self.entry.take().unwrap_or_else(|| Builder::new(elaborator.builder.shape));
                let main = std::mem::replace(&mut elaborator.builder, entry);
                self.block(statements, &mut known)?;
                self.entry = Some(std::mem::replace(&mut self.elaborator.builder, main));
            }
            Statement::Assign { target, value, every_lane } => {
                let result = elaborator.evaluate(value, scope)?;
                self.assign(target, result, *every_lane)?;
            }
            Statement::Branch(condition) => {
                let value = elaborator.evaluate(condition, scope)?;
                let taken = elaborator.sized(value, 1, &condition.span)?;
                let taken = elaborator.builder.uniform(taken);
                elaborator.builder.output(Sink::Branch, taken);
            }
            Statement::Address(address) => {
                let value = elaborator.evaluate(address, scope)?;
                let value = elaborator.bits(value, &address.span)?;
                let (semantics, opcode) = (elaborator.semantics, elaborator.builder.shape.opcode);
                let name = semantics.stem(opcode);
                let stem = |_: Opcode| &name[..name.len() - self.after_glob];
                opaque::build(&mut elaborator.builder, stem, Some(value));
                self.coverage = Coverage::Whole;
            }
            Statement::Indexed { value, index, first } => {
                let mut bits = |expr: &'a Expr| {
                    elaborator.evaluate(expr, scope).and_then(|it| elaborator.bits(it, &expr.span))
                };
                let (value, index) = (value.as_ref().map(&mut bits).transpose()?, bits(index)?);
                let (first, builder) = (elaborator.operand_named(first)?, &mut elaborator.builder);
                let done = match value {
                    Some(value) => indexed::insert(builder, first, index, value),
                    None => indexed::extract(builder, first, index),
                };
                self.coverage = if done.is_some() { self.coverage } else { Coverage::Declined };
            }
            Statement::Spill { data, slot, saves } => {
                let (data, slot) = (elaborator.operand_named(data)?, elaborator.operand_named(slot)?);
                let done = generic::spill(&mut elaborator.builder, data, slot, *saves);
                self.coverage = if done.is_some() { Coverage::Whole } else { Coverage::Declined };
            }
        }
        Ok(())
    }

    fn assign(&mut self, target: &Span, value: Value, every_lane: bool) -> Result<(), Diagnostic> {
        let elaborator = &mut self.elaborator;
        let shape = elaborator.builder.shape;
        if let Some(reg) = super::expression::fixed_register(target.text()) {
            let value = elaborator.sized(value, elaborator.builder.fixed_width(reg), target)?;
            if shape.opcode.implicit_defs().iter().any(|def| def.overlaps(reg)) {
                elaborator.builder.write_fixed(reg, value);
            }
            return Ok(());
        }
        let index = elaborator.operand_named(target)?;
        if let Some(register) = shape.register(index).filter(|register| register.def)
            && let Some(ty) = register.ty
        {
            let width = u8::try_from(ty.element_bits).ok().filter(|&width| width <= 64);
            let width = width.ok_or_else(|| target.error("this result has elements of more than 64 bits"))?;
            let value = elaborator.sized(value, width, target)?;
            elaborator.builder.push_field(index, value);
            return Ok(());
        }
        let register =
            shape.register(index).filter(|register| register.def && matches!(register.halves, 1 | 2 | 4));
        let register = register.ok_or_else(|| target.error("this is not a result of 16, 32 or 64 bits"))?;
        let mut value = elaborator.sized(value, register.halves * 16, target)?;
        if let Some(enable) = elaborator.builder.write_enable.filter(|_| register.vector) {
            // A lane that DPP disables keeps the tied source.
            let builder = &mut elaborator.builder;
            let tied = shape.opcode.operands().iter().position(|info| info.tied_to() == Some(index));
            let old = match tied.and_then(|source| builder.operand(source)) {
                Some(old) => builder.terms.resize(old, register.halves * 16),
                None => builder.undefined(register.halves * 16),
            };
            value = builder.terms.select(enable, value, old);
        }
        if every_lane && register.vector {
            let port = Port::Operand { index, first: 0, halves: register.halves };
            elaborator.builder.output(Sink::WriteEveryLane(port), value);
        } else {
            elaborator.builder.write_part(index, 0, value);
        }
        Ok(())
    }
}

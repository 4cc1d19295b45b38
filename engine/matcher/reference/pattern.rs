//! Matching one instruction pattern against one instruction.

use super::state::Reference;
use crate::analysis::access;
use crate::dsl::{Expr, Line, Listing, Pattern, Shape, Slot, Test};
use crate::matcher::failure::FailureReason;
use crate::matcher::ir::InstrShape;
use crate::matcher::operands::{find_undefined_read, get_enclosing_register, get_tuple_dwords, has_field};
use crate::matcher::search::Search;
use crate::matcher::value::{InstrRef, Value};
use crate::mir::{Instr, RegFlags};

impl<'a> Search<'_, 'a> {
    pub(super) fn get_instr(&self, instr: InstrRef) -> &Instr {
        self.state.arena.resolve(self.sink.get_function(), instr)
    }

    pub(super) fn eval_expr(&mut self, expr: &'a Expr) -> Value {
        let term = self.code.get_expr(self.get_rule(), expr);
        self.get_evaluator().eval(term)
    }

    pub(super) fn passes_test(&mut self, value: Value, test: &'a Test) -> bool {
        let (rule, term) = (self.get_rule(), self.code.get_test(self.get_rule(), test));
        self.set_variable(rule.variables.len() as Slot, value);
        self.get_evaluator().eval_condition(term)
    }
}

impl Reference {
    /// Whether the opcode position of `pattern` accepts `instr`.
    pub(super) fn match_head<'a>(
        &mut self,
        search: &mut Search<'_, 'a>,
        pattern: &'a Line,
        instr: InstrRef,
    ) -> bool {
        pattern.test.as_ref().is_none_or(|test| search.passes_test(Value::Instr(instr), test))
            && search.get_instr(instr).flags.contains(pattern.flags)
            && pattern.instr.is_none_or(|slot| self.unify(search, slot, Value::Instr(instr)))
    }

    /// Matches the results, the listed sources and the implicit operands, but not the fields.
    pub(super) fn match_operands<'a>(
        &mut self,
        search: &mut Search<'_, 'a>,
        pattern: &'a Line,
        instr: InstrRef,
    ) -> bool {
        let result_count = usize::from(InstrShape::from_instr(search.get_instr(instr)).result_count);
        if let Some(results) = &pattern.results
            && (results.len() != result_count
                || !results
                    .iter()
                    .enumerate()
                    .all(|(index, result)| self.match_operand(search, result, instr, index)))
        {
            return false;
        }
        let Some(next_index) = self.match_sources(search, pattern, instr, result_count) else { return false };
        let implicit_indexes =
            search.get_instr(instr).explicit_count()..search.get_instr(instr).operands.len();
        for implicit in &pattern.implicit {
            let mut is_match = |index: usize| {
                search.get_instr(instr).operands[index].is(RegFlags::DEF)
                    == implicit.flags.contains(RegFlags::DEF)
                    && self.match_or_unbind(search, implicit, instr, index)
            };
            if !implicit_indexes.clone().any(&mut is_match) {
                return false;
            }
        }
        let Some(Pattern { shape: Shape::Variable(slot), .. }) = pattern.rest else { return true };
        let rest = search.get_evaluator().list_rest_operands(instr, next_index);
        self.unify(search, slot, rest)
    }

    /// Matches the listed sources, and returns the index after them.
    fn match_sources<'a>(
        &mut self,
        search: &mut Search<'_, 'a>,
        pattern: &'a Line,
        instr: InstrRef,
        first_index: usize,
    ) -> Option<usize> {
        let Some(sources) = &pattern.sources else { return Some(first_index) };
        let (opcode, explicit_count) =
            (search.get_instr(instr).opcode, search.get_instr(instr).explicit_count());
        let listing = Listing::of(opcode, sources.len()).or(pattern.rest.as_ref().map(|_| Listing::Full))?;
        let (mut sources, mut index) = (sources.iter(), first_index);
        while index < explicit_count {
            let info = opcode.operands().get(index);
            let is_match = if info.is_none_or(|info| listing.includes(info)) {
                let Some(source) = sources.next() else { break };
                self.match_operand(search, source, instr, index)
            } else {
                let modifier = search.get_instr(instr).operands[index].into();
                has_field(pattern, info.and_then(|info| info.name()))
                    || search.get_evaluator().is_equal(modifier, Value::Int(0))
            };
            if !is_match {
                return None;
            }
            index += 1;
        }
        (sources.next().is_none() && (index >= explicit_count || pattern.rest.is_some())).then_some(index)
    }

    /// [`Self::match_operand`], for one of several operands that may match: a failure leaves no binding behind.
    pub(super) fn match_or_unbind<'a>(
        &mut self,
        search: &mut Search<'_, 'a>,
        pattern: &'a Pattern,
        instr: InstrRef,
        index: usize,
    ) -> bool {
        let unbound = self.get_unbound(search);
        let is_match = self.match_operand(search, pattern, instr, index);
        if !is_match {
            search.unbind(unbound);
        }
        is_match
    }

    /// The variables that the current pattern has yet to bind.
    pub(super) fn get_unbound(&self, search: &Search) -> crate::dsl::Slots {
        let unbound = super::state::iterate_slots(self.pattern_binds)
            .filter(|&slot| search.get_variable(slot).is_none());
        unbound.fold(0, |slots, slot| slots | 1 << slot)
    }

    pub(super) fn match_operand<'a>(
        &mut self,
        search: &mut Search<'_, 'a>,
        pattern: &'a Pattern,
        instr: InstrRef,
        index: usize,
    ) -> bool {
        let Some(&operand) = search.get_instr(instr).operands.get(index) else { return false };
        if !pattern.flags.is_empty() && !operand.as_reg().is_some_and(|reg| reg.flags.contains(pattern.flags))
        {
            return false;
        }
        let value = Value::from(operand);
        let mut bind_whole = |search: &mut Search, slot, part| {
            get_enclosing_register(value, part).is_some_and(|whole| self.unify(search, slot, whole))
        };
        let is_match = match pattern.shape {
            Shape::Any => true,
            Shape::Variable(slot) => self.unify(search, slot, value),
            Shape::Part(slot, sub) => match search.get_variable(slot) {
                Value::None => {
                    let dword_count = get_tuple_dwords(search.get_rule(), slot);
                    bind_whole(search, slot, Some((sub, dword_count)))
                }
                whole => {
                    search.get_evaluator().get_part(whole, sub).is_some_and(|part| part.reg() == value.reg())
                }
            },
            Shape::Within(part, slot) => {
                let is_within = match search.get_variable(slot) {
                    Value::None => bind_whole(search, slot, None),
                    whole => {
                        whole.reg().zip(value.reg()).is_some_and(|(whole, part)| access::covers(whole, part))
                            && self.is_value_carried(search, slot, value)
                    }
                };
                is_within && self.unify(search, part, value)
            }
            Shape::Equal(ref expected) => {
                let (expected, opcode) = (search.eval_expr(expected), search.get_instr(instr).opcode);
                search.get_evaluator().reads_as(opcode, index, value, expected)
            }
        };
        is_match && pattern.test.as_ref().is_none_or(|test| search.passes_test(value, test))
    }

    /// Binds an unbound variable, or compares with a bound one.
    fn unify(&mut self, search: &mut Search, slot: Slot, value: Value) -> bool {
        let bound = search.get_variable(slot);
        if bound.is_none() {
            search.set_variable(slot, value.with_name(slot));
            return true;
        }
        search.get_evaluator().is_equal(bound, value) && self.is_value_carried(search, slot, value)
    }

    fn is_value_carried(&mut self, search: &Search, slot: Slot, operand: Value) -> bool {
        let undefined = find_undefined_read(search.get_variable(slot), operand);
        let undefined = undefined
            .filter(|&reg| self.pattern_binds >> slot & 1 == 0 && !search.sink.get_function().is_stable(reg));
        self.operand_failure = undefined.map(FailureReason::UndefinedRead).or(self.operand_failure);
        undefined.is_none()
    }
}

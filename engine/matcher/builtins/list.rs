//! Built-ins on lists.

use crate::dsl::builtins::List;
use crate::matcher::evaluator::Evaluator;
use crate::matcher::value::{Arguments, Value, Values};

impl Evaluator<'_, '_> {
    pub(super) fn call_list_builtin(&mut self, builtin: List, [a, b, ..]: Arguments) -> Option<Value> {
        let mut elements = self.get_elements(a).or((builtin == List::Range).then_some(&[]))?.iter().copied();
        Some(match builtin {
            List::Range => {
                let range = a.int()?..b.int()?;
                self.state.consume_fuel(range.size_hint().0).then(|| self.collect_list(range))?
            }
            List::Len => elements.len().into(),
            List::Any => elements.any(Value::is_true).into(),
            List::All => elements.all(Value::is_true).into(),
            List::First => elements.find(|element| element.is_true())?,
            List::Sum => {
                elements.try_fold(0i64, |sum, element| Some(sum.wrapping_add(element.int()?)))?.into()
            }
            List::Union => elements.try_fold(0, |bits, element| Some(bits | element.int()?))?.into(),
            List::Reversed => self.make_list(&elements.rev().collect::<Values>()),
            List::Zip => {
                let pairs: Vec<_> =
                    elements.zip(self.get_elements(b)?).map(|(left, &right)| [left, right]).collect();
                let pairs: Values = pairs.iter().map(|pair| self.make_list(pair)).collect();
                self.make_list(&pairs)
            }
        })
    }
}

//! Flat expressions to trees, by precedence.

use super::{Builder, Children, MAX_OPERATORS, Node, Rule, get_span, to_word, to_words};
use crate::dsl::ast::{Comprehension, Expr, ExprKind, Field, Iteration, Operand, Span, Word};

/// The precedence of an infix operator, as in Rust, with `??` just above the comparisons.
fn get_precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "||" => 1,
        "&&" => 2,
        "==" | "!=" | "<" | "<=" | ">" | ">=" | "in" => 3,
        "??" => 4,
        "|" => 5,
        "^" => 6,
        "&" => 7,
        "<<" | ">>" => 8,
        "+" | "-" => 9,
        "*" | "/" | "%" => 10,
        _ => return None,
    })
}

/// Joins alternatives into a balanced tree, so that a long opcode list makes no deep one.
fn join_balanced<'s>(operator: &'s str, mut terms: Vec<Expr<'s>>) -> Expr<'s> {
    if terms.len() == 1 {
        return terms.remove(0);
    }
    let right = join_balanced(operator, terms.split_off(terms.len() / 2));
    join_binary(operator, join_balanced(operator, terms), right)
}

fn join_binary<'s>(operator: &'s str, left: Expr<'s>, right: Expr<'s>) -> Expr<'s> {
    Expr { span: left.span.to(right.span), kind: ExprKind::Binary(operator, Box::new([left, right])) }
}

fn make_placeholder<'s>(span: Span) -> Expr<'s> {
    Expr { kind: ExprKind::Name("none"), span }
}

impl Builder {
    pub(super) fn build_expr<'s>(&self, node: Node<'s>) -> Expr<'s> {
        let span = get_span(&node);
        let is_operator =
            |child: &Node| !matches!(child.as_rule(), Rule::name | Rule::variable) && child.as_str() != "|";
        let outer_count = self.operator_count.get();
        let operators = outer_count + Children::of(node.clone()).filter(is_operator).count();
        if operators > MAX_OPERATORS {
            self.report_error(span, "this expression has too many operators; split it into functions");
            return make_placeholder(span);
        }
        let mut tokens = Children::of(node);
        self.operator_count.set(operators);
        let expr = self.climb_precedence(&mut tokens, 0, span);
        self.operator_count.set(outer_count);
        if let Some(extra_token) = tokens.next() {
            self.report_error(get_span(&extra_token), "this belongs to no `if`");
        }
        expr
    }

    fn climb_precedence<'s>(
        &self,
        tokens: &mut Children<'s>,
        min_precedence: u8,
        expr_span: Span,
    ) -> Expr<'s> {
        let operator = |tokens: &Children<'s>| tokens.peek().map(|token| token.as_str().trim_ascii_end());
        let mut left = self.build_unary(tokens, expr_span);
        while let Some(text) = operator(tokens)
            && let Some(precedence) = get_precedence(text).filter(|&precedence| precedence > min_precedence)
        {
            tokens.next();
            let right = self.climb_precedence(tokens, precedence, expr_span);
            left = if text == "|" {
                let mut terms = vec![left, right];
                while operator(tokens) == Some("|") {
                    tokens.next();
                    terms.push(self.climb_precedence(tokens, precedence, expr_span));
                }
                join_balanced(text, terms)
            } else {
                join_binary(text, left, right)
            };
        }
        left
    }

    fn build_unary<'s>(&self, tokens: &mut Children<'s>, expr_span: Span) -> Expr<'s> {
        let Some(prefix) = tokens.optional(Rule::prefix).map(to_word) else {
            return self.build_term(tokens);
        };
        if prefix.text != "if" {
            let value = self.build_unary(tokens, expr_span);
            return Expr {
                span: prefix.span.to(value.span),
                kind: ExprKind::Unary(prefix.text, Box::new(value)),
            };
        }
        let condition = self.climb_precedence(tokens, 0, expr_span);
        let mut after = |keyword: &str| {
            let present = tokens.peek().is_some_and(|token| token.as_str() == keyword);
            present.then(|| tokens.next()).map(|_| self.climb_precedence(tokens, 0, expr_span))
        };
        let Some(then) = after("then") else {
            self.report_error(prefix.span, "this `if` needs a `then`");
            return make_placeholder(expr_span);
        };
        let otherwise = after("else").unwrap_or_else(|| make_placeholder(then.span));
        Expr {
            span: prefix.span.to(otherwise.span),
            kind: ExprKind::If(Box::new([condition, then, otherwise])),
        }
    }

    /// Terms that `|` separates, as in the opcode position of a pattern.
    pub(super) fn build_alternatives<'s>(&self, node: Node<'s>) -> Expr<'s> {
        let mut tokens = Children::of(node);
        join_balanced(
            "|",
            std::iter::from_fn(|| tokens.peek().is_some().then(|| self.build_term(&mut tokens))).collect(),
        )
    }

    pub(super) fn build_term<'s>(&self, tokens: &mut Children<'s>) -> Expr<'s> {
        let mut value = self.build_primary(tokens);
        for count in 0.. {
            let Some(node) = tokens.peek() else { break };
            let (rule, span) = (node.as_rule(), value.span.to(get_span(&node)));
            if !matches!(
                rule,
                Rule::constraint | Rule::member | Rule::index | Rule::conversion | Rule::fields
            ) {
                break;
            }
            let mut parts = Children::of(tokens.required());
            if count >= MAX_OPERATORS {
                self.report_error(span, "this expression has too many operators; split it into functions");
                continue;
            }
            let kind = match rule {
                Rule::constraint => ExprKind::Is(Box::new([value, self.build_unary(&mut parts, span)])),
                Rule::member => ExprKind::Member(Box::new(value), to_word(parts.required())),
                Rule::index => ExprKind::Index(Box::new([value, self.build_expr(parts.required())])),
                Rule::conversion => ExprKind::Convert(Box::new([value, self.build_primary(&mut parts)])),
                _ => ExprKind::Fields(Box::new(value), parts.map(|field| self.build_field(field)).collect()),
            };
            value = Expr { kind, span };
        }
        value
    }

    fn build_primary<'s>(&self, tokens: &mut Children<'s>) -> Expr<'s> {
        let node = tokens.required();
        let (text, mut span) = (node.as_str(), get_span(&node));
        let kind = match node.as_rule() {
            Rule::variable => ExprKind::Variable(text),
            Rule::number => ExprKind::Number(text),
            Rule::register => ExprKind::Register(&text[1..]),
            Rule::subreg => ExprKind::SubReg(&text["%subreg.".len()..]),
            Rule::string => ExprKind::String(&text[1..text.len() - 1]),
            Rule::parenthesis => self.build_expr(Children::of(node).required()).kind,
            Rule::list => match self.build_elements(node) {
                (mut elements, true) => elements.remove(0).kind,
                (elements, false) => ExprKind::List(elements),
            },
            Rule::matching => {
                let mut parts = Children::of(node);
                let subject = self.build_expr(parts.required());
                let arm = |arm: Node<'s>| {
                    let mut sides = Children::of(arm);
                    [self.build_expr(sides.required()), self.build_expr(sides.required())]
                };
                ExprKind::Match(Box::new(subject), parts.map(arm).collect())
            }
            _ => match tokens.optional(Rule::arguments) {
                Some(arguments) => {
                    let name = Word { text, span };
                    span = span.to(get_span(&arguments));
                    ExprKind::Call(name, self.build_elements(arguments).0)
                }
                None => ExprKind::Name(text),
            },
        };
        Expr { kind, span }
    }

    /// What stands between brackets, and whether it is one comprehension.
    pub(super) fn build_elements<'s>(&self, node: Node<'s>) -> (Vec<Expr<'s>>, bool) {
        let span = get_span(&node);
        let mut parts = Children::of(node);
        let mut elements: Vec<_> =
            parts.repeated(Rule::expr).map(|element| self.build_expr(element)).collect();
        let Some(generator) = parts.next() else { return (elements, false) };
        let mut parts = Children::of(generator);
        let source = self.build_iteration(&mut parts);
        let filter = parts.next().map(|filter| self.build_expr(filter));
        let comprehension = Comprehension { element: elements.remove(0), source, filter };
        (vec![Expr { kind: ExprKind::Comprehension(Box::new(comprehension)), span }], true)
    }

    pub(super) fn build_iteration<'s>(&self, parts: &mut Children<'s>) -> Iteration<'s> {
        Iteration { binders: to_words(parts.required()), list: self.build_expr(parts.required()) }
    }

    fn build_field<'s>(&self, node: Node<'s>) -> Field<'s> {
        let mut parts = Children::of(node);
        Field { key: self.build_primary(&mut parts), value: self.build_operand(parts.required()) }
    }

    /// An operand or a result.
    pub(super) fn build_operand<'s>(&self, node: Node<'s>) -> Operand<'s> {
        let mut parts = Children::of(node);
        let flags = parts.repeated(Rule::operand_flag).map(to_word).collect();
        let spread = parts.optional(Rule::spread).is_some();
        let value = match parts.optional(Rule::expr) {
            Some(expr) => self.build_expr(expr),
            None => self.build_term(&mut parts),
        };
        Operand { flags, spread, value }
    }
}

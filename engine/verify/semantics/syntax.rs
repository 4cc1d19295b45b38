//! The syntax tree of a semantics file, and its parser.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use pest::Parser;
use pest::error::InputLocation;
use pest::iterators::Pair;
use pest::pratt_parser::{Assoc, Op, PrattParser};

use super::pattern::{Part, Pattern};
use crate::diagnostic::{Diagnostic, Source};

#[derive(pest_derive::Parser)]
#[grammar = "engine/verify/semantics/grammar.pest"]
struct Grammar;

/// Limits on one declaration, which keep the parser's recursion within any thread's stack.
const MOST_BYTES: usize = 4000;
const MOST_NESTING: usize = 48;

/// A stretch of a semantics file.
#[derive(Clone, Debug)]
pub struct Span(Arc<Source>, Range<usize>);

impl Span {
    pub fn text(&self) -> &str {
        &self.0.text[self.1.clone()]
    }

    pub fn source(&self) -> &Arc<Source> {
        &self.0
    }

    /// An error at this place.
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        self.mark(Diagnostic::error(message), "")
    }

    /// Adds this place to `diagnostic`.
    pub fn mark(&self, diagnostic: Diagnostic, text: impl Into<String>) -> Diagnostic {
        diagnostic.label(&self.0, self.1.clone(), text)
    }
}

/// An expression. Its span is that of its name or operator, where it has one.
#[derive(Debug)]
pub struct Expr {
    pub span: Span,
    pub kind: ExprKind,
}

#[derive(Debug)]
pub enum ExprKind {
    Number(i128),
    String,
    Name,
    Call(Vec<Expr>),
    Prefix(Box<Expr>),
    Infix(Box<[Expr; 2]>),
    /// The value, the highest bit and, unless it is the same, the lowest.
    Slice(Vec<Expr>),
    Conditional(Box<[Expr; 3]>),
    Scope(Box<[Expr; 2]>),
}

#[derive(Debug)]
pub enum Statement {
    Bind(Span, Expr),
    Choose(Expr, Vec<Statement>, Vec<Statement>),
    Entry(Vec<Statement>),
    Assign {
        target: Span,
        value: Expr,
        every_lane: bool,
    },
    Branch(Expr),
    Address(Expr),
    /// The variable, the iteration count and the body.
    Repeat(Span, Expr, Vec<Statement>),
    AssignDword {
        target: Span,
        index: Expr,
        value: Expr,
    },
    Effect(Expr),
    Given(Expr),
    Repack,
    /// With a value it is written into a tuple; without, an element is read.
    Indexed {
        value: Option<Expr>,
        index: Expr,
        first: Span,
    },
    Spill {
        data: Span,
        slot: Span,
        saves: bool,
    },
}

#[derive(Debug)]
pub struct Helper {
    /// Whether a function of the same name in a user's file leaves the shipped definitions unchanged.
    pub is_final: bool,
    pub parameters: Vec<Span>,
    pub body: Expr,
}

/// What the opcodes that match a pattern do.
#[derive(Debug)]
pub struct Definition {
    /// The pattern.
    pub span: Span,
    whole: Span,
    pub pattern: Pattern,
    /// Names for the first operands, where the description's will not do.
    pub operands: Vec<Span>,
    pub body: Vec<Statement>,
}

impl Definition {
    /// Whether `span` lies in this definition.
    pub fn holds(&self, span: &Span) -> bool {
        Arc::ptr_eq(&self.whole.0, &span.0) && self.whole.1.contains(&span.1.start)
    }
}

pub enum Declaration {
    Suffixes(Vec<Span>),
    Ignore(Vec<Span>),
    Default(Span, i128),
    Helper(Span, Helper),
    Definition(Definition),
}

/// The declarations of `source`.
pub fn parse(source: &Arc<Source>) -> Result<Vec<Declaration>, Diagnostic> {
    check_size(source)?;
    let mut file = Grammar::parse(Rule::file, &source.text).map_err(|error| {
        let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
        Diagnostic::error("cannot read these semantics").label(source, at..at, error.variant.message())
    })?;
    let reader = Reader(source);
    let declarations = next(&mut file).into_inner().filter(|pair| pair.as_rule() != Rule::EOI);
    declarations.map(|pair| reader.declaration(pair)).collect()
}

fn check_size(source: &Arc<Source>) -> Result<(), Diagnostic> {
    let (mut offset, mut bytes, mut brackets, mut scopes) = (0, 0, 0_usize, 0);
    for line in source.text.split_inclusive('\n') {
        let code = line.split("//").next().unwrap_or_default().trim();
        if ["op ", "fn ", "final fn ", "default ", "ignore ", "suffixes "]
            .iter()
            .any(|start| code.starts_with(start))
        {
            (bytes, scopes) = (0, 0);
        }
        bytes += code.len();
        scopes += code.matches("if").count() + code.matches("let").count();
        let mut deepest = brackets;
        for byte in code.bytes() {
            brackets = (brackets + usize::from(b"([{".contains(&byte)))
                .saturating_sub(usize::from(b")]}".contains(&byte)));
            deepest = deepest.max(brackets);
        }
        if bytes > MOST_BYTES || deepest + scopes > MOST_NESTING {
            let limit = format!("{MOST_BYTES} bytes, and {MOST_NESTING} open brackets, `if`s and `let`s");
            return Err(Diagnostic::error("this declaration is too large")
                .label(source, offset..offset + 1, format!("the limit is {limit}"))
                .help("move parts of it into functions"));
        }
        offset += line.len();
    }
    Ok(())
}

fn next<'a>(pairs: &mut impl Iterator<Item = Pair<'a, Rule>>) -> Pair<'a, Rule> {
    pairs.next().expect("the grammar requires it")
}

static PRECEDENCE: LazyLock<PrattParser<Rule>> = LazyLock::new(|| {
    use Rule::*;
    let levels = [either, both, comparison, or, xor, and, shift, sum, product];
    let binary =
        levels.into_iter().fold(PrattParser::new(), |all, rule| all.op(Op::infix(rule, Assoc::Left)));
    binary.op(Op::prefix(prefix)).op(Op::postfix(slice))
});

struct Reader<'a>(&'a Arc<Source>);

impl Reader<'_> {
    fn span(&self, pair: &Pair<Rule>) -> Span {
        Span(Arc::clone(self.0), pair.as_span().start()..pair.as_span().end())
    }

    fn names(&self, pair: Pair<Rule>) -> Vec<Span> {
        pair.into_inner().map(|name| self.span(&name)).collect()
    }

    fn number(&self, pair: &Pair<Rule>) -> Result<i128, Diagnostic> {
        let text = pair.as_str();
        let parsed = text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16));
        parsed.map(i128::from).map_err(|_| self.span(pair).error("this number does not fit in 64 bits"))
    }

    fn declaration(&self, pair: Pair<Rule>) -> Result<Declaration, Diagnostic> {
        let is_final = pair.as_rule() == Rule::final_function;
        let pair = if is_final { next(&mut pair.into_inner()) } else { pair };
        let mut parts = pair.clone().into_inner();
        let first = next(&mut parts);
        let span = self.span(&first);
        Ok(match pair.as_rule() {
            Rule::suffixes => Declaration::Suffixes(self.names(pair)),
            Rule::ignore => Declaration::Ignore(self.names(pair)),
            Rule::default => Declaration::Default(span, self.number(&next(&mut parts))?),
            Rule::function => {
                let parameters = self.names(next(&mut parts));
                Declaration::Helper(
                    span,
                    Helper { is_final, parameters, body: self.expression(next(&mut parts))? },
                )
            }
            _ => Declaration::Definition(Definition {
                span,
                whole: self.span(&pair),
                pattern: Pattern(first.into_inner().map(|part| self.part(part)).collect::<Result<_, _>>()?),
                operands: self.names(next(&mut parts)),
                body: self.block(next(&mut parts))?,
            }),
        })
    }

    fn part(&self, pair: Pair<Rule>) -> Result<Part, Diagnostic> {
        match pair.as_rule() {
            Rule::glob => return Ok(Part::Glob),
            Rule::text => return Ok(Part::Choice(None, vec![(pair.as_str().to_owned(), None)])),
            _ => {}
        }
        let mut parts = pair.into_inner().peekable();
        let capture = parts.next_if(|part| part.as_rule() == Rule::capture).map(|name| self.span(&name));
        let mut alternatives = Vec::new();
        for alternative in parts {
            let span = self.span(&alternative);
            let mut inner = alternative.into_inner().peekable();
            let text = inner.next_if(|part| part.as_rule() == Rule::text).map_or("", |text| text.as_str());
            let value = match (inner.next(), text.parse()) {
                (Some(value), _) => Some(self.primary(value)?),
                (None, Ok(number)) => Some(Expr { span, kind: ExprKind::Number(number) }),
                (None, _) if capture.is_some() => return Err(span.error("this alternative needs `= VALUE`")),
                _ => None,
            };
            alternatives.push((text.to_owned(), value));
        }
        Ok(Part::Choice(capture, alternatives))
    }

    fn block(&self, pair: Pair<Rule>) -> Result<Vec<Statement>, Diagnostic> {
        pair.into_inner().map(|statement| self.statement(statement)).collect()
    }

    fn statement(&self, pair: Pair<Rule>) -> Result<Statement, Diagnostic> {
        let rule = pair.as_rule();
        if rule == Rule::repack {
            return Ok(Statement::Repack);
        }
        let mut parts = pair.into_inner();
        let first = next(&mut parts);
        let span = self.span(&first);
        Ok(match rule {
            Rule::binding => Statement::Bind(span, self.expression(next(&mut parts))?),
            Rule::choose => Statement::Choose(
                self.expression(first)?,
                self.block(next(&mut parts))?,
                parts.next().map(|block| self.block(block)).transpose()?.unwrap_or_default(),
            ),
            Rule::repeat => {
                Statement::Repeat(span, self.expression(next(&mut parts))?, self.block(next(&mut parts))?)
            }
            Rule::dword => Statement::AssignDword {
                target: span,
                index: self.expression(next(&mut parts))?,
                value: self.expression(next(&mut parts))?,
            },
            Rule::effect => Statement::Effect(self.expression(first)?),
            Rule::given => Statement::Given(self.expression(first)?),
            Rule::entry => Statement::Entry(self.block(first)?),
            Rule::branch => Statement::Branch(self.expression(first)?),
            Rule::address => Statement::Address(self.expression(first)?),
            Rule::insert => Statement::Indexed {
                value: Some(self.expression(first)?),
                index: self.expression(next(&mut parts))?,
                first: self.span(&next(&mut parts)),
            },
            Rule::extract => Statement::Indexed {
                value: None,
                index: self.expression(first)?,
                first: self.span(&next(&mut parts)),
            },
            Rule::save | Rule::restore => {
                Statement::Spill { data: span, slot: self.span(&next(&mut parts)), saves: rule == Rule::save }
            }
            _ => {
                let value = self.expression(next(&mut parts))?;
                Statement::Assign { target: span, value, every_lane: rule == Rule::every_lane }
            }
        })
    }

    fn expressions<'a>(&self, pairs: impl Iterator<Item = Pair<'a, Rule>>) -> Result<Vec<Expr>, Diagnostic> {
        pairs.map(|pair| self.expression(pair)).collect()
    }

    fn expression(&self, pair: Pair<Rule>) -> Result<Expr, Diagnostic> {
        let parts = pair.clone().into_inner();
        if parts.filter(|part| part.as_rule() == Rule::prefix).count() > MOST_NESTING {
            return Err(self.span(&pair).error("this expression has too many prefix operators"));
        }
        let node = |operator: &Pair<Rule>, kind| Ok(Expr { span: self.span(operator), kind });
        PRECEDENCE
            .map_primary(|primary| self.primary(primary))
            .map_prefix(|operator, value| node(&operator, ExprKind::Prefix(Box::new(value?))))
            .map_infix(|left, operator, right| node(&operator, ExprKind::Infix(Box::new([left?, right?]))))
            .map_postfix(|value, slice| {
                let mut parts = self.expressions(slice.clone().into_inner())?;
                parts.insert(0, value?);
                node(&slice, ExprKind::Slice(parts))
            })
            .parse(pair.into_inner())
    }

    fn primary(&self, pair: Pair<Rule>) -> Result<Expr, Diagnostic> {
        let mut span = self.span(&pair);
        let mut parts = pair.clone().into_inner();
        let counted = "the grammar fixes the count";
        let kind = match pair.as_rule() {
            Rule::number => ExprKind::Number(self.number(&pair)?),
            Rule::string => ExprKind::String,
            Rule::name => ExprKind::Name,
            Rule::conditional => ExprKind::Conditional(self.expressions(parts)?.try_into().expect(counted)),
            Rule::call => {
                span = self.span(&next(&mut parts));
                ExprKind::Call(self.expressions(parts)?)
            }
            Rule::scope => {
                span = self.span(&next(&mut parts));
                ExprKind::Scope(self.expressions(parts)?.try_into().expect(counted))
            }
            _ => return self.expression(pair),
        };
        Ok(Expr { span, kind })
    }
}

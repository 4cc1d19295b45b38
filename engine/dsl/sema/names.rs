//! Names that rule files declare, and opcode names with `{a,b}` and `*`.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Checker;
use crate::dsl::ast::{Expr, Item, Span, Word};
use crate::dsl::{OpcodeSet, Test};
use crate::target::{NamedValue, Opcode};

/// The most names that the braces in one name may stand for.
const MAX_EXPANSIONS: usize = 4096;
/// How deep sets may be defined by other sets.
const MAX_SET_DEPTH: usize = 32;

#[derive(Clone, Copy)]
pub enum Declared {
    Function { index: usize, arity: usize },
    Macro { index: usize, arity: usize },
    Set(usize),
}

struct Set<'s> {
    file: usize,
    name: Word<'s>,
    syntax: &'s Expr<'s>,
    members: Option<OpcodeSet>,
}

/// The file and the span that give a name its meaning.
type Declaration = (usize, Span, Declared);

#[derive(Default)]
pub struct Names<'s> {
    /// For each name, its file, span and meaning wherever it is declared.
    declared: FxHashMap<&'s str, SmallVec<Declaration, 1>>,
    sets: Vec<Set<'s>>,
    /// The sets being resolved, outermost first.
    resolving: Vec<usize>,
}

impl<'s> Names<'s> {
    /// The declared names and some others, as candidates for a suggestion.
    pub fn list_candidates(&self, others: impl Iterator<Item = &'static str>) -> Vec<&'s str> {
        self.declared.keys().copied().chain(others.map(|name| -> &'s str { name })).collect()
    }
}

/// The names that `V_ADD_{F16,F32}_e{32,64}` stands for, leftmost choice slowest.
fn expand_braces(name: &str) -> Option<Vec<String>> {
    let mut names = vec![String::new()];
    for (index, piece) in name.split(['{', '}']).enumerate() {
        if index % 2 == 0 {
            names.iter_mut().for_each(|name| name.push_str(piece));
        } else if names.len() * piece.split(',').count() > MAX_EXPANSIONS {
            return None;
        } else {
            names = names
                .iter()
                .flat_map(|name| piece.split(',').map(move |choice| format!("{name}{choice}")))
                .collect();
        }
    }
    Some(names)
}

fn match_glob(pattern: &str) -> impl Iterator<Item = Opcode> {
    let (prefix, rest) = pattern.split_once('*').unwrap_or((pattern, ""));
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    Opcode::with_prefix(prefix).filter(move |opcode| {
        let inside = opcode.name()[prefix.len()..].strip_suffix(suffix);
        let skip_past = |text, piece: &str| str::split_once(text, piece).map(|(_, after)| after);
        inside.and_then(|inside| middle.split('*').try_fold(inside, skip_past)).is_some()
    })
}

impl<'s> Checker<'s> {
    pub(super) fn declare_names(&mut self) {
        let (mut functions, mut macros) = (0.., 0..);
        self.for_each_item(|checker, item| {
            let (name, meaning) = match item {
                Item::Function(candidate) => (
                    candidate.name,
                    Declared::Function {
                        index: functions.next().unwrap_or(0),
                        arity: candidate.parameters.len(),
                    },
                ),
                Item::Macro(candidate) => (
                    candidate.name,
                    Declared::Macro { index: macros.next().unwrap_or(0), arity: candidate.parameters.len() },
                ),
                Item::Set(name, syntax) => {
                    checker.names.sets.push(Set { file: checker.file, name: *name, syntax, members: None });
                    (*name, Declared::Set(checker.names.sets.len() - 1))
                }
                _ => return,
            };
            let file = checker.file;
            let declarations = checker.names.declared.entry(name.text).or_default();
            match declarations.last().filter(|(other, ..)| *other == file) {
                Some(&(_, first, _)) => checker.report_duplicate(name, &checker.make_place(first)),
                None => declarations.push((file, name.span, meaning)),
            }
        });
    }

    /// A file's own names come first, then other users' files, then the shipped ones, which see only
    /// each other. So a name that a later release adds never changes what a user's rules mean.
    pub(super) fn lookup(&self, name: &str) -> Option<Declared> {
        let declarations = self.names.declared.get(name)?.iter();
        let visible = declarations.filter(|(file, ..)| self.is_shipped(*file) || !self.is_shipped(self.file));
        visible
            .min_by_key(|(file, ..)| (*file != self.file, self.is_shipped(*file)))
            .map(|&(.., meaning)| meaning)
    }

    pub(super) fn check_sets(&mut self) {
        for index in 0..self.names.sets.len() {
            let members = self.resolve_set(index);
            let Set { file, name, .. } = self.names.sets[index];
            self.file = file;
            self.rule_set.sets.push((name.text.to_owned(), self.make_place(name.span), members));
        }
    }

    pub(super) fn resolve_set(&mut self, index: usize) -> OpcodeSet {
        let Set { file, name, syntax, ref members } = self.names.sets[index];
        if let Some(members) = members {
            return members.clone();
        }
        let previous_file = std::mem::replace(&mut self.file, file);
        let members = if self.names.resolving.contains(&index) || self.names.resolving.len() > MAX_SET_DEPTH {
            self.report_error(
                name.span,
                format!("`{}` is defined by itself, or through too many sets", name.text),
                "here",
            );
            OpcodeSet::from_iter([])
        } else {
            self.names.resolving.push(index);
            let test = self.check_constraint(syntax);
            self.names.resolving.pop();
            match test {
                Test::Opcodes(members) => members,
                _ if test.decides(Opcode::COPY).is_some() => {
                    Opcode::all().filter(|&candidate| test.decides(candidate) == Some(true)).collect()
                }
                _ => {
                    self.report_error(
                        syntax.span,
                        "a set is made of opcodes, sets and properties",
                        "this is something else",
                    );
                    OpcodeSet::from_iter([])
                }
            }
        };
        self.file = previous_file;
        self.names.sets[index].members = Some(members.clone());
        members
    }

    /// The opcodes that a name stands for, in order. Each choice in braces must name at least one.
    pub(super) fn resolve_opcodes(&mut self, name: Word) -> Vec<Opcode> {
        if let Some(opcode) = Opcode::from_name(name.text) {
            return vec![opcode];
        }
        let Some(names) = expand_braces(name.text) else {
            self.report_error(
                name.span,
                format!("this stands for more than {MAX_EXPANSIONS} names"),
                "too many choices",
            );
            return Vec::new();
        };
        let mut opcodes = Vec::new();
        for text in &names {
            let found = opcodes.len();
            if text.contains('*') {
                opcodes.extend(match_glob(text));
            } else {
                opcodes.extend(Opcode::from_name(text));
            }
            if opcodes.len() == found {
                let candidates = self.names.list_candidates(
                    Opcode::all().map(Opcode::name).chain(NamedValue::all().map(|named| named.name)),
                );
                self.report_unknown("opcode", Word { text, span: name.span }, candidates);
                return Vec::new();
            }
        }
        opcodes
    }
}

//! Terms without lanes, as SMT-LIB. Every term is a bit vector, truth values and floats included.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::verify::term::{Node, Op, Term, Terms, mask};

/// A question, spelt the same whatever else its arena holds.
pub struct Script {
    pub text: String,
    /// The input behind each of the variables `x0`, `x1` and so on.
    pub inputs: Vec<usize>,
    pub has_floats: bool,
}

/// Asks whether `root` can be 1.
pub fn script(terms: &Terms, root: Term) -> Script {
    let needed = terms.reachable([root]);
    let (mut names, mut inputs) = (vec![String::new(); needed.len()], Vec::new());
    let (mut text, mut body, mut functions, mut depth) = (String::new(), String::new(), BTreeSet::new(), 0);
    let mut has_floats = false;
    for (index, node) in terms.nodes().iter().enumerate().filter(|&(index, _)| needed[index]) {
        names[index] = match node.op {
            Op::Const(value) => number(value, node.width),
            Op::Input(input) => {
                _ = writeln!(text, "(declare-const x{} (_ BitVec {}))", inputs.len(), node.width);
                inputs.push(input as usize);
                format!("x{}", inputs.len() - 1)
            }
            op => {
                let args: Vec<&str> = node.args().iter().map(|arg| names[arg.index()].as_str()).collect();
                let first = terms.widths(node).first;
                let spelt = integer(node, first, &args).or_else(|| float(node, first, &args));
                has_floats |= op.is_float();
                let value = spelt.unwrap_or_else(|| unknown(node, first, &args, &mut functions));
                depth += 1;
                _ = writeln!(body, "(let ((t{depth} {value}))");
                format!("t{depth}")
            }
        };
    }
    text.extend(functions);
    _ = writeln!(text, "(assert {body}(= {} #b1){})", names[root.index()], ")".repeat(depth));
    Script { text, inputs, has_floats }
}

fn number(value: u64, width: u8) -> String {
    format!("(_ bv{value} {width})")
}

fn bit(truth: String) -> String {
    format!("(ite {truth} #b1 #b0)")
}

fn integer(node: &Node, first: u8, args: &[&str]) -> Option<String> {
    let (a, width, call) = (args[0], node.width, |name: &str| format!("({name} {})", args.join(" ")));
    let bits = || (0..first).map(|at| format!("((_ extract {at} {at}) {a})"));
    // A count needs 7 bits, and the solver is quicker for not carrying the others.
    let widened = |count: String| format!("((_ extract {} 0) ((_ zero_extend 64) {count}))", width - 1);
    Some(match node.op {
        Op::And => call("bvand"),
        Op::Or => call("bvor"),
        Op::Xor => call("bvxor"),
        Op::Add => call("bvadd"),
        Op::Sub => call("bvsub"),
        Op::Mul => call("bvmul"),
        Op::Div => call("bvsdiv"),
        Op::UDiv => call("bvudiv"),
        Op::Shl => call("bvshl"),
        Op::Lshr => call("bvlshr"),
        Op::Ashr => call("bvashr"),
        Op::Concat => call("concat"),
        Op::Eq => bit(call("=")),
        Op::Ult => bit(call("bvult")),
        Op::Slt => bit(call("bvslt")),
        Op::Select => format!("(ite (= {a} #b1) {} {})", args[1], args[2]),
        Op::Extract(low) => format!("((_ extract {} {low}) {a})", low + width - 1),
        Op::SignExtend => format!("((_ sign_extend {}) {a})", width - first),
        Op::Reverse => bits().reduce(|high, low| format!("(concat {high} {low})"))?,
        Op::CountOnes => {
            widened(bits().fold(number(0, 7), |sum, bit| format!("(bvadd {sum} ((_ zero_extend 6) {bit}))")))
        }
        Op::LeadingZeros => {
            widened(bits().zip((0..first).rev()).fold(number(first.into(), 7), |rest, (bit, zeros)| {
                format!("(ite (= {bit} #b1) {} {rest})", number(zeros.into(), 7))
            }))
        }
        _ => return None,
    })
}

/// The bits of the exponent and of the significand.
fn format_of(width: u8) -> (u8, u8) {
    match width {
        16 => (5, 11),
        32 => (8, 24),
        _ => (11, 53),
    }
}

fn to_float(width: u8) -> String {
    let (exponent, significand) = format_of(width);
    format!("(_ to_fp {exponent} {significand})")
}

fn float(node: &Node, first: u8, args: &[&str]) -> Option<String> {
    let width = node.width;
    let floats = args.iter().map(|arg| format!("({} {arg})", to_float(first))).collect::<Vec<_>>().join(" ");
    let result = match node.op {
        Op::FLess => return Some(bit(format!("(fp.lt {floats})"))),
        Op::FEqual => return Some(bit(format!("(fp.eq {floats})"))),
        Op::ToInt => {
            // Every float is a double exactly, and so is the power of two at which the result saturates.
            let limit = format!("({} {})", to_float(64), number((1022 + u64::from(width)) << 52, 64));
            let [most, least] = [mask(width) >> 1, 1 << (width - 1)].map(|value| number(value, width));
            return Some(format!(
                "(let ((f ({} RNE {floats}))) (ite (fp.isNaN f) {} (ite (fp.geq f {limit}) {most} \
                 (ite (fp.leq f (fp.neg {limit})) {least} ((_ fp.to_sbv {width}) RTZ f)))))",
                to_float(64),
                number(0, width)
            ));
        }
        Op::FAdd => format!("(fp.add RNE {floats})"),
        Op::FMul => format!("(fp.mul RNE {floats})"),
        Op::FDiv => format!("(fp.div RNE {floats})"),
        Op::Fma => format!("(fp.fma RNE {floats})"),
        Op::FFloor => format!("(fp.roundToIntegral RTN {floats})"),
        Op::FNearest => format!("(fp.roundToIntegral RNE {floats})"),
        Op::FConvert => format!("({} RNE {floats})", to_float(width)),
        Op::FromInt => format!("({} RNE {})", to_float(width), args[0]),
        _ => return None,
    };
    let quiet_nan = number(mask(width - 1) & !mask(format_of(width).1 - 2), width);
    Some(format!("(let ((f {result})) (ite (fp.isNaN f) {quiet_nan} (fp.to_ieee_bv f)))"))
}

/// A function of which the solver knows nothing.
fn unknown(node: &Node, first: u8, args: &[&str], functions: &mut BTreeSet<String>) -> String {
    let name = format!("|{:?} {first} {}|", node.op, node.width);
    let parameters = format!("(_ BitVec {first}) ").repeat(args.len());
    functions.insert(format!("(declare-fun {name} ({parameters}) (_ BitVec {}))\n", node.width));
    format!("({name} {})", args.join(" "))
}

//! The blocks of a function.

use super::Put;
use super::instruction::Printer;
use crate::mir::{BlockId, Function, successors};

impl Function {
    /// Appends the blocks as llc prints them under `body: |`.
    pub fn print_body(&self, out: &mut Vec<u8>) {
        self.print_blocks(None, out, 2, false);
    }

    /// With `simplify`, leaves out the successors and probabilities that llc infers. Lines that the function's
    /// `source` already spells right are copied from there.
    pub(super) fn print_blocks(
        &self,
        source: Option<&[u8]>,
        out: &mut Vec<u8>,
        indent: usize,
        simplify: bool,
    ) {
        let printer = Printer::for_body(self);
        let margin = |out: &mut Vec<u8>, depth: usize| match indent + 2 * depth {
            4 => out.put("    "),
            width => out.resize(out.len() + width, b' '),
        };
        let empty_line = |out: &mut Vec<u8>| {
            margin(out, 0);
            out.push(b'\n');
        };
        for block in self.blocks() {
            if block.index() > 0 {
                empty_line(out);
            }
            margin(out, 0);
            self.print_label(block, out);
            let after_label = out.len();
            if let Some(with_probabilities) = self.successors_to_print(block, simplify) {
                margin(out, 1);
                self.print_successors(block, with_probabilities, out);
            }
            if !self.block(block).live_ins.is_empty() {
                margin(out, 1);
                self.print_live_ins(block, source, out);
            }
            if out.len() > after_label && self.first(block).is_some() {
                empty_line(out);
            }
            let mut in_bundle = false;
            for id in self.instrs(block) {
                margin(out, 1 + usize::from(in_bundle));
                match source.and_then(|source| printer.unchanged(id, source)) {
                    Some(line) => out.extend_from_slice(line),
                    None => printer.instr(&self[id], out),
                }
                let bundle_goes_on = self.next(id).is_some_and(|next| self[next].bundled);
                if bundle_goes_on && !in_bundle {
                    out.put(" {");
                }
                out.push(b'\n');
                if in_bundle && !bundle_goes_on {
                    margin(out, 1);
                    out.put("}\n");
                }
                in_bundle = bundle_goes_on;
            }
        }
    }

    fn print_label(&self, block: BlockId, out: &mut Vec<u8>) {
        let block = self.block(block);
        out.put("bb.");
        out.put_number(block.number);
        if let Some(name) = block.name {
            out.put(".");
            out.put(self.text(name));
        }
        if let Some(attributes) = block.attributes {
            out.put(" (");
            out.put(self.text(attributes));
            out.put(")");
        }
        out.put(":\n");
    }

    /// Whether the block needs a `successors:` line, and if so whether with probabilities.
    fn successors_to_print(&self, id: BlockId, simplify: bool) -> Option<bool> {
        let block = self.block(id);
        // After an unknown opcode our inference is only a guess; the reader of our output knows better.
        let guessed = block.probabilities.is_empty() && self.falls_through(id).is_none();
        if !simplify && !guessed && !block.successors.is_empty() {
            return Some(true);
        }
        let share = successors::even_share(block.successors.len());
        if self.edges(id).iter().any(|&(_, probability)| probability != share) {
            return Some(true);
        }
        (self.implied_successors(id) != block.successors).then_some(!simplify)
    }

    fn print_successors(&self, block: BlockId, with_probabilities: bool, out: &mut Vec<u8>) {
        out.put("successors:");
        for (index, (target, probability)) in self.edges(block).into_iter().enumerate() {
            out.put(if index == 0 { " %bb." } else { ", %bb." });
            out.put_number(self.block(target).number);
            if with_probabilities {
                out.push(b'(');
                out.put_hex(probability.into(), 8, b"0123456789abcdef");
                out.push(b')');
            }
        }
        out.push(b'\n');
    }

    fn print_live_ins(&self, block: BlockId, source: Option<&[u8]>, out: &mut Vec<u8>) {
        out.put("liveins");
        let text = &self.block(block).live_ins_text;
        if let Some(source) = source.filter(|_| !text.is_empty()) {
            return out.extend_from_slice(&source[text.start as usize..=text.end as usize]);
        }
        out.push(b':');
        for (index, &(reg, lanes)) in self.block(block).live_ins.iter().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            out.put(" $");
            reg.write_name(out);
            if lanes != u64::MAX {
                out.push(b':');
                out.put_hex(lanes, 16, b"0123456789ABCDEF");
            }
        }
        out.push(b'\n');
    }
}

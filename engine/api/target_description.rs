//! What is known of an opcode, a register class, a register or a cpu, as text or JSON.

use std::fmt::{self, Display, Write};

use serde_json::{Value, json};

use super::Error;
use crate::diagnostic::Diagnostic;
use crate::mir::TargetOptions;
use crate::target::{Bank, Feature, Opcode, PhysReg, Property, RegClass, Relation, SubReg, Subtarget};

/// Headings and values, in display order.
type Facts = Vec<(&'static str, Value)>;

const LINE_WIDTH: usize = 100;

/// The facts that `rewrite target` shows. It displays as the text that the command prints.
pub struct TargetDescription(Facts);

impl TargetDescription {
    /// Describes an opcode, register class, register or cpu, or lists the opcodes that match `PREFIX*`.
    /// Without a name it lists the cpus.
    pub fn look_up(name: Option<&str>, options: &TargetOptions) -> Result<Self, Error> {
        Ok(Self(look_up_facts(name, options)?))
    }

    /// The facts as a JSON object.
    pub fn to_json(&self) -> String {
        format!("{:#}\n", Value::from_iter(self.0.iter().cloned()))
    }
}

impl Display for TargetDescription {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&render_facts(&self.0))
    }
}

fn look_up_facts(name: Option<&str>, options: &TargetOptions) -> Result<Facts, Diagnostic> {
    let subtarget = |cpu: &str| {
        let [triple, features] =
            [&options.triple, &options.features].map(|flag| flag.as_deref().unwrap_or_default());
        Subtarget::new(triple, cpu, features).map_err(|error| Diagnostic::error(error.to_string()))
    };
    let Some(name) = name else { return Ok(vec![("cpus", to_name_list(Subtarget::cpus()))]) };
    let facts = if let Some(opcode) = Opcode::from_name(name) {
        let mut cpus = Subtarget::cpus().map(subtarget).collect::<Result<Vec<_>, _>>()?;
        cpus.retain(|cpu| cpu.cpu() == cpu.canonical_cpu() && cpu.encodes(opcode));
        cpus.sort_by_key(|cpu| (cpu.cpu().ends_with("generic"), cpu.generation()));
        let default_cpu =
            cpus.iter().find(|cpu| cpu.generation() >= 9).or(cpus.last()).map_or("", Subtarget::cpu);
        describe_opcode(opcode, &subtarget(options.cpu.as_deref().unwrap_or(default_cpu))?, &cpus)
    } else if let Some(class) = RegClass::from_name(name) {
        describe_class(class)
    } else if let Some(register) = PhysReg::from_name(name.trim_start_matches('$')) {
        describe_register(register)
    } else if Subtarget::cpus().any(|cpu| name.split(':').next() == Some(cpu)) {
        describe_cpu(&subtarget(name)?)
    } else if let Some(opcodes) = name.strip_suffix('*').map(Opcode::with_prefix)
        && opcodes.clone().next().is_some()
    {
        vec![("opcodes", to_name_list(opcodes))]
    } else {
        return Err(report_unknown_name(name));
    };
    Ok(facts)
}

fn report_unknown_name(name: &str) -> Diagnostic {
    let error = Diagnostic::error(format!("no opcode, register class, register or cpu is called `{name}`"));
    // The name of an instruction in the ISA manuals is the start of its opcodes.
    let variants: Vec<_> =
        Opcode::with_prefix(&format!("{}_", name.to_uppercase())).map(Opcode::name).collect();
    if (1..=12).contains(&variants.len()) {
        return error.help(format!("its forms are {}", variants.join(", ")));
    }
    let known = Opcode::with_prefix("").map(Opcode::name).chain(RegClass::all().map(RegClass::name));
    error.suggest(name, known.chain(Subtarget::cpus()))
}

fn to_name_list(items: impl IntoIterator<Item = impl Display>) -> Value {
    items.into_iter().map(|item| item.to_string()).collect()
}

fn format_bank(bank: Bank) -> String {
    format!("{bank:?}").to_lowercase()
}

fn describe_opcode(opcode: Opcode, cpu: &Subtarget, cpus: &[Subtarget]) -> Facts {
    let operands = opcode.operands().iter().enumerate().map(|(index, info)| {
        json!({
            "name": info.name().map(|name| name.name()),
            "result": index < opcode.def_count(),
            "type": info.ty().name(),
            "class": cpu.operand_class(opcode, index).map(RegClass::name),
            "tied_to": info.tied_to(),
            "early_clobber": info.is_early_clobber(),
        })
    });
    let related =
        Relation::all().filter_map(|relation| Some((relation.name(), opcode.related(relation)?.name())));
    vec![
        ("opcode", opcode.name().into()),
        ("shown_for", cpu.cpu().into()),
        ("available", cpu.has_opcode(opcode).into()),
        ("operands", operands.collect()),
        ("implicit_uses", to_name_list(opcode.implicit_uses())),
        ("implicit_defs", to_name_list(opcode.implicit_defs())),
        ("bytes", cpu.base_size(opcode).into()),
        (
            "properties",
            to_name_list(Property::all().filter(|&property| opcode.has(property)).map(Property::name)),
        ),
        ("related", related.collect()),
        ("needs", to_name_list(opcode.needed_features())),
        ("cpus", to_name_list(cpus.iter().map(Subtarget::cpu))),
    ]
}

fn describe_class(class: RegClass) -> Facts {
    let banks = [Bank::Sgpr, Bank::Vgpr, Bank::Agpr].into_iter().filter(|&bank| class.has_bank(bank));
    // TableGen infers hundreds of intersections, which nobody looks for.
    let others = RegClass::all().filter(|other| {
        *other != class && !other.name().contains("_with_") && !other.name().contains("_and_")
    });
    let members: Vec<_> = class.members().collect();
    let stride = |run: &[PhysReg]| run.get(1).map(|second| second.number() - run[0].number());
    let registers = members
        .chunk_by(|a, b| a.is_general() && b.is_general() && a.bank() == b.bank())
        .flat_map(|run| match run {
            [first, _, _, .., last] if run.windows(2).all(|pair| stride(pair) == stride(run)) => {
                vec![first.to_string(), run[1].to_string(), "...".to_owned(), last.to_string()]
            }
            _ if run.len() > 64 => vec![run[0].to_string(), "...".to_owned(), run[run.len() - 1].to_string()],
            _ => run.iter().map(PhysReg::to_string).collect(),
        });
    vec![
        ("class", class.name().into()),
        ("bits", class.bits().into()),
        ("banks", to_name_list(banks.map(format_bank))),
        ("allocatable", class.is_allocatable().into()),
        ("count", members.len().into()),
        ("registers", to_name_list(registers)),
        ("superclasses", to_name_list(others.clone().filter(|&other| class.is_subclass_of(other)))),
        ("subclasses", to_name_list(others.filter(|other| other.is_subclass_of(class)))),
        (
            "parts",
            to_name_list(SubReg::all().filter(|&sub| class.part(sub).is_some()).filter_map(SubReg::name)),
        ),
    ]
}

fn describe_register(register: PhysReg) -> Facts {
    vec![
        ("register", register.to_string().into()),
        ("bits", register.bits().into()),
        ("bank", format_bank(register.bank()).into()),
        ("class", register.class().map(RegClass::name).into()),
        ("constant", register.is_constant().into()),
    ]
}

fn describe_cpu(cpu: &Subtarget) -> Facts {
    let features = Feature::all().filter(|&feature| cpu.has(feature));
    vec![
        ("cpu", cpu.cpu().into()),
        ("opcodes_of", cpu.canonical_cpu().into()),
        ("generation", cpu.generation().into()),
        ("wave_size", cpu.wave_size().into()),
        ("opcodes", Opcode::with_prefix("").filter(|&opcode| cpu.has_opcode(opcode)).count().into()),
        ("sgprs", cpu.addressable_sgprs().into()),
        ("vgprs", cpu.addressable_vgprs().into()),
        ("vgpr_granule", cpu.vgpr_granule().into()),
        ("max_waves", cpu.max_waves().into()),
        ("vgprs_by_waves", (1..=cpu.max_waves()).map(|waves| cpu.max_vgprs(waves)).collect()),
        ("features", to_name_list(features.clone().filter(|feature| !feature.is_derived()))),
        ("derived", to_name_list(features.filter(|feature| feature.is_derived()))),
    ]
}

/// One heading for each fact that has a value, with the value in a column beside it.
fn render_facts(facts: &Facts) -> String {
    let margin = facts.iter().map(|(heading, _)| heading.len() + 2).max().unwrap_or(0);
    let mut text = String::new();
    for (heading, value) in facts {
        let lines = match value {
            Value::Null => Vec::new(),
            Value::Array(items) if items.iter().all(Value::is_object) => {
                items.iter().enumerate().map(format_operand).collect()
            }
            Value::Array(items) => wrap_words(items.iter().map(format_value), LINE_WIDTH - margin),
            Value::Object(pairs) => {
                pairs.iter().map(|(key, value)| format!("{key}: {}", format_value(value))).collect()
            }
            _ => vec![format_value(value)],
        };
        let mut heading = heading.replace('_', " ");
        for line in lines {
            _ = writeln!(text, "{:margin$}{}", std::mem::take(&mut heading), line.trim_end());
        }
    }
    text
}

fn format_value(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Bool(is_true) => if *is_true { "yes" } else { "no" }.to_owned(),
        Value::String(text) => text.clone(),
        _ => value.to_string(),
    }
}

fn format_operand((index, operand): (usize, &Value)) -> String {
    let [name, ty, class] = ["name", "type", "class"].map(|key| format_value(&operand[key]));
    let notes = [
        (operand["result"] == true).then(|| "result".to_owned()),
        (operand["early_clobber"] == true).then(|| "early-clobber".to_owned()),
        operand["tied_to"].as_u64().map(|def| format!("tied to {def}")),
    ];
    format!(
        "{index:<2} {name:16} {ty:12} {class:18} {}",
        notes.into_iter().flatten().collect::<Vec<_>>().join(", ")
    )
}

fn wrap_words(words: impl Iterator<Item = String>, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < width => *line += &format!(" {word}"),
            _ => lines.push(word),
        }
    }
    lines
}

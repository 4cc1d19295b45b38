//! Turns the text in `engine/target/data/` into binary tables and a few constants.
//!
//! The data is ours and generated, so anything unexpected in it stops the build.

use std::collections::HashMap;
use std::fmt::{Debug, Write};
use std::path::PathBuf;
use std::str::FromStr;
use std::{env, fs};

use bytemuck::{Pod, Zeroable};

#[path = "engine/target/rows.rs"]
mod rows;
#[expect(dead_code, reason = "the summaries are for the manual")]
#[path = "engine/target/vocabulary.rs"]
mod vocabulary;

use rows::*;
use vocabulary::{OperandType, Property, Relation};

/// The banks in the order of `Bank`, which is also that of the bank flags of a class.
const BANK_LETTERS: &str = "sva";

/// The words of one line of data.
type Line<'a> = Vec<&'a str>;
type Index<'a> = HashMap<&'a str, u16>;

fn main() {
    println!("cargo::rerun-if-changed=engine/target/data");
    let big_endian = env::var("CARGO_CFG_TARGET_ENDIAN").is_ok_and(|endian| endian == "big");
    assert_eq!(big_endian, cfg!(target_endian = "big"), "the tables are written in the host's byte order");
    let [cpus, registers, forms, opcodes, schedule] = ["cpus", "registers", "forms", "opcodes", "schedule"]
        .map(|name| fs::read_to_string(format!("engine/target/data/{name}.txt")).expect("target data"));
    let (cpus, registers, forms) = (lines(&cpus), lines(&registers), lines(&forms));

    let mut code = String::new();
    let features = write_features(&cpus, &mut code);
    let cpus = write_cpus(&cpus, &features);
    let units = write_registers(&registers, &mut code);
    let classes = write_classes(&registers, units);
    write_operands(&forms, &classes, &mut code);
    write_effects(&forms, &registers);
    write_support(&forms, &cpus, &features);
    let opcodes = lines(&opcodes);
    write_opcodes(&opcodes, &mut code);
    write_schedule(&lines(&schedule), &cpus, opcodes.len(), &mut code);
    write("constants.rs", code.as_bytes());
}

fn lines(text: &str) -> Vec<Line<'_>> {
    text.lines().filter(|line| !line.starts_with('#')).map(|line| line.split_whitespace().collect()).collect()
}

/// The lines that start with `keyword`, without it.
fn entries<'a, 'b>(lines: &'b [Line<'a>], keyword: &str) -> Vec<&'b [&'a str]> {
    lines.iter().filter(|line| line[0] == keyword).map(|line| &line[1..]).collect()
}

fn number<T: FromStr<Err: Debug>>(word: &str) -> T {
    word.parse().expect(word)
}

fn narrow<T: TryFrom<usize, Error: Debug>>(value: usize) -> T {
    value.try_into().expect("a table outgrew its index type")
}

/// Expands words of the form `first` and `first-last/step`.
fn runs(words: &[&str]) -> impl Iterator<Item = usize> {
    words.iter().flat_map(|word| match word.split(['-', '/']).map(number).collect::<Vec<usize>>()[..] {
        [first, last, step] => (first..=last).step_by(step),
        _ => (number(word)..=number(word)).step_by(1),
    })
}

fn bits<const WORDS: usize>(positions: impl IntoIterator<Item = usize>) -> [u64; WORDS] {
    let mut set = [0; WORDS];
    positions.into_iter().for_each(|position| set_bit(&mut set, position));
    set
}

fn named_bits<const WORDS: usize>(names: &[&str], index: &Index) -> [u64; WORDS] {
    bits(names.iter().map(|name| index[name].into()))
}

fn write<T: Pod>(name: &str, rows: &[T]) {
    let path = PathBuf::from(env::var_os("OUT_DIR").expect("run by cargo")).join(name);
    fs::write(path, bytemuck::cast_slice(rows)).expect("a writable OUT_DIR");
}

/// Writes names, their offsets, and an open-addressed hash table from name to position.
fn write_names<'a>(table: &str, names: impl IntoIterator<Item = &'a str>) -> Index<'a> {
    let names: Vec<_> = names.into_iter().collect();
    let mut offsets = vec![0u32];
    let mut slots = vec![NONE; (names.len() * 2).next_power_of_two()];
    for (position, name) in names.iter().enumerate() {
        offsets.push(offsets[position] + narrow::<u32>(name.len()));
        let mut slot = first_slot(name.as_bytes(), slots.len());
        while slots[slot] != NONE {
            slot = (slot + 1) % slots.len();
        }
        slots[slot] = narrow(position);
    }
    write(&format!("{table}.text"), names.concat().as_bytes());
    write(&format!("{table}.offsets"), &offsets);
    write(&format!("{table}.slots"), &slots);
    names.into_iter().zip(0..).collect()
}

/// Declares `Type::NAME`, documented by the name as LLVM spells it.
fn constant(code: &mut String, ty: &str, name: &str, value: String) {
    let prefix = if name.starts_with(|first: char| first.is_ascii_digit()) { "HAS_" } else { "" };
    let upper = name.to_uppercase().replace('-', "_");
    writeln!(code, "impl {ty} {{\n/// `{name}`.\npub const {prefix}{upper}: Self = {value};\n}}").unwrap();
}

fn write_features<'a>(lines: &[Line<'a>], code: &mut String) -> Index<'a> {
    let features = entries(lines, "feature");
    let index = write_names("features", features.iter().map(|words| words[0]));
    let mut rows = vec![FeatureRow::zeroed(); features.len()];
    for (position, words) in features.iter().enumerate() {
        let mut pending = vec![position];
        while let Some(implied) = pending.pop() {
            if !has_bit(&rows[position].implies, implied) {
                set_bit(&mut rows[position].implies, implied);
                set_bit(&mut rows[implied].implied_by, position);
                pending.extend(features[implied][1..].iter().map(|name| usize::from(index[name])));
            }
        }
        // `DumpCode` is another spelling of `dumpcode`.
        if words[0] == words[0].to_lowercase() {
            constant(code, "Feature", words[0], format!("Self({position})"));
        }
    }
    writeln!(code, "pub const LLVM_FEATURES: usize = {};", rows.len()).unwrap();
    write("features", &rows);
    index
}

fn write_cpus<'a>(lines: &[Line<'a>], features: &Index) -> Index<'a> {
    let cpus = entries(lines, "cpu");
    let index = write_names("cpus", cpus.iter().map(|words| words[0]));
    let row = |words: &&[&str]| CpuRow {
        features: named_bits(&words[3..], features),
        canonical: index[words[1]].into(),
        generation: number(words[2]),
    };
    write("cpus", &cpus.iter().map(row).collect::<Vec<_>>());
    index
}

/// Returns the number of units.
fn write_registers(lines: &[Line], code: &mut String) -> usize {
    let bank = |name: &str| ["sgpr", "vgpr", "agpr"].iter().position(|bank| *bank == name).map_or(3, narrow);
    let count = number(entries(lines, "units")[0][0]);
    let mut units = vec![UnitRow { named: NONE, number: 0, bank: 0 }; count];
    let mut files = Vec::new();
    for words in entries(lines, "file") {
        let [first, dwords, base] = [2, 3, 4].map(|word| number::<usize>(words[word]));
        for (half, unit) in units[first..first + dwords * 2].iter_mut().enumerate() {
            *unit = UnitRow { named: NONE, number: narrow(base + half / 2), bank: bank(words[1]) };
        }
        files.push((words[0], first..first + dwords * 2));
    }
    writeln!(code, "pub const UNITS: usize = {count};").unwrap();
    writeln!(code, "pub const FILES: [(&str, std::ops::Range<u16>); {}] = {files:?};", files.len()).unwrap();

    let mut named = entries(lines, "register");
    named.sort_by_key(|words| number::<u16>(words[2]));
    write_names("registers", named.iter().map(|words| words[0]));
    let mut rows = Vec::new();
    for words in named {
        let (first, halves) = (number(words[2]), number(words[3]));
        for unit in &mut units[usize::from(first)..][..usize::from(halves)] {
            unit.bank = bank(words[1]);
        }
        let unit = &mut units[usize::from(first)];
        (unit.named, unit.number) = (unit.named.min(narrow(rows.len())), number(words[4]));
        rows.push(RegisterRow { first, halves, constant: number(words[5]) });
        if halves > 1 {
            constant(code, "PhysReg", words[0], format!("Self {{ first: {first}, halves: {halves} }}"));
        }
    }
    write("registers", &rows);
    write("units", &units);

    let masks = entries(lines, "mask");
    write_names("masks", masks.iter().map(|words| words[0]));
    write("masks", &masks.iter().map(|words| bits(runs(&words[1..]))).collect::<Vec<UnitSet>>());
    count
}

fn write_classes<'a>(lines: &[Line<'a>], units: usize) -> Index<'a> {
    let subregs = entries(lines, "subreg");
    write_names("subregs", subregs.iter().map(|words| words[1]));
    let ranges: Vec<[u8; 2]> = subregs.iter().map(|words| [number(words[2]), number(words[3])]).collect();
    let mut by_range = vec![NONE; WIDTHS * 64];
    for (position, &[first, halves]) in ranges.iter().enumerate() {
        by_range[usize::from(halves / 2) * 64 + usize::from(first)] = narrow(position);
    }
    let mut by_number = vec![[0, 0]; ranges.len() + 1];
    subregs.iter().zip(&ranges).for_each(|(words, &range)| by_number[number::<usize>(words[4])] = range);
    write("subregs_by_number", &by_number);
    write("subregs", &ranges);
    write("subregs_by_range", &by_range);

    let headers = entries(lines, "class");
    let index = write_names("classes", headers.iter().map(|words| words[1]));
    let mut rows = vec![ClassRow::zeroed(); headers.len()];
    let mut parts = vec![NONE; headers.len() * subregs.len()];
    let mut bases = vec![NONE; WIDTHS * units];
    let mut class = 0;
    for line in lines {
        match line[0] {
            "class" => {
                class = number(line[1]);
                let banks = BANK_LETTERS.chars().enumerate().filter(|(_, letter)| line[4].contains(*letter));
                let row: &mut ClassRow = &mut rows[class];
                (row.bits, row.banks) = (number(line[3]), banks.map(|(bank, _)| 1 << bank).sum());
                row.allocatable = number(line[5]);
                (row.scalar_halves, row.vector_halves) = (number(line[6]), number(line[7]));
            }
            "members" => rows[class].members = bits(runs(&line[1..])),
            "subclasses" => rows[class].subclasses = bits(runs(&line[1..])),
            "base-of" => {
                let width = usize::from(rows[class].scalar_halves.max(rows[class].vector_halves) / 2);
                runs(&line[1..]).for_each(|unit| bases[width * units + unit] = narrow(class));
            }
            "part" => runs(&line[2..]).for_each(|sub| parts[class * subregs.len() + sub] = number(line[1])),
            _ => {}
        }
    }
    write("classes", &rows);
    write("class_parts", &parts);
    write("base_classes", &bases);
    write("usual_classes", &usual_classes(&index));
    index
}

/// The class that LLVM gives a new register, by bank, need for even alignment, and width.
fn usual_classes(classes: &Index) -> Vec<u16> {
    let mut table = Vec::new();
    for bank in BANK_LETTERS.chars() {
        for alignment in ["", "_align2"] {
            table.extend((0..WIDTHS).map(|dwords| {
                let name = match (bank, dwords) {
                    ('v', 0) => "vgpr_16".to_owned(),
                    (_, 0) => format!("{bank}gpr_lo16"),
                    ('s', 1 | 2) => format!("sreg_{}", dwords * 32),
                    ('s', _) | (_, 1) => format!("{bank}gpr_{}", dwords * 32),
                    _ => format!("{bank}reg_{}{alignment}", dwords * 32),
                };
                classes.get(name.as_str()).copied().unwrap_or(NONE)
            }));
        }
    }
    table
}

fn write_operands(lines: &[Line], classes: &Index, code: &mut String) {
    let spellings = entries(lines, "names")[0];
    let names = write_names("operand_names", spellings.iter().copied());
    for (position, name) in spellings.iter().enumerate() {
        constant(code, "OperandName", name, format!("Self({position})"));
    }
    let (mut rows, mut operands) = (Vec::new(), Vec::new());
    for words in entries(lines, "operands") {
        let (start, count) = (narrow(operands.len()), narrow(words.len() - 2));
        let mut row = OperandsRow { start, count, defs: number(words[1]), positions: [NO_OPERAND; _] };
        for (position, word) in words[2..].iter().enumerate() {
            let operand = parse_operand(word, &names, classes);
            if operand.name != NO_OPERAND {
                row.positions[usize::from(operand.name)] = narrow(position);
            }
            operands.push(operand);
        }
        rows.push(row);
    }
    write("operand_lists", &rows);
    write("operands", &operands);
}

/// Reads `name:type`, then any of `:class`, `:tied=N` and `:early-clobber`.
fn parse_operand(word: &str, names: &Index, classes: &Index) -> OperandInfo {
    let fields: Vec<_> = word.split(':').collect();
    let name = if fields[0] == "-" { NO_OPERAND } else { narrow(names[fields[0]].into()) };
    let ty = OperandType::from_name(fields[1]).expect(word) as u8;
    let mut operand = OperandInfo { classes: [NONE; 4], name, ty, tied_to: NO_OPERAND, early_clobber: 0 };
    for &field in &fields[2..] {
        if let Some(def) = field.strip_prefix("tied=") {
            operand.tied_to = number(def);
        } else if field == "early-clobber" {
            operand.early_clobber = 1;
        } else {
            for (class, name) in operand.classes.iter_mut().zip(field.split('/').cycle()) {
                *class = if name == "-" { NONE } else { classes[name] };
            }
        }
    }
    operand
}

/// The three lists of an entry `ID a... ; b... ; c...`.
fn sections<'a, 'b>(words: &'b [&'a str]) -> [&'b [&'a str]; 3] {
    words[1..].split(|word| *word == ";").collect::<Vec<_>>().try_into().expect("three sections")
}

fn write_effects(lines: &[Line], registers: &[Line]) {
    let (named, files) = (entries(registers, "register"), entries(registers, "file"));
    // `RegisterRow` is `PhysReg` with a use for its padding.
    let register = |name: &&str| {
        let (first, halves) = match named.iter().find(|words| words[0] == *name) {
            Some(words) => (number(words[2]), number(words[3])),
            None => {
                let file = files.iter().find(|words| name.starts_with(words[0])).expect(name);
                let index: u16 = number(&name.split('_').next().unwrap()[file[0].len()..]);
                (number::<u16>(file[2]) + index * 2, narrow(name.split('_').count() * 2))
            }
        };
        RegisterRow { first, halves, constant: 0 }
    };
    let (mut rows, mut implicit) = (Vec::new(), Vec::new());
    for [properties, uses, defs] in entries(lines, "effects").into_iter().map(sections) {
        rows.push(EffectsRow {
            properties: bits(properties.iter().map(|name| Property::from_name(name).expect(name) as usize)),
            start: narrow(implicit.len()),
            uses: narrow(uses.len()),
            defs: narrow(defs.len()),
        });
        implicit.extend(uses.iter().chain(defs).map(register));
    }
    write("effects", &rows);
    write("implicit", &implicit);
}

fn write_support(lines: &[Line], cpu_index: &Index, features: &Index) {
    let row = |[sizes, cpus, needs]: [&[&str]; 3]| SupportRow {
        cpus: if cpus == ["all"] { [!0; _] } else { named_bits(cpus, cpu_index) },
        needs: named_bits(needs, features),
        sizes: std::array::from_fn(|generation| sizes.get(generation).map_or(0, |size| number(size))),
    };
    write("support", &entries(lines, "support").into_iter().map(sections).map(row).collect::<Vec<_>>());
}

fn write_opcodes(lines: &[Line], code: &mut String) {
    let index = write_names("opcodes", lines.iter().map(|line| line[0]));
    let mut rows = Vec::new();
    // The first row of relations serves the many opcodes that have none.
    let mut relations = vec![NONE; Relation::ALL.len()];
    let (mut image_keys, mut images) = (vec![0; lines.len()], Vec::new());
    for (opcode, line) in lines.iter().enumerate() {
        let [operands, effects, support] = [1, 2, 3].map(|word| number(line[word]));
        let mut row = OpcodeRow { operands, effects, support, relations: 0 };
        let mut related = [NONE; Relation::ALL.len()];
        for (key, value) in line[4..].iter().map(|word| word.split_once('=').expect(word)) {
            if let ("image", [base, encoding, data, address]) = (key, &value.split(',').collect::<Line>()[..])
            {
                image_keys[opcode] = image_key(number(base), number(encoding), number(data), number(address));
                images.push([image_keys[opcode], narrow(opcode)]);
            } else {
                related[Relation::from_name(key).expect(key) as usize] = index[value];
                row.relations = narrow(relations.len() / related.len());
            }
        }
        if row.relations != 0 {
            relations.extend(related);
        }
        rows.push(row);
    }
    images.sort_unstable();
    let mut sorted: Vec<u16> = (0..narrow(lines.len())).collect();
    sorted.sort_by_key(|&opcode| lines[usize::from(opcode)][0]);
    write("opcodes", &rows);
    write("opcodes_by_name", &sorted);
    write("relations", &relations);
    write("image_keys", &image_keys);
    write("images", &images);

    // LLVM's target-independent opcodes come first, after the one that stands for all unknown ones.
    let shared = lines.iter().map(|line| line[0]).take_while(|name| !name.starts_with("G_"));
    for (opcode, name) in shared.enumerate() {
        constant(code, "Opcode", name, format!("Self({opcode})"));
    }
    writeln!(code, "pub const OPCODES: usize = {};", rows.len()).unwrap();
}

fn write_schedule(lines: &[Line], cpu_index: &Index, opcode_count: usize, code: &mut String) {
    let models = entries(lines, "model");
    let mut model_of_cpu = vec![0u8; cpu_index.len()];
    for (model, cpus) in models.iter().enumerate() {
        cpus.iter().for_each(|cpu| model_of_cpu[usize::from(cpu_index[cpu])] = narrow(model));
    }
    // Class 0 has no costs, and serves the opcode that stands for all unknown ones.
    let (mut classes, mut costs) = (vec![0u8; opcode_count], vec![CostRow::zeroed(); models.len()]);
    for words in entries(lines, "costs") {
        runs(&words[models.len() + 1..])
            .for_each(|opcode| classes[opcode] = narrow(costs.len() / models.len()));
        costs.extend(words[..models.len()].iter().map(|word| {
            let (latency, cycles) = word.split_once('/').expect(word);
            CostRow { latency: number(latency), resource_cycles: number(cycles) }
        }));
    }
    writeln!(code, "pub const SCHEDULE_MODELS: usize = {};", models.len()).unwrap();
    write("schedule_models", &model_of_cpu);
    write("schedule_classes", &classes);
    write("schedule_costs", &costs);
}

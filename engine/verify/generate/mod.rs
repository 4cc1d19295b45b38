//! Random, valid functions for differential testing. They are made of the templates in `snippets.txt`.

mod flags;
mod pool;

use std::fmt::Write;
use std::sync::LazyLock;

use fastrand::Rng;

use self::pool::{Pool, Register};
use super::term::mix;
use crate::diagnostic::{Diagnostic, Source};
use crate::mir::{Form, Module, TargetOptions};
use crate::target::{Feature, Opcode, Subtarget};

/// How deep snippets nest, and how many a function has at the top.
const MAX_DEPTH: usize = 2;
const LENGTH: std::ops::Range<usize> = 3..12;

#[rustfmt::skip]
const WORDS: [i64; 24] = [
    0, -1, 1, 65, -17, 255, 256, 0x7fff, 0x8000, -0x8000, 0xffff, 0x1_0000, -0x1_0000, 0xff00, 0x1234, 0xffff_ffff,
    0x7fff_ffff, -0x8000_0000, 0x8000_0000, 0x4000_0000, -0x101, 0x3c00_3c00, 0x1_0001, 0xffff_ffbf,
];
const FLOATS: [i64; 6] = [0x3f80_0000, 0x4000_0000, 0x3f00_0000, 0x4049_0fdb, 0x4280_0000, 0x3c00];
const WIDE: [i64; 6] =
    [1 << 32, 0x3ff0 << 48, 0x4009_21fb_5444_2d18, 0x1_0000_0001, 0xffff_ffff, -0x1234_5678];

struct Snippet {
    weight: usize,
    words: Vec<&'static str>,
    lines: Vec<&'static str>,
}

static SNIPPETS: LazyLock<Vec<Snippet>> = LazyLock::new(|| {
    let read = |text: &'static str| {
        let mut lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        let mut words = lines.next()?.split(' ');
        Some(Snippet { weight: words.next()?.parse().ok()?, words: words.collect(), lines: lines.collect() })
    };
    include_str!("snippets.txt").split("\n@ ").skip(1).filter_map(read).collect()
});

/// Makes the functions of one cpu and form.
pub struct Generator {
    options: TargetOptions,
    cpu: Subtarget,
    form: Form,
    /// The snippets that suit them, each as often as its weight says.
    starts: Vec<&'static Snippet>,
    steps: Vec<&'static Snippet>,
    ends: Vec<&'static Snippet>,
}

impl Generator {
    /// `options` must name `cpu`.
    pub fn new(options: TargetOptions, cpu: Subtarget, form: Form) -> Self {
        let holds = |word: &str| match word {
            "ssa" => form == Form::Ssa,
            "virtual" => form == Form::Virtual,
            "allocated" => form == Form::Allocated,
            _ => Feature::from_name(word).is_none_or(|feature| cpu.has(feature)),
        };
        let suits = |word: &&str| word.strip_prefix('!').map_or_else(|| holds(word), |word| !holds(word));
        let suitable = SNIPPETS.iter().filter(|snippet| snippet.words.iter().all(suits));
        let [starts, ends] =
            ["start", "end"].map(|word| suitable.clone().filter(|it| it.words.contains(&word)).collect());
        let steps = suitable.flat_map(|snippet| std::iter::repeat_n(snippet, snippet.weight)).collect();
        Self { options, cpu, form, starts, steps, ends }
    }

    /// The YAML document of a function. It depends only on the cpu, the form, the seed and the number.
    pub fn function(&self, seed: u64, number: usize) -> Result<Vec<u8>, Diagnostic> {
        let random = Rng::with_seed(mix(seed, number as u64));
        let mut writer = Writer {
            generator: self,
            random,
            pool: Pool::new(&self.cpu, self.form),
            text: String::new(),
            blocks: 1,
        };
        let mut text = format!("---\nname: f{number}\ntracksRegLiveness: true\n");
        text += if self.form == Form::Virtual { "isSSA: false\n" } else { "" };
        if writer.random.u8(..4) == 0 {
            text += "machineFunctionInfo:\n  mode: { ieee: false, fp32-input-denormals: false, fp32-output-denormals: false }\n";
        }
        text += "stack:\n  - { id: 0, size: 4 }\nbody: |\n  bb.0:\n";
        writer.any_of(&self.starts, 0);
        (0..writer.random.usize(LENGTH)).for_each(|_| writer.any_of(&self.steps, 0));
        writer.any_of(&self.ends, 0);
        let module = Module::split(&Source::new("<generated>", text + &writer.text), &self.options)?;
        let mut function = module.function(0)?;
        // The text has no live-in lists yet, so the reader has taken each input for a reserved register.
        function.clear_reserved_registers();
        flags::add_liveness(&mut function, writer.random.bool());
        Ok(module.print(&function).to_vec())
    }
}

/// What the placeholders of one snippet have named.
#[derive(Default)]
struct Names {
    registers: Vec<(String, Register)>,
    texts: Vec<(String, String)>,
    /// The results of the current line, which only later lines may read.
    results: Vec<Register>,
    /// The number of values at each `<body>` that has not ended.
    scopes: Vec<usize>,
}

struct Writer<'a> {
    generator: &'a Generator,
    random: Rng,
    pool: Pool<'a>,
    text: String,
    blocks: usize,
}

impl Writer<'_> {
    /// Adds one of the snippets. One that doesn't fit the cpu or the values at hand is taken back.
    fn any_of(&mut self, snippets: &[&Snippet], depth: usize) {
        loop {
            let snippet = snippets[self.random.usize(..snippets.len())];
            let nests = snippet.lines.iter().any(|line| line.contains("<body>") || line.contains("<flat>"));
            if depth > 0 && snippet.words.contains(&"top") || depth >= MAX_DEPTH && nests {
                continue;
            }
            let (length, pool, mut names) = (self.text.len(), self.pool.clone(), Names::default());
            if snippet.lines.iter().try_for_each(|line| self.line(line, depth, &mut names)).is_some() {
                return;
            }
            self.text.truncate(length);
            self.pool = pool;
        }
    }

    fn line(&mut self, template: &str, depth: usize, names: &mut Names) -> Option<()> {
        match self.choose(template).as_str() {
            "" => {}
            directive @ ("<body>" | "<flat>") => {
                let depth = if directive == "<flat>" { MAX_DEPTH } else { depth };
                names.scopes.push(self.pool.values.len());
                (0..self.random.usize(1..4)).for_each(|_| self.any_of(&self.generator.steps, depth + 1));
            }
            "<end>" => self.pool.values.truncate(names.scopes.pop()?),
            "<call>" => self.pool.survive_call(),
            chosen => {
                let mut line = String::new();
                for piece in chosen.split_inclusive('>') {
                    let (text, placeholder) = piece.split_once('<').unwrap_or((piece, ""));
                    line += text;
                    if let Some(placeholder) = placeholder.strip_suffix('>') {
                        line += &self.fill(placeholder, names)?;
                    }
                }
                self.pool.values.append(&mut names.results);
                if !line.starts_with(';') {
                    self.instruction(&line.replace('[', "(").replace(']', ")"))?;
                }
            }
        }
        Some(())
    }

    /// The text with one alternative in place of each `(A|B)`.
    fn choose(&mut self, template: &str) -> String {
        let mut text = template.to_owned();
        while let Some(open) = text.rfind('(') {
            let close = open + text[open..].find(')').expect("the snippets are tested");
            let mut in_placeholder = false;
            let is_separator = |letter| {
                in_placeholder = letter == '<' || in_placeholder && letter != '>';
                letter == '|' && !in_placeholder
            };
            let alternatives: Vec<_> = text[open + 1..close].split(is_separator).collect();
            let chosen = alternatives[self.random.usize(..alternatives.len())].to_owned();
            text.replace_range(open..=close, &chosen);
        }
        text
    }

    fn fill(&mut self, placeholder: &str, names: &mut Names) -> Option<String> {
        let (kinds, rest) =
            placeholder.split_at(placeholder.find(['=', '#', ':', '$']).unwrap_or(placeholder.len()));
        let (mark, name) = rest.split_at(rest.len().min(1));
        if let Some((_, text)) = names.texts.iter().find(|(its, _)| its == name && !name.is_empty()) {
            return Some(text.clone());
        }
        let (cpu, random) = (&self.generator.cpu, &mut self.random);
        let text = match kinds.split('|').nth(random.usize(..kinds.split('|').count()))? {
            "" => {
                let (name, word) =
                    name.split_once('.').map_or((name, None), |(name, word)| (name, word.parse().ok()));
                let whole = names.registers.iter().find(|(its, _)| its == name)?.1;
                return Some(word.map_or(whole, |word| whole.part(word, 1)).to_string());
            }
            "w" => cpu.wave_size().to_string(),
            "exec" => format!("${}", cpu.exec()),
            "vcc" => format!("${}", cpu.vcc()),
            "b" => (self.blocks, self.blocks += 1).0.to_string(),
            "i" => if random.bool() { random.i64(-1..=1) } else { random.i64(-16..=64) }.to_string(),
            "n" => random.u8(..32).to_string(),
            "k" => {
                if random.u8(..8) == 0 { random.i32(..).into() } else { random.choice(WORDS)? }.to_string()
            }
            "f" => random.choice(FLOATS)?.to_string(),
            "q" => random.choice(WIDE)?.to_string(),
            kind => {
                let register = match mark {
                    "=" => *names.results.push_mut(self.pool.result(kind, &names.results, random)?),
                    "#" => self.pool.private(kind)?,
                    _ => self.pool.source(kind, random)?,
                };
                names.registers.push((name.to_owned(), register));
                return Some(register.to_string());
            }
        };
        names.texts.push((name.to_owned(), text.clone()));
        Some(text)
    }

    /// Adds a line with the implicit operands of its opcode, unless the cpu lacks that.
    fn instruction(&mut self, line: &str) -> Option<()> {
        let (operands, memory) = line.split_at(line.find(" :: ").unwrap_or(line.len()));
        _ = write!(self.text, "    {operands}");
        if let Some(name) =
            line.split(' ').find(|word| word.starts_with(|letter: char| letter.is_ascii_uppercase()))
        {
            let opcode = Opcode::from_name(name).filter(|&opcode| self.generator.cpu.has_opcode(opcode))?;
            let defs = opcode.implicit_defs().iter().map(|reg| ("-def", reg));
            for (role, reg) in defs.chain(opcode.implicit_uses().iter().map(|reg| ("", reg))) {
                _ = write!(self.text, ", implicit{role} ${reg}");
            }
        }
        writeln!(self.text, "{memory}").ok()
    }
}

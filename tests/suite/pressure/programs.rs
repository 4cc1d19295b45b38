//! Random functions after SSA, with more live values than registers.

use fastrand::Rng;

const LOAD: &str = "implicit $exec :: (load (s32), addrspace 1)";
const STORE: &str = "implicit $exec :: (store (s32), addrspace 1)";

/// A register, with a bit for each of its words that has a value on every path.
#[derive(Clone)]
struct Value {
    name: String,
    words: u32,
    defined: u32,
}

/// What may be read at the current point.
#[derive(Clone, Default)]
struct Scope {
    vectors: Vec<Value>,
    scalars: Vec<String>,
}

struct Writer<'a> {
    rng: &'a mut Rng,
    cpu: &'a str,
    text: String,
    registers: usize,
    blocks: usize,
    scope: Scope,
}

impl Writer<'_> {
    /// Adds lines. `EXEC`, `MASK` and `WAVE` stand for what depends on the wave size.
    fn emit(&mut self, lines: &str) {
        let (exec, mask, wave) = if self.cpu.starts_with("gfx9") {
            ("$exec", "sreg_64_xexec", "B64")
        } else {
            ("$exec_lo", "sreg_32_xm0_xexec", "B32")
        };
        for line in lines.lines().map(str::trim) {
            let margin = if line.starts_with("bb.") { "  " } else { "    " };
            let line = line.replace(" EXEC", &format!(" {exec}")).replace("MASK", mask).replace("WAVE", wave);
            self.text += &format!("{margin}{}\n", line.replace("EXEC =", &format!("{exec} =")));
        }
    }

    fn register(&mut self) -> String {
        self.registers += 1;
        format!("%{}", self.registers)
    }

    fn block(&mut self) -> usize {
        self.blocks += 1;
        self.blocks
    }

    fn tuple_class(&self) -> &'static str {
        if self.cpu == "gfx90a" { "vreg_128_align2" } else { "vreg_128" }
    }

    fn define(&mut self, words: u32, defined: u32) -> String {
        let name = self.register();
        self.scope.vectors.push(Value { name: name.clone(), words, defined });
        name
    }

    fn word(&mut self) -> String {
        let value = self.rng.choice(&self.scope.vectors).unwrap();
        let defined: Vec<_> = (0..4).filter(|word| value.defined >> word & 1 == 1).collect();
        let word = self.rng.choice(defined).unwrap();
        if value.words == 1 { value.name.clone() } else { format!("{}.sub{word}", value.name) }
    }

    fn scalar(&mut self) -> String {
        self.rng.choice(&self.scope.scalars).unwrap().clone()
    }

    fn tuple(&mut self) -> Option<usize> {
        let tuples: Vec<_> =
            (0..self.scope.vectors.len()).filter(|&at| self.scope.vectors[at].words > 1).collect();
        self.rng.choice(tuples)
    }

    fn statement(&mut self) {
        let (a, b, c, s, t) = (self.word(), self.word(), self.word(), self.scalar(), self.scalar());
        let (offset, class, tuple) = (4 * self.rng.u32(..64), self.tuple_class(), self.tuple());
        let lines = match (self.rng.u32(..16), tuple) {
            (0, _) => format!("{}:vgpr_32 = V_MOV_B32_e32 {offset}, implicit $exec", self.define(1, 1)),
            (1, _) => format!("{}:vgpr_32 = V_ADD_U32_e32 {s}, {a}, implicit $exec", self.define(1, 1)),
            (2, _) => format!(
                "{}:vgpr_32 = GLOBAL_LOAD_DWORD_SADDR %base, %id, {offset}, 0, {LOAD}",
                self.define(1, 1)
            ),
            (3, _) => format!("GLOBAL_STORE_DWORD_SADDR %id, {a}, %base, {offset}, 0, {STORE}"),
            (4, _) => format!("{a} = V_SUB_U32_e32 {b}, {a}, implicit $exec"),
            (5, _) => {
                format!("{a} = nofpexcept V_FMAC_F32_e32 {b}, {c}, {a}, implicit $mode, implicit $exec")
            }
            (6, _) => format!("{s} = S_SUB_I32 {s}, {t}, implicit-def dead $scc"),
            (7 | 8, _) => {
                let name = self.register();
                self.scope.scalars.push(name.clone());
                format!("{name}:sreg_32 = S_ADD_I32 {s}, {offset}, implicit-def dead $scc")
            }
            (9, _) => {
                let word = self.rng.u32(..4);
                format!(
                    "undef {}.sub{word}:{class} = V_NOT_B32_e32 {a}, implicit $exec",
                    self.define(4, 1 << word)
                )
            }
            (10 | 11, Some(tuple)) => {
                let (word, value) = (self.rng.u32(..4), &mut self.scope.vectors[tuple]);
                value.defined |= 1 << word;
                format!("{}.sub{word} = V_XOR_B32_e32 {a}, {b}, implicit $exec", value.name)
            }
            (12, Some(tuple)) => {
                let Value { name, defined, .. } = self.scope.vectors[tuple].clone();
                format!("{}:{class} = COPY {name}", self.define(4, defined))
            }
            (13, _) => {
                let (low, wide) = (self.define(1, 1), self.define(4, 15));
                format!(
                    "early-clobber {low}:vgpr_32, early-clobber {wide}:{class} = BUNDLE %base, %id, implicit $exec {{
                     {low} = GLOBAL_LOAD_DWORD_SADDR %base, %id, {offset}, 0, {LOAD}
                     {wide} = GLOBAL_LOAD_DWORDX4_SADDR %base, %id, 16, 0, implicit $exec :: (load (s128), addrspace 1)
                     }}"
                )
            }
            (14, _) if self.cpu.starts_with("gfx9") => {
                let held = self.register();
                self.emit(&format!("{held}:agpr_32 = V_ACCVGPR_WRITE_B32_e64 {a}, implicit $exec"));
                (0..6).for_each(|_| self.statement());
                format!("{}:vgpr_32 = V_ACCVGPR_READ_B32_e64 {held}, implicit $exec", self.define(1, 1))
            }
            _ => format!("{}:vgpr_32 = V_XOR_B32_e32 {a}, {b}, implicit $exec", self.define(1, 1)),
        };
        self.emit(&lines);
    }

    /// Code whose values are stored at its end, and go out of scope there.
    fn body(&mut self, depth: u32, widens: bool) {
        let outer = self.scope.clone();
        for _ in 0..self.rng.u32(if depth == 0 { 12..24 } else { 2..7 }) {
            match self.rng.u32(..if depth < 2 { 20 } else { 16 }) {
                15 if widens => self.whole_wave(),
                16 | 17 => self.choice(depth + 1, widens),
                18 | 19 => self.repetition(depth + 1, widens),
                _ => self.statement(),
            }
        }
        let Scope { vectors, scalars } = std::mem::replace(&mut self.scope, outer);
        let new = |count: usize| if depth == 0 { 1 } else { count };
        for Value { name, words, defined } in &vectors[new(self.scope.vectors.len())..] {
            for word in (0..4).filter(|word| defined >> word & 1 == 1) {
                let part = if *words == 1 { String::new() } else { format!(".sub{word}") };
                self.emit(&format!("GLOBAL_STORE_DWORD_SADDR %id, {name}{part}, %base, 0, 0, {STORE}"));
            }
        }
        for name in &scalars[new(self.scope.scalars.len())..] {
            let copy = self.register();
            self.emit(&format!(
                "{copy}:vgpr_32 = COPY {name}\nGLOBAL_STORE_DWORD_SADDR %id, {copy}, %base, 0, 0, {STORE}"
            ));
        }
    }

    /// A condition that differs by lane.
    fn condition(&mut self) -> String {
        let (a, b, mask) = (self.word(), self.word(), self.register());
        self.emit(&format!("{mask}:MASK = V_CMP_LE_U32_e64 {a}, {b}, implicit $exec"));
        mask
    }

    /// An `if` with an `else`, as LLVM lowers it.
    fn choice(&mut self, depth: u32, widens: bool) {
        let (condition, [all, taken, rest, saved]) = (self.condition(), [(); 4].map(|()| self.register()));
        let [then, flow, otherwise, join] = [(); 4].map(|()| self.block());
        self.emit(&format!(
            "{all}:MASK = COPY EXEC, implicit-def EXEC
             {taken}:MASK = S_AND_WAVE {all}, {condition}, implicit-def dead $scc
             {rest}:MASK = S_XOR_WAVE {taken}, {all}, implicit-def dead $scc
             EXEC = S_MOV_WAVE_term {taken}
             S_CBRANCH_EXECZ %bb.{flow}, implicit $exec
             bb.{then}:"
        ));
        self.body(depth, widens);
        self.emit(&format!(
            "bb.{flow}:
             {saved}:MASK = S_OR_SAVEEXEC_WAVE {rest}, implicit-def $exec, implicit-def $scc, implicit $exec
             EXEC = S_XOR_WAVE_term EXEC, {saved}, implicit-def $scc
             S_CBRANCH_EXECZ %bb.{join}, implicit $exec
             bb.{otherwise}:"
        ));
        self.body(depth, widens);
        self.emit(&format!("bb.{join}:\nEXEC = S_OR_WAVE EXEC, {saved}, implicit-def $scc"));
    }

    /// A loop of up to four turns, which lanes leave one by one.
    fn repetition(&mut self, depth: u32, widens: bool) {
        let (seed, [turns, done, ends]) = (self.word(), [(); 3].map(|()| self.register()));
        let [head, exit] = [(); 2].map(|()| self.block());
        self.emit(&format!(
            "{turns}:vgpr_32 = V_AND_B32_e32 3, {seed}, implicit $exec\n{done}:MASK = S_MOV_WAVE 0\nbb.{head}:"
        ));
        self.body(depth, widens);
        // What the last turn computes outlives the loop.
        self.statement();
        self.emit(&format!(
            "{turns} = V_ADD_U32_e32 -1, {turns}, implicit $exec
             {ends}:MASK = V_CMP_GT_I32_e64 0, {turns}, implicit $exec
             {done} = S_OR_WAVE {ends}, {done}, implicit-def dead $scc
             EXEC = S_ANDN2_WAVE_term EXEC, {done}, implicit-def $scc
             S_CBRANCH_EXECNZ %bb.{head}, implicit $exec
             bb.{exit}:
             EXEC = S_OR_WAVE EXEC, {done}, implicit-def $scc"
        ));
    }

    /// Two stretches of whole-wave mode, with a value whose inactive lanes last from one to the other.
    fn whole_wave(&mut self) {
        let (scalar, [first, second, wide, shifted]) = (self.scalar(), [(); 4].map(|()| self.register()));
        let enter = "MASK = ENTER_STRICT_WWM -1, implicit-def $exec, implicit-def $scc, implicit $exec";
        self.emit(&format!(
            "{first}:{enter}\n{wide}:vgpr_32 = V_MOV_B32_e32 {scalar}, implicit $exec\nEXEC = EXIT_STRICT_WWM {first}"
        ));
        (0..4).for_each(|_| self.statement());
        let result = self.define(1, 1);
        self.emit(&format!(
            "{second}:{enter}
             {shifted}:vgpr_32 = V_MOV_B32_dpp undef {shifted}, {wide}, 289, 15, 15, 1, implicit $exec
             EXEC = EXIT_STRICT_WWM {second}
             {result}:vgpr_32 = V_MOV_B32_e32 {shifted}, implicit $exec"
        ));
    }
}

/// A module of `count` kernels for gfx908, gfx90a or a wave32 cpu, with small budgets.
pub fn module(rng: &mut Rng, cpu: &str, count: usize) -> String {
    let mut text = "--- |\n".to_owned();
    for number in 0..count {
        let budgets =
            format!(r#""amdgpu-num-vgpr"="{}" "amdgpu-num-sgpr"="{}""#, rng.u32(10..16), rng.u32(18..28));
        text += &format!("  define amdgpu_kernel void @f{number}() #{number} {{ ret void }}\n");
        text += &format!("  attributes #{number} = {{ {budgets} }}\n");
    }
    text += "...\n";
    for number in 0..count {
        let scope = Scope {
            vectors: vec![Value { name: "%x".into(), words: 1, defined: 1 }],
            scalars: vec!["%s".into()],
        };
        let mut writer = Writer { rng, cpu, text: String::new(), registers: 0, blocks: 0, scope };
        writer.emit(
            "bb.0:
             liveins: $vgpr0, $vgpr1, $sgpr4_sgpr5, $sgpr6
             %id:vgpr_32 = COPY $vgpr0
             %x:vgpr_32 = COPY $vgpr1
             %base:sgpr_64 = COPY $sgpr4_sgpr5
             %s:sreg_32 = COPY $sgpr6",
        );
        writer.body(0, number % 2 == 1);
        text += &format!(
            "---\nname: f{number}\ntracksRegLiveness: true\nisSSA: false\nmachineFunctionInfo:\n  isEntryFunction: true\n  \
             scratchRSrcReg: '$sgpr0_sgpr1_sgpr2_sgpr3'\n  stackPtrOffsetReg: '$sgpr32'\nbody: |\n{}    S_ENDPGM 0\n...\n",
            writer.text
        );
    }
    text
}

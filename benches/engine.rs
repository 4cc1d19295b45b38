//! Criterion benchmarks of each stage, on copies of the example kernel. `compare.py` times whole runs.

use criterion::{BatchSize, Criterion, criterion_group, criterion_main};
use rewrite::{Mir, RuleOptions, Rules, TargetOptions};

const KERNEL: &str = include_str!("../examples/kernel.mir");
const COPY_COUNT: usize = 500;

fn benchmark_stages(criterion: &mut Criterion) {
    let text: String =
        (0..COPY_COUNT).map(|copy| KERNEL.replace("add_bias", &format!("kernel{copy}"))).collect();
    let parse = || {
        Mir::parse("kernels.mir", &text, &TargetOptions::for_cpu("gfx900")).expect("the kernels are valid")
    };
    let mir = parse();
    criterion.bench_function("reading", |bencher| bencher.iter(parse));
    criterion.bench_function("printing", |bencher| bencher.iter(|| mir.to_string()));
    for (name, use_cache) in [("checking rules", false), ("loading cached rules", true)] {
        let options = RuleOptions { use_cache, ..RuleOptions::default() };
        criterion
            .bench_function(name, |bencher| bencher.iter(|| options.load(&[]).expect("the rules are valid")));
    }
    let shipped = Rules::shipped().expect("the rules are valid");
    for (name, passes) in [("matching", &["si-fold-operands"][..]), ("saturation", &[])] {
        let rules = shipped.with_passes(passes).expect("the pass exists");
        criterion.bench_function(name, |bencher| {
            bencher.iter_batched_ref(
                parse,
                |mir| rules.run(mir).expect("the rules apply"),
                BatchSize::LargeInput,
            );
        });
    }
}

criterion_group!(benches, benchmark_stages);
criterion_main!(benches);

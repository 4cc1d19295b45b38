//! E-graphs for Graphviz.

use std::fmt::Write;

use super::{Explanation, FunctionRun};
use crate::saturate::ClassSummary;

/// One graph for each saturation of each function. A dashed box is an e-class, and contains its e-nodes.
pub fn format_dot(explanation: &Explanation) -> String {
    let mut text =
        String::from("digraph saturation {\n  compound=true\n  node [shape=box fontname=monospace]\n");
    let mut graph_index = 0;
    for FunctionRun { name: function, report, .. } in explanation.runs {
        // Each saturation lists its classes by ascending id.
        for classes in report.classes.chunk_by(|a, b| a.pass == b.pass && a.id < b.id) {
            let title = format!("{function}: {}", explanation.rules.passes[classes[0].pass].name);
            _ = writeln!(text, "  subgraph cluster_{graph_index} {{\n    label={}", quote_string(&title));
            write_graph(&mut text, explanation, graph_index, classes);
            text += "  }\n";
            graph_index += 1;
        }
    }
    text + "}\n"
}

fn write_graph(text: &mut String, explanation: &Explanation, graph_index: usize, classes: &[ClassSummary]) {
    let selected_classes: Vec<_> =
        classes.iter().filter(|class| explanation.is_selected(class.origin)).collect();
    let is_input = |id| {
        selected_classes
            .iter()
            .flat_map(|class| &class.candidates)
            .any(|candidate| candidate.inputs.contains(&id))
    };
    for class in classes.iter().filter(|class| explanation.is_selected(class.origin) || is_input(class.id)) {
        let (id, line) = (class.id, explanation.get_line_number(class.origin));
        _ = writeln!(
            text,
            "    subgraph cluster_{graph_index}_{id} {{\n      style=dashed\n      label=\"line {line}\""
        );
        for (index, candidate) in class.candidates.iter().enumerate() {
            let chain: String =
                explanation.get_rule_names(&candidate.chain).iter().map(|name| format!(", {name}")).collect();
            let label = quote_string(&format!("{}\ncost {}{chain}", candidate.text, candidate.cost));
            let fill = if class.chosen == Some(index) { " style=filled fillcolor=palegreen" } else { "" };
            _ = writeln!(text, "      n{graph_index}_{id}_{index} [label={label}{fill}]");
        }
        *text += "    }\n";
    }
    for class in selected_classes {
        for (index, candidate) in class.candidates.iter().enumerate() {
            for input in &candidate.inputs {
                _ = writeln!(
                    text,
                    "    n{graph_index}_{}_{index} -> n{graph_index}_{input}_0 [lhead=cluster_{graph_index}_{input}]",
                    class.id
                );
            }
        }
    }
}

fn quote_string(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

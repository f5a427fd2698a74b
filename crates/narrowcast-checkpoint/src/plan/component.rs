//! One plan for the several models of a pipeline.

use std::path::Path;

use super::Plan;
use super::contents::Contents;

impl Plan {
    /// Takes over the plan for the subfolder `name`. In the report, its tensors' names start with
    /// that and a slash.
    pub(super) fn absorb(&mut self, name: &str, component: Self) {
        let Self { sources, files, steps, report, .. } = component;
        let before = self.steps.len();
        self.files.extend(files.into_iter().map(|mut file| {
            file.name = Path::new(name).join(&file.name);
            if let Contents::Tensors(_, range) = &mut file.contents {
                *range = before + range.start..before + range.end;
            }
            file
        }));
        self.report.tensors.extend(report.tensors.into_iter().map(|mut tensor| {
            tensor.source.name = format!("{name}/{}", tensor.source.name).into();
            tensor
        }));
        self.report.notes.extend(report.notes.iter().map(|note| format!("{name}: {note}")));
        self.report.input_bytes += report.input_bytes;
        self.report.output_bytes += report.output_bytes;
        self.sources.extend(sources);
        self.steps.extend(steps);
    }
}

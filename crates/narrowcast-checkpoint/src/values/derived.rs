//! Views that stand in for what a loader would compute from a tensor.

use std::sync::Arc;

use narrowcast::{Block, Cast, Element, Scheme};

use super::{Blocks, Input, Values, View};
use crate::container::{Tensor, TensorInfo};
use crate::error::Result;
use crate::io::Window;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Axis {
    Rows,
    Columns,
}

/// The even and the odd rows or columns, under these names. There must be as many of each.
pub(crate) fn deinterleave(whole: &Values, axis: Axis, names: [String; 2]) -> [Values; 2] {
    let mut shape = whole.info().shape.to_vec();
    let halved = shape.len() - if axis == Axis::Rows { 2 } else { 1 };
    shape[halved] /= 2;
    [0, 1].map(|parity| {
        let name = names[parity].as_str().into();
        let info = TensorInfo { name, shape: shape[..].into(), ..whole.info().clone() };
        Values::View(Arc::new(Alternate { info, whole: whole.clone(), axis, parity }))
    })
}

struct Alternate {
    info: TensorInfo,
    whole: Values,
    axis: Axis,
    parity: usize,
}

impl Alternate {
    /// The window of the whole that has one of this view's, and as much of its twin's.
    fn doubled(&self, window: &Window) -> Window {
        let mut doubled = window.clone();
        let range = if self.axis == Axis::Rows { &mut doubled.rows } else { &mut doubled.columns };
        *range = 2 * range.start..2 * range.end;
        doubled
    }

    /// Moves every other of `2 * count` equal runs to the front, and returns those.
    fn pick<'a, T: Copy>(&self, runs: &'a mut [T], count: usize) -> &'a mut [T] {
        let run = runs.len() / (2 * count);
        for index in 0..count {
            let start = (2 * index + self.parity) * run;
            runs.copy_within(start..start + run, index * run);
        }
        &mut runs[..count * run]
    }
}

impl View for Alternate {
    fn info(&self) -> &TensorInfo {
        &self.info
    }

    fn stored(&self) -> &Tensor {
        self.whole.stored()
    }

    fn plain_element(&self) -> Option<Element> {
        self.whole.plain_element()
    }

    fn read(&self, window: &Window, input: &mut Input, values: &mut [f32]) -> Result<()> {
        let mut both = vec![0.0; 2 * values.len()];
        self.whole.read(&self.doubled(window), Cast::new(), input, &mut both)?;
        let runs = if self.axis == Axis::Rows { window.height() } else { values.len() };
        values.copy_from_slice(self.pick(&mut both, runs));
        Ok(())
    }

    fn block_scheme(&self) -> Option<Scheme> {
        let scheme = self.whole.block_scheme()?;
        (self.axis == Axis::Rows && matches!(scheme.block(), Block::Group(_))).then_some(scheme)
    }

    fn read_blocks<'a>(&self, window: &Window, input: &'a mut Input) -> Result<Blocks<'a>> {
        let both = self.whole.read_blocks(&self.doubled(window), input)?;
        Ok(Blocks {
            elements: self.pick(both.elements, window.height()),
            scales: self.pick(both.scales, window.height()),
            tensor_scale: both.tensor_scale,
        })
    }

    fn unit(&self) -> [u64; 2] {
        self.whole.unit()
    }
}

/// Plain numbers, each with 1 added.
pub(crate) fn plus_one(values: &Values) -> Values {
    Values::View(Arc::new(PlusOne(values.clone())))
}

struct PlusOne(Values);

impl View for PlusOne {
    fn info(&self) -> &TensorInfo {
        self.0.info()
    }

    fn stored(&self) -> &Tensor {
        self.0.stored()
    }

    fn plain_element(&self) -> Option<Element> {
        self.0.plain_element()
    }

    fn read(&self, window: &Window, input: &mut Input, values: &mut [f32]) -> Result<()> {
        self.0.read(window, Cast::new(), input, values)?;
        values.iter_mut().for_each(|value| *value += 1.0);
        Ok(())
    }

    fn block_scheme(&self) -> Option<Scheme> {
        None
    }

    fn read_blocks<'a>(&self, _: &Window, _: &'a mut Input) -> Result<Blocks<'a>> {
        unreachable!("plain numbers have no blocks")
    }
}

//! The group of each column, where a tensor lists it: GPTQ's `g_idx`.

use std::ops::Range;
use std::sync::OnceLock;

use narrowcast::{Cast, Element};

use super::split;
use crate::container::Tensor;
use crate::error::Result;
use crate::io::{CHUNK, Reader};
use crate::values::read_run;

#[derive(Clone)]
pub(super) struct Groups {
    pub indices: Tensor,
    count: u64,
    are_in_order: OnceLock<bool>,
}

impl Groups {
    /// For rows of `width` codes in `count` groups.
    pub(super) fn new(indices: Tensor, width: u64, count: u64) -> Result<Self> {
        let is_index = matches!(indices.dtype.element(), Some(Element::I32 | Element::I64));
        if !is_index || indices.shape() != [width] {
            let cause = format!("it must hold {width} indices, one for each column of its weight");
            return Err(indices.error(cause));
        }
        // Any column can need any of its row's scales, so they must fit in memory together.
        if count > CHUNK {
            return Err(indices.error(format_args!("more than {CHUNK} groups are not supported")));
        }
        Ok(Self { indices, count, are_in_order: OnceLock::new() })
    }

    /// Whether each group is `length` consecutive columns. Indices that cannot be read are not, so
    /// reading the weight reports why.
    pub(super) fn are_in_order(&self, length: u64) -> bool {
        *self.are_in_order.get_or_init(|| {
            let mut reader = Reader::default();
            split(0..self.indices.count(), CHUNK).all(|columns| {
                let in_order = columns.clone().map(|column| column / length);
                self.read(columns, &mut reader).is_ok_and(|groups| in_order.eq(groups))
            })
        })
    }

    pub(super) fn read(&self, columns: Range<u64>, reader: &mut Reader) -> Result<Vec<u64>> {
        let mut indices = vec![0_i64; (columns.end - columns.start) as usize];
        read_run(&self.indices, columns.start, Cast::new(), reader, &mut indices)?;
        let check = |(index, column): (i64, u64)| {
            u64::try_from(index).ok().filter(|&group| group < self.count).ok_or_else(|| {
                let cause = format!("it puts column {column} in group {index} of {}", self.count);
                self.indices.error(cause).fix("It is probably damaged; download or write it again.")
            })
        };
        indices.into_iter().zip(columns).map(check).collect()
    }
}

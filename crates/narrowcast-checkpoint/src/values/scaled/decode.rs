//! Decodes any window of a quantized weight.

use bytemuck::Pod;
use narrowcast::{Block, Cast, QuantizedView, Scalar};

use super::rearrange::{read_transposed, reframe, runs};
use super::{Scaled, split};
use crate::error::Result;
use crate::io::{CHUNK, Window, scratch};
use crate::values::Input;

const FILLED: &str = "the values fill the window";

impl Scaled {
    /// Fills `values` row by row.
    pub(in crate::values) fn read<T: Scalar + Pod>(
        &self,
        window: &Window,
        input: &mut Input,
        values: &mut [T],
    ) -> Result<()> {
        if !self.transposed {
            return self.read_rows(window, input, values);
        }
        read_transposed(window, [self.row_length(), self.info.matrix()[1]], values, |stored| {
            let mut values = vec![T::default(); stored.count()];
            self.read_rows(stored, input, &mut values).map(|()| values)
        })
    }

    /// Reads a window of the weight before any transposition.
    fn read_rows<T: Scalar>(
        &self,
        window: &Window,
        input: &mut Input,
        mut values: &mut [T],
    ) -> Result<()> {
        if !self.is_flat() {
            return self.read_matrix(window, input, values);
        }
        for columns in runs(window, self.row_length()) {
            let run = Window { rows: 0..1, columns };
            self.read_matrix(&run, input, values.split_off_mut(..run.count()).expect(FILLED))?;
        }
        Ok(())
    }

    /// Reads a window of the matrix of codes.
    fn read_matrix<T: Scalar>(
        &self,
        window: &Window,
        input: &mut Input,
        values: &mut [T],
    ) -> Result<()> {
        let columns = window.columns.clone();
        let groups = match (self.reordered_groups(), self.table) {
            (Some(groups), _) => groups.read(columns, &mut input.reader)?,
            (None, Some(_)) => columns.map(|column| column / self.block[1]).collect(),
            (None, None) => return self.decode_blocks(window, input, values),
        };
        self.decode_singly(window, &groups, input, values)
    }

    /// Widens the window to whole blocks, or to whole bytes within a block as long as a row, and
    /// has the library decode it.
    fn decode_blocks<T: Scalar>(
        &self,
        window: &Window,
        input: &mut Input,
        mut values: &mut [T],
    ) -> Result<()> {
        let [all_rows, width] = self.codes.matrix();
        let element = self.scheme.element();
        let fewest_in_whole_bytes = 8 >> element.bits().trailing_zeros();
        let (unit, block) = match self.block[1] {
            length if length < width => (length, Block::Group(length as usize)),
            _ => (fewest_in_whole_bytes, Block::Row),
        };
        let start = window.columns.start / unit * unit;
        let end = window.columns.end.next_multiple_of(unit).min(width);
        let padded = (end - start).next_multiple_of(fewest_in_whole_bytes);
        let skipped = (window.columns.start - start) as usize;

        // A band has one tensor scale, and a bounded size however much it was widened.
        let share = all_rows / self.tensor_scales.as_ref().map_or(1, |scales| scales.count());
        let tallest = (8 * CHUNK / padded).max(1);
        for rows in split(window.rows.clone(), share).flat_map(|rows| split(rows, tallest)) {
            let band = Window { rows, columns: start..end };
            self.codes.read(&band, element, &mut input.reader, &mut input.elements)?;
            let padded_bytes = (padded * u64::from(element.bits()) / 8) as usize;
            reframe(&mut input.elements, band.in_bytes(element.bits()).width(), 0..padded_bytes);
            self.read_scales_by_row(&band, input)?;
            let tensor_scale = (self.tensor_scales.as_ref())
                .map(|scales| scales.read(band.rows.start / share, &mut input.reader))
                .transpose()?;

            let padded = padded as usize;
            let view = (self.scheme.with_block(block))
                .and_then(|scheme| scheme.layout(band.height() * padded, padded))
                .and_then(|layout| {
                    QuantizedView::new(layout, &input.elements, &input.scales, tensor_scale)
                })
                .map_err(|error| self.elements().error(error))?;
            let values = values.split_off_mut(..band.height() * window.width()).expect(FILLED);
            if padded == window.width() {
                view.dequantize_into(values);
                continue;
            }
            let decoded = scratch(&mut input.decoded, band.height() * padded);
            view.dequantize_into(decoded);
            for (row, values) in decoded.chunks(padded).zip(values.chunks_mut(window.width())) {
                narrowcast::convert(&row[skipped..][..window.width()], values, Cast::new());
            }
        }
        Ok(())
    }

    /// Gives each row its own copy of its scales, so that a window need not start at a block's top.
    fn read_scales_by_row(&self, window: &Window, input: &mut Input) -> Result<()> {
        let mut grid = window.in_blocks(self.block);
        let [height, _] = self.matrix;
        let [block_rows, _] = self.block;
        if block_rows == 1 {
            return self.scales.read(&grid, &mut input.reader, &mut input.scales);
        }
        // Blocks start again at each matrix of a stack.
        let grid_row =
            |row: u64| row / height * height.div_ceil(block_rows) + row % height / block_rows;
        grid.rows = grid_row(window.rows.start)..grid_row(window.rows.end - 1) + 1;
        self.scales.read(&grid, &mut input.reader, &mut input.stored_scales)?;
        let row_bytes = input.stored_scales.len() / grid.height();
        input.scales.clear();
        for row in window.rows.clone() {
            let start = (grid_row(row) - grid.rows.start) as usize * row_bytes;
            input.scales.extend_from_slice(&input.stored_scales[start..][..row_bytes]);
        }
        Ok(())
    }

    /// For weights that the library has no form for, whose blocks lie within rows. A value is
    /// `(its code's value − zero point) × scale`, from the group that `groups` gives its column.
    fn decode_singly<T: Scalar>(
        &self,
        window: &Window,
        groups: &[u64],
        input: &mut Input,
        mut values: &mut [T],
    ) -> Result<()> {
        let element = self.codes.element;
        let mut table = [0.0; 256];
        for (code, value) in table.iter_mut().enumerate().take(1 << element.bits()) {
            *value = self.table.map_or_else(|| element.decode(code as u64) as f32, |x| x[code]);
        }
        let first = groups.iter().min().copied().unwrap_or(0);
        let end = groups.iter().max().map_or(first, |last| last + 1);
        let numbers = self.scales.numbers_per_block();
        let places: Vec<_> =
            groups.iter().map(|group| (group - first) as usize * numbers).collect();

        for rows in split(window.rows.clone(), (CHUNK / (end - first)).max(1)) {
            let band = Window { rows: rows.clone(), columns: window.columns.clone() };
            let grid = Window { rows, columns: first..end };
            let codes = self.codes.read_codes(&band, &mut input.reader)?;
            let scales = self.scales.read_values(&grid, &mut input.reader)?;

            let decoded = scratch(&mut input.decoded, band.count());
            let rows = codes.chunks(band.width()).zip(scales.chunks(grid.width() * numbers));
            for ((codes, scales), decoded) in rows.zip(decoded.chunks_mut(band.width())) {
                for ((&code, &place), value) in codes.iter().zip(&places).zip(decoded) {
                    let zero_point = if numbers == 2 { scales[place + 1] } else { 0.0 };
                    *value = (table[usize::from(code)] - zero_point) * scales[place];
                }
            }
            let values = values.split_off_mut(..band.count()).expect(FILLED);
            narrowcast::convert(decoded, values, Cast::new());
        }
        Ok(())
    }
}

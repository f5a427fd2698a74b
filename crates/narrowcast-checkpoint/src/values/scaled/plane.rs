//! A matrix of codes, scales or offsets, and how it lies in a tensor.

use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use narrowcast::{Cast, Converter, Element, swizzled_bytes, unswizzle};

use super::rearrange::{read_transposed, reframe};
use crate::container::Tensor;
use crate::error::Result;
use crate::io::{Reader, Window};

/// The rows and columns of a tile of swizzled scales.
pub(crate) const SWIZZLE_TILE: [u64; 2] = [128, 4];

/// Where the bytes of a row lie.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    /// Along a row of the tensor, which may be padded.
    Rows,
    /// Down a column of the tensor, as many in each of its elements as that holds.
    Columns,
    /// In Blackwell's tiles.
    Swizzled,
}

/// What turns the stored bytes of a row into the library's: its codes, lowest bits first.
#[derive(Clone, Copy)]
pub(crate) enum Recode {
    /// XOR each byte with this.
    Flip(u8),
    /// A byte's first code is in its upper half.
    SwapNibbles,
    /// A 32-bit word has the even ones of its eight codes in its lower half, and the odd ones above.
    Interleave,
    /// Add this to each 32-bit word.
    AddToWords(u32),
}

impl Recode {
    fn apply(self, bytes: &mut [u8]) {
        fn each_word(bytes: &mut [u8], change: impl Fn(u32) -> u32) {
            for word in bytes.as_chunks_mut().0 {
                *word = change(u32::from_le_bytes(*word)).to_le_bytes();
            }
        }
        let spread = |half: u32| {
            let pairs = (half | half << 8) & 0x00FF_00FF;
            (pairs | pairs << 4) & 0x0F0F_0F0F
        };
        match self {
            Self::Flip(mask) => bytes.iter_mut().for_each(|byte| *byte ^= mask),
            Self::SwapNibbles => bytes.iter_mut().for_each(|byte| *byte = byte.rotate_left(4)),
            Self::Interleave => {
                each_word(bytes, |word| spread(word & 0xFFFF) | spread(word >> 16) << 4);
            }
            Self::AddToWords(addend) => each_word(bytes, |word| word.wrapping_add(addend)),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Plane {
    pub(super) tensor: Tensor,
    pub(super) element: Element,
    /// In elements. Leading dimensions stack matrices.
    pub(super) shape: Arc<[u64]>,
    order: Order,
    recode: Option<Recode>,
    /// Whether `order` and `recode` describe the transpose of each matrix.
    transposed: bool,
}

impl Plane {
    /// A tensor as it is.
    pub(crate) fn of(tensor: &Tensor) -> Result<Self> {
        let unsupported = || tensor.error(format_args!("{} is not supported", tensor.dtype.name()));
        Ok(Self::new(tensor, tensor.dtype.element().ok_or_else(unsupported)?))
    }

    /// The bytes of each row of a tensor, as all the `element`s that they hold.
    pub(crate) fn new(tensor: &Tensor, element: Element) -> Self {
        let mut shape = tensor.shape.clone();
        if tensor.bytes_of(8) != u64::from(element.bits())
            && let [leading @ .., length] = tensor.shape()
        {
            shape = [leading, &[capacity(tensor, *length, element)]].concat().into();
        }
        Self {
            tensor: tensor.clone(),
            element,
            shape,
            order: Order::Rows,
            recode: None,
            transposed: false,
        }
    }

    /// The bytes down each column of a tensor, as a row of all the `element`s that they hold.
    pub(crate) fn down_columns(tensor: &Tensor, element: Element) -> Self {
        let shape = match tensor.shape() {
            [stack @ .., rows, columns] => {
                [stack, &[*columns, capacity(tensor, *rows, element)]].concat()
            }
            _ => Vec::new(),
        };
        Self { order: Order::Columns, ..Self::new(tensor, element) }.shaped(shape)
    }

    /// One-byte scales of this shape, swizzled for Blackwell.
    pub(crate) fn swizzled(tensor: &Tensor, element: Element, shape: [u64; 2]) -> Self {
        Self { order: Order::Swizzled, ..Self::new(tensor, element) }.shaped(shape)
    }

    /// The same bytes in another shape, which may leave padding at the end of each row.
    pub(crate) fn shaped(self, shape: impl Into<Arc<[u64]>>) -> Self {
        Self { shape: shape.into(), ..self }
    }

    pub(crate) fn recoded(self, recode: Recode) -> Self {
        Self { recode: Some(recode), ..self }
    }

    /// The transpose of each matrix, whose elements have at most eight bits.
    pub(crate) fn transposed(self) -> Self {
        let shape = transposed_shape(&self.shape);
        Self { transposed: !self.transposed, shape, ..self }
    }

    pub(crate) fn element(&self) -> Element {
        self.element
    }

    pub(crate) fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// It saturates, so an absurd shape fits no tensor.
    pub(super) fn count(&self) -> u64 {
        self.shape.iter().fold(1, |count, &length| count.saturating_mul(length))
    }

    /// The rows of all its matrices, and their length. A vector is a column.
    pub(super) fn matrix(&self) -> [u64; 2] {
        let [_, width] = self.extent();
        [self.count().checked_div(width).unwrap_or(0), width]
    }

    /// The rows and columns of one matrix.
    pub(super) fn extent(&self) -> [u64; 2] {
        match *self.shape {
            [.., height, width] => [height, width],
            _ => [self.count(), 1],
        }
    }

    /// Whether a row is scattered through the tensor.
    pub(super) fn lies_down_columns(&self) -> bool {
        self.transposed != (self.order == Order::Columns)
    }

    /// The rows and columns of one matrix, as `order` and `recode` see it.
    fn stored_extent(&self) -> [u64; 2] {
        let [height, width] = self.extent();
        if self.transposed { [width, height] } else { [height, width] }
    }

    fn stored_rows(&self) -> u64 {
        self.count() / self.stored_extent()[1]
    }

    fn row_bytes(&self) -> u64 {
        self.tensor.bytes() / self.stored_rows()
    }

    /// Fails unless the tensor holds the shape. Reading relies on this.
    pub(super) fn check(&self) -> Result<()> {
        let [height, width] = self.stored_extent();
        let holds_rows = || {
            self.tensor.bytes().is_multiple_of(self.stored_rows())
                && self.element.packed_bytes(width).is_some_and(|used| used <= self.row_bytes())
        };
        let holds_columns = || match *self.tensor.shape() {
            [.., cells, columns] => {
                matches!(self.tensor.bytes_of(8), 8 | 16 | 32)
                    && columns == height
                    && self.tensor.bytes_of(cells) == self.row_bytes()
            }
            _ => false,
        };
        let holds_tiles = || {
            let shape = [height, width].map(|length| length.try_into().unwrap_or(usize::MAX));
            swizzled_bytes(shape).is_some_and(|size| size as u64 == self.tensor.bytes())
        };
        let fits = self.count() > 0
            && match self.order {
                Order::Rows => holds_rows(),
                Order::Columns => holds_rows() && holds_columns(),
                Order::Swizzled => holds_tiles(),
            };
        if fits {
            return Ok(());
        }
        let swizzled = if self.order == Order::Swizzled { "swizzled " } else { "" };
        let cause = format!("its size does not fit the {swizzled}shape {:?}", self.shape);
        Err(self.tensor.error(cause))
    }

    /// Replaces `bytes` by a window in the library's form, each row filled up to a whole byte. The
    /// window starts at a whole byte. `element` is the plane's own, or wider if that is unsigned.
    pub(super) fn read(
        &self,
        window: &Window,
        element: Element,
        reader: &mut Reader,
        bytes: &mut Vec<u8>,
    ) -> Result<()> {
        let bits = element.bits();
        if !self.transposed && bits == self.element.bits() {
            return self.read_bytes(&window.in_bytes(bits), reader, bytes);
        }
        let mut codes = self.read_codes(window, reader)?;
        let padded = window.width().next_multiple_of(8);
        reframe(&mut codes, window.width(), 0..padded);
        bytes.resize(codes.len() / 8 * bits as usize, 0);
        let packer = Converter::between(Element::U8, unsigned(bits), Cast::new());
        packer.packed_target(true).convert(&codes, bytes, codes.len()).expect(SIZED);
        reframe(bytes, padded / 8 * bits as usize, 0..window.in_bytes(bits).width());
        Ok(())
    }

    /// Any window of codes of at most eight bits, one in each byte.
    pub(super) fn read_codes(&self, window: &Window, reader: &mut Reader) -> Result<Vec<u8>> {
        if !self.transposed {
            return self.read_stored_codes(window, reader);
        }
        let mut codes = vec![0; window.count()];
        read_transposed(window, self.extent(), &mut codes, |stored| {
            self.read_stored_codes(stored, reader)
        })?;
        Ok(codes)
    }

    fn read_stored_codes(&self, window: &Window, reader: &mut Reader) -> Result<Vec<u8>> {
        // So many codes of any width are whole words, which a recoding may need.
        const UNIT: u64 = 32;
        let bits = self.element.bits();
        let start = window.columns.start / UNIT * UNIT;
        let columns = start..window.columns.end.next_multiple_of(UNIT);
        let wide = Window { rows: window.rows.clone(), columns };

        let mut stored = wide.in_bytes(bits);
        stored.columns.end = stored.columns.end.min(self.row_bytes());
        let mut bytes = Vec::new();
        self.read_bytes(&stored, reader, &mut bytes)?;
        reframe(&mut bytes, stored.width(), 0..wide.in_bytes(bits).width());

        let mut codes = vec![0; wide.count()];
        let unpacker = Converter::between(unsigned(bits), Element::U8, Cast::new());
        unpacker.packed_source(true).convert(&bytes, &mut codes, wide.count()).expect(SIZED);
        let skipped = (window.columns.start - start) as usize;
        reframe(&mut codes, wide.width(), skipped..skipped + window.width());
        Ok(codes)
    }

    /// Replaces `bytes` by a window of the stored rows' bytes, recoded.
    fn read_bytes(&self, window: &Window, reader: &mut Reader, bytes: &mut Vec<u8>) -> Result<()> {
        match (self.order, self.tensor.bytes_of(1)) {
            (Order::Rows, _) => reader.gather(&self.tensor, self.row_bytes(), window, bytes),
            (Order::Columns, 1) => self.read_columns::<u8>(window, reader, bytes),
            (Order::Columns, 2) => self.read_columns::<[u8; 2]>(window, reader, bytes),
            (Order::Columns, _) => self.read_columns::<[u8; 4]>(window, reader, bytes),
            (Order::Swizzled, _) => self.read_tiles(window, reader, bytes),
        }?;
        self.recode.inspect(|recode| recode.apply(bytes));
        Ok(())
    }

    /// A `Cell` is the bytes of one element of the tensor.
    fn read_columns<Cell: Pod>(
        &self,
        window: &Window,
        reader: &mut Reader,
        bytes: &mut Vec<u8>,
    ) -> Result<()> {
        let size = size_of::<Cell>();
        let cells = window.in_blocks([1, size as u64]);
        let [height, _] = self.stored_extent();
        let extent = [height, self.row_bytes() / size as u64];
        bytes.resize(cells.count() * size, 0);
        read_transposed::<Cell>(&cells, extent, cast_slice_mut(bytes), |stored| {
            let mut bytes = Vec::new();
            let stored = stored.in_bytes(8 * size as u32);
            reader.gather(&self.tensor, height * size as u64, &stored, &mut bytes)?;
            Ok(cast_slice(&bytes).to_vec())
        })?;
        let skipped = (window.columns.start % size as u64) as usize;
        reframe(bytes, cells.width() * size, skipped..skipped + window.width());
        Ok(())
    }

    fn read_tiles(&self, window: &Window, reader: &mut Reader, bytes: &mut Vec<u8>) -> Result<()> {
        const TILE_BYTES: u64 = SWIZZLE_TILE[0] * SWIZZLE_TILE[1];
        let tiles = window.in_blocks(SWIZZLE_TILE);
        let band_bytes = self.stored_extent()[1].div_ceil(SWIZZLE_TILE[1]) * TILE_BYTES;
        let mut swizzled = Vec::new();
        let stored = tiles.in_bytes(8 * TILE_BYTES as u32);
        reader.gather(&self.tensor, band_bytes, &stored, &mut swizzled)?;

        let width = tiles.width() * SWIZZLE_TILE[1] as usize;
        bytes.resize(swizzled.len(), 0);
        unswizzle(&swizzled, [swizzled.len() / width, width], bytes).expect(SIZED);
        bytes.drain(..(window.rows.start % SWIZZLE_TILE[0]) as usize * width);
        bytes.truncate(window.height() * width);
        let skipped = (window.columns.start % SWIZZLE_TILE[1]) as usize;
        reframe(bytes, width, skipped..skipped + window.width());
        Ok(())
    }
}

const SIZED: &str = "the buffers were sized for the window";

/// How many `element`s fit in `count` of a tensor's own.
fn capacity(tensor: &Tensor, count: u64, element: Element) -> u64 {
    tensor.bytes_of(count).saturating_mul(8) / u64::from(element.bits())
}

fn unsigned(bits: u32) -> Element {
    Element::uint(bits).expect("a code has from one to eight bits")
}

/// With the last two dimensions exchanged.
pub(super) fn transposed_shape(shape: &[u64]) -> Arc<[u64]> {
    match shape {
        [stack @ .., height, width] => [stack, &[*width, *height]].concat().into(),
        _ => shape.into(),
    }
}

//! The method `mxfp8`: the tensors of block FP8, with an exponent for each group of 32.

use std::sync::Arc;

use narrowcast::Scheme;
use serde_json::Value;

use super::block_fp8::{self, BlockFp8, tile};
use super::keys::Keys;
use super::{Evidence, Layout};
use crate::error::Result;
use crate::values::Scaled;

pub(super) struct MxFp8;

impl Layout for MxFp8 {
    fn name(&self) -> &'static str {
        "mxfp8"
    }

    fn is_declared(&self, config: &Value) -> bool {
        config["quant_method"] == self.name()
    }

    fn keys(&self) -> Keys {
        BlockFp8.keys()
    }

    fn unread_feature(&self, config: &Value) -> Option<String> {
        BlockFp8.unread_feature(config)
    }

    fn weights(&self, evidence: &Evidence<'_>) -> Result<Vec<Arc<Scaled>>> {
        let block = tile(&evidence.config["weight_block_size"]).unwrap_or(Scheme::MXFP8.block());
        evidence.assemble(|tensor, evidence| block_fp8::parts(tensor, evidence, Some(block)))
    }
}

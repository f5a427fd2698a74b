//! Simple loops that the compiler vectorises for the chosen instruction set.
//!
//! The function arrives by value and should own what it captures. Behind a reference, each store
//! might change those values, and the loop stays scalar.

use fearless_simd::{Level, dispatch};

pub(super) fn map<T>(level: Level, values: &[f32], results: &mut [T], function: impl Fn(f32) -> T) {
    #[inline(always)]
    fn run<T>(values: &[f32], results: &mut [T], function: impl Fn(f32) -> T) {
        for (&value, result) in values.iter().zip(results) {
            *result = function(value);
        }
    }
    dispatch!(level, _ => run(values, results, function));
}

pub(super) fn map_in_place(level: Level, values: &mut [f32], function: impl Fn(f32) -> f32) {
    #[inline(always)]
    fn run(values: &mut [f32], function: impl Fn(f32) -> f32) {
        for value in values {
            *value = function(*value);
        }
    }
    dispatch!(level, _ => run(values, function));
}

//! The header's `>>` against the Rust library's parser.

use std::fs::{self, File};
use std::process::Command;

use narrowcast::{Cast, Element};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::tools::{CRATE, compiler, sanitizer, succeed};

/// Those of reading.cu.
const TYPES: [Element; 7] = [
    Element::F16,
    Element::BF16,
    Element::TF32,
    Element::F8E4M3FN,
    Element::F8E5M2FNUZ,
    Element::F8E8M0FNU,
    Element::F4E2M1FN,
];

/// A tie between two values, and decimals on each side that no double can tell from it.
fn around_a_tie(element: Element, code: u64) -> Vec<String> {
    let step = 1 << element.code_mask().trailing_zeros();
    let tie = (element.decode(code) + element.decode(code + step)) / 2.0;
    if !tie.is_finite() || tie == 0.0 {
        return Vec::new();
    }
    let exact = format!("{tie:.150}");
    let last = exact.rfind(|digit| ('1'..='9').contains(&digit)).unwrap();
    let lowered = char::from(exact.as_bytes()[last] - 1);
    let below = format!("{}{lowered}{}", &exact[..last], exact[last + 1..].replace('0', "9"));
    vec![below, format!("{exact}1"), format!("{tie:.120e}"), exact]
}

fn texts() -> Vec<String> {
    let chosen = "0 -0 +0.000 00012.5 .5 5. 1E3 1e+3 0e999 1e-60 -1e60 1e99999999999999999999 \
        1e-99999999999999999999 inf -INF +Infinity nan -NaN . - e5 1e 1e+ in infin na 0x10 1.2.3 --1 +-1";
    let mut texts: Vec<_> = chosen.split(' ').map(String::from).collect();
    texts.push(format!("0.{}15e1001", "0".repeat(1000)));
    texts.push(format!("15{}e-1001", "0".repeat(1000)));
    let rng = &mut SmallRng::seed_from_u64(1);
    for element in TYPES.repeat(20) {
        texts.extend(around_a_tie(element, rng.random::<u32>().into()));
        texts.push(format!("{}e{}", rng.random::<i32>(), rng.random_range(-55..35)));
    }
    texts
}

#[test]
fn a_stream_rounds_a_decimal_once() {
    let Some(_) = sanitizer() else { return };
    let folder = tempfile::tempdir().unwrap();
    let [program, file] = ["reading", "texts"].map(|name| folder.path().join(name));
    let source = format!("{CRATE}/tests/cuda/reading.cu");
    succeed(compiler().args(["-O1", "-x", "c++", &source, "-o"]).arg(&program));

    let texts = texts();
    fs::write(&file, texts.join("\n")).unwrap();
    let mut command = Command::new(program);
    command.env("ASAN_OPTIONS", "detect_leaks=0").stdin(File::open(file).unwrap());
    let output = String::from_utf8(succeed(&mut command).stdout).unwrap();
    assert_eq!(output.lines().count(), texts.len());
    for (line, text) in output.lines().zip(texts) {
        let codes: Vec<_> = line.split_whitespace().map(|code| code.parse().ok()).collect();
        assert_eq!(codes, TYPES.map(|element| element.parse(&text, Cast::new()).ok()), "{text}");
    }
}
